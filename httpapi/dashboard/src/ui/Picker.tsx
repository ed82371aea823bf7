import { MultiSelect, Select } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useState } from "react";
import { useName } from "../api/names";
import { useRead } from "../api/queries";
import { useCaller, type Scope } from "../api/session";
import type { Control } from "./Form";

const lists = {
  tenant: "GET /tenants",
  zone: "GET /zones",
  device: "GET /devices",
  door: "GET /doors",
  user: "GET /users",
  doorGroup: "GET /door-groups",
  schedule: "GET /schedules",
  identificationDevice: "GET /identification-devices",
} as const;

type Kind = keyof typeof lists;
type Row = {
  id: string;
  name?: string | null;
  fullName?: string | null;
  email?: string | null;
  externalSubjectId?: string | null;
  tenantId?: string;
  zoneId?: string | null;
};

/** What may be chosen: things of a kind, in a place, where the caller has a scope. */
export type Among = { kind: Kind; tenantId?: string; zoneId?: string; scope?: Scope; anyZone?: boolean };

export const personName = (row: Row) => row.name ?? row.fullName ?? row.email ?? row.externalSubjectId ?? `#${row.id.slice(-8)}`;

/** Offers the start of the list, and searches the rest once something is typed. */
function useOptions({ kind, tenantId, zoneId, scope, anyZone }: Among, typed: string, wanted: boolean) {
  const { may } = useCaller();
  const [text] = useDebouncedValue(typed.trim(), 200);
  const params = kind === "tenant" ? {} : kind === "zone" || kind === "user" ? { tenantId } : { tenantId, zoneId };
  const listed = useRead(lists[kind], wanted && { ...params, limit: 500 }, { refetchInterval: false });
  const found = useRead("GET /search", !!listed.data?.nextCursor && text.length > 1 && { q: text, tenantId }, { refetchInterval: false });
  const more = (found.data?.names ?? []).filter((name) => name.kind === kind && (!zoneId || name.zoneId === zoneId));
  const rows = new Map<string, Row>([...more, ...(listed.data?.items ?? [])].map((row) => [row.id, row]));
  const options = [...rows.values()]
    .filter((row) => !scope || may(scope, { tenantId: row.tenantId ?? row.id, zoneId: kind === "zone" ? row.id : row.zoneId, anyZone }))
    .map((row) => ({ value: row.id, label: personName(row) }));
  return { options, nothingFoundMessage: listed.error?.message ?? (listed.isLoading || found.isLoading ? "Looking…" : "Nothing found") };
}

type Props<T> = Among & Omit<Control<T>, "label"> & { label?: string; placeholder?: string; "aria-label"?: string };

export function Picker({ kind, tenantId, zoneId, scope, anyZone, value, onChange, ...input }: Props<string>) {
  const [typed, setTyped] = useState("");
  const [opened, setOpened] = useState(false);
  const name = useName(value);
  const { options, nothingFoundMessage } = useOptions({ kind, tenantId, zoneId, scope, anyZone }, typed === name ? "" : typed, opened);
  const chosen =
    value && name !== undefined && !options.some((option) => option.value === value) ? [{ value, label: name ?? personName({ id: value }) }] : [];
  return (
    <Select
      {...input}
      searchable
      limit={50}
      clearable={!input.required}
      allowDeselect={false}
      clearButtonProps={{ "aria-label": "Clear" }}
      data={[...chosen, ...options]}
      nothingFoundMessage={nothingFoundMessage}
      value={value ?? null}
      onChange={(id) => onChange(id ?? undefined)}
      onSearchChange={setTyped}
      onDropdownOpen={() => setOpened(true)}
    />
  );
}

export function ManyPicker({ kind, tenantId, zoneId, scope, value, onChange, ...input }: Props<string[]>) {
  const [typed, setTyped] = useState("");
  const { options, nothingFoundMessage } = useOptions({ kind, tenantId, zoneId, scope }, typed, true);
  return (
    <MultiSelect
      {...input}
      searchable
      limit={50}
      data={options}
      nothingFoundMessage={nothingFoundMessage}
      value={value ?? []}
      onChange={onChange}
      onSearchChange={setTyped}
    />
  );
}

/** Returns what a form's field renders to pick one thing. */
export const pick = (among: Among, placeholder?: string) => (control: Control<string>) => (
  <Picker {...among} {...control} placeholder={placeholder} />
);

export const zoneField = (scope: Scope) => ({ name: "zoneId", label: "Zone", required: true, render: pick({ kind: "zone", scope }) }) as const;
export const tenantField = (scope: Scope, anyZone?: boolean) =>
  ({ name: "tenantId", label: "Tenant", required: true, render: pick({ kind: "tenant", scope, anyZone }) }) as const;
