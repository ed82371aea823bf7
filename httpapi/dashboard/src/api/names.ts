// Rows name things by id. Their names are asked for together, so that a page costs one request.
import { useEffect, useSyncExternalStore } from "react";
import { call } from "./client";

const perRequest = 200;
const kept = 5000;

const known = new Map<string, string | null>();
/** The ids whose names are current, or on their way. */
const asked = new Map<string, Promise<void>>();
const listeners = new Set<() => void>();
let gathering: { ids: string[]; done: Promise<void> } | undefined;
let generation = 0;

const announce = () => listeners.forEach((listener) => listener());

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

async function fetchNames(ids: string[]) {
  try {
    const { names } = await call("GET /names", { ids: ids.join() });
    for (const id of ids) known.delete(id);
    for (const id of ids) known.set(id, null);
    for (const { id, name } of names) known.set(id, name);
  } catch {
    // The id stands in until the next row asks again. The list beside it reports what is wrong.
    for (const id of ids) {
      asked.delete(id);
      if (!known.has(id)) known.set(id, null);
    }
  }
  for (const oldest of known.keys()) {
    if (known.size <= kept) break;
    known.delete(oldest);
    asked.delete(oldest);
  }
  announce();
}

function ask(id: string) {
  if (!asked.has(id)) {
    if (!gathering || gathering.ids.length === perRequest) {
      const ids: string[] = [];
      const done = new Promise((resolve) => setTimeout(resolve)).then(() => {
        if (gathering?.ids === ids) gathering = undefined;
        return fetchNames(ids);
      });
      gathering = { ids, done };
    }
    gathering.ids.push(id);
    asked.set(id, gathering.done);
  }
  return asked.get(id);
}

export const loadNames = (ids: (string | null)[]) => Promise.all(ids.map((id) => id && ask(id)));

export function forgetNames() {
  asked.clear();
  generation++;
  announce();
}

/** Returns undefined while the name is on its way, and null if there is none. */
export function useName(id: string | null | undefined) {
  const current = useSyncExternalStore(subscribe, () => generation);
  const name = useSyncExternalStore(subscribe, () => (id ? known.get(id) : null));
  const missing = name === undefined;
  useEffect(() => void (id && ask(id)), [id, current, missing]);
  return name;
}
