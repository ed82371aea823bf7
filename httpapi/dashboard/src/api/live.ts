// The activity socket. Events go to whoever listens and are not kept here, so memory does not grow with time.
import { call, hasStatus, type Schema } from "./client";
import { queries } from "./queries";
import { keepOpen } from "./socket";
import { store } from "./store";

type Activity = Schema["Activity"];
type Message = { type: "ready"; cursor: string } | { type: "activity"; data: Activity; cursor: string } | { type: "fleet"; data: Schema["FleetRow"] };

/** `recovered` is how many events the last gap had, or "reloaded" if it was too long to read. */
export const connection = store<{ state: "connecting" | "live" | "lost" | "filling"; recovered?: number | "reloaded" }>({ state: "connecting" });

/** After a reconnect an event can come twice, and out of order. */
export const activityListeners = new Set<(event: Activity) => void>();

const feedPage = 500;
const longestGap = 10 * feedPage;

const deliver = (event: Activity) => activityListeners.forEach((listener) => listener(event));

const reread = (pattern: RegExp) =>
  queries.invalidateQueries({ predicate: ({ queryKey }) => pattern.test(String(queryKey[0])) }, { cancelRefetch: false });

/** Returns a trigger that rereads some routes: at once when it is quiet, and ever less often when it is not. */
function paced(pattern: RegExp) {
  let timer: number | undefined;
  let last = 0;
  let gap = 500;
  return () => {
    if (timer || document.hidden) return;
    const since = Date.now() - last;
    gap = since > 2 * gap ? 500 : Math.min(gap * 1.5, 10_000);
    timer = window.setTimeout(
      () => {
        timer = undefined;
        last = Date.now();
        void reread(pattern);
      },
      Math.max(150, gap - since),
    );
  };
}

export function startLive() {
  const fleetChanged = paced(/^GET \/(devices|doors$|doors\/{id}$|alerts|zones\/{id}\/lockdown)/);
  const someonePassed = paced(/^GET \/zones\/{id}\/occupants/);
  let cursor: string | undefined;
  /** Where the oldest gap that is not filled yet begins. */
  let gap: string | undefined;
  /** The first event of this connection, which is where a gap ends. */
  let firstLive: string | undefined;
  let attempt = 0;

  async function fill(from: string, mine: number) {
    connection.set({ state: "filling" });
    let recovered: number | "reloaded" = "reloaded";
    try {
      for (let count = 0; count < longestGap && recovered === "reloaded";) {
        const page = await call("GET /activity-logs/feed", { cursor: from, limit: feedPage });
        page.items.forEach(deliver);
        count += page.items.length;
        from = page.cursor;
        // The server may cap a page below what was asked for, so only a page that reaches the socket's events is the last.
        if (page.items.length === 0 || page.items.some(({ id }) => id === firstLive)) recovered = count;
      }
    } catch (error) {
      if (!hasStatus(error, 410)) return void setTimeout(() => mine === attempt && fill(from, mine), 3000);
    }
    if (mine !== attempt) return;
    gap = undefined;
    if (recovered === "reloaded") void reread(/^GET \/activity-logs$/);
    connection.set({ state: "live", recovered });
  }

  function receive(message: Message) {
    if (message.type === "fleet") return fleetChanged();
    if (message.type === "activity") {
      cursor = message.cursor;
      firstLive ??= message.data.id;
      if (message.data.direction) someonePassed();
      if (message.data.granted === null) fleetChanged();
      return deliver(message.data);
    }
    if (message.type !== "ready") return;
    cursor = message.cursor;
    firstLive = undefined;
    fleetChanged();
    if (gap) return void fill(gap, attempt);
    // A list that was read before the socket opened may lack what happened in between.
    void queries.invalidateQueries({ queryKey: ["GET /activity-logs"] });
    connection.set({ state: "live" });
  }

  return keepOpen("/ws/activity", {}, receive, () => {
    attempt++;
    gap ??= cursor;
    connection.set({ state: "lost" });
  });
}
