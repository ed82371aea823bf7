import { useQueries } from "@tanstack/react-query";
import { useState } from "react";
import { call } from "../api/client";
import { SegmentedControl } from "@mantine/core";
import { instant, number } from "./format";
import { Failure, Panel, Waiting } from "./parts";

const hour = 3_600_000;
const periods = { "24 hours": { hours: 24, perBar: 1 }, "7 days": { hours: 168, perBar: 6 } };

/** Passages and denials of some zones together. One zone is shown on its own clock, and several on the browser's. */
export function PassageChart({ zoneIds, title }: { zoneIds: string[]; title: string }) {
  const [period, setPeriod] = useState<keyof typeof periods>("24 hours");
  const { hours, perBar } = periods[period];
  const reports = useQueries({
    queries: zoneIds.map((id) => ({
      queryKey: ["passages", id, hours],
      queryFn: () =>
        call("GET /zones/{id}/passages", { id, from: new Date(Date.now() - (hours - 1) * hour).toISOString(), to: new Date().toISOString() }),
    })),
  });
  const first = reports[0]?.data;
  const timeZone = reports.length === 1 ? first?.timezone : undefined;
  const start = Date.parse(first?.hours[0]?.from ?? "");
  const bars = Array.from({ length: hours / perBar }, (_, i) => ({ from: start + i * perBar * hour, passages: 0, refusals: 0 }));
  for (const { from, passages, refusals } of reports.flatMap(({ data }) => data?.hours ?? [])) {
    const bar = bars[Math.min(bars.length - 1, Math.max(0, Math.floor((Date.parse(from) - start) / hour / perBar)))];
    if (bar) Object.assign(bar, { passages: bar.passages + passages, refusals: bar.refusals + refusals });
  }
  const total = (key: "passages" | "refusals") => number(bars.reduce((sum, bar) => sum + bar[key], 0));
  const highest = Math.max(4, ...bars.map((bar) => bar.passages + bar.refusals));
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(highest)) - 1);
  const top = Math.ceil(highest / step) * step;
  const error = reports.find((report) => report.error)?.error;

  return (
    <Panel
      padded
      title={title}
      actions={
        <SegmentedControl
          size="xs"
          aria-label="Period"
          data={Object.keys(periods)}
          value={period}
          onChange={(value) => setPeriod(value as typeof period)}
        />
      }
    >
      <Failure error={error} />
      {reports.some((report) => report.isPending) ? (
        <div className="chart">
          <Waiting />
        </div>
      ) : (
        first && (
          <>
            <div className="row legend">
              <span>
                <i className="passages" />
                <strong>{total("passages")}</strong> let through
              </span>
              <span>
                <i className="refusals" />
                <strong>{total("refusals")}</strong> denied
              </span>
            </div>
            <figure className="chart" aria-label={`Passages and denials in the last ${period}`}>
              <div className="scale" aria-hidden>
                {[top, top / 2, 0].map((n) => (
                  <span key={n}>{number(n)}</span>
                ))}
              </div>
              <div className="bars">
                {bars.map(({ from, passages, refusals }, i) => (
                  <div key={from} title={`${instant(from, timeZone)}: ${number(passages)} passages, ${number(refusals)} denials`}>
                    <i className="refusals" style={{ height: `${(100 * refusals) / top}%` }} />
                    <i className="passages" style={{ height: `${(100 * passages) / top}%` }} />
                    {i % 4 === 1 && <span>{instant(from, timeZone, perBar > 1 ? "day" : "hour")}</span>}
                  </div>
                ))}
              </div>
            </figure>
          </>
        )
      )}
    </Panel>
  );
}
