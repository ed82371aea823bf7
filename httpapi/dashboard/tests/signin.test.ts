import { admin, button, expect, ids, row, startWardn, test, visit } from "./fixtures";

test("a local account signs in, lands where it was going, and signs out", async ({ page, demo }) => {
  const response = await page.goto(`${demo.url}/app/doors`);
  expect(response!.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  await page.getByLabel("Email").fill(admin.email);
  await page.getByLabel(/^Password/).fill("not the password");
  const refusal = page.waitForResponse("**/auth/session");
  await page.keyboard.press("Enter");
  const { detail, traceId } = await (await refusal).json();
  await expect(page.getByRole("alert")).toContainText(detail, { ignoreCase: true });
  await expect(page.getByRole("alert")).toContainText(traceId);

  await page.getByLabel(/^Password/).fill(admin.password);
  await page.keyboard.press("Enter");
  await expect(row(page, "Main entrance")).toBeVisible();

  await button(page, "Your account").click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  expect((await page.request.get(`${demo.url}/api/v1/me`)).status()).toBe(401);
});

test("the realm signs someone in with PKCE, and its token opens the socket and a door", async ({ page, demo }) => {
  await page.goto(`${demo.url}/app/doors`);
  const asked = page.waitForRequest(/code_challenge_method=S256/);
  await button(page, "Continue with single sign-on").click();
  await asked;
  await page.locator("[name=username]").fill("test-user@127.0.0.1");
  await page.locator("[name=password]").fill("verysecure");
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Connection", { exact: true })).toHaveText("Live");
  await expect(page).toHaveURL(`${demo.url}/app/doors`);

  await page.reload();
  await button(page, "Open Loading bay").click();
  await expect(page.getByText("The cabinet confirmed it.")).toBeVisible();
  expect((await demo.api("GET", "/audit-logs?limit=1")).items[0]).toMatchObject({ actorType: "realm", action: "POST /doors/{id}/actions/open" });
});

test("the set-up link leads to the first door", async ({ page }) => {
  const wardn = await startWardn(["serve"]);
  try {
    await page.goto(/http\S+\/setup#token=\S+/.exec(wardn.printed)![0]);
    await page.getByLabel("Email").fill("admin@site.example");
    await page.getByLabel(/^Password/).fill("the first password");
    await button(page, "Create the account").click();
    for (const [kind, name] of [
      ["tenant", "Harbour"],
      ["zone", "Quay 4"],
      ["cabinet", "quay-01"],
      ["door", "Gate"],
    ] as const) {
      if (kind === "door") {
        await button(page, "Create an enrolment token").click();
        await expect(page.getByText(`wardn-cabinet enrol --server ${wardn.url} --token wenr_`)).toBeVisible();
      }
      await expect(button(page, `Create the ${kind}`)).toBeVisible();
      await page.getByLabel(/^Name/).fill(name);
      await button(page, `Create the ${kind}`).click();
    }
    await expect(page.getByText("Your first door is set up")).toBeVisible();
    await expect(page.getByText("Quay 4, Asia/Tokyo")).toBeVisible();

    await page.goto(wardn.url);
    await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
    await expect(page.getByRole("link", { name: "Simulator" })).toHaveCount(0);
    await page.getByRole("link", { name: "Doors" }).click();
    await expect(row(page, "Gate", "Quay 4", "quay-01")).toBeVisible();
  } finally {
    await wardn.stop();
  }
});

test("a member sees only its tenant, is offered only what it may do, and is out once disabled", async ({ page, demo, signIn }) => {
  const member = { email: "guard@acme.example", password: "a guard's password" };
  const { id } = await demo.api("POST", "/accounts", member);
  await demo.api("PUT", `/accounts/${id}/tenants/${ids.tenant(1)}`, { scopes: ["read"] });
  const refused: string[] = [];
  page.on("response", (response) => response.status() >= 400 && refused.push(response.url()));

  await signIn("/doors", member);
  await expect(row(page, "Main entrance")).toBeVisible();
  await expect(row(page, "Seattle")).toHaveCount(0);
  const menu = page.getByRole("navigation", { name: "Main" }).getByRole("link");
  await expect(menu).toHaveText([
    "Overview",
    "Activity",
    "Alerts",
    "People",
    "Doors",
    "Schedules",
    "Zones",
    "Cabinets",
    "Tenants",
    "Import and export",
  ]);
  const views = [
    ["/doors", "Main entrance"],
    [`/zones/${ids.zone(1)}`, "edge-01"],
    [`/cabinets/${ids.cabinet(1)}`, "Server room"],
    ["/rights", "STAFF-0001"],
    ["/tenants", "Acme"],
  ] as const;
  for (const [path, text] of views) {
    await visit(page, path);
    await expect(row(page, text).first()).toBeVisible();
    await expect(page.getByRole("main").getByRole("button", { name: /^(Open|Add|Actions|Lock)/ })).toHaveCount(0);
  }
  await page.getByLabel("Search").fill("STAFF-0003");
  await expect(page.getByText("Nothing found.")).toBeVisible();
  await visit(page, "/accounts");
  await expect(page.getByText("it is not for your account")).toBeVisible();
  expect(refused).toEqual([]);

  await demo.api("PATCH", `/accounts/${id}`, { disabled: true });
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});
