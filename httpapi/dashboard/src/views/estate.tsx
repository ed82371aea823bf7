// The forms that build an estate. The first-run path and the lists share them.
import { call, type Schema } from "../api/client";
import { showOnce } from "../ui/dialogs";
import { descriptionField, nameField, type Field } from "../ui/Form";

export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

export const timeZoneField = {
  name: "timezone" as const,
  label: "Time zone",
  required: true,
  options: [...new Set(["UTC", localZone(), ...Intl.supportedValuesOf("timeZone")])],
};

export const cabinetNameField = { ...nameField, hint: "Unique in the installation, such as edge-01." };

export const zoneFields: Field<Schema["ZonePatch"]>[] = [
  nameField,
  timeZoneField,
  { name: "externalSiteId", label: "Id in your own system" },
  descriptionField,
];

export const cabinetFields: Field<Schema["DevicePatch"]>[] = [cabinetNameField, descriptionField];

export const doorFields: Field<Schema["DoorPatch"]>[] = [
  nameField,
  { name: "strikeSeconds", label: "Seconds that the lock is released", type: "number", placeholder: "5" },
  { name: "heldSeconds", label: "Seconds open before an alert", type: "number", placeholder: "30" },
  descriptionField,
];

export async function enrolCommand(id: string) {
  const { token } = await call("POST /devices/{id}/enrolment-tokens", { id });
  return `wardn-cabinet enrol --server ${location.origin} --token ${token}`;
}

export const showEnrolCommand = async (id: string) =>
  showOnce("Enrolment command", "Run this on the board. The token is good once, for 7 days.", await enrolCommand(id));
