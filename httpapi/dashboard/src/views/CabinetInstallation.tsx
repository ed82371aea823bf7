// What an installer keeps about a cabinet: its board, its wiring, its links and its documents.
import { call, download, type Schema } from "../api/client";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import { ask, dangerous, run } from "../ui/dialogs";
import type { Field } from "../ui/Form";
import { bytes, instant } from "../ui/format";
import { List } from "../ui/List";
import { Actions, Empty, Loaded, Minor, Pair, Panel, Status } from "../ui/parts";
import type { TabProps } from "./Cabinet";
import { showEnrolCommand } from "./estate";

const linkFields: Field<Schema["NewLink"]>[] = [
  { name: "label", label: "Label", required: true },
  { name: "url", label: "URL", type: "url", required: true },
];

export function Attachments({ cabinet }: TabProps) {
  const { id } = cabinet;
  const installs = useCaller().may("install", cabinet);
  const addLink = () =>
    ask<Schema["NewLink"]>({
      title: "Add a link",
      verb: "Add",
      fields: linkFields,
      submit: (link) => call("POST /devices/{id}/links", { id }, link),
    });
  const editLink = (link: Schema["Link"]) =>
    ask<Schema["NewLink"]>({
      title: "Edit the link",
      patch: true,
      initial: link,
      fields: linkFields,
      submit: (changes) => call("PATCH /devices/{id}/links/{linkId}", { id, linkId: link.id }, changes),
    });
  const upload = () =>
    ask<{ title: string; file: File }>({
      title: "Add a document",
      verb: "Upload",
      fields: [
        { name: "title", label: "Title", required: true },
        { name: "file", label: "File", type: "file", required: true },
      ],
      submit: ({ title, file }) => call("POST /devices/{id}/documentation", { id, title, filename: file.name }, file),
    });
  return (
    <div className="columns">
      <Panel title="Links" actions={installs && <Minor onClick={addLink}>Add a link</Minor>}>
        <List
          route="GET /devices/{id}/links"
          params={{ id }}
          empty={<Empty title="No links yet">Keep its camera's page or its ticket at hand.</Empty>}
          columns={{
            Link: (l) => (
              <Pair under={l.url}>
                <a href={l.url} target="_blank" rel="noreferrer">
                  {l.label}
                </a>
              </Pair>
            ),
            Actions: (l) =>
              installs && (
                <Actions
                  of={l.label}
                  actions={[
                    { label: "Edit", run: () => editLink(l) },
                    dangerous("Delete", l.label, "Only the link goes.", () => call("DELETE /devices/{id}/links/{linkId}", { id, linkId: l.id })),
                  ]}
                />
              ),
          }}
        />
      </Panel>
      <Panel title="Documents" actions={installs && <Minor onClick={upload}>Add a document</Minor>}>
        <List
          route="GET /devices/{id}/documentation"
          params={{ id }}
          empty={<Empty title="No documents yet">Keep its wiring diagram or a photo here.</Empty>}
          columns={{
            Document: (d) => <Pair under={`${d.filename} · ${bytes(d.sizeBytes)}`}>{d.title}</Pair>,
            Actions: (d) => (
              <Actions
                of={d.title}
                actions={[
                  {
                    label: "Download",
                    run: () =>
                      run(`Download ${d.title}`, () =>
                        download("GET /devices/{id}/documentation/{documentId}/content", { id, documentId: d.id }, d.filename),
                      ),
                  },
                  installs &&
                    dangerous("Delete", d.title, "The file is removed for good.", () =>
                      call("DELETE /devices/{id}/documentation/{documentId}", { id, documentId: d.id }),
                    ),
                ]}
              />
            ),
          }}
        />
      </Panel>
    </div>
  );
}

export function Installation({ cabinet }: TabProps) {
  const { id, name } = cabinet;
  const installs = useCaller().may("install", cabinet);
  const wiring = useRead("GET /devices/{id}/wiring", { id });
  const enrol = () =>
    ask({
      title: `Enrol a board as ${name}`,
      text: "The board that uses the new token replaces the present one, if there is one. An earlier token stops working.",
      verb: "Create a token",
      submit: () => showEnrolCommand(id),
    });
  const noBoard = dangerous(
    "Say there is no board",
    `in ${name}`,
    "No right waits for this cabinet then, until a board enrols. Revoke its enrolment first.",
    () => call("DELETE /devices/{id}/board", { id }),
  );
  const editWiring = () =>
    ask<{ text: string }>({
      title: `Wiring of ${name}`,
      large: true,
      initial: { text: JSON.stringify(wiring.data, null, 2) },
      fields: [
        {
          name: "text",
          label: "Wiring, as JSON",
          hint: "The installer's guide describes it. A key that is left out stays as it is.",
          type: "code",
          required: true,
        },
      ],
      submit: async ({ text }) => call("PUT /devices/{id}/wiring", { id }, JSON.parse(text)),
    });
  return (
    <div className="columns">
      <Panel
        title="Board"
        actions={
          installs && (
            <>
              <Minor onClick={enrol}>Enrol a board</Minor>
              <Actions of="the board" actions={[noBoard]} />
            </>
          )
        }
      >
        <List
          route="GET /devices/{id}/enrolments"
          params={{ id }}
          empty={<Empty title="No board has enrolled">Create a token, and run the command that it gives on the board.</Empty>}
          columns={{
            Enrolled: (e) => instant(e.createdAt),
            Status: (e) => <Status is={e.revokedAt ? "revoked" : "active"} />,
            Actions: (e) =>
              installs &&
              !e.revokedAt && (
                <Actions
                  of="the enrolment"
                  actions={[
                    dangerous("Revoke", "this enrolment", "The board is shut out at once. It goes on deciding from what it holds.", () =>
                      call("DELETE /devices/{id}/enrolments/{enrolmentId}", { id, enrolmentId: e.id }),
                    ),
                  ]}
                />
              ),
          }}
        />
      </Panel>
      <Panel padded title="Wiring" actions={installs && wiring.data && <Minor onClick={editWiring}>Edit the wiring</Minor>}>
        <Loaded query={wiring}>
          {(w) =>
            w.doors?.length || w.readers?.length ? (
              <pre>{JSON.stringify(w, null, 2)}</pre>
            ) : (
              <Empty title="Nothing is wired yet">Say which relays, contacts and readers are attached to the board.</Empty>
            )
          }
        </Loaded>
      </Panel>
    </div>
  );
}
