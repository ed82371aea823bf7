import { call } from "../api/client";
import { useCaller } from "../api/session";
import { dangerous } from "../ui/dialogs";
import { Minor } from "../ui/parts";

/** After a restore, cabinets that know more than the database keep what they hold until an administrator releases their zone. */
export function ReleaseZone({ id }: { id: string }) {
  const text =
    "Its cabinets take the restored rights in place of their own. First repeat the revocations and erasures made since the backup, or those rights open doors again.";
  const { run } = dangerous("Release", "the zone", text, () => call("POST /zones/{id}/release", { id }));
  return useCaller().admin && <Minor onClick={run}>Release the zone</Minor>;
}
