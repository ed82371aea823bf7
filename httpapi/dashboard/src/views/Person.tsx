import { Select, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";
import { call, download, type Schema } from "../api/client";
import { onZoneClock, useRead } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { ask, dangerous, run } from "../ui/dialogs";
import { useFilters } from "../ui/filters";
import { advice, credentialType, instant, reason } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Failure, Loaded, Name, Page, Panel, Status } from "../ui/parts";
import { personName, Picker } from "../ui/Picker";
import { LiveActivity } from "./Activity";
import { grant } from "./grant";
import { personFields } from "./People";
import { credentialText, RightList } from "./Right";

/** Says when the cabinet may answer otherwise than the server does. */
function CabinetCaveat({ id }: { id: string }) {
  const cabinet = useRead("GET /devices/{id}", { id }).data;
  if (!cabinet || (cabinet.online && cabinet.inSync)) return null;
  return (
    <p className="verdict warn">
      <strong>{cabinet.online ? "The cabinet lacks the latest changes" : "The cabinet is offline"}</strong>
      <Name id={id} to="/cabinets" /> decides from what it last received, so the door may answer otherwise.
    </p>
  );
}

/** Would it open? It starts from the right and the door in the URL, or else from the person's last denial. */
function Check({ user }: { user: Schema["User"] }) {
  const [chosen, set] = useFilters<{ right: string; door: string; credential: string; type: string }>("right", "door", "credential", "type");
  const [wall, setWall] = useState("");
  const active = useRead("GET /access-rights", { userId: user.id, activeOnly: true, limit: 100 });
  const denials = useRead("GET /activity-logs", { userId: user.id, deniedOnly: true, limit: 1 }, { refetchInterval: false });
  const denial = denials.data?.items[0];
  const ever = useRead("GET /access-rights", active.data?.items.length === 0 && { userId: user.id, limit: 100 }).data?.items;
  const rights = ever ?? active.data?.items ?? [];
  const rightId = chosen.right ?? (denials.isPending ? undefined : (denial?.accessRightId ?? rights.at(-1)?.id));
  const right = useRead("GET /access-rights/{id}", rightId && { id: rightId }).data;
  const firstDoor = useRead("GET /doors", right && { zoneId: right.zoneId, limit: 1 }).data?.items[0];
  const doorId = chosen.door ?? (denial && denial.zoneId === right?.zoneId ? denial.doorId : firstDoor?.id);
  const door = useRead("GET /doors/{id}", doorId && { id: doorId }).data;
  // A right's credentials can fare differently, as when one is blocked, so it starts from the kind that was refused.
  const refused = (chosen.type ?? denial?.credential?.type)?.toLowerCase();
  const index = Number(chosen.credential ?? Math.max(right?.credentials.findIndex(({ type }) => type.toLowerCase() === refused) ?? 0, 0));
  const credential = right?.credentials[index];
  const check = door && credential && { doorId: door.id, credential };
  const local = /^[12]\d{3}-/.test(wall) ? wall : undefined;
  // Each check is audited, so it is not repeated by a timer.
  const verdict = useQuery({
    queryKey: ["check", check, local],
    queryFn: async () => call("POST /access-checks", {}, { ...check!, at: local && (await onZoneClock(door!.zoneId, local)) }),
    enabled: !!check,
    refetchInterval: false,
    refetchOnWindowFocus: false,
    staleTime: 0,
    gcTime: 0,
  });

  const offered = right && !rights.some(({ id }) => id === right.id) ? [right, ...rights] : rights;
  const options = offered.flatMap((r) =>
    r.credentials.map((c, i) => ({
      value: `${r.id} ${i}`,
      label: [credentialText(c), r.externalId, r.status !== "active" && r.status].filter(Boolean).join(" · "),
    })),
  );
  if (ever && !options.length)
    return (
      <Panel title="Would it open?">
        <Empty title="No: this person has no credential">Grant access to give them a badge, a PIN, a QR code or a plate.</Empty>
      </Panel>
    );
  return (
    <Panel padded title="Would it open?">
      <div className="row bottom">
        <Select
          className="grow"
          label="Credential"
          allowDeselect={false}
          data={options}
          value={right ? `${right.id} ${index}` : null}
          onChange={(value) => set({ right: value?.split(" ")[0], credential: value?.split(" ")[1] })}
        />
        <div className="grow">
          <Picker label="Door" kind="door" tenantId={user.tenantId} value={doorId} onChange={(id) => set({ door: id })} />
        </div>
        <TextInput
          className="grow wide"
          label="At another time, on the zone's clock"
          type="datetime-local"
          value={wall}
          onChange={({ target }) => setWall(target.value)}
        />
      </div>
      <Failure error={verdict.error ?? active.error} />
      {verdict.data && (
        <output aria-label="Verdict" className={`verdict ${verdict.data.granted ? "good" : "bad"}`}>
          <strong>{verdict.data.granted ? "Yes, it opens" : `No: ${reason(verdict.data.reason).toLowerCase()}`}</strong>
          {verdict.data.reason === "unknown_credential" && right && right.status !== "active"
            ? `The right that named this credential was ${right.status}.`
            : advice(verdict.data.reason)}{" "}
          {verdict.data.accessRightId && <Link href={`/rights/${verdict.data.accessRightId}`}>See the right that decides.</Link>}
        </output>
      )}
      {door && <CabinetCaveat id={door.controllerId} />}
    </Panel>
  );
}

