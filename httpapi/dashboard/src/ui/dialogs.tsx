// Dialogs, notices, and following a command to its end.
import { Button, Modal, Notification } from "@mantine/core";
import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { call, type Schema } from "../api/client";
import { refresh } from "../api/queries";
import { store } from "../api/store";
import { Form, type FormSpec } from "./Form";
import { capital, words } from "./format";
import { Copyable, ProblemText } from "./parts";

type Notice = { id: number; title: string; state: "working" | "done" | "failed"; text?: ReactNode };

const dialog = store<{ id: number; title: string; body: ReactNode; large?: boolean; open: boolean } | undefined>(undefined);
const notices = store<Notice[]>([]);
let lastId = 0;

export const show = (title: string, body: ReactNode, large?: boolean) => dialog.set({ id: ++lastId, title, body, large, open: true });

export function close() {
  // The body goes at once, since it may hold a secret. The frame stays, to give the focus back.
  const shown = dialog.get();
  if (shown) dialog.set({ ...shown, body: null, open: false });
}

/** Asks for a change in a dialog. With no fields it is a confirmation. */
export function ask<V = object>({ title, text, large, ...spec }: FormSpec<V> & { title: string; text?: ReactNode; large?: boolean }) {
  async function submit(values: V) {
    const asking = dialog.get()?.id;
    await spec.submit(values);
    if (dialog.get()?.id === asking) close();
    void refresh();
  }
  show(
    title,
    <>
      {text && <p>{text}</p>}
      <Form {...spec} submit={submit} onCancel={close} />
    </>,
    large,
  );
}

/** Returns a menu's action that asks before it does something that is hard to undo. */
export const dangerous = (verb: string, what: string, text: string, submit: () => Promise<unknown>) => ({
  label: verb,
  danger: true,
  run: () => ask({ title: `${verb} ${what}?`, text, verb, danger: true, submit }),
});

export const showOnce = (title: string, text: string, secret = "") =>
  show(
    title,
    <>
      {secret ? (
        <>
          <p>
            {text} <strong>It is shown only this once.</strong>
          </p>
          <Copyable label={title} text={secret} />
        </>
      ) : (
        <p>An earlier try made it, and its answer was lost. It cannot be shown again, so replace it with another.</p>
      )}
      <div className="row end">
        <Button onClick={close}>Done</Button>
      </div>
    </>,
    true,
  );

const dismiss = (id: number) => notices.set(notices.get().filter((notice) => notice.id !== id));

function post(notice: Notice) {
  notices.set([
    ...notices
      .get()
      .filter(({ id }) => id !== notice.id)
      .slice(-3),
    notice,
  ]);
  if (notice.state === "done") setTimeout(() => dismiss(notice.id), 5000);
}

/** Does something that needs no form, and tells how it went. A failure stays until it is dismissed. */
export async function run(title: string, work: () => Promise<unknown>) {
  const id = ++lastId;
  post({ id, title, state: "working" });
  try {
    const outcome = await work();
    post({ id, title, state: "done", text: typeof outcome === "string" ? outcome : "Done." });
  } catch (error) {
    post({ id, title, state: "failed", text: <ProblemText error={error} /> });
  }
  void refresh();
}

/** Sends a command, and follows its operation until the cabinet has answered. */
export const command = (title: string, send: () => Promise<Schema["Accepted"]>) =>
  run(title, async () => {
    const { operationId } = await send();
    for (let pause = 100; ; pause = Math.min(pause * 2, 3000)) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      const { status, reason, detail } = await call("GET /operations/{id}", { id: operationId });
      if (status === "succeeded") return "The cabinet confirmed it.";
      if (status === "failed") throw new Error(detail ? capital(detail) : words(reason ?? "failed"));
    }
  });

export function Dialogs() {
  const shown = dialog.use();
  return (
    <>
      <Modal
        opened={!!shown?.open}
        onClose={close}
        title={shown?.title}
        size={shown?.large ? "lg" : "md"}
        closeOnClickOutside={false}
        closeButtonProps={{ "aria-label": "Close" }}
      >
        <div className="stack" key={shown?.id}>
          {shown?.body}
        </div>
      </Modal>
      <div className="notices" aria-live="polite">
        {notices.use().map(({ id, title, state, text }) => (
          <Notification
            key={id}
            withBorder
            title={title}
            loading={state === "working"}
            color={{ working: undefined, done: "teal.8", failed: "red.8" }[state]}
            icon={state === "done" ? <Check size={16} /> : <X size={16} />}
            closeButtonProps={{ "aria-label": "Dismiss" }}
            onClose={() => dismiss(id)}
          >
            {text ?? "Waiting for the answer…"}
          </Notification>
        ))}
      </div>
    </>
  );
}
