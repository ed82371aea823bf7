import { Button } from "@mantine/core";
import { Bell, Cpu, RefreshCw, Unplug, type LucideIcon } from "lucide-react";
import { useRead } from "../api/queries";
import { useCaller } from "../api/session";
import { PassageChart } from "../ui/Chart";
import { PlaceFilter, useFilters } from "../ui/filters";
import { count, number } from "../ui/format";
import { Link } from "../ui/Link";
import { Empty, Failure, Page, Panel, type Tone } from "../ui/parts";
import { LiveActivity } from "./Activity";
import { AlertList } from "./Alerts";

/** The chart asks once for each zone, so beyond this many it shows one. */
const chartedZones = 12;

function Figure({
  label,
  icon: Icon,
  value,
  tone,
  href,
  under,
}: {
  label: string;
  icon: LucideIcon;
  value?: number;
  tone?: Tone;
  href: string;
  under: string;
}) {
  return (
    <Link href={href} className={`panel figure ${(value && tone) || ""}`}>
      <span>
        {label}
        <Icon size={17} />
      </span>
      <strong>{value === undefined ? "…" : number(value)}</strong>
      <small className="dim">{under}</small>
    </Link>
  );
}

export function Overview() {
  const { operator, demo, may } = useCaller();
  const [place] = useFilters("tenantId", "zoneId");
  const one = { ...place, limit: 1 };
  const all = useRead("GET /devices/fleet", one);
  const online = useRead("GET /devices/fleet", { ...one, state: "online" }).data?.total;
  const offline = useRead("GET /devices/fleet", { ...one, state: "offline" }).data?.total;
  const behind = useRead("GET /devices/fleet", { ...one, state: "out_of_sync" }).data?.total;
  const alerts = useRead("GET /alerts", { ...one, state: "open" }).data?.total;
  const zones = useRead("GET /zones", { tenantId: place.tenantId, limit: chartedZones }).data;
  const noDoor = useRead("GET /doors", { limit: 1 }).data?.items.length === 0;
  const link = (path: string, state: string) => `${path}?${new URLSearchParams({ ...place, state })}`;
  const tooMany = !place.zoneId && zones?.nextCursor ? zones.items[0] : undefined;
  const charted = place.zoneId ? [place.zoneId] : tooMany ? [tooMany.id] : zones?.items.map(({ id }) => id);

  return (
    <Page
      title="Overview"
      actions={
        <div className="filters">
          <PlaceFilter />
        </div>
      }
    >
      <Failure error={all.error} />
      {noDoor && (
        <Panel>
          <Empty
            title="There is no door yet"
            action={
              operator && (
                <Button component={Link} href="/start">
                  Set up the first door
                </Button>
              )
            }
          >
            A door needs a tenant, a zone and a cabinet to drive it.
          </Empty>
        </Panel>
      )}
      {demo && may("doors") && (
        <div className="verdict info row">
          <span className="grow">
            This is the demo, and its cabinets are simulated. Show a badge at a door, or cut an uplink, and watch what happens.
          </span>
          <Button size="xs" component={Link} href="/simulator">
            Open the simulator
          </Button>
        </div>
      )}
      <div className="figures">
        <Figure label="Online" icon={Cpu} value={online} href={link("/cabinets", "online")} under={`of ${count(all.data?.total ?? 0, "cabinet")}`} />
        <Figure label="Offline" icon={Unplug} tone="bad" value={offline} href={link("/cabinets", "offline")} under="deciding on their own" />
        <Figure label="Out of sync" icon={RefreshCw} tone="warn" value={behind} href={link("/cabinets", "out_of_sync")} under="lacking a change" />
        <Figure
          label="Open alerts"
          icon={Bell}
          tone="bad"
          value={alerts}
          href={link("/alerts", "open")}
          under={alerts === 1000 ? "or more" : "until their cause ends"}
        />
      </div>
      {!!charted?.length && (
        <PassageChart zoneIds={charted} title={tooMany ? `Passages in ${tooMany.name} (pick a zone above for another)` : "Passages and denials"} />
      )}
      <div className="columns">
        <Panel title="Needs attention" actions={<Link href={link("/alerts", "open")}>All alerts</Link>}>
          <AlertList brief filters={{ ...place, state: "open" }} />
        </Panel>
        <LiveActivity brief size={6} title="Latest activity" filters={place} />
      </div>
    </Page>
  );
}
