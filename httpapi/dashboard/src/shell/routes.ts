// Every view: its URL, its place in the menu, and who is offered it.
import {
  Activity,
  ArrowDownUp,
  Bell,
  Building2,
  CalendarClock,
  Cpu,
  DoorOpen,
  FlaskConical,
  KeyRound,
  LayoutDashboard,
  MapPin,
  PackageCheck,
  ScrollText,
  UserCog,
  Users,
  Webhook,
  type LucideIcon,
} from "lucide-react";
import { lazy, type ComponentType } from "react";
import type { Caller } from "../api/session";
import { Overview } from "../views/Overview";
import { ActivityLog } from "../views/Activity";
import { Alerts } from "../views/Alerts";

export type ViewProps = { id: string; tab?: string };
type View = {
  path: string;
  view: ComponentType<ViewProps>;
  allowed: (caller: Caller) => boolean;
  menu?: [section: string, label: string, icon: LucideIcon];
};

const loadViews = () => import("../views");
const later = (name: keyof Awaited<ReturnType<typeof loadViews>>) =>
  lazy<ComponentType<ViewProps>>(async () => ({ default: (await loadViews())[name] }));

/** Fetches the other views, once the first is up, so that a click does not wait for them. */
export const preloadViews = () => void loadViews().catch(() => {});

const reads = ({ may }: Caller) => may("read");
const manages = ({ may }: Caller) => may("read") && may("manage");
const admins = ({ admin }: Caller) => admin;

export const views: View[] = [
  { path: "/", view: Overview, allowed: reads, menu: ["", "Overview", LayoutDashboard] },
  { path: "/activity", view: ActivityLog, allowed: reads, menu: ["", "Activity", Activity] },
  { path: "/alerts", view: Alerts, allowed: reads, menu: ["", "Alerts", Bell] },
  {
    path: "/simulator",
    view: later("Simulator"),
    allowed: (caller) => caller.demo && reads(caller) && caller.may("doors"),
    menu: ["", "Simulator", FlaskConical],
  },
  { path: "/start", view: later("Start"), allowed: ({ operator }) => operator },

  { path: "/people", view: later("People"), allowed: reads, menu: ["Access", "People", Users] },
  { path: "/people/:id", view: later("Person"), allowed: reads },
  { path: "/rights", view: later("Rights"), allowed: reads },
  { path: "/rights/:id", view: later("Right"), allowed: reads },
  { path: "/blocks", view: later("Blocks"), allowed: reads },
  { path: "/doors", view: later("Doors"), allowed: reads, menu: ["Access", "Doors", DoorOpen] },
  { path: "/doors/:id", view: later("Door"), allowed: reads },
  { path: "/groups", view: later("Groups"), allowed: reads },
  { path: "/schedules", view: later("Schedules"), allowed: reads, menu: ["Access", "Schedules", CalendarClock] },
  { path: "/zones", view: later("Zones"), allowed: reads, menu: ["Access", "Zones", MapPin] },
  { path: "/zones/:id", view: later("Zone"), allowed: reads },

  { path: "/cabinets", view: later("Cabinets"), allowed: reads, menu: ["Fleet", "Cabinets", Cpu] },
  { path: "/cabinets/:id/:tab?", view: later("Cabinet"), allowed: reads },
  { path: "/firmware", view: later("Firmware"), allowed: ({ operator }) => operator, menu: ["Fleet", "Firmware", PackageCheck] },
  { path: "/rollouts/:id", view: later("Rollout"), allowed: admins },

  { path: "/tenants", view: later("Tenants"), allowed: reads, menu: ["Administration", "Tenants", Building2] },
  { path: "/keys", view: later("Keys"), allowed: manages, menu: ["Administration", "API keys", KeyRound] },
  { path: "/accounts", view: later("Accounts"), allowed: admins, menu: ["Administration", "Accounts", UserCog] },
  { path: "/accounts/:id", view: later("Account"), allowed: admins },
  { path: "/webhooks", view: later("Webhooks"), allowed: manages, menu: ["Administration", "Webhooks", Webhook] },
  { path: "/webhooks/:id", view: later("Webhook"), allowed: manages },
  { path: "/data", view: later("Data"), allowed: reads, menu: ["Administration", "Import and export", ArrowDownUp] },
  { path: "/imports/:id", view: later("Import"), allowed: ({ may }) => may("provision") },
  { path: "/audit", view: later("Audit"), allowed: manages, menu: ["Administration", "Audit trail", ScrollText] },
  { path: "/profile", view: later("Profile"), allowed: ({ me }) => me?.kind === "account" },
];
