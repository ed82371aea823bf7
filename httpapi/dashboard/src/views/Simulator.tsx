import { Button, TextInput } from "@mantine/core";
import { useState } from "react";
import { send, type Route, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { run } from "../ui/dialogs";
import { useFilters } from "../ui/filters";
import { advice, reason } from "../ui/format";
import { Empty, Failure, Minor, Name, Page, Panel } from "../ui/parts";
import { Picker } from "../ui/Picker";
import { LiveActivity } from "./Activity";
import { CabinetState } from "./Cabinets";
import { TypeInput } from "./grant";
import { credentialText } from "./Right";

/** The simulator's routes exist only in the demo, so the OpenAPI document that the types come from lacks them. */
const simulate = (method: "POST" | "PUT", path: string, body: object) => send(`${method} /simulator${path}` as Route, {} as never, body as never);

function Reader({ door }: { door: Schema["Door"] }) {
  const readers = useRead("GET /identification-devices", { doorId: door.id, limit: 1 }).data?.items;
  const rights = useRead("GET /access-rights", { zoneId: door.zoneId, activeOnly: true, limit: 3 }).data?.items ?? [];
  const [typed, setTyped] = useState({ type: "badge", value: "" });
  const [outcome, setOutcome] = useState<{ decision?: { granted: boolean; reason: string }; error?: unknown }>({});
  const reader = readers?.[0];
  if (!reader) return readers && <Empty title="This door has no reader">Add one on its page.</Empty>;

  const present = (credential: Schema["Credential"]) =>
    simulate("POST", `/identification-devices/${reader.id}/present`, credential)
      .then((answer) => answer.json())
      .then(
        (decision) => setOutcome({ decision }),
        (error) => setOutcome({ error }),
      );
  return (
    <>
      <div className="row">
        {rights.map(
          ({ id, credentials: [credential] }) =>
            credential && (
              <Button key={id} onClick={() => present(credential)}>
                {credentialText(credential)}
              </Button>
            ),
        )}
        <Button variant="default" onClick={() => present({ type: "badge", value: `FOUND-${Math.floor(1000 + Math.random() * 9000)}` })}>
          An unknown badge
        </Button>
      </div>
      <form
        className="row bottom"
        onSubmit={(event) => {
          event.preventDefault();
          void present(typed);
        }}
      >
        <TypeInput label="Type" w={120} value={typed.type} onChange={(type) => setTyped({ ...typed, type })} />
        <TextInput
          className="grow"
          label="Value"
          required
          value={typed.value}
          onChange={({ target }) => setTyped({ ...typed, value: target.value })}
        />
        <Button variant="default" type="submit">
          Present
        </Button>
      </form>
      <Failure error={outcome.error} />
      {outcome.decision && (
        <output aria-label="Decision" className={`verdict ${outcome.decision.granted ? "good" : "bad"}`}>
          <strong>{outcome.decision.granted ? "The door opens" : `The door stays shut: ${reason(outcome.decision.reason).toLowerCase()}`}</strong>
          {advice(outcome.decision.reason)}
        </output>
      )}
    </>
  );
}

function Faults({ door: { id, controllerId } }: { door: Schema["Door"] }) {
  const cabinet = useRead("GET /devices/{id}", { id: controllerId }).data;
  const fault = (label: string, method: "POST" | "PUT", path: string, body = {}) => (
    <Minor onClick={() => run(label, () => simulate(method, path, body))}>{label}</Minor>
  );
  return (
    <Panel
      padded
      title={
        <>
          2. Give <Name id={controllerId} to="/cabinets" /> a bad day
        </>
      }
      actions={cabinet && <CabinetState of={cabinet} />}
    >
      <p className="dim">Cut the uplink and present a badge: the door still decides. Restore it, and the passage arrives in the log.</p>
      <div className="row">
        {fault("Cut the uplink", "PUT", `/devices/${controllerId}/uplink`, { up: false })}
        {fault("Restore the uplink", "PUT", `/devices/${controllerId}/uplink`, { up: true })}
      </div>
      <div className="row">
        {fault("Force the door", "PUT", `/doors/${id}/contact`, { open: true })}
        {fault("Shut the door", "PUT", `/doors/${id}/contact`, { open: false })}
        {fault("Press the exit button", "POST", `/doors/${id}/exit-button`)}
      </div>
    </Panel>
  );
}

export function Simulator() {
  const [{ doorId }, set] = useFilters<{ doorId: string }>("doorId");
  const first = useRead("GET /doors", { limit: 1 }).data?.items[0];
  const id = doorId ?? first?.id;
  const { data: door, error } = useRead("GET /doors/{id}", id && { id });
  return (
    <Page title="Simulator" about="These cabinets run the real cabinet's program, with virtual readers.">
      <div className="columns aside">
        <div className="stack">
          <Panel padded title="1. Present a credential">
            <Picker kind="door" scope="doors" label="Door" required value={id} onChange={(doorId) => set({ doorId })} />
            <Failure error={error} />
            {door && <Reader key={door.id} door={door} />}
          </Panel>
          {door && <Faults door={door} />}
        </div>
        {door && <LiveActivity title="What the server hears" filters={{ controllerId: door.controllerId }} />}
      </div>
    </Page>
  );
}
