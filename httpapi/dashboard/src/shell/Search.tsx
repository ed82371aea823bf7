import { Combobox, Kbd, Loader, TextInput, useCombobox } from "@mantine/core";
import { useDebouncedValue, useHotkeys } from "@mantine/hooks";
import { Search as Glass } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { useRead } from "../api/queries";
import { credentialType } from "../ui/format";
import { Name, Pair, ProblemText, Tag } from "../ui/parts";

const kinds: Record<string, [label: string, path: string]> = {
  user: ["Person", "/people/"],
  door: ["Door", "/doors/"],
  device: ["Cabinet", "/cabinets/"],
  zone: ["Zone", "/zones/"],
  tenant: ["Tenant", "/zones?tenantId="],
};

/** The one search box. What is typed may be a badge's number, so it stays out of the URL and the history. */
const bare = (text: string) => text.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();

/** Names, in a query, the credential of a right that was searched for. */
function matching(credentials: { value?: string | null }[], typed: string) {
  const index = credentials.findIndex(({ value }) => value && bare(value) === bare(typed));
  return index < 0 ? "" : `&credential=${index}`;
}

export function Search() {
  const [typed, setTyped] = useState("");
  const [q] = useDebouncedValue(typed.trim(), 150);
  const { data, error, isFetching } = useRead("GET /search", q.length > 1 && { q }, { refetchInterval: false, gcTime: 0 });
  const box = useCombobox();
  const input = useRef<HTMLInputElement>(null);
  const [, navigate] = useLocation();
  useHotkeys(["/", "mod+K"].map((key) => [key, () => input.current?.focus()]));
  const { selectFirstOption } = box;
  useEffect(() => void selectFirstOption(), [data, selectFirstOption]);

  const option = (href: string, kind: string, title: ReactNode, under: ReactNode) => (
    <Combobox.Option key={href} value={href} className="found">
      <Pair under={under}>{title}</Pair>
      <Tag>{kind}</Tag>
    </Combobox.Option>
  );
  const options = data && [
    ...data.accessRights.map(({ id, userId, zoneId, externalId, credentials, status }) =>
      option(
        userId ? `/people/${userId}?right=${id}${matching(credentials, q)}` : `/rights/${id}`,
        "Right",
        <Name id={userId} none="Erased person" />,
        <>
          <Name id={zoneId} /> ·{" "}
          {[externalId, ...credentials.map(({ type }) => credentialType(type)), status !== "active" && status].filter(Boolean).join(" · ")}
        </>,
      ),
    ),
    ...data.names.flatMap(({ kind, id, name, tenantId, zoneId }) =>
      kinds[kind]
        ? option(kinds[kind][1] + id, kinds[kind][0], name, kind !== "tenant" && <Name id={zoneId && zoneId !== id ? zoneId : tenantId} />)
        : [],
    ),
  ];

  function choose(href: string) {
    setTyped("");
    box.closeDropdown();
    navigate(href);
  }

  return (
    <Combobox store={box} shadow="md" onOptionSubmit={choose}>
      <Combobox.Target withExpandedAttribute>
        <TextInput
          ref={input}
          className="search"
          aria-label="Search"
          placeholder="Search names, badges, plates, bookings"
          leftSection={isFetching ? <Loader size={14} /> : <Glass size={16} />}
          rightSection={
            <Kbd size="xs" aria-hidden>
              /
            </Kbd>
          }
          value={typed}
          onChange={({ target }) => {
            setTyped(target.value);
            if (target.value) box.openDropdown();
            else box.closeDropdown();
          }}
          onBlur={() => box.closeDropdown()}
        />
      </Combobox.Target>
      <Combobox.Dropdown hidden={!options && !error} miw={300}>
        <Combobox.Options aria-label="Results" className="results">
          {options}
          {error ? (
            <Combobox.Empty>
              <ProblemText error={error} />
            </Combobox.Empty>
          ) : (
            options?.length === 0 && <Combobox.Empty>Nothing found. A badge or a plate must be typed whole.</Combobox.Empty>
          )}
        </Combobox.Options>
      </Combobox.Dropdown>
    </Combobox>
  );
}
