// The small pieces that every view is made of.
import { ActionIcon, Alert, Button, CopyButton, Loader, Menu, type ButtonProps } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { UseQueryResult } from "@tanstack/react-query";
import { Check, ChevronLeft, CircleAlert, Copy, Ellipsis, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { Problem } from "../api/client";
import { useName } from "../api/names";
import { capital, words } from "./format";
import { Link } from "./Link";

type Children = { children?: ReactNode };

export function Page(props: Children & { title: string; about?: ReactNode; badge?: ReactNode; back?: [string, string]; actions?: ReactNode }) {
  useDocumentTitle(`${props.title} · wardn`);
  return (
    <div className="page">
      <div className="page-head">
        <div>
          {props.back && (
            <Link className="back" href={props.back[0]}>
              <ChevronLeft size={14} />
              {props.back[1]}
            </Link>
          )}
          <div className="row">
            <h1>{props.title}</h1>
            {props.badge}
          </div>
          {props.about && <p className="dim">{props.about}</p>}
        </div>
        <div className="row">{props.actions}</div>
      </div>
      {props.children}
    </div>
  );
}

/** A panel. Its content reaches its edges, as a table should, unless it is `padded`. */
export function Panel({ title, actions, padded, children }: Children & { title?: ReactNode; actions?: ReactNode; padded?: boolean }) {
  return (
    <section className="panel">
      {(title || actions) && (
        <div className="panel-head">
          {title && <h2>{title}</h2>}
          <div className="row">{actions}</div>
        </div>
      )}
      {padded ? <div className="panel-body">{children}</div> : children}
    </section>
  );
}

export function Tabs({ tabs }: { tabs: ([href: string, label: string] | false)[] }) {
  const [here] = useLocation();
  return (
    <nav className="tabs" aria-label="Sections">
      {tabs.map(
        (tab) =>
          tab && (
            <Link key={tab[0]} href={tab[0]} aria-current={tab[0] === here ? "page" : undefined}>
              {tab[1]}
            </Link>
          ),
      )}
    </nav>
  );
}

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

export const Tag = ({ tone = "plain", children }: Children & { tone?: Tone }) => <span className={`tag ${tone}`}>{children}</span>;

const tones: Partial<Record<Tone, string[]>> = {
  good: ["succeeded", "completed", "active", "online", "delivered", "created", "cleared", "confirmed"],
  bad: ["failed", "halted", "offline", "error", "revoked", "lockdown", "locked", "gone", "owner_lost_access", "suspended"],
  warn: ["warning", "warn", "paused", "out_of_sync", "held", "unlocked", "skipped", "overruled", "expired"],
  info: ["pending", "running", "updating", "replaced", "updated", "upcoming"],
};

/** Shows a status code of the API in words, in the colour of what it means. */
export const Status = ({ is }: { is: string }) => (
  <Tag tone={(Object.keys(tones) as Tone[]).find((tone) => tones[tone]?.includes(is))}>{words(is)}</Tag>
);

/** Shows the name of anything by its id, as a link if `to` says where its kind lives. */
export function Name({ id, to, none = "—" }: { id: string | null | undefined; to?: string; none?: string }) {
  const name = useName(id);
  if (!id) return <span className="dim">{none}</span>;
  if (name === undefined) return <span className="dim">…</span>;
  const text = name ?? `#${id.slice(-8)}`;
  return to ? <Link href={`${to}/${id}`}>{text}</Link> : <span>{text}</span>;
}

/** A cell's main text, with a quieter line under it. */
export const Pair = ({ children, under }: Children & { under?: ReactNode }) => (
  <div className="pair">
    <div>{children}</div>
    {under && <div className="dim small">{under}</div>}
  </div>
);

export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([label, value]) =>
          value !== undefined && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value ?? "—"}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Empty({ title, children, action }: Children & { title: string; action?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p className="dim">{children}</p>}
      {action}
    </div>
  );
}

export function ProblemText({ error }: { error: unknown }) {
  const problem = error instanceof Problem ? error.document : { detail: error instanceof Error ? error.message : String(error) };
  return (
    <>
      {capital(problem.detail ?? "Something went wrong.")}
      {problem.traceId && (
        <span className="trace">
          Trace id <code>{problem.traceId}</code>
        </span>
      )}
    </>
  );
}

export const Failure = ({ error }: { error: unknown }) =>
  error ? (
    <Alert className="failure" color="red" icon={<CircleAlert size={18} />}>
      <ProblemText error={error} />
    </Alert>
  ) : null;

export const Waiting = () => (
  <output className="empty" aria-label="Loading">
    <Loader size="sm" />
  </output>
);

/** Shows what was read, or that it is on its way, or why it is not. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  return (
    <>
      <Failure error={query.error} />
      {query.data ? children(query.data) : !query.error && <Waiting />}
    </>
  );
}

export function Copyable({ text, label }: { text: string; label: string }) {
  return (
    <div className="copyable">
      <code>{text}</code>
      <CopyButton value={text}>
        {({ copied, copy }) => (
          <ActionIcon variant="default" aria-label={`Copy ${label}`} onClick={copy}>
            {copied ? <Check size={15} /> : <Copy size={15} />}
          </ActionIcon>
        )}
      </CopyButton>
    </div>
  );
}

type Clickable = ButtonProps & { onClick: () => void };

export const Add = (props: Clickable) => <Button leftSection={<Plus size={16} />} {...props} />;
export const Minor = (props: Clickable) => <Button variant="default" size="xs" {...props} />;

export type Action = { label: string; run: () => unknown; danger?: boolean };

/** A menu of the actions that are allowed. With none, there is no menu. */
export function Actions({ of, actions, large }: { of: string; actions: (Action | false | null | undefined)[]; large?: boolean }) {
  const allowed = actions.filter((action) => !!action);
  if (!allowed.length) return null;
  return (
    <Menu position="bottom-end" shadow="md" withInitialFocusPlaceholder={false}>
      <Menu.Target>
        <ActionIcon variant={large ? "default" : "subtle"} color="gray" size={large ? 36 : 30} aria-label={`Actions for ${of}`}>
          <Ellipsis size={18} />
        </ActionIcon>
      </Menu.Target>
      <Menu.Dropdown>
        {allowed.map(({ label, run, danger }) => (
          <Menu.Item key={label} c={danger ? "var(--bad)" : undefined} onClick={run}>
            {label}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}