export function Person({ id }: ViewProps) {
  const { may } = useCaller();
  const [, navigate] = useLocation();
  const suspensions = useRead("GET /users/{id}/suspension", { id }).data?.sources ?? [];
  const suspended = suspensions.length > 0;
  const leave = () => navigate("/people");
  return (
    <Loaded query={useRead("GET /users/{id}", { id })}>
      {(user) => {
        const name = personName(user);
        const provisions = may("provision", user);
        const edit = () =>
          ask<Schema["UserDetails"]>({
            title: `Edit ${name}`,
            patch: true,
            initial: user,
            fields: personFields,
            submit: (changes) => call("PATCH /users/{id}", { id }, changes),
          });
        const suspend = () =>
          ask<Schema["NewSuspension"]>({
            title: `Suspend ${name}?`,
            text: "None of their rights opens anything until a person ends the suspension.",
            verb: "Suspend",
            danger: true,
            fields: [{ name: "reason", label: "Reason" }],
            submit: (suspension) => call("PUT /users/{id}/suspension", { id }, suspension),
          });
        const actions = [
          provisions && { label: "Edit", run: edit },
          may("read", user) && {
            label: "Export personal data",
            run: () => run("Export personal data", () => download("GET /users/{id}/personal-data", { id }, "personal-data.json")),
          },
          provisions &&
            suspended && {
              label: "End the suspension",
              run: () =>
                ask({
                  title: `End the suspension of ${name}?`,
                  text: "Their rights open doors again.",
                  verb: "End it",
                  submit: () => call("DELETE /users/{id}/suspension", { id }),
                }),
            },
          // A booking system can lift its own suspension, so a person may want to add theirs.
          provisions && !suspensions.some(({ source }) => source === "people") && { label: "Suspend", danger: true, run: suspend },
          may("manage", user) &&
            dangerous(
              "Erase",
              name,
              "Their rights are revoked, their details and credentials are removed, and their passages are made anonymous. This cannot be undone.",
              () => call("DELETE /users/{id}/personal-data", { id }).then(leave),
            ),
          provisions &&
            dangerous(
              "Delete",
              name,
              "Their rights are revoked and their details forgotten. Their passages and credentials stay on record; to remove those too, erase them instead.",
              () => call("DELETE /users/{id}", { id }).then(leave),
            ),
        ];
        return (
          <Page
            title={name}
            back={["/people", "People"]}
            badge={suspended && <Status is="suspended" />}
            about={
              <>
                <Name id={user.tenantId} />
                {[user.email, user.externalSubjectId, user.description].filter(Boolean).map((text) => ` · ${text}`)}
              </>
            }
            actions={
              <>
                {may("provision", { ...user, anyZone: true }) && <Add onClick={() => grant(user)}>Grant access</Add>}
                <Actions large of={name} actions={actions} />
              </>
            }
          >
            {suspensions.map(({ source, reason: why, since }) => (
              <p key={source} className="verdict bad">
                <strong>
                  Suspended by {source === "people" ? "a person" : "a booking system"} since {instant(since)}
                </strong>
                {why}
              </p>
            ))}
            <Check user={user} />
            <Panel title="Rights and their revisions">
              <RightList params={{ userId: id }} />
            </Panel>
            <div className="columns aside">
              <Panel title="Doors that open now">
                <List
                  route="GET /users/{id}/doors"
                  params={{ id }}
                  size={10}
                  empty={<Empty title="No door opens for them now" />}
                  columns={{
                    Door: (o) => <Link href={`/doors/${o.doorId}`}>{o.doorName}</Link>,
                    Zone: (o) => <Name id={o.zoneId} />,
                    With: (o) => o.credentialTypes.map(credentialType).join(", "),
                  }}
                />
              </Panel>
              <LiveActivity filters={{ userId: id }} />
            </div>
          </Page>
        );
      }}
    </Loaded>
  );
}
