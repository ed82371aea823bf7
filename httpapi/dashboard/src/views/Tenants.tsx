import { useState } from "react";
import { call, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { useCaller, type Scope } from "../api/session";
import { ask, dangerous, showOnce } from "../ui/dialogs";
import { useFilters } from "../ui/filters";
import { descriptionField, nameField, type Field } from "../ui/Form";
import { count, fromWallClock, instant, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Page, Pair, Panel, Status, Waiting } from "../ui/parts";
import { ManyPicker, Picker } from "../ui/Picker";

export function Tenants() {
  const { may, operator, admin } = useCaller();
  const fields = [nameField, descriptionField];
  const add = () => ask<Schema["NewTenant"]>({ title: "Add a tenant", verb: "Add", fields, submit: (tenant) => call("POST /tenants", {}, tenant) });
  const edit = (t: Schema["Tenant"]) =>
    ask<Schema["NewTenant"]>({
      title: `Edit ${t.name}`,
      patch: true,
      initial: t,
      fields,
      submit: (changes) => call("PATCH /tenants/{id}", { id: t.id }, changes),
    });
  const remove = ({ id, name }: Schema["Tenant"]) =>
    ask<{ confirm: string }>({
      title: `Delete ${name}?`,
      verb: "Delete everything",
      danger: true,
      text: "All its zones, people, rights and activity go, and only the audit trail remains. Its cabinets go on deciding from what they hold until they are wiped.",
      fields: [{ name: "confirm", label: "The tenant's name", required: true }],
      submit: ({ confirm }) => call("DELETE /tenants/{id}", { id, confirm }),
    });
  return (
    <Page title="Tenants" about="A tenant is a customer. None can see another's data." actions={operator && <Add onClick={add}>Add a tenant</Add>}>
      <Panel>
        <List
          route="GET /tenants"
          params={{}}
          empty={
            <Empty title="No tenants yet">
              <Link href="/start">Set up the first door</Link>, beginning with its tenant.
            </Empty>
          }
          columns={{
            Tenant: (t) => (
              <Pair under={t.description}>
                <Link href={`/?tenantId=${t.id}`}>{t.name}</Link>
              </Pair>
            ),
            Browse: (t) => (
              <div className="row">
                <Link href={`/zones?tenantId=${t.id}`}>Zones</Link>
                <Link href={`/people?tenantId=${t.id}`}>People</Link>
                {may("manage", { tenantId: t.id, anyZone: true }) && <Link href={`/keys?tenantId=${t.id}`}>Keys</Link>}
              </div>
            ),
            Created: (t) => instant(t.createdAt),
            Actions: (t) => (
              <Actions
                of={t.name}
                actions={[
                  may("manage", { tenantId: t.id }) && { label: "Edit", run: () => edit(t) },
                  admin && { label: "Delete", danger: true, run: () => remove(t) },
                ]}
              />
            ),
          }}
        />
      </Panel>
    </Page>
  );
}

const scopes: Record<Scope, string> = {
  read: "Read",
  provision: "Provision people and rights",
  doors: "Operate doors",
  install: "Install cabinets",
  manage: "Manage zones, keys and erasure",
};

type Reach = { tenantId: string; scopes?: Scope[]; zoneIds?: string[] };

/** The fields that limit a key or a member. */
export const reachFields = (offered: (scope: Scope) => boolean = () => true): Field<Reach>[] => [
  {
    name: "scopes",
    label: "May",
    hint: "Empty means everything that you may.",
    type: "many",
    options: Object.entries(scopes)
      .filter(([scope]) => offered(scope as Scope))
      .map(([value, label]) => ({ value, label })),
  },
  {
    name: "zoneIds",
    label: "Zones",
    hint: "Empty means every zone that you reach.",
    when: (reach) => reach.tenantId,
    render: (control, { tenantId }) => <ManyPicker kind="zone" tenantId={tenantId} {...control} />,
  },
];

export const ReachText = ({ of }: { of: Pick<Schema["Grant"], "scopes" | "zoneIds"> }) => (
  <Pair under={of.zoneIds ? `In ${count(of.zoneIds.length, "zone")}` : "In every zone"}>{of.scopes?.map(words).join(", ") ?? "Everything"}</Pair>
);

export const expiryField = { name: "expiresAt", label: "Expires", hint: "Empty, it lasts until it is revoked.", type: "datetime-local" } as const;

export function Keys() {
  const { may, operator } = useCaller();
  const [filters, set] = useFilters("tenantId");
  const [now] = useState(Date.now);
  const tenants = useRead("GET /tenants", {});
  const id = filters.tenantId ?? tenants.data?.items.find((t) => may("manage", { tenantId: t.id, anyZone: true }))?.id;
  const add = (tenantId: string) =>
    ask<Schema["NewApiKey"] & Reach>({
      title: "Create an API key",
      verb: "Create",
      initial: { tenantId },
      fields: [
        nameField,
        ...reachFields((scope) => may(scope, { tenantId, anyZone: true })),
        expiryField,
        operator && { name: "rateLimit", label: "Requests a window", hint: "In place of the limit of its address.", type: "number" },
      ],
      async submit({ tenantId, expiresAt, ...key }) {
        const { plainKey } = await call(
          "POST /tenants/{id}/api-keys",
          { id: tenantId },
          { ...key, expiresAt: expiresAt && fromWallClock(expiresAt) },
        );
        showOnce("Your new key", "Send it in the header X-API-Key.", plainKey);
      },
    });
  const covers = (tenantId: string, key: Schema["ApiKey"]) =>
    (key.scopes ?? Object.keys(scopes)).every((scope) => (key.zoneIds ?? [null]).every((zoneId) => may(scope as Scope, { tenantId, zoneId })));
  return (
    <Page title="API keys" about="A key lets a booking system reach one tenant." actions={id && <Add onClick={() => add(id)}>Create a key</Add>}>
      <div className="filters">
        <Picker kind="tenant" scope="manage" anyZone required aria-label="Tenant" value={id} onChange={(tenantId) => set({ tenantId })} />
      </div>
      <Panel>
        {!id ? (
          tenants.isPending ? (
            <Waiting />
          ) : (
            <Empty title="No tenants yet">
              A key belongs to a <Link href="/tenants">tenant</Link>.
            </Empty>
          )
        ) : (
          <List
            route="GET /tenants/{id}/api-keys"
            params={{ id }}
            empty={<Empty title="No keys yet">Create one for each system that sends bookings.</Empty>}
            columns={{
              Key: (k) => <Pair under={<code>{k.prefix}…</code>}>{k.name}</Pair>,
              May: (k) => <ReachText of={k} />,
              Status: (k) => <Status is={k.revokedAt ? "revoked" : k.expiresAt && Date.parse(k.expiresAt) < now ? "expired" : "active"} />,
              Expires: (k) => (k.expiresAt ? instant(k.expiresAt) : "Never"),
              Actions: (k) =>
                !k.revokedAt &&
                covers(id, k) && (
                  <Actions
                    of={k.name}
                    actions={[
                      dangerous("Revoke", k.name, "It fails from its next request on, as do the keys that it made.", () =>
                        call("DELETE /tenants/{id}/api-keys/{keyId}", { id, keyId: k.id }),
                      ),
                    ]}
                  />
                ),
            }}
          />
        )}
      </Panel>
    </Page>
  );
}
