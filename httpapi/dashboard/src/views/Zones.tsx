import { Button } from "@mantine/core";
import { ShieldAlert } from "lucide-react";
import { useLocation } from "wouter";
import { call, type Schema } from "../api/client";
import { useRead, whilst } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { PassageChart } from "../ui/Chart";
import { ask, dangerous } from "../ui/dialogs";
import { TenantFilter, useFilters } from "../ui/filters";
import type { Field } from "../ui/Form";
import { count, instant } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Failure, Loaded, Name, Page, Pair, Panel, Status } from "../ui/parts";
import { tenantField } from "../ui/Picker";
import { CabinetList } from "./Cabinets";
import { DoorList } from "./Doors";
import { localZone, zoneFields } from "./estate";

export function Zones() {
  const [filters] = useFilters("tenantId");
  const add = () =>
    ask<Schema["NewZone"]>({
      title: "Add a zone",
      verb: "Add",
      initial: { ...filters, timezone: localZone() },
      fields: [tenantField("manage"), ...(zoneFields as Field<Schema["NewZone"]>[])],
      submit: (zone) => call("POST /zones", {}, zone),
    });
  return (
    <Page
      title="Zones"
      about="A zone is a site, with its own clock. Open one to lock it down."
      actions={useCaller().mayInATenant("manage") && <Add onClick={add}>Add a zone</Add>}
    >
      <div className="filters">
        <TenantFilter />
      </div>
      <Panel>
        <List
          route="GET /zones"
          params={filters}
          empty={
            <Empty title="No zones yet">
              Add one for each site of a <Link href="/tenants">tenant</Link>.
            </Empty>
          }
          columns={{
            Zone: (z) => (
              <Pair under={z.description}>
                <Link href={`/zones/${z.id}`}>{z.name}</Link>
              </Pair>
            ),
            Tenant: (z) => <Name id={z.tenantId} />,
            "Time zone": (z) => z.timezone,
            "External id": (z) => z.externalSiteId ?? "—",
          }}
        />
      </Panel>
    </Page>
  );
}

function LockdownProgress({
  lockdown: { active, changedAt, confirmed, total, devices },
  timeZone,
}: {
  lockdown: Schema["Lockdown"];
  timeZone: string;
}) {
  if (!active && (!changedAt || confirmed === total)) return null;
  const missing = devices.filter((device) => !device.confirmed).slice(0, 20);
  return (
    <output aria-label="Lockdown" className={`verdict ${active ? "bad" : "warn"}`}>
      <strong>
        {active ? "Locked down since" : "The lockdown ended at"} {instant(changedAt, timeZone)}
      </strong>
      {confirmed} of {count(total, "cabinet")} confirmed.
      {missing.length > 0 && (
        <>
          {" "}
          Still going on as before:{" "}
          {missing.map((d, i) => (
            <span key={d.controllerId}>
              {i > 0 && ", "}
              <Link href={`/cabinets/${d.controllerId}`}>{d.name}</Link>
              {!d.online && " (offline)"}
            </span>
          ))}
          .
        </>
      )}
    </output>
  );
}

export function Zone({ id }: ViewProps) {
  const { may } = useCaller();
  const [, navigate] = useLocation();
  const { data: lockdown, error } = useRead(
    "GET /zones/{id}/lockdown",
    { id },
    whilst((l) => l.changedAt && l.confirmed < l.total, 2000),
  );
  return (
    <Loaded query={useRead("GET /zones/{id}", { id })}>
      {(zone) => {
        const place = { tenantId: zone.tenantId, zoneId: id };
        const lock = dangerous(
          "Lock down",
          zone.name,
          "Every door is secured, and only emergency rights pass. Exits, exit buttons and the fire alarm still open.",
          () => call("PUT /zones/{id}/lockdown", { id }),
        );
        const end = () =>
          ask({
            title: `End the lockdown of ${zone.name}?`,
            text: "Every door gets its mode back.",
            verb: "End the lockdown",
            submit: () => call("DELETE /zones/{id}/lockdown", { id }),
          });
        const edit = () =>
          ask<Schema["ZonePatch"]>({
            title: `Edit ${zone.name}`,
            patch: true,
            initial: zone,
            fields: zoneFields,
            submit: (changes) => call("PATCH /zones/{id}", { id }, changes),
          });
        const remove = dangerous("Delete", zone.name, "Only an empty zone can be deleted. Its activity stays.", () =>
          call("DELETE /zones/{id}", { id }).then(() => navigate("/zones")),
        );
        return (
          <Page
            title={zone.name}
            back={["/zones", "Zones"]}
            badge={lockdown?.active && <Status is="lockdown" />}
            about={
              <>
                <Name id={zone.tenantId} /> · {zone.timezone}
              </>
            }
            actions={
              <>
                {may("doors", place) &&
                  (lockdown?.active ? (
                    <Button onClick={end}>End the lockdown</Button>
                  ) : (
                    <Button color="red.9" leftSection={<ShieldAlert size={16} />} onClick={lock.run}>
                      Lock down
                    </Button>
                  ))}
                {may("manage", place) && <Actions large of={zone.name} actions={[{ label: "Edit", run: edit }, remove]} />}
              </>
            }
          >
            <Failure error={error} />
            {lockdown && <LockdownProgress lockdown={lockdown} timeZone={zone.timezone} />}
            <Panel title="Doors">
              <DoorList params={{ zoneId: id }} />
            </Panel>
            <div className="columns">
              <PassageChart zoneIds={[id]} title="Passages and denials" />
              <Panel title="Inside now">
                <List
                  route="GET /zones/{id}/occupants"
                  params={{ id }}
                  size={5}
                  empty={<Empty title="Nobody is counted in">People are counted at readers that have a direction.</Empty>}
                  columns={{
                    Person: (o) => <Name id={o.userId} to="/people" />,
                    Through: (o) => <Name id={o.doorId} />,
                    Since: (o) => instant(o.since, zone.timezone, "event"),
                  }}
                />
              </Panel>
            </div>
            <Panel title="Cabinets">
              <CabinetList params={{ zoneId: id }} />
            </Panel>
          </Page>
        );
      }}
    </Loaded>
  );
}
