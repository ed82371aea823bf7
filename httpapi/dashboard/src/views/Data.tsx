import { Button, Progress } from "@mantine/core";
import { useLocation } from "wouter";
import { call, download, type Params } from "../api/client";
import { onZoneClock, useRead, whilst } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { run } from "../ui/dialogs";
import { ChoiceFilter, useFilters } from "../ui/filters";
import { Form } from "../ui/Form";
import { choices, count, fromWallClock, number, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Empty, Loaded, Page, Pair, Panel, Status } from "../ui/parts";
import { pick, zoneField } from "../ui/Picker";

type Upload = Params<"POST /imports"> & { file: File };

/** The last preview's file, so that it can be imported without being chosen again. */
let previewed: { id: string; upload: Upload } | undefined;

async function startImport(upload: Upload, preview: boolean) {
  const { file, ...params } = upload;
  const { operationId: id } = await call("POST /imports", { ...params, preview }, file);
  previewed = preview ? { id, upload } : undefined;
  return `/imports/${id}`;
}

function ImportForm() {
  const [, navigate] = useLocation();
  async function preview({ file, validTo, ...params }: Upload) {
    // A copy, so that what is imported is what was previewed even if the file is saved again meanwhile.
    const copy = new File([await file.arrayBuffer()], file.name);
    navigate(await startImport({ ...params, file: copy, validTo: validTo && (await onZoneClock(params.zoneId, validTo)) }, true));
  }
  return (
    <Panel padded title="Import people and rights">
      <p className="dim">
        A CSV file or an Excel workbook with a row for each right, and columns such as Name, Email, Badge, PIN, Plate, Door group, From and Until. You
        see a preview before anything changes.
      </p>
      <Form<Upload>
        verb="Preview"
        submit={preview}
        fields={[
          zoneField("provision"),
          { name: "file", label: "File", type: "file", required: true },
          { name: "validTo", label: "End of the rows that have none", type: "datetime-local" },
          {
            name: "dateOrder",
            label: "03/04/2027 is",
            placeholder: "Whatever the file's other dates show",
            options: [
              { value: "dayFirst", label: "3 April" },
              { value: "monthFirst", label: "March 4" },
            ],
          },
          {
            name: "encoding",
            label: "Encoding",
            placeholder: "Unicode",
            options: [{ value: "windows-1252", label: "Windows-1252, as in Excel's plain CSV" }],
          },
          { name: "ignoreColumns", label: "Columns to ignore", placeholder: "Hours,Floor" },
          { name: "sheet", label: "Sheet of a workbook", placeholder: "The one that has a header" },
          { name: "confirm", label: "Confirm the rows that a preview held back", type: "switch" },
          { name: "sharedEmails", label: "People with ids of their own may share an email", type: "switch" },
        ]}
      />
    </Panel>
  );
}

const exportRoutes = {
  activity: "GET /exports/activity-logs",
  rights: "GET /exports/access-rights",
  audit_trail: "GET /exports/audit-logs",
} as const;

function ExportForm() {
  const { may } = useCaller();
  type Export = { what: keyof typeof exportRoutes; format: "csv" | "jsonl"; tenantId?: string; from?: string; to?: string };
  const timed = ({ what }: Partial<Export>) => what !== "rights";
  const submit = ({ what, from, to, ...params }: Export) =>
    download(
      exportRoutes[what],
      { ...params, ...(timed({ what }) && { from: from && fromWallClock(from), to: to && fromWallClock(to) }) },
      `${what}.${params.format}`,
    );
  return (
    <Panel padded title="Export">
      <p className="dim">
        One person's data is exported and erased on <Link href="/people">their own page</Link>.
      </p>
      <Form<Export>
        verb="Download"
        initial={{ what: "activity", format: "csv" }}
        submit={submit}
        fields={[
          { name: "what", label: "What", required: true, options: choices("activity", "rights", ...(may("manage") ? ["audit_trail"] : [])) },
          { name: "tenantId", label: "Tenant", render: pick({ kind: "tenant" }, "All tenants") },
          { name: "from", label: "From", type: "datetime-local", when: timed },
          { name: "to", label: "Before", type: "datetime-local", when: timed },
          {
            name: "format",
            label: "Format",
            required: true,
            options: [
              { value: "csv", label: "CSV" },
              { value: "jsonl", label: "JSON lines" },
            ],
          },
        ]}
      />
    </Panel>
  );
}

export function Data() {
  return (
    <Page title="Import and export">
      <div className="columns">
        {useCaller().may("provision") && <ImportForm />}
        <ExportForm />
      </div>
    </Page>
  );
}

const outcomes = ["created", "replaced", "updated", "unchanged", "overruled", "skipped", "failed"] as const;

export function Import({ id }: ViewProps) {
  const [, navigate] = useLocation();
  const [filters] = useFilters<Params<"GET /provisioning/batches/{id}/results">>("outcome");
  const upload = previewed?.id === id ? previewed.upload : undefined;
  return (
    <Loaded
      query={useRead(
        "GET /provisioning/batches/{id}",
        { id },
        whilst((batch) => !batch.finishedAt, 700),
      )}
    >
      {(batch) => (
        <Page
          title={batch.dryRun ? "Import preview" : "Import"}
          back={["/data", "Import and export"]}
          badge={<Status is={batch.finishedAt ? "completed" : "running"} />}
          about={
            batch.dryRun
              ? `Nothing has changed yet. This is what would happen.${upload ? "" : " To import it, choose the file again."}`
              : "A row that failed changed nothing. Correct it and import the file again."
          }
          actions={
            upload &&
            batch.finishedAt &&
            batch.total > batch.failed && (
              <Button onClick={() => run("Upload the file", async () => navigate(await startImport(upload, false)))}>
                Import {count(batch.total - batch.failed, "row")}
              </Button>
            )
          }
        >
          <Panel padded>
            <Progress aria-label="Progress" value={(100 * batch.done) / (batch.total || 1)} animated={!batch.finishedAt} />
            <span className="dim">
              {number(batch.done)} of {count(batch.total, "row")}
            </span>
          </Panel>
          <div className="figures">
            {outcomes.map((outcome) => (
              <div key={outcome} className={`panel figure ${outcome === "failed" && batch.failed ? "bad" : ""}`}>
                <span>{words(outcome)}</span>
                <strong>{number(batch[outcome])}</strong>
              </div>
            ))}
          </div>
          {batch.finishedAt && (
            <Panel title="Rows" actions={<ChoiceFilter name="outcome" label="Any outcome" options={choices(...outcomes)} />}>
              <List
                route="GET /provisioning/batches/{id}/results"
                params={{ ...filters, id }}
                empty={<Empty title="No row has that outcome" />}
                columns={{
                  Row: (r) => words(r.label ?? `item ${r.index + 1}`),
                  Outcome: (r) => <Status is={r.outcome} />,
                  Detail: (r) => (
                    <Pair under={r.warning && `Check this: ${r.warning}`}>
                      {r.detail} {r.accessRightId && !batch.dryRun && <Link href={`/rights/${r.accessRightId}`}>See the right</Link>}
                    </Pair>
                  ),
                }}
              />
            </Panel>
          )}
        </Page>
      )}
    </Loaded>
  );
}
