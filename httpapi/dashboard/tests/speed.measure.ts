// Measures the dashboard under load, and prints the figures. It judges nothing: see docs/dashboard.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { apiOf, expect, program, startWardn, test } from "./fixtures";

const setting = (name: string, otherwise: number) => Number(process.env[name] ?? otherwise);
const [cabinets, rate, seconds] = [setting("CABINETS", 10_000), setting("RATE", 1000), setting("DURATION", 600)];

const limits = ["RATE_LIMIT_MAX", "WS_HANDSHAKE_LIMIT", "ENROLMENT_LIMIT", "LOGIN_LIMIT", "ACCOUNT_READ_LIMIT", "ACCOUNT_CHANGE_LIMIT", "BULK_LIMIT"];

function spread(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (share: number) => Math.round(sorted[Math.ceil(share * sorted.length) - 1]!);
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, slowest ${at(1)} ms, of ${values.length}`;
}

test("speed", async ({ browser, page }) => {
  test.setTimeout(0);
  const wardn = await startWardn(["serve"], Object.fromEntries(limits.map((name) => [name, "100000000"])));
  const account = { email: "admin@bench.example", password: "the bench's password" };
  const { token } = await apiOf(wardn.url)("POST", "/auth/setup", { ...account, token: /#token=(\S+)/.exec(wardn.printed)![1] });
  const api = apiOf(wardn.url, token);
  const stored = async () => (await (await fetch(`${wardn.url}/health/ready`)).json()).activityRows as number;
  await page.request.post(`${wardn.url}/api/v1/auth/session`, { data: account });
  async function firstViews() {
    const times: number[] = [];
    for (let i = 0; i < 5; i++) {
      const cold = await (await browser.newContext({ storageState: await page.context().storageState() })).newPage();
      await cold.goto(wardn.url, { waitUntil: "commit" });
      // Usable means that the overview's four counts are on the screen.
      const usable = await cold.waitForFunction(
        () => [...document.querySelectorAll(".figure strong")].filter((n) => /\d/.test(n.textContent)).length === 4 && performance.now(),
      );
      times.push((await usable.jsonValue()) as number);
      await cold.context().close();
    }
    return times;
  }
  const idleViews = await firstViews();

  const flags = ["--server", wardn.url, "--cabinets", `${cabinets}`, "--rate", `${rate}`, "--duration", `${seconds + 120}s`];
  const load = spawn(program("wardn-bench"), ["ingest", ...flags], { env: { WARDN_BENCH_TOKEN: token }, stdio: ["ignore", "ignore", "inherit"] });
  const loadEnded = once(load, "exit");
  try {
    while (!(await stored()) && load.exitCode === null) await sleep(500);
    expect(load.exitCode).toBeNull();
    const loadedViews = await firstViews();

    await page.goto(`${wardn.url}/app/activity`);
    await page.evaluate(() => {
      // From the press to the end of the next frame, with the time that the press waited for the page.
      const clicks: number[] = [];
      addEventListener("click", ({ timeStamp }) => requestAnimationFrame(() => setTimeout(() => clicks.push(performance.now() - timeStamp))), true);
      Object.assign(window, { clicks });
    });
    const devtools = await page.context().newCDPSession(page);
    let requests = 0;
    page.on("request", () => requests++);
    const [began, storedBefore] = [Date.now(), await stored()];
    const elapsed = () => (Date.now() - began) / 1000;
    const memory: string[] = [];
    for (let sample = 1; sample <= 10; sample++) {
      do {
        // Most of the time is spent on live activity, which is the busiest view.
        for (const name of ["Pause", "Resume", "Cabinets", "Next", "Overview", "Activity"]) {
          await page
            .locator(`:is(a, button):visible`)
            .filter({ hasText: new RegExp(`^${name}$`) })
            .first()
            .click();
          await sleep(name === "Activity" ? Math.min(20_000, 50 * seconds) : Math.min(1000, 5 * seconds));
        }
      } while (elapsed() < ((sample - 0.3) * seconds) / 10);
      await devtools.send("HeapProfiler.collectGarbage");
      const [heap, dom] = [await devtools.send("Runtime.getHeapUsage"), await devtools.send("Memory.getDOMCounters")];
      memory.push(`  at ${Math.round(elapsed())} s: ${(heap.usedSize / 2 ** 20).toFixed(1)} MiB of heap, ${dom.nodes} nodes`);
      if (elapsed() > seconds) break;
    }

    const script = await page.evaluate(() =>
      (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
        .filter(({ name }) => name.endsWith(".js"))
        .reduce((sum, r) => sum + r.encodedBodySize, 0),
    );
    console.log(
      [
        `Load: ${(await api("GET", "/devices/fleet?state=online&limit=1")).total} cabinets online, ${Math.round(((await stored()) - storedBefore) / elapsed())} events a second`,
        `Compressed script, all views: ${(script / 1024).toFixed(0)} KiB`,
        `First view, with an empty cache and an empty installation: ${spread(idleViews)}`,
        `First view, with an empty cache and under the load: ${spread(loadedViews)}`,
        `Click to next frame: ${spread(await page.evaluate("clicks"))}`,
        `Requests: ${Math.round((60 * requests) / elapsed())} a minute. Connection: ${await page.getByLabel("Connection", { exact: true }).textContent()}`,
        "Memory after a collection:",
        ...memory,
      ].join("\n"),
    );
  } finally {
    load.kill("SIGKILL");
    await Promise.all([loadEnded, wardn.stop()]);
  }
});
