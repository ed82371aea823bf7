import { Button, Progress, Select } from "@mantine/core";
import { useLocation } from "wouter";
import { call, download, type Params, type Schema } from "../api/client";
import { useRead, whilst } from "../api/queries";
import { useCaller } from "../api/session";
import type { ViewProps } from "../shell/routes";
import { ask, dangerous, run } from "../ui/dialogs";
import { ChoiceFilter, useFilters } from "../ui/filters";
import type { Control } from "../ui/Form";
import { bytes, choices, instant, number, words } from "../ui/format";
import { Link } from "../ui/Link";
import { List } from "../ui/List";
import { Actions, Add, Empty, Facts, Loaded, Minor, Name, Page, Pair, Panel, Status } from "../ui/parts";
import { pick, Picker } from "../ui/Picker";

function VersionSelect({ value, onChange, ...labels }: Control<string>) {
  const versions = useRead("GET /firmware", { limit: 100 }).data?.items.map(({ version }) => version);
  return (
    <Select
      {...labels}
      data={versions}
      nothingFoundMessage="No release has been published"
      value={value ?? null}
      onChange={(version) => onChange(version ?? undefined)}
    />
  );
}

export const versionField = {
  name: "version",
  label: "Release",
  required: true,
  render: (control: Control<string>) => <VersionSelect {...control} />,
} as const;

function RolloutProgress({ of: { total, succeeded, failed, skipped, updating } }: { of: Schema["RolloutProgress"] }) {
  const parts = [
    ["Updated", succeeded, "teal"],
    ["Failed", failed, "red"],
    ["Skipped", skipped, "gray"],
    ["Updating", updating, "indigo"],
  ] as const;
  return (
    <Pair under={`${number(succeeded)} of ${number(total)} updated${failed ? `, ${number(failed)} failed` : ""}`}>
      <Progress.Root miw={120} my={4}>
        {parts.map(([label, n, color]) => (
          <Progress.Section key={label} aria-label={label} value={(100 * n) / (total || 1)} color={color} />
        ))}
      </Progress.Root>
    </Pair>
  );
}

