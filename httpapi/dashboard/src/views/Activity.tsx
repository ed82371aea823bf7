import { Download, Pause, Play } from "lucide-react";
import { Button } from "@mantine/core";
import { startTransition, useDeferredValue, useEffect, useMemo, useState } from "react";
import { download, type Params, type Schema } from "../api/client";
import { activityListeners, connection } from "../api/live";
import { loadNames } from "../api/names";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import { run } from "../ui/dialogs";
import { ChoiceFilter, PickFilter, PlaceFilter, TimeFilter, useFilters } from "../ui/filters";
import { advice, count, credentialType, instant, reason, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List, Table, type Columns } from "../ui/List";
import { Empty, Loaded, Minor, Name, Page, Pair, Panel, Tag } from "../ui/parts";
import { enrol } from "./grant";

type Activity = Schema["Activity"];
/** As a URL has them. */
type Filters = Omit<Params<"GET /activity-logs">, "deniedOnly"> & { deniedOnly?: "true" };

const queryOf = (filters: Filters) => ({ ...filters, deniedOnly: filters.deniedOnly && true });

const matches = (event: Activity, filters: Filters) =>
  (["tenantId", "zoneId", "doorId", "controllerId", "userId", "level"] as const).every((name) => !filters[name] || filters[name] === event[name]) &&
  (!filters.deniedOnly || event.granted === false) &&
  (!filters.from || Date.parse(event.occurredAt) >= Date.parse(filters.from));

const newest = (events: Activity[], size: number) =>
  [...new Map(events.map((event) => [event.id, event])).values()]
    .map((event) => [Date.parse(event.occurredAt), event] as const)
    .sort(([a], [b]) => b - a)
    .slice(0, size)
    .map(([, event]) => event);

function Outcome({ event }: { event: Activity }) {
  return (
    <span title={advice(event.reason ?? "")}>
      <Tag tone={event.granted ? "good" : event.granted === false ? "bad" : "warn"}>
        {event.kind === "access" && event.reason ? reason(event.reason) : words(event.kind)}
      </Tag>
    </span>
  );
}

/** A narrow table has its time under the door. A brief one has no actions either. */
function useColumns(narrow?: boolean, brief?: boolean) {
  const { may, me } = useCaller();
  return useMemo((): Columns<Activity> => {
    const time = (e: Activity) => (
      <span className="nowrap">
        {instant(e.occurredAt, e.zoneTimezone, "event")}
        {!e.clockTrusted && " (clock unsure)"}
      </span>
    );
    const shown = (e: Activity) => e.credential && [credentialType(e.credential.type), e.credential.value].filter(Boolean).join(" ");
    return {
      Who: (e) => (
        <Pair under={shown(e)}>
          <Name id={e.userId} to="/people" none={e.kind === "access" ? "Unknown" : "No credential"} />
        </Pair>
      ),
      Door: (e) => (
        <Pair under={narrow ? time(e) : <Name id={e.zoneId} />}>
          <Name id={e.doorId} to="/doors" />
        </Pair>
      ),
      Outcome: (e) => <Outcome event={e} />,
      Time: !narrow && time,
      Actions:
        !brief &&
        ((e) =>
          e.reason === "unknown_credential" && (e.credential?.value || e.knownToTenant)
            ? may("provision", e) && <Minor onClick={() => enrol(e)}>Enrol</Minor>
            : e.granted === false &&
              e.userId && (
                <Link
                  className="nowrap why"
                  href={`/people/${e.userId}?right=${e.accessRightId ?? ""}&door=${e.doorId}&type=${encodeURIComponent(e.credential?.type ?? "")}`}
                >
                  Why?
                </Link>
              )),
    };
    // oxlint-disable-next-line exhaustive-deps -- What `may` answers depends on the caller alone, and new columns would draw every row again.
  }, [narrow, brief, me]);
}

/** Follows the socket. It keeps only what is shown, and draws at a pace that leaves the page free for clicks. */
function useArrivals(filters: Filters, size: number, paused: boolean) {
  const [shown, setShown] = useState<Activity[]>([]);
  const [waiting, setWaiting] = useState(0);
  const [inbox] = useState({ events: [] as Activity[], count: 0 });
  const key = JSON.stringify(filters);

  useEffect(() => {
    const wanted: Filters = JSON.parse(key);
    let timer: number | undefined;
    let stopped = false;
    async function draw() {
      const pause = inbox.count > size ? 1000 : 200;
      if (paused) setWaiting(inbox.count);
      else {
        const fresh = newest(inbox.events, size);
        Object.assign(inbox, { events: [], count: 0 });
        await loadNames(fresh.flatMap((event) => [event.userId, event.doorId, event.zoneId]));
        startTransition(() => {
          setShown((old) => newest([...fresh, ...old], size));
          setWaiting(0);
        });
      }
      timer = window.setTimeout(() => {
        timer = undefined;
        if (inbox.count && !paused) wake();
        else if (paused) setWaiting(inbox.count);
      }, pause);
    }
    const wake = () => void (!stopped && !document.hidden && (timer ??= window.setTimeout(draw)));
    function arrive(event: Activity) {
      if (!matches(event, wanted)) return;
      inbox.count++;
      if (inbox.events.push(event) > 4 * size) inbox.events = newest(inbox.events, size);
      wake();
    }
    if (inbox.count) wake();
    activityListeners.add(arrive);
    document.addEventListener("visibilitychange", wake);
    return () => {
      stopped = true;
      activityListeners.delete(arrive);
      document.removeEventListener("visibilitychange", wake);
      clearTimeout(timer);
    };
  }, [key, size, paused, inbox]);

  return { shown, waiting };
}

