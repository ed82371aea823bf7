import { Button } from "@mantine/core";
import { Download } from "lucide-react";
import { download, type Params, type Schema } from "../api/client";
import { run, show } from "../ui/dialogs";
import { TenantFilter, TimeFilter, useFilters } from "../ui/filters";
import { instant } from "../ui/format";
import { List } from "../ui/List";
import { Empty, Facts, Minor, Name, Page, Pair, Panel } from "../ui/parts";

const callers = { apiKey: "API key", account: "Account", realm: "Single sign-on", cabinet: "Cabinet", system: "wardn itself" };

const showEntry = (e: Schema["AuditLog"]) =>
  show(
    e.action,
    <>
      <Facts facts={{ By: e.actorName, From: e.sourceAddress, Status: e.status, Target: e.targetId, Path: e.path, "Trace id": e.traceId }} />
      {!!e.payload && <pre className="copyable">{JSON.stringify(e.payload, null, 2)}</pre>}
    </>,
    true,
  );

export function Audit() {
  const [filters] = useFilters<Params<"GET /audit-logs">>("tenantId", "from", "to");
  const exportFile = () => run("Export the audit trail", () => download("GET /exports/audit-logs", filters, "audit-trail.csv"));
  return (
    <Page
      title="Audit trail"
      about="Every change that succeeded. Nobody can alter it."
      actions={
        <Button variant="default" leftSection={<Download size={16} />} onClick={exportFile}>
          Export
        </Button>
      }
    >
      <div className="filters">
        <TenantFilter />
        <TimeFilter name="from" label="From" />
        <TimeFilter name="to" label="Before" />
      </div>
      <Panel>
        <List
          route="GET /audit-logs"
          params={filters}
          empty={<Empty title="No change was made then" />}
          columns={{
            Change: (e) => <code>{e.action}</code>,
            By: (e) => <Pair under={callers[e.actorType]}>{e.actorName}</Pair>,
            Where: (e) => (
              <Pair under={e.zoneId && <Name id={e.zoneId} />}>
                <Name id={e.tenantId} />
              </Pair>
            ),
            Time: (e) => <span className="nowrap">{instant(e.createdAt, undefined, "event")}</span>,
            Actions: (e) => <Minor onClick={() => showEntry(e)}>Details</Minor>,
          }}
        />
      </Panel>
    </Page>
  );
}
