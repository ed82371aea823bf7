// Who is signed in, and what they may do. The server decides; this only keeps the dashboard from offering what it would refuse.
import { call, hasStatus, proof, send, type Schema } from "./client";
import { store } from "./store";

export const session = store<{ options?: Schema["SignInOptions"]; me?: Schema["Caller"]; error?: unknown }>({});

const viaRealm = "wardn.realm";

export async function startSession() {
  const asking = call("GET /auth/options", {});
  let me, options, error;
  try {
    if (sessionStorage.getItem(viaRealm)) {
      const { realm } = await asking;
      if (realm) await (await import("./realm")).resume(realm);
    }
    me = await call("GET /me", {});
  } catch (cause) {
    if (!hasStatus(cause, 401) || proof.bearer) error = cause;
    if (sessionStorage.getItem(viaRealm)) await (await import("./realm")).forget();
    proof.bearer = undefined;
    sessionStorage.removeItem(viaRealm);
  }
  try {
    options = await asking;
  } catch (cause) {
    error = cause;
  }
  proof.csrf = me?.csrfToken;
  // Loading the page again leaves nothing of this person's in memory for the next.
  proof.onRefused = me && (() => location.reload());
  session.set({ me, options, error });
}

/** Reads the caller again, after what it reaches has changed or its socket was refused. */
export async function checkSession() {
  const me = await call("GET /me", {});
  proof.csrf = me.csrfToken;
  if (JSON.stringify(me) !== JSON.stringify(session.get().me)) session.set({ ...session.get(), me });
}

export async function signIn(credentials: Schema["SessionRequest"]) {
  await call("POST /auth/session", {}, credentials);
  await startSession();
}

export async function setUp(request: Schema["SetupRequest"]) {
  const { token } = await call("POST /auth/setup", {}, request);
  // The browser uses a cookie, so the token that set-up also gives is ended.
  await send("POST /auth/logout", {}, undefined, token);
  history.replaceState(null, "", "/app/start");
  await signIn({ email: request.email, password: request.password });
}

export async function signInWithRealm(realm: Schema["Realm"]) {
  sessionStorage.setItem(viaRealm, "true");
  await (await import("./realm")).begin(realm);
}

export async function signOut() {
  const realm = session.get().options?.realm;
  proof.onRefused = undefined;
  sessionStorage.removeItem(viaRealm);
  if (realm && proof.bearer) return (await import("./realm")).end(realm);
  await call("POST /auth/logout", {});
  location.assign("/app/");
}

export type Scope = NonNullable<Schema["NewAssignment"]["scopes"]>[number];

/** Where something is. With a tenant alone it is the whole tenant, and with neither it is anywhere. */
export type Place = { tenantId?: string | null; zoneId?: string | null; anyZone?: boolean };

export function useCaller() {
  const { me, options } = session.use();
  const admin = me?.role === "admin";
  const operator = admin || me?.role === "operator";
  const may = (scope: Scope, { tenantId, zoneId, anyZone }: Place = {}) =>
    operator ||
    !!me?.tenants?.some(
      (grant) =>
        (!grant.scopes || grant.scopes.includes(scope)) &&
        (!tenantId || (grant.tenantId === tenantId && (anyZone || !grant.zoneIds || (!!zoneId && grant.zoneIds.includes(zoneId))))),
    );
  const mayInATenant = (scope: Scope) => operator || !!me?.tenants?.some(({ tenantId }) => may(scope, { tenantId }));
  return { me, admin, operator, may, mayInATenant, demo: !!options?.demo };
}

export type Caller = ReturnType<typeof useCaller>;