type LiveProps = { filters: Filters; title?: string; size?: number; wide?: boolean; brief?: boolean };

export const LiveActivity = (props: LiveProps) => <Live key={JSON.stringify(props.filters)} {...props} />;

function Live({ filters, title = "Activity", size = 10, wide, brief }: LiveProps) {
  const [frozen, setFrozen] = useState<Activity[]>();
  const stored = useRead(
    "GET /activity-logs",
    { ...queryOf(filters), limit: size },
    { refetchInterval: false, refetchOnReconnect: false, staleTime: 0 },
  );
  const { shown, waiting } = useArrivals(filters, size, !!frozen);
  // Of one event, the stored row wins: an erasure may have changed it.
  const current = useMemo(() => newest([...shown, ...(stored.data?.items ?? [])], size), [shown, stored.data, size]);
  const rows = useDeferredValue(frozen ?? current);
  const columns = useColumns(!wide, brief);
  const { recovered } = connection.use();
  // `to` is exclusive and finer than a Date, so the last row is repeated rather than a neighbour lost.
  const older =
    rows.length === size &&
    new URLSearchParams({ ...(filters as Record<string, string>), to: new Date(Date.parse(rows.at(-1)!.occurredAt) + 1).toISOString() });

  return (
    <Panel
      title={title}
      actions={
        <>
          {!!recovered && !brief && (
            <Tag tone="info">{recovered === "reloaded" ? "Reconnected, and read again" : `Reconnected: ${count(recovered, "event")} filled in`}</Tag>
          )}
          {frozen && <Tag tone="warn">Paused{waiting > 0 && `, ${count(waiting, "new event")}`}</Tag>}
          <Minor leftSection={frozen ? <Play size={14} /> : <Pause size={14} />} onClick={() => setFrozen(frozen ? undefined : rows)}>
            {frozen ? "Resume" : "Pause"}
          </Minor>
        </>
      }
    >
      <Loaded query={stored}>
        {() => (
          <Table
            steady={wide}
            rows={rows}
            columns={columns}
            empty={<Empty title="Nothing has happened yet">Passages and denials appear here as they happen.</Empty>}
          />
        )}
      </Loaded>
      {older && !brief && (
        <div className="panel-foot">
          <Link href={`/activity?${older}`}>Older activity</Link>
        </div>
      )}
    </Panel>
  );
}

export function ActivityLog() {
  const [filters, set] = useFilters<Filters>("tenantId", "zoneId", "doorId", "controllerId", "userId", "level", "deniedOnly", "from", "to");
  const columns = useColumns();
  const exportFile = () => run("Export activity", () => download("GET /exports/activity-logs", queryOf(filters), "activity.csv"));
  return (
    <Page
      title="Activity"
      about="Each event is shown on its own zone's clock."
      actions={
        <Button variant="default" leftSection={<Download size={16} />} onClick={exportFile}>
          Export
        </Button>
      }
    >
      <div className="filters">
        <PlaceFilter />
        <PickFilter kind="door" name="doorId" label="All doors" tenantId={filters.tenantId} zoneId={filters.zoneId} />
        <PickFilter kind="user" name="userId" label="Everyone" tenantId={filters.tenantId} />
        {filters.controllerId && <PickFilter kind="device" name="controllerId" label="All cabinets" />}
        <ChoiceFilter name="deniedOnly" label="Any outcome" options={[{ value: "true", label: "Denials only" }]} />
        <TimeFilter name="to" label="Before" />
      </div>
      {filters.to ? (
        <Panel
          title="History"
          actions={
            <Minor leftSection={<Play size={14} />} onClick={() => set({ to: null })}>
              Back to live
            </Minor>
          }
        >
          <List route="GET /activity-logs" params={queryOf(filters)} columns={columns} empty={<Empty title="Nothing happened before then" />} />
        </Panel>
      ) : (
        <LiveActivity wide title="Live" size={30} filters={filters} />
      )}
    </Page>
  );
}
