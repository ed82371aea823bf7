import type { WebSocketRoute } from "@playwright/test";
import { button, choose, expect, ids, row, test, visit } from "./fixtures";

test("a passage appears live on its zone's clock, within the filters, and waits while paused", async ({ page, demo, signIn }) => {
  await signIn("/activity");
  await choose(page, "All zones", "Seattle office");
  await expect(page).toHaveURL(new RegExp(`zoneId=${ids.zone(3)}`));
  await demo.present(1, "STAFF-0001");
  await demo.present(5, "STAFF-0003");
  const passage = row(page, "Staff, Seattle office", "Front door", "Granted").first();
  await expect(passage).toBeVisible();
  const [{ occurredAt }] = (await demo.api("GET", `/activity-logs?zoneId=${ids.zone(3)}`)).items;
  await expect(passage).toContainText(new Date(occurredAt).toLocaleTimeString("en-GB", { timeZone: "America/Los_Angeles" }));

  await button(page, "Pause").click();
  await demo.present(5, "WHILE-PAUSED");
  await expect(page.getByText("Paused, 1 new event")).toBeVisible();
  await expect(row(page, "WHILE-PAUSED")).toHaveCount(0);
  await button(page, "Resume").click();
  await expect(row(page, "WHILE-PAUSED")).toBeVisible();
  await expect(row(page, "Main entrance")).toHaveCount(0);
});

test("a lost connection is told of, and its gap is filled from the feed", async ({ page, demo, signIn }) => {
  let reachable = true;
  let link: WebSocketRoute | undefined;
  await page.routeWebSocket(/\/ws\/activity/, (socket) => (reachable ? void (link = socket).connectToServer() : socket.close()));
  await signIn(`/activity?doorId=${ids.door(4)}`);
  await demo.present(4, "BEFORE-GAP");
  await expect(row(page, "BEFORE-GAP")).toBeVisible();

  reachable = false;
  await link!.close();
  await expect(page.getByText("The connection to wardn is lost")).toBeVisible();
  await demo.present(4, "IN-GAP-1");
  await demo.present(4, "IN-GAP-2");
  await expect.poll(async () => JSON.stringify(await demo.api("GET", "/activity-logs"))).toContain("IN-GAP-2");
  await expect(row(page, "IN-GAP")).toHaveCount(0);

  reachable = true;
  await expect(page.getByText("Reconnected: 2 events filled in")).toBeVisible();
  await demo.present(4, "AFTER-GAP");
  await expect(row(page, "-GAP")).toHaveText([/AFTER-GAP/, /IN-GAP-2/, /IN-GAP-1/, /BEFORE-GAP/]);
  await expect(page.getByText("The connection to wardn is lost")).toHaveCount(0);
});

test("an unknown badge is enrolled from its row, and its text stays text", async ({ page, demo, signIn }) => {
  const [badge, name] = ["<img src=x onerror=alert(1)>", "<b>Night</b> <script>alert(2)</script>"];
  await signIn("/activity");
  await demo.present(2, badge);
  await row(page, badge).getByRole("button", { name: "Enrol" }).click();
  await page.getByLabel("New person's name").fill(name);
  await page.getByRole("dialog").getByRole("button", { name: "Enrol" }).click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect.poll(async () => (await demo.present(2, badge)).reason).toBe("granted");
  await row(page, name, "Granted").getByRole("link", { name }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
  await expect(row(page, badge, "Active")).toBeVisible();
  await expect(page.locator("main :is(img, b, script)")).toHaveCount(0);
});

test("the simulator's door decides with its uplink cut, and the passage arrives afterwards", async ({ page, signIn }) => {
  await signIn(`/simulator?doorId=${ids.door(5)}`);
  await button(page, "Cut the uplink").click();
  await expect(page.getByText("Offline", { exact: true })).toBeVisible();
  await page.getByLabel(/^Value/).fill("WHILE-CUT");
  await button(page, "Present").click();
  await expect(page.getByLabel("Decision")).toContainText("unknown credential");
  await expect(row(page, "WHILE-CUT")).toHaveCount(0);

  await visit(page, `/doors/${ids.door(5)}`);
  await button(page, "Open Front door").click();
  await expect(page.getByRole("alert").filter({ hasText: "Trace id" })).toContainText("offline");

  await page.goBack();
  await button(page, "Restore the uplink").click();
  await expect(row(page, "WHILE-CUT")).toBeVisible();
});
