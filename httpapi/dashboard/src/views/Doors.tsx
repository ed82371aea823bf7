import type { ReactNode } from "react";
import { Button } from "@mantine/core";
import { useLocation } from "wouter";
import { call, type Params, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { ask, command, dangerous } from "../ui/dialogs";
import { PlaceFilter, useFilters } from "../ui/filters";
import { descriptionField, nameField, type Field } from "../ui/Form";
import { choices, count, credentialType, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Facts, Loaded, Minor, Name, Page, Pair, Panel, Status, Tabs, Tag } from "../ui/parts";
import { ManyPicker, pick, zoneField } from "../ui/Picker";
import { LiveActivity } from "./Activity";
import { doorFields } from "./estate";

type Door = Schema["Door"];

function DoorState({ door: { state } }: { door: Door }) {
  if (!state) return <Tag tone="bad">Cabinet offline</Tag>;
  if (state.fireAlarm) return <Tag tone="bad">Fire alarm</Tag>;
  if (state.forced) return <Tag tone="bad">Forced open</Tag>;
  if (state.held) return <Tag tone="warn">Held open</Tag>;
  if (state.mode === "lockdown") return <Status is="lockdown" />;
  if (state.contact === "open") return <Tag tone="info">Open</Tag>;
  return state.lock === "released" ? <Tag tone="info">Released</Tag> : <Tag tone="good">Secured</Tag>;
}

const Mode = ({ door }: { door: Door }) => (
  <Pair
    under={
      door.unlockScheduleId && (
        <>
          Unlocked during <Name id={door.unlockScheduleId} />
        </>
      )
    }
  >
    {door.mode === "normal" ? "Normal" : <Status is={door.mode} />}
  </Pair>
);

const modes = [
  { value: "normal", label: "Normal: opens for a valid right" },
  { value: "unlocked", label: "Unlocked: stays released for everyone" },
  { value: "locked", label: "Locked: opens only for the exit button" },
];

function DoorActions({ door, onDeleted, large }: { door: Door; onDeleted?: () => void; large?: boolean }) {
  const { may } = useCaller();
  const { id, name, zoneId } = door;
  const [operates, installs] = [may("doors", door), may("install", door)];
  const change = (title: string, fields: Field<Schema["DoorPatch"]>[], text?: string) => () =>
    ask<Schema["DoorPatch"]>({ title, text, patch: true, initial: door, fields, submit: (changes) => call("PATCH /doors/{id}", { id }, changes) });
  const schedule = () =>
    ask<{ scheduleId?: string }>({
      title: `Unlock ${name} on a schedule`,
      initial: { scheduleId: door.unlockScheduleId },
      fields: [{ name: "scheduleId", label: "Unlocked during", render: pick({ kind: "schedule", zoneId }, "Never") }],
      submit: ({ scheduleId }) =>
        scheduleId ? call("PUT /doors/{id}/unlock-schedule", { id }, { scheduleId }) : call("DELETE /doors/{id}/unlock-schedule", { id }),
    });
  const Open = large ? Button : Minor;
  return (
    <div className="row">
      {operates && (
        <Open aria-label={`Open ${name}`} onClick={() => command(`Open ${name}`, () => call("POST /doors/{id}/actions/open", { id }, {}))}>
          Open
        </Open>
      )}
      <Actions
        large={large}
        of={name}
        actions={[
          operates && {
            label: "Change the mode",
            run: change(
              `Mode of ${name}`,
              [{ name: "mode", label: "Mode", required: true, options: modes }],
              "An offline cabinet follows when it is back.",
            ),
          },
          operates && { label: "Unlock on a schedule", run: schedule },
          installs && { label: "Edit", run: change(`Edit ${name}`, doorFields) },
          installs &&
            dangerous("Delete", name, "Its readers go with it. Its activity stays.", () => call("DELETE /doors/{id}", { id }).then(onDeleted)),
        ]}
      />
    </div>
  );
}

export const addDoor = (controllerId?: string) =>
  ask<Schema["NewDoor"]>({
    title: "Add a door",
    verb: "Add",
    initial: { controllerId },
    fields: [
      !controllerId && { name: "controllerId", label: "Cabinet", required: true, render: pick({ kind: "device", scope: "install" }) },
      ...(doorFields as Field<Schema["NewDoor"]>[]),
    ],
    submit: (door) => call("POST /doors", {}, door),
  });

export function DoorList({ params }: { params: Params<"GET /doors"> }) {
  return (
    <List
      route="GET /doors"
      params={params}
      empty={
        <Empty title="No doors yet">
          A door is driven by a <Link href="/cabinets">cabinet</Link>. Add the cabinet, and then its doors.
        </Empty>
      }
      columns={{
        Door: (d) => (
          <Pair under={d.description}>
            <Link href={`/doors/${d.id}`}>{d.name}</Link>
          </Pair>
        ),
        Where:
          !params.controllerId &&
          ((d) => (
            <Pair under={<Name id={d.controllerId} to="/cabinets" />}>
              <Name id={d.zoneId} to="/zones" />
            </Pair>
          )),
        State: (d) => <DoorState door={d} />,
        Mode: (d) => <Mode door={d} />,
        Actions: (d) => <DoorActions door={d} />,
      }}
    />
  );
}

const DoorsPage = ({ actions, children }: { actions: ReactNode; children: ReactNode }) => (
  <Page title="Doors" actions={actions}>
    <Tabs
      tabs={[
        ["/doors", "Doors"],
        ["/groups", "Door groups"],
      ]}
    />
    <div className="filters">
      <PlaceFilter />
    </div>
    <Panel>{children}</Panel>
  </Page>
);

export function Doors() {
  const [place] = useFilters("tenantId", "zoneId");
  return (
    <DoorsPage actions={useCaller().may("install") && <Add onClick={() => addDoor()}>Add a door</Add>}>
      <DoorList params={place} />
    </DoorsPage>
  );
}

type NewGroup = Schema["NewDoorGroup"];

const groupFields: Field<NewGroup>[] = [
  nameField,
  {
    name: "doorIds",
    label: "Doors",
    when: (group) => group.zoneId,
    render: (control, { zoneId }) => <ManyPicker kind="door" zoneId={zoneId} {...control} />,
  },
  descriptionField,
];

export function Groups() {
  const { may } = useCaller();
  const [place] = useFilters("tenantId", "zoneId");
  const add = () =>
    ask<NewGroup>({
      title: "Add a door group",
      verb: "Add",
      initial: { zoneId: place.zoneId },
      fields: [{ ...zoneField("manage"), resets: ["doorIds"] }, ...groupFields],
      submit: (group) => call("POST /door-groups", {}, group),
    });
  const edit = (group: Schema["DoorGroup"]) =>
    ask<NewGroup>({
      title: `Edit ${group.name}`,
      patch: true,
      initial: group,
      fields: groupFields,
      submit: (changes) => call("PATCH /door-groups/{id}", { id: group.id }, changes),
    });
  return (
    <DoorsPage actions={may("manage") && <Add onClick={add}>Add a group</Add>}>
      <List
        route="GET /door-groups"
        params={place}
        empty={<Empty title="No door groups yet">A right reaches every door of its zone. Make a group to limit one to some of them.</Empty>}
        columns={{
          Group: (g) => <Pair under={g.description}>{g.name}</Pair>,
          Zone: (g) => <Name id={g.zoneId} to="/zones" />,
          Doors: (g) => (
            <Pair
              under={g.doorIds.slice(0, 4).map((id, i) => (
                <span key={id}>
                  {i > 0 && ", "}
                  <Name id={id} />
                </span>
              ))}
            >
              {count(g.doorIds.length, "door")}
            </Pair>
          ),
          Actions: (g) =>
            may("manage", g) && (
              <Actions
                of={g.name}
                actions={[
                  { label: "Edit", run: () => edit(g) },
                  dangerous("Delete", g.name, "A group that an active right uses cannot be deleted.", () =>
                    call("DELETE /door-groups/{id}", { id: g.id }),
                  ),
                ]}
              />
            ),
        }}
      />
    </DoorsPage>
  );
}

type NewReader = Schema["NewIdentificationDevice"];

const readerFields: Field<NewReader>[] = [
  nameField,
  { name: "type", label: "Type", placeholder: "card, keypad, camera…" },
  { name: "direction", label: "Direction", hint: "Whether it leads into or out of the zone.", required: true, options: choices("none", "in", "out") },
  { name: "allowOverstay", label: "Let out a right that has ended", type: "switch", when: (reader) => reader.direction === "out" },
];

function Readers({ door }: { door: Door }) {
  const installs = useCaller().may("install", door);
  const add = () =>
    ask<NewReader>({
      title: "Add a reader",
      verb: "Add",
      initial: { doorId: door.id, direction: "none" },
      fields: readerFields,
      submit: (reader) => call("POST /identification-devices", {}, reader),
    });
  const edit = (r: Schema["IdentificationDevice"]) =>
    ask<NewReader>({
      title: `Edit ${r.name}`,
      patch: true,
      initial: { ...r, direction: r.direction ?? "none" },
      fields: readerFields,
      submit: (changes) =>
        call(
          "PATCH /identification-devices/{id}",
          { id: r.id },
          changes.direction && changes.direction !== "out" ? { ...changes, allowOverstay: false } : changes,
        ),
    });
  return (
    <Panel title="Readers" actions={installs && <Minor onClick={add}>Add a reader</Minor>}>
      <List
        route="GET /identification-devices"
        params={{ doorId: door.id }}
        empty={<Empty title="No reader yet">Without one the door opens only from here and by its exit button.</Empty>}
        columns={{
          Reader: (r) => <Pair under={words(r.type)}>{r.name}</Pair>,
          Direction: (r) => words(r.direction ?? "none"),
          Actions: (r) =>
            installs && (
              <Actions
                of={r.name}
                actions={[
                  { label: "Edit", run: () => edit(r) },
                  dangerous("Delete", r.name, "Nothing that is shown to it opens the door then.", () =>
                    call("DELETE /identification-devices/{id}", { id: r.id }),
                  ),
                ]}
              />
            ),
        }}
      />
    </Panel>
  );
}

export function Door({ id }: ViewProps) {
  const [, navigate] = useLocation();
  return (
    <Loaded query={useRead("GET /doors/{id}", { id })}>
      {(door) => (
        <Page
          title={door.name}
          about={door.description}
          back={["/doors", "Doors"]}
          badge={<DoorState door={door} />}
          actions={<DoorActions large door={door} onDeleted={() => navigate("/doors")} />}
        >
          <Panel padded>
            <Facts
              facts={{
                Zone: <Name id={door.zoneId} to="/zones" />,
                Cabinet: <Name id={door.controllerId} to="/cabinets" />,
                Mode: <Mode door={door} />,
                "Cabinet applies": door.state && words(door.state.mode),
                "Released for": count(door.strikeSeconds, "second"),
                "Held alert after": count(door.heldSeconds, "second"),
              }}
            />
          </Panel>
          <div className="columns aside">
            <div className="stack">
              <Readers door={door} />
              <Panel title="Who can open it now">
                <List
                  route="GET /doors/{id}/openers"
                  params={{ id }}
                  size={10}
                  empty={<Empty title="Nobody" />}
                  columns={{
                    Person: (o) => <Name id={o.userId} to="/people" />,
                    With: (o) => <Link href={`/rights/${o.accessRightId}`}>{o.credentialTypes.map(credentialType).join(", ")}</Link>,
                  }}
                />
              </Panel>
            </div>
            <LiveActivity filters={{ doorId: id }} />
          </div>
        </Page>
      )}
    </Loaded>
  );
}
