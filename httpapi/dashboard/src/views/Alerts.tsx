import { call, type Params } from "../api/client";
import { useCaller } from "../api/session";
import { run } from "../ui/dialogs";
import { ChoiceFilter, PlaceFilter, useFilters } from "../ui/filters";
import { ago, choices, count, instant, words } from "../ui/format";
import { List } from "../ui/List";
import { Empty, Minor, Name, Page, Pair, Panel, Tag } from "../ui/parts";
import { ReleaseZone } from "./Release";

type Filters = Params<"GET /alerts">;

export function AlertList({ filters, brief }: { filters: Filters; brief?: boolean }) {
  const { may, admin } = useCaller();
  return (
    <List
      route="GET /alerts"
      params={filters}
      size={brief ? 5 : 25}
      empty={<Empty title="All is well">An alert appears here when a cabinet, a door or a reader needs someone.</Empty>}
      columns={{
        Alert: (a) => (
          <Pair
            under={
              brief && (
                <>
                  <Name id={a.zoneId} to="/zones" none="Several zones" /> · {ago(a.raisedAt)}
                </>
              )
            }
          >
            {a.message}
          </Pair>
        ),
        Kind: (a) => <Tag tone={a.clearedAt ? "plain" : a.level === "error" ? "bad" : "warn"}>{words(a.kind)}</Tag>,
        Where:
          !brief &&
          ((a) => (
            <Pair under={a.zoneId && <Name id={a.zoneId} to="/zones" />}>
              <Name id={a.controllerId} to="/cabinets" none={count(a.devices, "cabinet")} />
            </Pair>
          )),
        Raised:
          !brief &&
          ((a) => (
            <Pair under={a.clearedAt ? `Cleared ${ago(a.clearedAt).toLowerCase()}` : a.acknowledgedBy && `Acknowledged by ${a.acknowledgedBy}`}>
              {instant(a.raisedAt)}
            </Pair>
          )),
        Actions: (a) =>
          a.kind === "held" && a.zoneId && !a.clearedAt && admin ? (
            <ReleaseZone id={a.zoneId} />
          ) : (
            !a.acknowledgedAt &&
            !a.clearedAt &&
            may("doors", a) && (
              <Minor onClick={() => run("Acknowledge the alert", () => call("POST /alerts/{id}/acknowledge", { id: a.id }))}>Acknowledge</Minor>
            )
          ),
      }}
    />
  );
}

const kinds = choices(
  "offline",
  "mass_outage",
  "out_of_sync",
  "held",
  "clock",
  "disk",
  "events_lost",
  "silent_reader",
  "door_forced",
  "door_held",
  "fire_alarm",
  "keypad_locked",
  "reader_tampered",
  "wiring",
);

export function Alerts() {
  const [filters] = useFilters<Filters>("tenantId", "zoneId", "state", "kind");
  return (
    <Page title="Alerts" about="An alert stays open until its cause ends. Acknowledge it to say that someone is on it.">
      <div className="filters">
        <PlaceFilter />
        <ChoiceFilter name="state" label="Open and cleared" options={choices("open", "unacknowledged", "acknowledged", "cleared")} />
        <ChoiceFilter name="kind" label="Any kind" options={kinds} />
      </div>
      <Panel>
        <AlertList filters={filters} />
      </Panel>
    </Page>
  );
}