export function Firmware() {
  const { admin } = useCaller();
  const [, navigate] = useLocation();
  const publish = () =>
    ask<Params<"POST /firmware"> & { file: File }>({
      title: "Publish a release",
      verb: "Publish",
      fields: [
        { name: "version", label: "Version", required: true, placeholder: "1.1.0" },
        { name: "file", label: "Program", type: "file", required: true },
        { name: "notes", label: "Notes", type: "lines" },
        { name: "signature", label: "Publisher's signature", hint: "For boards that were enrolled with a firmware key." },
      ],
      submit: ({ file, ...release }) => call("POST /firmware", release, file),
    });
  const rollOut = (version: string) =>
    ask<Omit<Schema["NewRollout"], "stages"> & { stages: string }>({
      title: `Roll out ${version}`,
      verb: "Start the rollout",
      initial: { version, stages: "1, 10, 50, 100" },
      fields: [
        { name: "tenantId", label: "Tenant", resets: ["zoneId"], render: pick({ kind: "tenant" }, "The whole fleet") },
        {
          name: "zoneId",
          label: "Zone",
          render: (control, { tenantId }) => <Picker kind="zone" tenantId={tenantId} placeholder="Every zone" {...control} />,
        },
        { name: "fromVersion", label: "Only cabinets that run", placeholder: "Any version" },
        { name: "stages", label: "Stages", hint: "Rising percentages of the cabinets, ending in 100.", required: true },
        { name: "concurrency", label: "Updates at one time", type: "number", placeholder: "50" },
        { name: "maxFailurePercent", label: "Halt above this percentage of failures", type: "number", placeholder: "5" },
      ],
      submit: async ({ stages, ...rollout }) =>
        navigate(
          `/rollouts/${
            (
              await call(
                "POST /rollouts",
                {},
                {
                  ...rollout,
                  stages: stages
                    .trim()
                    .split(/[\s,]+/)
                    .map(Number),
                },
              )
            ).id
          }`,
        ),
    });
  return (
    <Page
      title="Firmware"
      about="A rollout updates the fleet in stages, and halts by itself when too many fail."
      actions={admin && <Add onClick={publish}>Publish a release</Add>}
    >
      <Panel title="Releases">
        <List
          route="GET /firmware"
          params={{}}
          size={10}
          empty={<Empty title="No releases yet">An administrator publishes a build of the cabinet's program here.</Empty>}
          columns={{
            Version: (f) => <Pair under={f.notes}>{f.version}</Pair>,
            File: (f) => (
              <Pair under={f.publisherSigned && "Signed by its publisher"}>
                {bytes(f.sizeBytes)} · <code>{f.sha256.slice(0, 12)}</code>
              </Pair>
            ),
            Published: (f) => instant(f.publishedAt),
            Actions: (f) => (
              <div className="row">
                {admin && <Minor onClick={() => rollOut(f.version)}>Roll out</Minor>}
                <Actions
                  of={f.version}
                  actions={[
                    { label: "Cabinets that run it", run: () => navigate(`/cabinets?${new URLSearchParams({ firmware: f.version })}`) },
                    {
                      label: "Download",
                      run: () =>
                        run(`Download ${f.version}`, () => download("GET /firmware/{id}/content", { id: f.id }, `wardn-cabinet-${f.version}`)),
                    },
                  ]}
                />
              </div>
            ),
          }}
        />
      </Panel>
      {admin && (
        <Panel title="Rollouts">
          <List
            route="GET /rollouts"
            params={{}}
            size={10}
            underWay={({ items }) => items.some((r) => r.status === "running")}
            empty={<Empty title="No rollouts yet">Start one from a release.</Empty>}
            columns={{
              Rollout: (r) => <Link href={`/rollouts/${r.id}`}>{r.version}</Link>,
              Status: (r) => <Status is={r.status} />,
              Progress: (r) => <RolloutProgress of={r.progress} />,
              Started: (r) => instant(r.createdAt),
            }}
          />
        </Panel>
      )}
    </Page>
  );
}

export function Rollout({ id }: ViewProps) {
  const [filters] = useFilters<Params<"GET /rollouts/{id}/devices">>("status");
  return (
    <Loaded
      query={useRead(
        "GET /rollouts/{id}",
        { id },
        whilst((r) => !r.finishedAt, 2000),
      )}
    >
      {(r) => (
        <Page
          title={`Rollout of ${r.version}`}
          back={["/firmware", "Firmware"]}
          badge={<Status is={r.status} />}
          actions={
            !r.finishedAt && (
              <>
                {r.status === "running" ? (
                  <Button variant="default" onClick={() => run("Pause the rollout", () => call("POST /rollouts/{id}/pause", { id }))}>
                    Pause
                  </Button>
                ) : (
                  <Button
                    onClick={() =>
                      ask({
                        title: "Resume this rollout?",
                        text: "More cabinets are updated, and the failures so far no longer count towards halting it.",
                        verb: "Resume",
                        submit: () => call("POST /rollouts/{id}/resume", { id }),
                      })
                    }
                  >
                    Resume
                  </Button>
                )}
                <Actions
                  large
                  of="the rollout"
                  actions={[
                    dangerous("Stop", "this rollout for good", "Cabinets that have been updated stay so.", () =>
                      call("POST /rollouts/{id}/cancel", { id }),
                    ),
                  ]}
                />
              </>
            )
          }
        >
          <Panel padded>
            <RolloutProgress of={r.progress} />
            <Facts
              facts={{
                Stage: `${r.stage} of ${r.stages.length} (${r.stages[r.stage - 1]}%)`,
                Updating: number(r.progress.updating),
                Waiting: number(r.progress.waiting),
                Skipped: number(r.progress.skipped),
                "Halts above": `${r.maxFailurePercent}% failed`,
                Started: instant(r.createdAt),
                Finished: instant(r.finishedAt),
              }}
            />
          </Panel>
          <Panel
            title="Cabinets"
            actions={<ChoiceFilter name="status" label="Any status" options={choices("waiting", "updating", "succeeded", "failed", "skipped")} />}
          >
            <List
              route="GET /rollouts/{id}/devices"
              params={{ ...filters, id }}
              underWay={({ items }) => items.some((d) => d.status === "waiting" || d.status === "updating")}
              empty={<Empty title="No cabinet has that status" />}
              columns={{
                Cabinet: (d) => <Name id={d.controllerId} to="/cabinets" />,
                Status: (d) => (
                  <Pair under={d.reason && words(d.reason)}>
                    <Status is={d.status} />
                  </Pair>
                ),
              }}
            />
          </Panel>
        </Page>
      )}
    </Loaded>
  );
}
