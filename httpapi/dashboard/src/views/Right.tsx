import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { call, download, type Params, type Schema } from "../api/client";
import { useRead, whilst } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { ask, dangerous, run } from "../ui/dialogs";
import { ago, credentialType, instant, isPin } from "../ui/format";
import { Link } from "../ui/Link";
import { List, Table } from "../ui/List";
import { Actions, Empty, Facts, Loaded, Minor, Name, Page, Pair, Panel, Status, Tag } from "../ui/parts";
import { replaceCredentials } from "./grant";

type AccessRight = Schema["AccessRight"];

export const useTimeZone = (id?: string) => useRead("GET /zones/{id}", id && { id }, { staleTime: 600_000, refetchInterval: false }).data?.timezone;

export const credentialText = ({ type, value }: Schema["Credential"], reveal = false) =>
  `${credentialType(type)} ${isPin(type) && !reveal ? "••••" : value}`;

function Standing({ right: r }: { right: AccessRight }) {
  const [now] = useState(Date.now);
  const standing =
    r.status !== "active" ? r.status : Date.parse(r.validTo) <= now ? "expired" : Date.parse(r.validFrom) > now + 60_000 ? "upcoming" : "active";
  return (
    <div className="row">
      <Status is={standing} />
      {!r.granted && <Tag tone="bad">Denial</Tag>}
      {r.emergency && <Tag tone="info">Emergency</Tag>}
    </div>
  );
}

function Window({ right }: { right: AccessRight }) {
  const timeZone = useTimeZone(right.zoneId);
  return <Pair under={`from ${instant(right.validFrom, timeZone)}`}>until {instant(right.validTo, timeZone)}</Pair>;
}

function Delivery({ of }: { of?: Schema["Delivery"] }) {
  if (!of?.total) return <Tag>No cabinet</Tag>;
  return (
    <Tag tone={of.state === "delivered" ? "good" : of.state === "offline" ? "bad" : "info"}>
      {of.confirmed} of {of.total} confirmed
    </Tag>
  );
}

function RightActions({ right, large }: { right: AccessRight; large?: boolean }) {
  const allowed = useCaller().may("provision", right);
  const { id, status, credentials, overruled } = right;
  const hasCode = credentials.some(({ type }) => type.toLowerCase() === "qrcode");
  return (
    <Actions
      large={large}
      of="the right"
      actions={[
        hasCode && {
          label: "Download the QR code",
          run: () => run("Download the QR code", () => download("GET /access-rights/{id}/qr-code", { id }, "qr-code.png")),
        },
        allowed && status === "active" && { label: "Change credentials", run: () => replaceCredentials(right) },
        allowed &&
          overruled &&
          status !== "superseded" && {
            label: "Hand back to its booking system",
            run: () =>
              ask({
                title: "Hand this right back?",
                text: "The booking system's next message undoes what a person changed, and a right that a person revoked opens doors again at once.",
                verb: "Hand back",
                submit: () => call("POST /access-rights/{id}/actions/reinstate", { id }),
              }),
          },
        allowed &&
          status === "active" &&
          dangerous(
            "Revoke",
            "this right",
            "Its credentials stop working at each cabinet as soon as that hears of it. A booking system cannot bring it back by sending it again.",
            () => call("DELETE /access-rights/{id}", { id, wait: "2s" }),
          ),
      ]}
    />
  );
}

const credentialsLink = (r: AccessRight) => (
  <Link href={`/rights/${r.id}`}>{r.credentials.map((c) => credentialText(c)).join(", ") || (r.userId ? "None left" : "Erased")}</Link>
);

export function RightList({ params }: { params: Params<"GET /access-rights"> }) {
  return (
    <List
      route="GET /access-rights"
      params={params}
      underWay={({ items }) => items.some((r) => r.delivery?.state === "pending")}
      empty={
        <Empty title="No rights yet">
          A right lets a person's credentials through the doors of one zone, for a time. Grant one on the person's page.
        </Empty>
      }
      columns={{
        Credentials: (r) => <Pair under={r.externalId}>{credentialsLink(r)}</Pair>,
        Person: !params.userId && ((r) => <Name id={r.userId} to="/people" none="Erased" />),
        Where: (r) => (
          <Pair
            under={
              <>
                <Name id={r.doorGroupId} none="Every door" />
                {r.scheduleId && (
                  <>
                    , <Name id={r.scheduleId} />
                  </>
                )}
              </>
            }
          >
            <Name id={r.zoneId} to="/zones" />
          </Pair>
        ),
        Valid: (r) => <Window right={r} />,
        Status: (r) => <Standing right={r} />,
        Cabinets: (r) => <Delivery of={r.delivery} />,
        Actions: (r) => <RightActions right={r} />,
      }}
    />
  );
}

