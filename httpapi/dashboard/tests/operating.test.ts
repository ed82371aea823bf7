import { readFileSync } from "node:fs";
import { button, choose, expect, ids, row, test, visit } from "./fixtures";

test("a door is opened from afar, and a lockdown is confirmed first", async ({ page, demo, signIn }) => {
  await signIn(`/doors/${ids.door(3)}`);
  await button(page, "Open Server room").click();
  await expect(page.getByText("The cabinet confirmed it.")).toBeVisible();
  await expect(row(page, "Server room", "Remote open")).toBeVisible();

  await visit(page, `/zones/${ids.zone(2)}`);
  await button(page, "Lock down").click();
  expect((await demo.api("GET", `/zones/${ids.zone(2)}/lockdown`)).active).toBe(false);
  await page.getByRole("dialog").getByRole("button", { name: "Lock down" }).click();
  await expect(page.getByRole("status", { name: "Lockdown" })).toContainText("1 of 1 cabinet confirmed");
  expect((await demo.present(4, "STAFF-0002")).reason).toBe("lockdown");
  await button(page, "End the lockdown").click();
  await page.getByRole("dialog").getByRole("button", { name: "End the lockdown" }).click();
  await expect(row(page, "Loading bay", "Secured")).toBeVisible();
});

test("a plate leads by keyboard to why its holder cannot get in", async ({ page, demo, signIn }) => {
  const group = await demo.api("POST", "/door-groups", { zoneId: ids.zone(1), name: "Car park", doorIds: [ids.door(2)] });
  const booking = {
    zoneId: ids.zone(1),
    externalId: "stay-4711",
    user: { externalSubjectId: "courier-1", fullName: "Evening courier" },
    validFrom: "2020-01-01T00:00:00Z",
    validTo: "2090-01-01T00:00:00Z",
    credentials: [{ type: "licensePlate", value: "1-XYZ-789" }],
  };
  await demo.api("POST", "/provisioning/access-rights", booking);
  await demo.api("POST", "/provisioning/access-rights?wait=10s", { ...booking, doorGroupId: group.id });

  await signIn("/");
  await page.keyboard.press("/");
  await page.keyboard.type("1xyz789");
  await expect(page.getByRole("option", { name: /Evening courier/ })).toHaveCount(2);
  await page.keyboard.press("Enter");
  const verdict = page.getByLabel("Verdict");
  await expect(verdict).toContainText("No: wrong door");
  await expect(verdict).toContainText("limited to a door group");
  await choose(page, "Door", "Car park barrier");
  await expect(verdict).toContainText("Yes, it opens");
  // Brussels is an hour ahead of the right's end, and the browser nine.
  await page.getByLabel("At another time").fill("2090-01-01T01:00");
  await expect(verdict).toContainText("No: expired");
  await page.getByLabel("At another time").fill("2090-01-01T00:59");
  await verdict.filter({ hasText: "Yes, it opens" }).getByRole("link").click();
  await expect(row(page, "edge-01", "Confirmed")).toBeVisible();
  await expect(row(page, "1-XYZ-789")).toHaveText([/Active/, /Superseded/]);
});

test("an import is previewed, changes nothing until it is confirmed, and can be exported", async ({ page, demo, signIn }) => {
  const file = "Name,Email,Badge,Until\nDay porter,day@acme.example,IMP-1,2090-01-01\nNight porter,night@acme.example,IMP-2,some day\n";
  await signIn("/data");
  await choose(page, "Zone", "Brussels office");
  await page.locator("input[type=file]").setInputFiles({ name: "staff.csv", mimeType: "text/csv", buffer: Buffer.from(file) });
  await button(page, "Preview").click();
  await expect(row(page, "Row 3", "Failed")).toContainText("is not a date");
  expect((await demo.api("GET", "/search?q=IMP-1")).accessRights).toEqual([]);

  await button(page, "Import 1 row").click();
  await expect(row(page, "Row 2", "Created", "See the right")).toBeVisible();
  await expect.poll(async () => (await demo.present(1, "IMP-1")).reason).toBe("granted");

  await visit(page, "/data");
  await choose(page, "What", "Rights");
  const saved = page.waitForEvent("download");
  await button(page, "Download").click();
  expect(readFileSync(await (await saved).path(), "utf8")).toContain("IMP-1");
});

