import { keepPreviousData } from "@tanstack/react-query";
import { memo, useState, type ReactNode } from "react";
import type { Answer, Params } from "../api/client";
import { useRead, whilst, type Read } from "../api/queries";
import { number } from "./format";
import { Loaded, Minor } from "./parts";

/** The cells of a row, by their headings. The column named Actions is set apart. */
export type Columns<T> = Record<string, ((row: T) => ReactNode) | false>;

const Row = memo(function Row<T>({ row, columns }: { row: T; columns: Columns<T> }) {
  return (
    <tr>
      {Object.entries(columns).map(
        ([heading, cell]) =>
          cell && (
            <td key={heading} data-label={heading}>
              {cell(row)}
            </td>
          ),
      )}
    </tr>
  );
}) as <T>(props: { row: T; columns: Columns<T> }) => ReactNode;

/** A `steady` table keeps the widths of its columns as its rows change. */
export function Table<T extends object>({ rows, columns, empty, steady }: { rows: T[]; columns: Columns<T>; empty?: ReactNode; steady?: boolean }) {
  if (!rows.length) return empty;
  return (
    <table className={steady ? "table steady" : "table"}>
      <thead>
        <tr>
          {Object.entries(columns).map(
            ([heading, cell]) =>
              cell && (
                <th key={heading} scope="col">
                  {heading === "Actions" ? <span className="unseen">{heading}</span> : heading}
                </th>
              ),
          )}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, i) => (
          <Row key={"id" in row ? String(row.id) : i} row={row} columns={columns} />
        ))}
      </tbody>
    </table>
  );
}

type Paged<T> = { items: T[]; nextCursor?: string; total?: number };
type Item<R extends Read> = Answer<R> extends Paged<infer T extends object> ? T : never;
type Props<R extends Read> = {
  route: R;
  params: Params<R>;
  columns: Columns<Item<R>>;
  empty: ReactNode;
  size?: number;
  /** Whether a page shows something that will soon have changed. */
  underWay?: (page: Paged<Item<R>>) => boolean;
};

/** Any list of the API, a page at a time. Other params start it from the top. */
export const List = <R extends Read>(props: Props<R>) => <Pages key={JSON.stringify(props.params)} {...props} />;

function Pages<R extends Read>({ route, params, columns, empty, size = 25, underWay }: Props<R>) {
  const [cursors, setCursors] = useState<string[]>([]);
  const query = useRead(
    route,
    { ...params, limit: size, cursor: cursors.at(-1) },
    { placeholderData: keepPreviousData, ...whilst((page: unknown) => underWay?.(page as Paged<Item<R>>), 2500) },
  );
  return (
    <Loaded query={query}>
      {(answer) => {
        const { items, nextCursor, total } = answer as Paged<Item<R>>;
        const before = cursors.length * size;
        return (
          <>
            <Table rows={items} columns={columns} empty={empty} />
            {(nextCursor || before > 0) && (
              <div className="panel-foot">
                <span className="dim small">
                  {number(before + 1)}–{number(before + items.length)}
                  {total !== undefined && ` of ${number(total)}`}
                </span>
                <Minor disabled={!before} onClick={() => setCursors(cursors.slice(0, -1))}>
                  Previous
                </Minor>
                <Minor disabled={!nextCursor || query.isPlaceholderData} onClick={() => setCursors([...cursors, nextCursor!])}>
                  Next
                </Minor>
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
