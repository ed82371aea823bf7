import { Button } from "@mantine/core";
import { useLocation } from "wouter";
import { call, type Params, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { ask, dangerous, run, showOnce } from "../ui/dialogs";
import { ChoiceFilter, TenantFilter, useFilters } from "../ui/filters";
import { choices, count, instant, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Loaded, Minor, Name, Page, Pair, Panel, Status } from "../ui/parts";
import { pick } from "../ui/Picker";

const fields = [
  { name: "url", label: "URL", type: "url", required: true } as const,
  {
    name: "events" as const,
    label: "Events",
    type: "many" as const,
    required: true,
    options: choices("activity", "alert.raised", "alert.cleared", "delivery.confirmed", "operation.ended"),
  },
];

/** Many receivers have a token in their URL, so only its host is put on show. */
const hostOf = (url: string) => URL.parse(url)?.host ?? "Webhook";

const showSecret = ({ secret }: Schema["Webhook"]) =>
  showOnce("Signing secret", "The receiver checks each message with it, as Standard Webhooks specifies.", secret);

export function Webhooks() {
  const { operator } = useCaller();
  const [filters] = useFilters("tenantId");
  const add = () =>
    ask<Schema["NewWebhook"]>({
      title: "Add a webhook",
      verb: "Add",
      initial: filters,
      fields: [
        {
          name: "tenantId",
          label: "Tenant",
          required: !operator,
          render: pick({ kind: "tenant", scope: "manage", anyZone: true }, operator ? "The whole fleet" : ""),
        },
        ...fields,
      ],
      submit: (webhook) => call("POST /webhooks", {}, webhook).then(showSecret),
    });
  return (
    <Page
      title="Webhooks"
      about="Signed messages to your own systems, sent again until they are taken."
      actions={<Add onClick={add}>Add a webhook</Add>}
    >
      <div className="filters">
        <TenantFilter />
      </div>
      <Panel>
        <List
          route="GET /webhooks"
          params={filters}
          empty={<Empty title="No webhooks yet">Add one to hear of passages, alerts and deliveries as they happen.</Empty>}
          columns={{
            Receiver: (w) => <Link href={`/webhooks/${w.id}`}>{hostOf(w.url)}</Link>,
            Events: (w) => w.events.map(words).join(", "),
            Tenant: (w) => <Name id={w.tenantId} none="Whole fleet" />,
            State: (w) => <Status is={w.state} />,
          }}
        />
      </Panel>
    </Page>
  );
}

export function Webhook({ id }: ViewProps) {
  const [, navigate] = useLocation();
  const [filters] = useFilters<Params<"GET /webhooks/{id}/deliveries">>("status");
  const edit = (webhook: Schema["Webhook"]) =>
    ask<Schema["WebhookPatch"]>({
      title: "Edit the webhook",
      patch: true,
      initial: webhook as Schema["WebhookPatch"],
      fields: [...fields, { name: "enabled", label: "Enabled", type: "switch" }],
      submit: (changes) => call("PATCH /webhooks/{id}", { id }, changes),
    });
  const rotate = () =>
    ask<Schema["SecretRotation"]>({
      title: "Make a new secret",
      verb: "Make it",
      initial: { overlapSeconds: 86400 },
      fields: [{ name: "overlapSeconds", label: "Seconds that the old one also signs", hint: "0 for one that has leaked.", type: "number" }],
      submit: (rotation) => call("POST /webhooks/{id}/rotate-secret", { id }, rotation).then(showSecret),
    });
  const replay = () =>
    run("Send the failed again", async () => `${count((await call("POST /webhooks/{id}/replay", { id })).replayed, "message")} queued.`);
  return (
    <Loaded query={useRead("GET /webhooks/{id}", { id })}>
      {(webhook) => (
        <Page
          title={hostOf(webhook.url)}
          back={["/webhooks", "Webhooks"]}
          badge={<Status is={webhook.state} />}
          about={webhook.events.map(words).join(", ")}
          actions={
            <>
              <Button variant="default" onClick={() => run("Queue a ping", () => call("POST /webhooks/{id}/deliveries", { id }))}>
                Send a ping
              </Button>
              <Actions
                large
                of="the webhook"
                actions={[
                  { label: "Edit", run: () => edit(webhook) },
                  { label: "Send the failed again", run: replay },
                  { label: "Make a new secret", run: rotate },
                  dangerous("Delete", "this webhook", "What is pending is never sent.", () =>
                    call("DELETE /webhooks/{id}", { id }).then(() => navigate("/webhooks")),
                  ),
                ]}
              />
            </>
          }
        >
          <Panel
            title="Deliveries of the last 7 days"
            actions={<ChoiceFilter name="status" label="Any status" options={choices("pending", "succeeded", "failed", "skipped")} />}
          >
            <List
              route="GET /webhooks/{id}/deliveries"
              params={{ ...filters, id }}
              underWay={({ items }) => items.some((d) => d.status === "pending")}
              empty={<Empty title="Nothing has been sent">Send a ping to try the receiver.</Empty>}
              columns={{
                Event: (d) => <Pair under={instant(d.timestamp, undefined, "event")}>{words(d.type)}</Pair>,
                Status: (d) => (
                  <Pair under={[d.failure && words(d.failure), d.responseStatus && `HTTP ${d.responseStatus}`].filter(Boolean).join(" · ")}>
                    <Status is={d.status} />
                  </Pair>
                ),
                Attempts: (d) => <Pair under={d.nextAttemptAt && `Next at ${instant(d.nextAttemptAt, undefined, "event")}`}>{d.attempts}</Pair>,
                Actions: (d) =>
                  d.status !== "pending" && (
                    <Minor
                      onClick={() =>
                        run("Queue it again", () => call("POST /webhooks/{id}/deliveries/{deliveryId}/replay", { id, deliveryId: d.id }))
                      }
                    >
                      Send again
                    </Minor>
                  ),
              }}
            />
          </Panel>
        </Page>
      )}
    </Loaded>
  );
}
