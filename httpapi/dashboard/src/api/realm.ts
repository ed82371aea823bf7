// Signing in through the realm: the authorization code flow with PKCE. Its tokens stay in this tab.
import { UserManager } from "oidc-client-ts";
import { proof, type Schema } from "./client";

const callback = "/app/signed-in";
let manager: UserManager | undefined;

const managerOf = (realm: Schema["Realm"]) =>
  (manager ??= new UserManager({
    authority: realm.issuer,
    client_id: realm.clientId,
    scope: "openid profile",
    redirect_uri: location.origin + callback,
    post_logout_redirect_uri: `${location.origin}/app/`,
    accessTokenExpiringNotificationTimeInSeconds: 30,
  }));

export const begin = (realm: Schema["Realm"]) => managerOf(realm).signinRedirect({ state: location.pathname + location.search });

export const end = (realm: Schema["Realm"]) => managerOf(realm).signoutRedirect();

/** Drops the tokens, which would otherwise be renewed and speak for whoever signs in next. */
export async function forget() {
  manager?.stopSilentRenew();
  await manager?.removeUser();
}

export async function resume(realm: Schema["Realm"]) {
  const users = managerOf(realm);
  users.events.addUserLoaded((user) => void (proof.bearer = user.access_token));
  if (location.pathname === callback) {
    const answer = location.href;
    history.replaceState(null, "", "/app/");
    const { state } = await users.signinRedirectCallback(answer);
    if (typeof state === "string" && state.startsWith("/app/")) history.replaceState(null, "", state);
  }
  let user = await users.getUser();
  if (user?.expired) user = user.refresh_token ? await users.signinSilent() : null;
  proof.bearer = user?.access_token;
}
