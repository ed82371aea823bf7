import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { call, send, type Schema } from "../api/client";
import { useCaller } from "../api/session";
import { ask, close, dangerous, show } from "../ui/dialogs";
import { ChoiceFilter, PlaceFilter, TenantFilter, useFilters } from "../ui/filters";
import { descriptionField, type Field } from "../ui/Form";
import { count, credentialType, instant } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Name, Page, Pair, Panel, Tabs } from "../ui/parts";
import { personName, tenantField } from "../ui/Picker";
import { TypeInput } from "./grant";
import { RightList } from "./Right";

export const personFields: Field<Schema["UserDetails"]>[] = [
  { name: "fullName", label: "Name" },
  { name: "email", label: "Email", type: "email" },
  { name: "externalSubjectId", label: "Id in your own system" },
  descriptionField,
];

function PeoplePage({ actions, filters, children }: { actions?: ReactNode; filters: ReactNode; children: ReactNode }) {
  return (
    <Page title="People" about="To find someone, type a name, badge, plate or booking id into the search box." actions={actions}>
      <Tabs
        tabs={[
          ["/people", "People"],
          ["/rights", "Rights"],
          ["/blocks", "Blocked credentials"],
        ]}
      />
      <div className="filters">{filters}</div>
      <Panel>{children}</Panel>
    </Page>
  );
}

export function People() {
  const { may } = useCaller();
  const [filters] = useFilters("tenantId");
  const [, navigate] = useLocation();
  const add = () =>
    ask<Schema["NewUser"]>({
      title: "Add a person",
      verb: "Add",
      initial: filters,
      fields: [tenantField("provision", true), ...personFields],
      async submit(user) {
        const response = await send("POST /users", {}, user);
        const person: Schema["User"] = await response.json();
        if (response.status === 200) throw new Error(`${personName(person)} already has this id, so nobody was added.`);
        navigate(`/people/${person.id}`);
      },
    });
  return (
    <PeoplePage filters={<TenantFilter />} actions={may("provision") && <Add onClick={add}>Add a person</Add>}>
      <List
        route="GET /users"
        params={filters}
        empty={
          <Empty title="Nobody yet">
            Add a person, <Link href="/data">import a spreadsheet</Link>, or let a booking system send them with an API key.
          </Empty>
        }
        columns={{
          Name: (u) => (
            <Pair under={u.description}>
              <Link href={`/people/${u.id}`}>{personName(u)}</Link>
            </Pair>
          ),
          Email: (u) => u.email ?? "—",
          "External id": (u) => u.externalSubjectId ?? "—",
          Tenant: (u) => <Name id={u.tenantId} />,
        }}
      />
    </PeoplePage>
  );
}

export function Rights() {
  const [{ activeOnly, ...place }] = useFilters<{ tenantId: string; zoneId: string; activeOnly: string }>("tenantId", "zoneId", "activeOnly");
  return (
    <PeoplePage
      filters={
        <>
          <PlaceFilter />
          <ChoiceFilter name="activeOnly" label="Every revision" options={[{ value: "true", label: "Active only" }]} />
        </>
      }
    >
      <RightList params={{ ...place, activeOnly: !!activeOnly }} />
    </PeoplePage>
  );
}

/** Says whose a credential was, and whether the doors know that it is blocked. */
function Blocked({ block: { holders, matchedRights, delivery } }: { block: Schema["BlockedCredential"] }) {
  const unconfirmed = delivery ? delivery.total - delivery.confirmed : 0;
  return (
    <>
      {matchedRights ? (
        <p>
          It is on {count(matchedRights, "active right")}
          {holders && `, held by ${holders.map((holder) => holder.fullName ?? "a person with no name").join(", ")}`}.
        </p>
      ) : (
        <p className="verdict warn">No active right has this credential. If someone should have it, check its type and its value.</p>
      )}
      {unconfirmed > 0 && (
        <p className="verdict warn">It may still open doors at {count(unconfirmed, "cabinet")}, which have yet to confirm the block.</p>
      )}
      <div className="row end">
        <Button onClick={close}>Done</Button>
      </div>
    </>
  );
}

export function Blocks() {
  const { may, mayInATenant } = useCaller();
  const [filters] = useFilters("tenantId");
  const block = () =>
    ask<Schema["Credential"] & { tenantId: string; description?: string }>({
      title: "Block a credential",
      text: "It opens nothing in any zone of the tenant, whoever holds it. Its value is not kept, so describe it.",
      verb: "Block",
      danger: true,
      initial: { ...filters, type: "badge" },
      fields: [
        tenantField("provision"),
        { name: "type", label: "Type", render: ({ label, value = "", onChange }) => <TypeInput label={label} value={value} onChange={onChange} /> },
        { name: "value", label: "Value", required: true },
        descriptionField,
      ],
      async submit({ type, value, ...rest }) {
        const blocked = await call("POST /blocked-credentials", { wait: "2s" }, { ...rest, credential: { type, value } });
        show("The credential is blocked", <Blocked block={blocked} />);
      },
    });
  return (
    <PeoplePage filters={<TenantFilter />} actions={mayInATenant("provision") && <Add onClick={block}>Block a credential</Add>}>
      <List
        route="GET /blocked-credentials"
        params={filters}
        empty={<Empty title="Nothing is blocked">Block a badge that was lost or stolen, and it stops working everywhere.</Empty>}
        columns={{
          Description: (b) => b.description ?? "—",
          Type: (b) => credentialType(b.type),
          Tenant: (b) => <Name id={b.tenantId} />,
          Since: (b) => instant(b.createdAt),
          Actions: (b) => (
            <Actions
              of={b.description ?? "the block"}
              actions={[
                may("provision", b) &&
                  dangerous("Lift", "this block", "The credential opens doors again, wherever a right names it.", () =>
                    call("DELETE /blocked-credentials/{id}", { id: b.id }),
                  ),
              ]}
            />
          ),
        }}
      />
    </PeoplePage>
  );
}
