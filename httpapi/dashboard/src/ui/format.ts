// Instants, sizes and codes as people read them.

const formats = new Map<string, Intl.DateTimeFormat>();

/** Making a format is slow, and a busy page shows many instants. */
function formatIn(timeZone: string | undefined, style: keyof typeof styles) {
  const key = `${style} ${timeZone}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(style === "parts" ? "sv-SE" : undefined, { ...styles[style], timeZone }));
  return formats.get(key)!;
}

const styles = {
  full: { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" },
  event: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" },
  hour: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  day: { weekday: "short", day: "numeric" },
  parts: { year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
} satisfies Record<string, Intl.DateTimeFormatOptions>;

export const instant = (at: string | number | null | undefined, timeZone?: string, style: keyof typeof styles = "full") =>
  at ? formatIn(timeZone, style).format(new Date(at)) : "—";

/** Returns what a zone's clock shows, as a datetime-local input has it. */
export const toWallClock = (at: string | number, timeZone?: string) => instant(at, timeZone, "parts").replace(" ", "T");

/** Returns the instant at which this browser's clock shows a time. */
export const fromWallClock = (wall: string) => new Date(wall).toISOString();

export function span(seconds: number) {
  const [unit, size] = (
    [
      ["day", 86400],
      ["hour", 3600],
      ["minute", 60],
    ] as const
  ).find(([, size]) => seconds >= size) ?? ["second", 1];
  return count(Math.floor(seconds / size), unit);
}

export function ago(at: string | null) {
  if (!at) return "Never";
  const seconds = (Date.now() - Date.parse(at)) / 1000;
  return seconds < 45 ? "Just now" : `${span(seconds)} ago`;
}

export const number = (n: number) => n.toLocaleString();

export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function bytes(n: number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** Turns a code such as out_of_sync into words. */
export const words = (code: string) => capital(code.replace(/[_.-]/g, " "));

export const choices = (...codes: string[]) => codes.map((value) => ({ value, label: words(value) }));

export const credentialTypes = [
  { value: "badge", label: "Badge" },
  { value: "pin", label: "PIN" },
  { value: "qrCode", label: "QR code" },
  { value: "licensePlate", label: "Plate" },
];

export const credentialType = (type: string) => credentialTypes.find(({ value }) => value.toLowerCase() === type.toLowerCase())?.label ?? type;

export const isPin = (type: string) => /^pin(code)?$/i.test(type.replace(/[\s_-]/g, ""));

const reasons: Record<string, [short: string, advice: string]> = {
  granted: ["Granted", "A right for this door is in force."],
  door_unlocked: ["Door unlocked", "The door is unlocked for everyone, by its mode or its schedule."],
  overstay: ["Let out after hours", "The right has ended, and this exit lets its holder out."],
  door_locked: ["Door is locked", "The door is set to Locked, so no credential opens it. Set its mode to Normal."],
  too_many_attempts: ["Keypad locked", "Too many wrong PINs were tried. The keypad frees itself after a while."],
  credential_blocked: ["Credential blocked", "This credential was reported lost. Lift the block, or give the person another."],
  lockdown: ["Lockdown", "The zone is locked down, and only emergency rights pass."],
  explicit_denial: ["Barred", "A denial is in force for this credential, and a denial beats any grant."],
  user_suspended: ["Person suspended", "The person is suspended, so none of their rights opens anything. End the suspension."],
  unknown_restriction: ["Cabinet too old", "The cabinet cannot follow one of this right's restrictions. Update its firmware."],
  outside_schedule: ["Outside schedule", "The right holds only during its schedule, and this moment is outside it."],
  not_yet_valid: ["Not yet valid", "The right has not begun yet."],
  expired: ["Expired", "The right has ended. Grant a new one, or extend the booking."],
  wrong_door: ["Wrong door", "The right is limited to a door group that this door is not in."],
  unknown_credential: [
    "Unknown credential",
    "No right in this zone names this credential. It was never granted here, was revoked or replaced, or ended over a week ago.",
  ],
};

export const reason = (code: string) => reasons[code]?.[0] ?? words(code);
export const advice = (code: string) => reasons[code]?.[1] ?? "";
