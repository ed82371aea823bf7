import { Button } from "@mantine/core";
import { useLocation } from "wouter";
import { call, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { ask, dangerous, showOnce } from "../ui/dialogs";
import { nameField } from "../ui/Form";
import { fromWallClock, instant } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Loaded, Minor, Name, Page, Pair, Panel, Status } from "../ui/parts";
import { tenantField } from "../ui/Picker";
import { expiryField, reachFields, ReachText } from "./Tenants";

const roles = { member: "Member", operator: "Operator", admin: "Administrator" };

const accountFields = [
  { name: "email", label: "Email", type: "email", required: true } as const,
  { name: "name", label: "Name" } as const,
  {
    name: "role" as const,
    label: "Role",
    required: true,
    hint: "A member reaches the tenants that you assign, and an operator all. An administrator also runs accounts and firmware.",
    options: Object.entries(roles).map(([value, label]) => ({ value, label })),
  },
];

const newPassword = { type: "password", hint: "12 characters or more.", autoComplete: "new-password" } as const;

export function Accounts() {
  const [, navigate] = useLocation();
  const add = () =>
    ask<Schema["NewAccount"]>({
      title: "Add an account",
      verb: "Add",
      initial: { role: "member" },
      fields: [...accountFields, { name: "password", label: "Password", required: true, ...newPassword }],
      submit: async (account) => navigate(`/accounts/${(await call("POST /accounts", {}, account)).id}`),
    });
  return (
    <Page title="Accounts" about="Those who sign in here with a password." actions={<Add onClick={add}>Add an account</Add>}>
      <Panel>
        <List
          route="GET /accounts"
          params={{}}
          empty={<Empty title="No local accounts">Add one for someone who is not in the realm.</Empty>}
          columns={{
            Account: (a) => (
              <Pair under={a.name}>
                <Link href={`/accounts/${a.id}`}>{a.email}</Link>
              </Pair>
            ),
            Role: (a) => roles[a.role],
            Status: (a) => <Status is={a.disabled ? "disabled" : "active"} />,
            Created: (a) => instant(a.createdAt),
          }}
        />
      </Panel>
    </Page>
  );
}

export function Account({ id }: ViewProps) {
  const [, navigate] = useLocation();
  type Assignment = Schema["NewAssignment"] & { tenantId: string };
  const assign = (old?: Schema["Assignment"]) =>
    ask<Assignment>({
      title: old ? "Edit the assignment" : "Assign a tenant",
      text: old && "The member's keys that reach further than this are revoked.",
      initial: old && ({ tenantId: old.tenantId, scopes: old.scopes, zoneIds: old.zoneIds } as Assignment),
      fields: [!old && { ...tenantField("manage"), resets: ["zoneIds"] }, ...reachFields()],
      async submit({ tenantId, ...reach }) {
        // A second assignment would replace the first, and an empty form allows everything.
        if (!old && (await call("GET /accounts/{id}/tenants", { id, limit: 500 })).items.some((assigned) => assigned.tenantId === tenantId))
          throw new Error("This tenant is already assigned. Edit that assignment instead.");
        await call("PUT /accounts/{id}/tenants/{tenantId}", { id, tenantId }, reach);
      },
    });
  const edit = (account: Schema["Account"]) =>
    ask<Schema["AccountPatch"]>({
      title: `Edit ${account.email}`,
      patch: true,
      initial: { ...account, password: "" },
      fields: [
        ...accountFields,
        { name: "password", label: "New password", ...newPassword },
        { name: "disabled", label: "Disabled", type: "switch" },
      ],
      submit: (changes) => call("PATCH /accounts/{id}", { id }, changes),
    });
  return (
    <Loaded query={useRead("GET /accounts/{id}", { id })}>
      {(account) => (
        <Page
          title={account.email}
          back={["/accounts", "Accounts"]}
          badge={account.disabled && <Status is="disabled" />}
          about={[account.name, roles[account.role]].filter(Boolean).join(" · ")}
          actions={
            <>
              <Button variant="default" onClick={() => edit(account)}>
                Edit
              </Button>
              <Actions
                large
                of={account.email}
                actions={[
                  dangerous("Delete", account.email, "Its sessions and tokens end at once.", () =>
                    call("DELETE /accounts/{id}", { id }).then(() => navigate("/accounts")),
                  ),
                ]}
              />
            </>
          }
        >
          <Panel title="Tenants" actions={account.role === "member" && <Minor onClick={() => assign()}>Assign a tenant</Minor>}>
            {account.role !== "member" ? (
              <Empty title="This role reaches every tenant" />
            ) : (
              <List
                route="GET /accounts/{id}/tenants"
                params={{ id }}
                empty={<Empty title="This member reaches nothing yet">Assign a tenant.</Empty>}
                columns={{
                  Tenant: (a) => <Name id={a.tenantId} />,
                  May: (a) => <ReachText of={a} />,
                  Actions: (a) => (
                    <Actions
                      of="the assignment"
                      actions={[
                        { label: "Edit", run: () => assign(a) },
                        dangerous("Remove", "this tenant", "The keys that the member made there are revoked too.", () =>
                          call("DELETE /accounts/{id}/tenants/{tenantId}", { id, tenantId: a.tenantId }),
                        ),
                      ]}
                    />
                  ),
                }}
              />
            )}
          </Panel>
        </Page>
      )}
    </Loaded>
  );
}

export function Profile() {
  const { me } = useCaller();
  const changePassword = () =>
    ask<Schema["PasswordChange"]>({
      title: "Change your password",
      text: "Your other sessions and tokens end.",
      fields: [
        { name: "currentPassword", label: "Current password", type: "password", required: true, autoComplete: "current-password" },
        { name: "newPassword", label: "New password", required: true, ...newPassword },
      ],
      submit: (change) => call("POST /me/password", {}, change),
    });
  const addToken = () =>
    ask<Schema["NewToken"]>({
      title: "Create a token",
      verb: "Create",
      fields: [nameField, expiryField],
      async submit({ name, expiresAt }) {
        const { token } = await call("POST /me/tokens", {}, { name, expiresAt: expiresAt && fromWallClock(expiresAt) });
        showOnce("Your new token", "Send it as Authorization: Bearer.", token);
      },
    });
  return (
    <Page
      title="Your account"
      about={me?.name}
      actions={
        <Button variant="default" onClick={changePassword}>
          Change the password
        </Button>
      }
    >
      <Panel title="Personal tokens" actions={<Minor onClick={addToken}>Create a token</Minor>}>
        <List
          route="GET /me/tokens"
          params={{}}
          empty={<Empty title="No tokens">A token lets a script use the API as you.</Empty>}
          columns={{
            Token: (t) => t.name,
            Created: (t) => instant(t.createdAt),
            Expires: (t) => (t.expiresAt ? instant(t.expiresAt) : "Never"),
            Actions: (t) => (
              <Actions
                of={t.name}
                actions={[dangerous("Revoke", t.name, "It fails from its next request on.", () => call("DELETE /me/tokens/{id}", { id: t.id }))]}
              />
            ),
          }}
        />
      </Panel>
    </Page>
  );
}