test("a key is shown once, and a cabinet's console shows its lines", async ({ page, demo, signIn }) => {
  await signIn("/keys");
  await button(page, "Create a key").click();
  await page.getByLabel(/^Name/).fill("connector");
  await button(page, "Create").click();
  const key = (await page
    .getByRole("dialog")
    .getByText(/^wapi_/)
    .textContent())!;
  expect((await fetch(`${demo.url}/api/v1/zones`, { headers: { "X-API-Key": key } })).status).toBe(200);
  await button(page, "Done").click();
  await expect(row(page, "connector", "Active")).toBeVisible();
  expect(await page.content()).not.toContain(key);

  await visit(page, `/cabinets/${ids.cabinet(1)}/console`);
  await button(page, "Turn on").click();
  await expect(button(page, "Turn off")).toBeVisible();
  await demo.present(1, "STAFF-0001");
  await expect(page.getByRole("log")).toContainText("granted");
});

test("forms add a schedule, set a door's mode, grant a PIN and erase its holder", async ({ page, demo, signIn }) => {
  const submit = async (verb: string) => {
    await page.getByRole("dialog").getByRole("button", { name: verb, exact: true }).click();
    await expect(page.getByRole("dialog")).toHaveCount(0);
  };
  const act = async (on: string, action: string) => {
    await button(page, `Actions for ${on}`).click();
    await page.getByRole("menuitem", { name: action }).click();
  };
  await signIn(`/schedules?zoneId=${ids.zone(2)}`);
  await button(page, "Add a schedule").click();
  await page.getByLabel(/^Name/).fill("Late shift");
  await page.getByLabel("To", { exact: true }).fill("00:00");
  await submit("Add");
  await expect(row(page, "Late shift", "Lisbon warehouse", "09:00–24:00")).toBeVisible();

  await visit(page, "/doors");
  await act("Loading bay", "Change the mode");
  await choose(page, "Mode", "Unlocked");
  await submit("Save");
  await expect(row(page, "Loading bay", "Released")).toBeVisible();

  const { id } = await demo.api("POST", "/users", { tenantId: ids.tenant(1), fullName: "Short stay" });
  await visit(page, `/people/${id}`);
  await button(page, "Grant access").click();
  await choose(page, "Zone", "Brussels office");
  await choose(page, "Type", "pin");
  await submit("Grant");
  await expect(page.getByLabel("Verdict")).toContainText("Yes, it opens");
  const [{ credentials }] = (await demo.api("GET", `/access-rights?userId=${id}`)).items;
  expect(await page.getByRole("main").innerText()).not.toContain(credentials[0].value);

  await act("Short stay", "Erase");
  await submit("Erase");
  expect((await demo.api("GET", "/search?q=short")).names).toEqual([]);
});

test("a grant whose answer was lost is made once when it is tried again", async ({ page, demo, signIn }) => {
  const user = await demo.api("POST", "/users", { tenantId: ids.tenant(1), fullName: "Night porter" });
  await signIn(`/people/${user.id}`);
  await page.route(
    (url) => url.pathname === "/api/v1/access-rights" && url.searchParams.has("wait"),
    (route) => route.fetch().then(() => route.abort()),
    { times: 1 },
  );
  await page.getByRole("button", { name: "Grant access" }).click();
  await choose(page, "Zone", "Brussels office");
  await page.getByPlaceholder("Number or plate").fill("PORTER-1");
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("button", { name: "Grant", exact: true }).click();
  await expect(dialog).toContainText("did not answer");
  await dialog.getByRole("button", { name: "Grant", exact: true }).click();
  await expect(dialog).toBeHidden();
  expect((await demo.api("GET", `/access-rights?userId=${user.id}`)).items).toHaveLength(1);
});
