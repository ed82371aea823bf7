import { Button } from "@mantine/core";
import { useState, type ReactNode } from "react";
import { call, type Schema } from "../api/client";
import { refresh, useRead } from "../api/queries";
import { Form, nameField } from "../ui/Form";
import { Link } from "../ui/Link";
import { Copyable, Empty, Failure, Page, Panel, Waiting } from "../ui/parts";
import { CabinetState } from "./Cabinets";
import { cabinetNameField, enrolCommand, localZone, timeZoneField } from "./estate";

/** The first-run path. Its progress is read from the server, so it can be left and taken up again. */
export function Start() {
  const tenants = useRead("GET /tenants", { limit: 1 });
  const tenant = tenants.data?.items[0];
  const zones = useRead("GET /zones", tenant && { tenantId: tenant.id, limit: 1 });
  const zone = zones.data?.items[0];
  const cabinets = useRead("GET /devices", zone && { zoneId: zone.id, limit: 1 });
  const cabinet = cabinets.data?.items[0];
  const doors = useRead("GET /doors", cabinet && { controllerId: cabinet.id, limit: 1 });
  const door = doors.data?.items[0];
  const [command, setCommand] = useState<string>();
  const reads = [tenants, zones, cabinets, doors];

  async function addDoor({ name }: { name: string }) {
    const { id } = await call("POST /doors", {}, { name, controllerId: cabinet!.id });
    await call("POST /identification-devices", {}, { doorId: id, name: "Reader" }).finally(refresh);
  }

  const steps: [title: string, about: string, done: ReactNode, form: ReactNode][] = [
    [
      "Tenant",
      "The customer or organisation whose doors these are.",
      tenant?.name,
      <Form<Schema["NewTenant"]>
        key="tenant"
        verb="Create the tenant"
        fields={[nameField]}
        submit={(t) => call("POST /tenants", {}, t).then(refresh)}
      />,
    ],
    [
      "Zone",
      "A site. Schedules and logs follow its clock.",
      zone && `${zone.name}, ${zone.timezone}`,
      <Form<Schema["NewZone"]>
        key="zone"
        verb="Create the zone"
        initial={{ timezone: localZone() }}
        fields={[nameField, timeZoneField]}
        submit={(z) => call("POST /zones", {}, { ...z, tenantId: tenant!.id }).then(refresh)}
      />,
    ],
    [
      "Cabinet",
      "The controller in the wall. It decides by itself, also with no network.",
      cabinet?.name,
      <Form<Schema["NewDevice"]>
        key="cabinet"
        verb="Create the cabinet"
        fields={[cabinetNameField]}
        submit={(c) => call("POST /devices", {}, { ...c, zoneId: zone!.id }).then(refresh)}
      />,
    ],
    [
      "Enrolment",
      "A token ties a board to this cabinet. It is good once, for 7 days.",
      cabinet && (command || cabinet.lastSeenAt || door) && (
        <div className="stack tight">
          {command && !cabinet.lastSeenAt && (
            <>
              <span>Run this on the board. It is shown only this once.</span>
              <Copyable label="the command" text={command} />
            </>
          )}
          <div>
            <CabinetState of={cabinet} />
          </div>
        </div>
      ),
      <Form key="token" verb="Create an enrolment token" submit={() => enrolCommand(cabinet!.id).then(setCommand)} />,
    ],
    [
      "Door",
      "It gets one reader. Add more on its page.",
      door?.name,
      <Form<{ name: string }> key="door" verb="Create the door" fields={[nameField]} submit={addDoor} />,
    ],
  ];
  const current = steps.findIndex(([, , done]) => !done);

  return (
    <Page title="Set up your first door" about="Five steps. You can leave, and come back from the overview.">
      <Failure error={reads.find((read) => read.error)?.error} />
      <Panel>
        <ol className="steps">
          {steps.map(([title, about, done, form], i) => (
            <li key={title} className={done ? "good" : i === current ? "info" : "plain"} aria-current={i === current ? "step" : undefined}>
              <div className="stack tight">
                <div>
                  <h2>{title}</h2>
                  {done || <p className="dim">{about}</p>}
                </div>
                {i === current && (reads.some((read) => read.isLoading) ? <Waiting /> : form)}
              </div>
            </li>
          ))}
        </ol>
      </Panel>
      {cabinet && door && (
        <Panel>
          <Empty
            title="Your first door is set up"
            action={
              <div className="row">
                <Button component={Link} href="/people">
                  Add people
                </Button>
                <Button variant="default" component={Link} href={`/cabinets/${cabinet.id}/installation`}>
                  Describe the wiring
                </Button>
              </div>
            }
          >
            Next, say how the lock and the reader are wired to the board, and grant someone access.
          </Empty>
        </Panel>
      )}
    </Page>
  );
}
