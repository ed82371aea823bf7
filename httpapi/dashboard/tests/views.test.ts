// Every view, with something in it: accessible in light and dark, and no wider than a phone.
// With SCREENSHOTS=folder it also saves a picture of each.
import type { Page } from "@playwright/test";
import axe from "axe-core";
import { button, expect, ids, test, visit } from "./fixtures";

const looks = [
  { colorScheme: "light", width: 1360, height: 900 },
  { colorScheme: "dark", width: 390, height: 844 },
] as const;

async function inspect(page: Page, name: string) {
  for (const { colorScheme, ...size } of looks) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    await expect(page.locator("html")).toHaveAttribute("data-mantine-color-scheme", colorScheme);
    const findings = await page.evaluate(async () => {
      await Promise.allSettled(
        document
          .getAnimations()
          .filter((a) => a instanceof CSSTransition)
          .map((a) => a.finished),
      );
      const { violations } = await (window as unknown as { axe: typeof axe }).axe.run({ resultTypes: ["violations"], preload: false });
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const overflow = document.documentElement.scrollWidth > innerWidth ? ["wider than the screen"] : [];
      return [...overflow, ...serious.map(({ id, nodes }) => `${id}: ${nodes[0]!.html} ${nodes[0]!.failureSummary}`)];
    });
    expect.soft(findings, `${name}, ${colorScheme}`).toEqual([]);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${size.width}-${name.replace(/[0-9a-f-]{36}/, "one").replace(/\W+/g, "-")}.png` });
  }
  await page.setViewportSize(looks[0]);
}

test("every view passes axe-core", async ({ page, demo: { url, api, present }, signIn }) => {
  await page.addInitScript(axe.source);
  for (const [path, heading] of [
    ["/", "Sign in"],
    ["/setup#token=unused", "Welcome to wardn"],
  ] as const) {
    await page.goto(url + path);
    await expect(page.getByRole("heading", { name: heading })).toBeVisible();
    await inspect(page, heading);
  }

  const [tenantId, zoneId, cabinet] = [ids.tenant(1), ids.zone(1), `/cabinets/${ids.cabinet(1)}`];
  await present(1, "STAFF-0001");
  await present(2, "FOUND-0042");
  await api("PUT", `/simulator/identification-devices/${ids.reader(3)}/link`, { up: false });
  await api("POST", `/doors/${ids.door(1)}/actions/open`, {});
  await api("POST", "/schedules", { zoneId, name: "Office hours", periods: [{ days: ["mon", "tue", "wed"], from: "09:00", to: "17:00" }] });
  await api("POST", "/door-groups", { zoneId, name: "Ground floor", doorIds: [ids.door(1), ids.door(2)] });
  await api("POST", "/blocked-credentials", { tenantId, credential: { type: "badge", value: "LOST-1" }, description: "Left on a train" });
  await api("POST", `/devices/${ids.cabinet(1)}/links`, { label: "Camera", url: "https://camera.example/" });
  await api("POST", "/firmware?version=9.0.0&notes=Faster+start", "a program");
  const spare = await api("POST", "/devices", { zoneId: ids.zone(3), name: "spare" });
  const rollout = await api("POST", "/rollouts", { version: "9.0.0", controllerIds: [spare.id] });
  const webhook = await api("POST", "/webhooks", { tenantId: ids.tenant(2), url: `${url}/receiver`, events: ["operation.ended"] });
  await api("POST", `/webhooks/${webhook.id}/deliveries`);
  const account = await api("POST", "/accounts", { email: "desk@acme.example", password: "the desk's password" });
  await api("PUT", `/accounts/${account.id}/tenants/${tenantId}`, { scopes: ["read", "doors"] });
  const batch = await api(
    "POST",
    `/imports?zoneId=${zoneId}&preview=true`,
    "Email,Badge,Until\na@acme.example,1,2090-01-01\nb@acme.example,2,soon\n",
  );
  const [right] = (await api("GET", `/access-rights?userId=${ids.user(2)}`)).items;

  await signIn("/profile");
  await expect(page.getByRole("heading", { name: "Your account" })).toBeVisible();
  for (const path of [
    "/",
    "/activity",
    "/alerts",
    "/simulator",
    "/start",
    "/people",
    `/people/${ids.user(2)}`,
    "/rights",
    `/rights/${right.id}`,
    "/blocks",
    "/doors",
    `/doors/${ids.door(1)}`,
    "/groups",
    "/schedules",
    "/zones",
    `/zones/${zoneId}`,
    "/cabinets",
    ...["", "/journal", "/commands", "/console", "/documents", "/installation"].map((tab) => cabinet + tab),
    "/firmware",
    `/rollouts/${rollout.id}`,
    "/tenants",
    "/keys",
    "/accounts",
    `/accounts/${account.id}`,
    "/webhooks",
    `/webhooks/${webhook.id}`,
    "/data",
    `/imports/${batch.operationId}`,
    "/audit",
    "/profile",
  ]) {
    const before = await page.locator(".page").elementHandle();
    await visit(page, path);
    await before.waitForElementState("hidden");
    await expect(page.locator(".page")).toBeVisible();
    await expect(page.getByLabel("Loading", { exact: true }).or(page.getByText("…", { exact: true }))).toHaveCount(0);
    await expect.soft(page.locator(".failure").or(page.getByText("Nothing here")), path).toHaveCount(0, { timeout: 1000 });
    await inspect(page, path);
  }

  for (const [path, opener] of [
    ["/schedules", "Add a schedule"],
    [`/people/${ids.user(1)}`, "Grant access"],
  ] as const) {
    await visit(page, path);
    await button(page, opener).click();
    await expect(page.getByRole("dialog")).toHaveCSS("opacity", "1");
    await inspect(page, opener);
    await page.keyboard.press("Escape");
  }
  await page.getByLabel("Search").fill("staff");
  await expect(page.getByRole("option").first()).toBeVisible();
  await inspect(page, "search");
});
