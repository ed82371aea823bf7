// Real servers for the tests: the programs that make test-dashboard has built into bin.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test as base, expect, type Page } from "@playwright/test";

export { expect };

export const program = (name: string) => join(import.meta.dirname, "../../../bin", name);

/** Starts a program, and returns once it says where it listens. */
export async function launch(name: string, args: string[] = [], env: Record<string, string> = {}) {
  const child = spawn(program(name), args, { env: { PATH: process.env.PATH, ...env } });
  const ended = once(child, "exit");
  let log = "";
  child.stderr.on("data", (text) => (log = (log + text).slice(-4000)));
  let printed = "";
  for await (const line of createInterface(child.stdout)) {
    const url = / is listening on (\S+)/.exec(line)?.[1];
    if (url) return { url, printed, stop: () => (child.stdout.resume(), child.kill(), ended) };
    printed += `${line}\n`;
  }
  throw new Error(`${name} ended: ${log}`);
}

export async function startWardn(command: string[], env: Record<string, string> = {}) {
  const data = mkdtempSync(join(tmpdir(), "wardn-"));
  const wardn = await launch("wardn", [...command, "--data", data, "--listen", "127.0.0.1:0", "--mqtt-listen", "127.0.0.1:0"], env);
  return { ...wardn, stop: () => wardn.stop().then(() => rmSync(data, { recursive: true })) };
}

/** Returns a caller of the API that fails the test on any refusal. */
export function apiOf(url: string, token?: string) {
  return async (method: string, path: string, body?: object | string) => {
    const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: typeof body === "object" ? JSON.stringify(body) : body });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  };
}

export const admin = { email: "admin@wardn.local", password: "wardn-demo-admin" };

const idOf = (kind: string) => (n: number) => `${kind}000000-0000-4000-8000-${String(n).padStart(12, "0")}`;

/** The ids of the demo's data. */
export const ids = { tenant: idOf("0a"), zone: idOf("0b"), cabinet: idOf("0c"), door: idOf("0d"), reader: idOf("0e"), user: idOf("0f") };

type Demo = { url: string; api: ReturnType<typeof apiOf>; present: (reader: number, value: string) => Promise<{ reason: string }> };

export const test = base.extend<{ signIn: (path: string, account?: typeof admin) => Promise<void> }, { demo: Demo }>({
  demo: [
    // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, provide) => {
      const realm = await launch("realmtest");
      const limits = { RATE_LIMIT_MAX: "100000", LOGIN_LIMIT: "1000", WS_HANDSHAKE_LIMIT: "1000" };
      const { url, stop } = await startWardn(["demo", "--traffic=false"], {
        OIDC_ISSUER: realm.url,
        WEBHOOK_ALLOWED_NETWORKS: "127.0.0.1/32",
        ...limits,
      });
      const api = apiOf(url, (await apiOf(url)("POST", "/auth/login", admin)).token);
      await expect
        .poll(async () => (await api("GET", "/devices")).items.every((c: { online: boolean; inSync: boolean }) => c.online && c.inSync))
        .toBe(true);
      await provide({
        url,
        api,
        present: (reader, value) => api("POST", `/simulator/identification-devices/${ids.reader(reader)}/present`, { type: "badge", value }),
      });
      await Promise.all([stop(), realm.stop()]);
    },
    { scope: "worker" },
  ],
  // Every test also fails on an uncaught error, and on anything that the content security policy had to block.
  page: async ({ page }, provide) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
    await provide(page);
    expect(faults).toEqual([]);
  },
  signIn: ({ page, demo }, provide) =>
    provide(async (path, account = admin) => {
      await page.request.post(`${demo.url}/api/v1/auth/session`, { data: account, failOnStatusCode: true });
      await page.goto(`${demo.url}/app${path}`);
      await expect(page.getByLabel("Connection", { exact: true })).toHaveText("Live");
    }),
});

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

export const row = (page: Page, ...texts: string[]) => texts.reduce((rows, hasText) => rows.filter({ hasText }), page.getByRole("row"));

export async function choose(page: Page, label: string, option: string) {
  await page.getByRole("combobox", { name: label }).click();
  await page.getByRole("option", { name: option }).click();
}

/** Goes to a view as a link would, without loading the page again. */
export const visit = (page: Page, path: string) => page.evaluate((path) => history.pushState(null, "", `/app${path}`), path);
