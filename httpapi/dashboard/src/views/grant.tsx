// The forms that give someone access.
import { ActionIcon, Autocomplete, Input, TextInput } from "@mantine/core";
import { X } from "lucide-react";
import { attemptBegan, call, type Schema } from "../api/client";
import { onZoneClock } from "../api/queries";
import { ask } from "../ui/dialogs";
import type { Control, Field } from "../ui/Form";
import { credentialType, credentialTypes, isPin, toWallClock } from "../ui/format";
import { Minor } from "../ui/parts";
import { pick, Picker } from "../ui/Picker";

type Credential = Schema["NewCredential"];

const canGenerate = (type: string) => isPin(type) || type.toLowerCase() === "qrcode";

/** A type is free text, since readers bring their own. The usual ones are always offered. */
export const TypeInput = (props: { value: string; onChange: (type: string) => void; label?: string; w?: number }) => (
  <Autocomplete aria-label="Type" required data={credentialTypes.map(({ value }) => value)} filter={({ options }) => options} {...props} />
);

function Credentials({ value = [], onChange, ...labels }: Control<Credential[]>) {
  const change = (at: number, changes: Partial<Credential>) =>
    onChange(value.map((credential, i) => (i === at ? { ...credential, ...changes } : credential)));
  return (
    <Input.Wrapper {...labels} labelElement="div">
      <div className="stack tight">
        {value.map(({ type, value: text }, i) => (
          <div className="row" key={i}>
            <TypeInput w={130} value={type} onChange={(type) => change(i, { type })} />
            <TextInput
              className="grow"
              aria-label="Value"
              autoComplete="off"
              type={isPin(type) ? "password" : "text"}
              required={!canGenerate(type)}
              placeholder={canGenerate(type) ? "Empty to generate one" : "Number or plate"}
              value={text ?? ""}
              onChange={({ target }) => change(i, { value: target.value })}
            />
            <ActionIcon
              variant="subtle"
              color="gray"
              aria-label="Remove this credential"
              onClick={() => onChange(value.filter((_, other) => other !== i))}
            >
              <X size={16} />
            </ActionIcon>
          </div>
        ))}
        <div>
          <Minor onClick={() => onChange([...value, { type: "badge" }])}>Add a credential</Minor>
        </div>
      </div>
    </Input.Wrapper>
  );
}

const credentialsField = {
  name: "credentials",
  label: "Credentials",
  required: true,
  render: (control: Control<Credential[]>) => <Credentials {...control} />,
} as const;

const generating = (credentials: Credential[]) =>
  credentials.map(({ type, value, fromEvent }) => (fromEvent ? { type, fromEvent } : value ? { type, value } : { type, generate: true }));

type Terms = Schema["NewAccessRight"] & { denial?: boolean };

const termFields: Field<Terms>[] = [
  {
    name: "doorGroupId",
    label: "Doors",
    when: (v) => v.zoneId,
    render: (control, { zoneId }) => <Picker kind="doorGroup" zoneId={zoneId} placeholder="Every door of the zone" {...control} />,
  },
  {
    name: "scheduleId",
    label: "Schedule",
    when: (v) => v.zoneId,
    render: (control, { zoneId }) => <Picker kind="schedule" zoneId={zoneId} placeholder="At any time" {...control} />,
  },
  { name: "validFrom", label: "From", hint: "On the zone's clock. Empty, it starts now.", type: "datetime-local" },
  { name: "validTo", label: "Until", type: "datetime-local", required: true },
];

const inAYear = () => `${toWallClock(Date.now() + 365 * 86_400_000).slice(0, 10)}T00:00`;

async function create({ denial, validFrom, validTo, credentials, ...terms }: Terms) {
  const { timezone } = await call("GET /zones/{id}", { id: terms.zoneId });
  // A minute ago, so that it holds at once although this browser's clock runs a little ahead.
  const from = validFrom ? await onZoneClock(terms.zoneId, validFrom) : new Date(attemptBegan() - 60_000).toISOString();
  return call(
    "POST /access-rights",
    { wait: "2s" },
    {
      ...terms,
      granted: !denial,
      sourceTimezone: timezone,
      credentials: generating(credentials),
      validFrom: from,
      validTo: await onZoneClock(terms.zoneId, validTo),
    },
  );
}

export const grant = (user: Schema["User"]) =>
  ask<Terms>({
    title: "Grant access",
    verb: "Grant",
    initial: { userId: user.id, credentials: [{ type: "badge" }], validTo: inAYear() },
    fields: [
      {
        name: "zoneId",
        label: "Zone",
        required: true,
        resets: ["doorGroupId", "scheduleId"],
        render: pick({ kind: "zone", tenantId: user.tenantId, scope: "provision" }),
      },
      credentialsField,
      ...termFields,
      { name: "emergency", label: "Passes a lockdown", type: "switch" },
      { name: "denial", label: "Bar these credentials instead", type: "switch" },
    ],
    submit: create,
  });

/** Gives the unknown credential of an event to a person, who may be new. The server finds its value, which the event may leave out. */
export function enrol({ id, occurredAt, tenantId, zoneId, userId, credential }: Schema["Activity"]) {
  let added: Schema["User"] | undefined;
  ask<Terms & { fullName?: string }>({
    title: `Enrol ${credentialType(credential!.type).toLowerCase()} ${credential!.value ?? "from this event"}`,
    verb: "Enrol",
    initial: { zoneId, userId: userId ?? undefined, credentials: [{ type: credential!.type, fromEvent: { id, occurredAt } }], validTo: inAYear() },
    fields: [
      { name: "userId", label: "Person", render: pick({ kind: "user", tenantId }, "Someone new") },
      { name: "fullName", label: "New person's name", required: true, when: (v) => !v.userId },
      ...termFields,
    ],
    async submit({ fullName, ...terms }) {
      // If the right is refused, the next try does not add the person again.
      if (!terms.userId && added?.fullName !== fullName) added = await call("POST /users", {}, { tenantId, fullName });
      await create({ ...terms, userId: terms.userId ?? added!.id });
    },
  });
}

export const replaceCredentials = ({ id, credentials }: Schema["AccessRight"]) =>
  ask<Schema["CredentialSet"]>({
    title: "Change credentials",
    text: "This makes a new revision of the right. A credential that you remove stops opening doors.",
    initial: { credentials },
    fields: [credentialsField],
    submit: (set) => call("POST /access-rights/{id}/credentials", { id, wait: "2s" }, { credentials: generating(set.credentials) }),
  });
