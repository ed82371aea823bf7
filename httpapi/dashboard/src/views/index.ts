// The views that are loaded after the first.
export { Account, Accounts, Profile } from "./Accounts";
export { Audit } from "./Audit";
export { Cabinet } from "./Cabinet";
export { Cabinets } from "./Cabinets";
export { Data, Import } from "./Data";
export { Door, Doors, Groups } from "./Doors";
export { Firmware, Rollout } from "./Firmware";
export { Blocks, People, Rights } from "./People";
export { Person } from "./Person";
export { Right } from "./Right";
export { Schedules } from "./Schedules";
export { Simulator } from "./Simulator";
export { Start } from "./Start";
export { Keys, Tenants } from "./Tenants";
export { Webhook, Webhooks } from "./Webhooks";
export { Zone, Zones } from "./Zones";
