// This program follows one stay through types that openapi-typescript has generated.
import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./wardn.js";

type Schemas = components["schemas"];

const { WARDN, KEY, HOOK, TENANT, ZONE: zoneId, DOOR, READER } = process.env as Record<string, string>;
const api = createClient<paths>({ baseUrl: WARDN, headers: { "X-API-Key": KEY } });

async function must<T>(call: Promise<{ data?: T; error?: Schemas["Problem"] }>): Promise<T> {
  const { data, error } = await call;
  if (error) throw new Error(`${error.code}: ${error.detail} (trace ${error.traceId})`);
  return data as T;
}

function booking(externalId: string, nights: number): Schemas["NewAccessRight"] {
  const midnight = (days: number) => new Date(new Date().setUTCHours(24 * days, 0, 0, 0)).toISOString();
  return {
    zoneId,
    externalId,
    user: { externalSubjectId: `guest-of-${externalId}` },
    validFrom: midnight(0),
    validTo: midnight(nights),
    credentials: [{ type: "pin", generate: true }],
  };
}

const hook = await must(api.POST("/api/v1/webhooks", { body: { tenantId: TENANT, url: HOOK, events: ["activity"] } }));
console.log("secret", hook.secret);

const rights = "/api/v1/provisioning/access-rights";
const right = await must(api.POST(rights, { params: { query: { wait: "10s" } }, body: booking("pms-1001", 2) }));
const pin = right.credentials[0];
console.log("booked,", right.delivery?.state);

const verdict = await must(api.POST("/api/v1/access-checks", { body: { doorId: DOOR, credential: pin } }));
console.log("would be", verdict.reason);
const passage = await must(api.POST("/api/v1/simulator/identification-devices/{id}/present", { params: { path: { id: READER } }, body: pin }));
console.log("is", passage.reason);

const extended = await must(api.POST(rights, { body: booking("pms-1001", 3) }));
console.log(`extended, same PIN: ${extended.credentials[0].value === pin.value}`);

const items = [booking("pms-1001", 3), booking("pms-1002", 1)];
const { operationId } = await must(
  api.POST("/api/v1/provisioning/reconciliations", { body: { zoneId, externalIdPrefix: "pms-", asOf: new Date().toISOString(), items } }),
);
const batch = { params: { path: { id: operationId } } };
while (!(await must(api.GET("/api/v1/provisioning/batches/{id}", batch))).finishedAt) await sleep(200);
for (const result of (await must(api.GET("/api/v1/provisioning/batches/{id}/results", batch))).items) {
  console.log(result.externalId, result.outcome);
}

const cancelled = await must(api.DELETE(rights, { params: { query: { zoneId, externalId: "pms-1001", wait: "10s" } } }));
console.log(`${cancelled?.status}, ${cancelled?.delivery?.state}`);
