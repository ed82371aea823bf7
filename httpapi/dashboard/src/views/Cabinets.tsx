import { useLocation } from "wouter";
import { call, type Params, type Schema } from "../api/client";
import { useCaller } from "../api/session";
import { ask } from "../ui/dialogs";
import { ChoiceFilter, PlaceFilter, useFilters } from "../ui/filters";
import type { Field } from "../ui/Form";
import { ago, choices, span } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Add, Empty, Name, Page, Pair, Panel, Status } from "../ui/parts";
import { zoneField } from "../ui/Picker";
import { cabinetFields } from "./estate";

export const CabinetState = ({ of }: { of: Schema["Device"] }) => (
  <span className="row">
    <Status is={of.online ? "online" : of.lastSeenAt ? "offline" : "never_seen"} />
    {(of.held || (of.online && !of.inSync)) && <Status is={of.held ? "held" : "out_of_sync"} />}
  </span>
);

export function CabinetList({ params }: { params: Params<"GET /devices/fleet"> }) {
  return (
    <List
      route="GET /devices/fleet"
      params={params}
      empty={
        params.state ? (
          <Empty title="No cabinet is in that state" />
        ) : (
          <Empty title="No cabinets yet">
            A cabinet is the controller in the wall of a <Link href="/zones">zone</Link>. Add one, and enrol its board.
          </Empty>
        )
      }
      columns={{
        Cabinet: (c) => (
          <Pair under={c.description}>
            <Link href={`/cabinets/${c.id}`}>{c.name}</Link>
          </Pair>
        ),
        Zone: (c) => (
          <Pair under={<Name id={c.tenantId} />}>
            <Name id={c.zoneId} to="/zones" />
          </Pair>
        ),
        State: (c) => <CabinetState of={c} />,
        Firmware: (c) => c.firmwareVersion ?? "—",
        "Last seen": (c) => <Pair under={c.online && c.telemetry && `Up for ${span(c.telemetry.uptimeSeconds)}`}>{ago(c.lastSeenAt)}</Pair>,
      }}
    />
  );
}

export function Cabinets() {
  const [filters] = useFilters<Params<"GET /devices/fleet">>("tenantId", "zoneId", "state", "firmware");
  const [, navigate] = useLocation();
  const add = () =>
    ask<Schema["NewDevice"]>({
      title: "Add a cabinet",
      verb: "Add",
      initial: { zoneId: filters.zoneId },
      fields: [zoneField("install"), ...(cabinetFields as Field<Schema["NewDevice"]>[])],
      submit: async (cabinet) => navigate(`/cabinets/${(await call("POST /devices", {}, cabinet)).id}/installation`),
    });
  return (
    <Page
      title="Cabinets"
      about="Each decides from its own disk, so its doors work while it is offline."
      actions={useCaller().may("install") && <Add onClick={add}>Add a cabinet</Add>}
    >
      <div className="filters">
        <PlaceFilter />
        <ChoiceFilter name="state" label="Any state" options={choices("online", "offline", "out_of_sync", "never_seen")} />
        {filters.firmware && (
          <ChoiceFilter name="firmware" label="Any firmware" options={[{ value: filters.firmware, label: `Firmware ${filters.firmware}` }]} />
        )}
      </div>
      <Panel>
        <CabinetList params={filters} />
      </Panel>
    </Page>
  );
}