const revisionsEachWay = 10;

/** Walks the chain of revisions on both sides of one, and returns them newest first. */
async function revisionsAround(right: AccessRight) {
  async function walk(link: "supersedes" | "supersededBy") {
    const found: AccessRight[] = [];
    for (let id = right[link]; id && found.length < revisionsEachWay; id = found.at(-1)![link])
      found.push(await call("GET /access-rights/{id}", { id }));
    return found;
  }
  const [later, earlier] = await Promise.all([walk("supersededBy"), walk("supersedes")]);
  return [...later.reverse(), right, ...earlier];
}

function Revisions({ right }: { right: AccessRight }) {
  const chain = useQuery({ queryKey: ["revisions", right.id, right.status], queryFn: () => revisionsAround(right), refetchInterval: false });
  return (
    <Loaded query={chain}>
      {(rows) => (
        <Table
          rows={rows}
          columns={{
            Credentials: (r) => <Pair under={`Made ${instant(r.createdAt)}${r.id === right.id ? " · shown above" : ""}`}>{credentialsLink(r)}</Pair>,
            Valid: (r) => <Window right={r} />,
            Status: (r) => <Standing right={r} />,
          }}
        />
      )}
    </Loaded>
  );
}

function Cabinets({ right: { id, zoneId, delivery } }: { right: AccessRight }) {
  const missing = useRead(
    "GET /access-rights/{id}/missing-devices",
    { id, limit: 500 },
    whilst(({ items }) => items.length, 3000),
  ).data;
  const confirmed = (cabinet: string) =>
    missing?.items.some((other) => other.id === cabinet) ? (
      <Tag tone="bad">Not yet</Tag>
    ) : missing && (!missing.nextCursor || cabinet < missing.items.at(-1)!.id) ? (
      <Status is="confirmed" />
    ) : (
      "…"
    );
  return (
    <Panel title="Delivery to each cabinet" actions={<Delivery of={delivery} />}>
      <List
        route="GET /devices"
        params={{ zoneId }}
        size={10}
        empty={<Empty title="The zone has no cabinet" />}
        columns={{
          Cabinet: (c) => <Link href={`/cabinets/${c.id}`}>{c.name}</Link>,
          "Last change": (c) => confirmed(c.id),
          Connection: (c) => (c.online ? "Online" : `Last seen: ${ago(c.lastSeenAt).toLowerCase()}`),
        }}
      />
    </Panel>
  );
}

export function Right({ id }: ViewProps) {
  const [reveal, setReveal] = useState(false);
  return (
    <Loaded
      query={useRead(
        "GET /access-rights/{id}",
        { id },
        whilst((r) => r.delivery && r.delivery.confirmed < r.delivery.total, 3000),
      )}
    >
      {(r) => (
        <Page
          title={r.externalId ? `Booking ${r.externalId}` : "Right"}
          back={["/rights", "Rights"]}
          badge={<Standing right={r} />}
          actions={<RightActions large right={r} />}
        >
          <Panel padded>
            <Facts
              facts={{
                Person: <Name id={r.userId} to="/people" none="Erased" />,
                Credentials: (
                  <>
                    {r.credentials.map((c, i) => (
                      <div key={i}>{credentialText(c, reveal)}</div>
                    ))}
                    {!reveal && r.credentials.some(({ type }) => isPin(type)) && <Minor onClick={() => setReveal(true)}>Show the PIN</Minor>}
                  </>
                ),
                Zone: <Name id={r.zoneId} to="/zones" />,
                Doors: <Name id={r.doorGroupId} none="Every door" />,
                Schedule: <Name id={r.scheduleId} none="At any time" />,
                "Not at": r.limits?.withheldDoorIds.length
                  ? r.limits.withheldDoorIds.map((door) => (
                      <div key={door}>
                        <Name id={door} to="/doors" />
                      </div>
                    ))
                  : undefined,
                "And only during": r.limits?.scheduleId ? <Name id={r.limits.scheduleId} /> : undefined,
                Valid: <Window right={r} />,
                Revoked: r.revokedAt ? instant(r.revokedAt) : undefined,
                Metadata: r.metadata ? <pre>{JSON.stringify(r.metadata, null, 1)}</pre> : undefined,
              }}
            />
          </Panel>
          <div className="columns">
            <Cabinets right={r} />
            <Panel title="Revisions">
              <Revisions right={r} />
            </Panel>
          </div>
        </Page>
      )}
    </Loaded>
  );
}
