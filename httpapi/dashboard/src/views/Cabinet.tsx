import { useEffect, useState } from "react";
import { useLocation } from "wouter";
import { call, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import { keepOpen } from "../api/socket";
import type { ViewProps } from "../shell/routes";
import { ask, command, dangerous } from "../ui/dialogs";
import { ago, bytes, choices, count, instant, number, span, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Empty, Facts, Loaded, Minor, Name, Page, Pair, Panel, Status, Tabs, Tag } from "../ui/parts";
import { AlertList } from "./Alerts";
import { Attachments, Installation } from "./CabinetInstallation";
import { CabinetState } from "./Cabinets";
import { addDoor, DoorList } from "./Doors";
import { cabinetFields } from "./estate";
import { versionField } from "./Firmware";
import { ReleaseZone } from "./Release";
import { useTimeZone } from "./Right";

export type TabProps = { cabinet: Schema["Device"] };

const useTelemetry = ({ id, lastSeenAt }: Schema["Device"]) => useRead("GET /devices/{id}/telemetry", lastSeenAt && { id });

function Health({ cabinet }: TabProps) {
  const { id } = cabinet;
  const telemetry = useTelemetry(cabinet);
  return (
    <>
      <Panel padded title="Telemetry">
        {!cabinet.lastSeenAt ? (
          <Empty title="It has never reported">
            <Link href={`/cabinets/${id}/installation`}>Enrol a board</Link> as this cabinet.
          </Empty>
        ) : (
          <Loaded query={telemetry}>
            {(t) => (
              <>
                {t.wiringFault && (
                  <p className="verdict bad">
                    <strong>The wiring is not in force</strong>
                    {t.wiringFault}
                  </p>
                )}
                <Facts
                  facts={{
                    Reported: ago(t.reportedAt),
                    Firmware: t.firmwareVersion,
                    "Up for": span(t.uptimeSeconds),
                    Revision: `${number(cabinet.revision)} of ${number(cabinet.zoneRevision)}`,
                    Records: number(t.records),
                    "Events waiting": number(t.outboxDepth),
                    "Events lost": number(t.eventsLost),
                    Clock: t.clockTrusted ? `${number(t.clockSkewSeconds)} s of skew` : "Not trusted",
                    Disk: `${bytes(t.diskFreeBytes)} free`,
                    Memory: bytes(t.memoryBytes),
                    Load: t.loadAverage.toFixed(2),
                    "Log level": words(t.logLevel),
                    Readers: `${t.identificationDevices.filter((reader) => reader.responding).length} of ${t.identificationDevices.length} responding`,
                  }}
                />
              </>
            )}
          </Loaded>
        )}
      </Panel>
      <Panel title="Doors" actions={useCaller().may("install", cabinet) && <Minor onClick={() => addDoor(id)}>Add a door</Minor>}>
        <DoorList params={{ controllerId: id }} />
      </Panel>
      <Panel title="Open alerts">
        <AlertList brief filters={{ controllerId: id, state: "open" }} />
      </Panel>
    </>
  );
}

function Journal({ cabinet: { id, zoneId } }: TabProps) {
  const timeZone = useTimeZone(zoneId);
  return (
    <Panel>
      <List
        route="GET /devices/{id}/journal"
        params={{ id }}
        empty={<Empty title="The journal is empty">Commands and technical notes of this cabinet appear here.</Empty>}
        columns={{
          Message: (e) => <Pair under={words(e.kind)}>{e.message}</Pair>,
          Level: (e) => <Status is={e.level} />,
          Time: (e) => <span className="nowrap">{instant(e.occurredAt, timeZone, "event")}</span>,
        }}
      />
    </Panel>
  );
}

function Commands({ cabinet: { id, zoneId } }: TabProps) {
  const timeZone = useTimeZone(zoneId);
  return (
    <Panel>
      <List
        route="GET /operations"
        params={{ controllerId: id }}
        underWay={({ items }) => items.some((o) => !o.finishedAt)}
        empty={<Empty title="No command has been sent">Each one is listed here with its outcome.</Empty>}
        columns={{
          Command: (o) => <Pair under={<Name id={o.targetId} />}>{o.action === "ota" ? "Firmware update" : words(o.action)}</Pair>,
          Outcome: (o) => (
            <Pair under={o.detail ?? (o.reason && words(o.reason))}>
              <Status is={o.status} />
            </Pair>
          ),
          Sent: (o) => <span className="nowrap">{instant(o.createdAt, timeZone, "event")}</span>,
        }}
      />
    </Panel>
  );
}

const keptLines = 500;

function Console({ cabinet }: TabProps) {
  const { id } = cabinet;
  const timeZone = useTimeZone(cabinet.zoneId);
  const until = useTelemetry(cabinet).data?.debugUntil;
  const [lines, setLines] = useState<string[]>([]);
  const [connected, setConnected] = useState(false);
  useEffect(() => {
    let arrived: string[] = [];
    const timer = setInterval(() => {
      const fresh = arrived;
      arrived = [];
      if (fresh.length) setLines((old) => [...old, ...fresh].slice(-keptLines));
    }, 250);
    const close = keepOpen<{ type: string; data: { at: string; level: string; message: string } }>(
      "/ws/debug",
      { device: id },
      ({ type, data }) =>
        type === "debug"
          ? arrived.push(`${instant(data.at, timeZone, "event")}  ${data.level.toUpperCase().padEnd(5)}  ${data.message}`)
          : setConnected(true),
      () => setConnected(false),
    );
    return () => {
      clearInterval(timer);
      close();
    };
  }, [id, timeZone]);
  const toggle = () =>
    command(`Turn the console ${until ? "off" : "on"}`, () => call("POST /devices/{id}/actions/debug", { id }, { enabled: !until }));
  return (
    <Panel
      title="Debug console"
      actions={
        <>
          {!connected ? (
            <Tag tone="warn">Connecting</Tag>
          ) : until ? (
            <Tag tone="good">On until {instant(until, timeZone, "hour")}</Tag>
          ) : (
            <Tag>Off</Tag>
          )}
          <Minor onClick={() => setLines([])}>Clear</Minor>
          <Minor onClick={toggle}>Turn {until ? "off" : "on"}</Minor>
        </>
      }
    >
      {/* oxlint-disable-next-line no-noninteractive-tabindex -- It scrolls, so the keyboard must reach it. */}
      <div className="log" role="log" aria-live="off" aria-label="Console" tabIndex={0}>
        <pre>{lines.join("\n") || `While the console is on, the cabinet's last ${count(keptLines, "line")} appear here.`}</pre>
      </div>
    </Panel>
  );
}

function CabinetActions({ cabinet }: TabProps) {
  const { may, admin } = useCaller();
  const [, navigate] = useLocation();
  const { id, name } = cabinet;
  if (!may("install", cabinet)) return null;
  // The dialog closes once the cabinet has the command, or shows why it has not. A notice follows the rest.
  const send = async (title: string, sending: Promise<Schema["Accepted"]>) => {
    await sending;
    void command(`${title} ${name}`, () => sending);
  };
  const edit = () =>
    ask<Schema["DevicePatch"]>({
      title: `Edit ${name}`,
      patch: true,
      initial: cabinet,
      fields: cabinetFields,
      submit: (changes) => call("PATCH /devices/{id}", { id }, changes),
    });
  const logLevel = () =>
    ask<Schema["LogLevelRequest"]>({
      title: "Set the log level",
      fields: [{ name: "level", label: "Level", required: true, options: choices("debug", "info", "warn", "error") }],
      submit: (level) => send("Set the log level of", call("POST /devices/{id}/actions/log-level", { id }, level)),
    });
  const update = () =>
    ask<Schema["OtaRequest"]>({
      title: `Update ${name}`,
      verb: "Update",
      fields: [versionField],
      submit: (release) => send("Update", call("POST /devices/{id}/actions/ota", { id }, release)),
    });
  return (
    <Actions
      large
      of={name}
      actions={[
        { label: "Edit", run: edit },
        {
          label: "Send all rights again",
          run: () => command(`Send all rights to ${name}`, () => call("POST /devices/{id}/actions/full-resync", { id })),
        },
        { label: "Set the log level", run: logLevel },
        admin && { label: "Update the firmware", run: update },
        dangerous("Restart", name, "Its program starts again. Its doors do not answer for a moment.", () =>
          send("Restart", call("POST /devices/{id}/actions/restart", { id })),
        ),
        dangerous("Reboot", name, "Its whole board starts again. Its doors do not answer until it is up.", () =>
          send("Reboot", call("POST /devices/{id}/actions/reboot", { id })),
        ),
        dangerous("Delete", name, "Only a cabinet with no doors can be deleted.", () =>
          call("DELETE /devices/{id}", { id }).then(() => navigate("/cabinets")),
        ),
      ]}
    />
  );
}

export function Cabinet({ id, tab = "" }: ViewProps) {
  const { operator } = useCaller();
  const tabs = [
    { path: "", label: "Health", View: Health },
    { path: "journal", label: "Journal", View: Journal },
    { path: "commands", label: "Commands", View: Commands },
    ...(operator ? [{ path: "console", label: "Console", View: Console }] : []),
    { path: "documents", label: "Links and documents", View: Attachments },
    { path: "installation", label: "Installation", View: Installation },
  ];
  const View = tabs.find(({ path }) => path === tab)?.View ?? Health;
  return (
    <Loaded query={useRead("GET /devices/{id}", { id })}>
      {(cabinet) => (
        <Page
          title={cabinet.name}
          back={["/cabinets", "Cabinets"]}
          badge={<CabinetState of={cabinet} />}
          actions={<CabinetActions cabinet={cabinet} />}
          about={
            <>
              <Name id={cabinet.tenantId} /> · <Name id={cabinet.zoneId} to="/zones" /> · <Link href={`/activity?controllerId=${id}`}>Activity</Link>
              {cabinet.description && ` · ${cabinet.description}`}
            </>
          }
        >
          {cabinet.held && (
            <div className="verdict warn row">
              <span className="grow">
                This cabinet knows more than the restored database. It keeps its own rights until an administrator releases its zone.
              </span>
              <ReleaseZone id={cabinet.zoneId} />
            </div>
          )}
          <Tabs tabs={tabs.map(({ path, label }) => [`/cabinets/${id}${path && `/${path}`}`, label])} />
          <View cabinet={cabinet} />
        </Page>
      )}
    </Loaded>
  );
}
