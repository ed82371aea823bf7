// A view's filters live in its URL, so that it can be linked to.
import { Select, TextInput } from "@mantine/core";
import { useSearchParams } from "wouter";
import { useCaller } from "../api/session";
import { fromWallClock, toWallClock } from "./format";
import { Picker, type Among } from "./Picker";

export function useFilters<Filters extends object = { tenantId?: string; zoneId?: string }>(...names: (keyof Filters & string)[]) {
  const [query, setQuery] = useSearchParams();
  const filters = Object.fromEntries(names.filter((name) => query.has(name)).map((name) => [name, query.get(name)])) as Partial<Filters>;
  const set = (changes: Record<string, string | null | undefined>) =>
    setQuery((old) => Object.entries({ ...Object.fromEntries(old), ...changes }).filter((entry): entry is [string, string] => !!entry[1]), {
      replace: true,
    });
  return [filters, set] as const;
}

export const useFilter = (name: string) => {
  const [filters, set] = useFilters<Record<string, string>>(name);
  return [filters[name], set] as const;
};

export function PickFilter({ name, label, clears = [], ...among }: Among & { name: string; label: string; clears?: string[] }) {
  const [value, set] = useFilter(name);
  return (
    <Picker
      {...among}
      aria-label={label}
      placeholder={label}
      value={value}
      onChange={(id) => set({ ...Object.fromEntries(clears.map((other) => [other, null])), [name]: id })}
    />
  );
}

export function TenantFilter() {
  const { operator, me } = useCaller();
  return (
    (operator || (me?.tenants?.length ?? 0) > 1) && (
      <PickFilter kind="tenant" name="tenantId" label="All tenants" clears={["zoneId", "doorId", "userId"]} />
    )
  );
}

export function PlaceFilter() {
  const [tenantId] = useFilter("tenantId");
  return (
    <>
      <TenantFilter />
      <PickFilter kind="zone" name="zoneId" label="All zones" tenantId={tenantId} clears={["doorId"]} />
    </>
  );
}

export function ChoiceFilter({ name, label, options }: { name: string; label: string; options: { value: string; label: string }[] }) {
  const [value, set] = useFilter(name);
  return (
    <Select
      aria-label={label}
      placeholder={label}
      clearable
      clearButtonProps={{ "aria-label": "Clear" }}
      data={options}
      value={value ?? null}
      onChange={(choice) => set({ [name]: choice })}
    />
  );
}

export function TimeFilter({ name, label }: { name: string; label: string }) {
  const [value, set] = useFilter(name);
  const wall = value && Date.parse(value) ? toWallClock(value) : "";
  return (
    <TextInput
      className="time-filter"
      type="datetime-local"
      aria-label={label}
      leftSection={<span className="small">{label}</span>}
      leftSectionWidth={52}
      key={String(!value)}
      defaultValue={wall}
      onChange={({ target }) => (!target.value || /^[12]\d{3}-/.test(target.value)) && set({ [name]: target.value && fromWallClock(target.value) })}
    />
  );
}
