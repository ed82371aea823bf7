// The one way to the API. A route is named as in the reference, and its types follow from the name.
import type { components, Routes } from "./schema";

export type Schema = components["schemas"];
export type Route = keyof Routes;

type Part<R extends Route, Where extends "path" | "query"> = [NonNullable<Routes[R]["parameters"][Where]>] extends [never]
  ? unknown
  : NonNullable<Routes[R]["parameters"][Where]>;
type JsonOf<T> = T extends { content: { "application/json": infer Json } } ? Json : never;
type Responses<R extends Route> = Routes[R]["responses"];

/** The parameters of the path and of the query, in one object. */
export type Params<R extends Route> = Part<R, "path"> & Part<R, "query"> & object;
export type Body<R extends Route> = JsonOf<NonNullable<Routes[R]["requestBody"]>>;
export type Answer<R extends Route> = JsonOf<Responses<R>[keyof Responses<R> & (200 | 201 | 202)]>;

export class Problem extends Error {
  constructor(readonly document: Partial<Schema["Problem"]>) {
    super(document.detail);
  }
}

export const hasStatus = (error: unknown, status: number) => error instanceof Problem && error.document.status === status;

/** What proves who is calling. A cookie session has a CSRF token, and a realm's has a bearer token. */
export const proof: { csrf?: string; bearer?: string; onRefused?: () => void } = {};

/** One filling-in of a form. A change that it sends again has the same Idempotency-Key, and so is made once. */
export type Attempt = { began: number; keys: Map<string, string> };
let attempt: Attempt | undefined;

export async function within<T>(current: Attempt, work: () => Promise<T>) {
  attempt = current;
  return work().finally(() => (attempt = undefined));
}

/** The present, as every try of a form's change must spell it. */
export const attemptBegan = () => attempt?.began ?? Date.now();

// crypto.randomUUID is missing where a page is served without TLS.
const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0"))
    .join("")
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

export function urlOf<R extends Route>(route: R, params: Params<R>) {
  let path = route.slice(route.indexOf(" ") + 1);
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (path.includes(`{${name}}`)) path = path.replace(`{${name}}`, encodeURIComponent(String(value)));
    else if (value !== undefined && value !== null && value !== "") query.set(name, String(value));
  }
  return `/api/v1${path}${query.size ? `?${query}` : ""}`;
}

export async function send<R extends Route>(route: R, params: Params<R>, body?: Body<R> | Blob, bearer = proof.bearer) {
  const headers = new Headers();
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  if (proof.csrf) headers.set("X-CSRF-Token", proof.csrf);
  if (body) headers.set("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
  const request = { method: route.slice(0, route.indexOf(" ")), headers, body: body instanceof Blob ? body : body && JSON.stringify(body) };
  // A recorded answer to signing in would bring no cookie.
  if (attempt && request.method === "POST" && !route.startsWith("POST /auth/")) {
    const change = urlOf(route, params) + (body instanceof File ? `${body.name} ${body.lastModified}` : JSON.stringify(body));
    const key = attempt.keys.get(change) ?? newKey();
    attempt.keys.set(change, key);
    headers.set("Idempotency-Key", key);
  }
  const response = await fetch(urlOf(route, params), request).catch(() => {
    throw new Problem({ detail: "The server did not answer. Check the connection; a change may or may not have been made." });
  });
  if (response.ok) return response;
  if (response.status === 401) proof.onRefused?.();
  const { status } = response;
  throw new Problem(await response.json().catch(() => ({ status, detail: `The server, or a proxy before it, answered ${status}.` })));
}

export async function call<R extends Route>(route: R, params: Params<R>, body?: Body<R> | Blob): Promise<Answer<R>> {
  const response = await send(route, params, body);
  return response.status === 204 ? (undefined as Answer<R>) : response.json();
}

export async function download<R extends Route>(route: R, params: Params<R>, filename: string) {
  const link = document.createElement("a");
  link.download = filename;
  if (proof.bearer) {
    // A link cannot carry a header, so the file passes through memory.
    link.href = URL.createObjectURL(await (await send(route, params)).blob());
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } else {
    // A refusal is shown as a problem, and then the browser streams the file to disk.
    await (await send(route, params)).body?.cancel();
    link.href = urlOf(route, params);
  }
  link.click();
}
