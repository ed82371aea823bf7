import { ActionIcon, Chip, Input, TagsInput, TextInput } from "@mantine/core";
import { X } from "lucide-react";
import { call, type Schema } from "../api/client";
import { useCaller } from "../api/session";
import { ask, dangerous } from "../ui/dialogs";
import { PlaceFilter, useFilters } from "../ui/filters";
import { descriptionField, nameField, type Control, type Field } from "../ui/Form";
import { capital, count } from "../ui/format";
import { List } from "../ui/List";
import { Actions, Add, Empty, Minor, Name, Page, Pair, Panel } from "../ui/parts";
import { zoneField } from "../ui/Picker";

type Period = Schema["WeeklyPeriod"];
type NewSchedule = Schema["NewSchedule"];

const week: Period["days"] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun", "holiday"];
const officeHours: Period = { days: week.slice(0, 5), from: "09:00", to: "17:00" };

function Periods({ value = [], onChange, ...labels }: Control<Period[]>) {
  const change = (at: number, changes: Partial<Period>) => onChange(value.map((period, i) => (i === at ? { ...period, ...changes } : period)));
  return (
    <Input.Wrapper {...labels} labelElement="div">
      <div className="stack tight">
        {value.map(({ days, from, to }, i) => (
          <fieldset className="period stack tight" key={i} aria-label={`Period ${i + 1}`}>
            <div className="row">
              <Chip.Group multiple value={days} onChange={(chosen) => change(i, { days: week.filter((day) => chosen.includes(day)) })}>
                {week.map((day) => (
                  <Chip key={day} value={day} size="xs">
                    {capital(day)}
                  </Chip>
                ))}
              </Chip.Group>
            </div>
            <div className="row">
              <TextInput type="time" aria-label="From" required value={from} onChange={({ target }) => change(i, { from: target.value })} /> to
              {/* A time input cannot show 24:00, which is how the API ends a day. */}
              <TextInput
                type="time"
                aria-label="To"
                required
                value={to.replace("24:00", "00:00")}
                onChange={({ target }) => change(i, { to: target.value.replace("00:00", "24:00") })}
              />
              <ActionIcon
                ml="auto"
                variant="subtle"
                color="gray"
                aria-label="Remove this period"
                onClick={() => onChange(value.filter((_, other) => other !== i))}
              >
                <X size={16} />
              </ActionIcon>
            </div>
          </fieldset>
        ))}
        <div>
          <Minor onClick={() => onChange([...value, officeHours])}>Add a period</Minor>
        </div>
      </div>
    </Input.Wrapper>
  );
}

const fields: Field<NewSchedule>[] = [
  nameField,
  {
    name: "periods",
    label: "Periods",
    required: true,
    hint: "On the zone's clock. An end before the start is on the next day.",
    render: (control) => <Periods {...control} />,
  },
  {
    name: "holidays",
    label: "Holidays",
    hint: "On these dates only the periods marked Holiday begin.",
    render: (control) => <TagsInput {...control} value={control.value ?? []} placeholder="2027-12-25" splitChars={[",", " "]} />,
  },
  descriptionField,
];

export function Schedules() {
  const { may } = useCaller();
  const [place] = useFilters("tenantId", "zoneId");
  const add = () =>
    ask<NewSchedule>({
      title: "Add a schedule",
      verb: "Add",
      large: true,
      initial: { zoneId: place.zoneId, periods: [officeHours] },
      fields: [zoneField("manage"), ...fields],
      submit: (schedule) => call("POST /schedules", {}, schedule),
    });
  const edit = (s: Schema["Schedule"]) =>
    ask<NewSchedule>({
      title: `Edit ${s.name}`,
      large: true,
      patch: true,
      initial: s,
      fields,
      submit: (changes) => call("PATCH /schedules/{id}", { id: s.id }, changes),
    });
  return (
    <Page
      title="Schedules"
      about="A schedule limits a right to some hours, or unlocks a door during them. Cabinets follow it offline."
      actions={may("manage") && <Add onClick={add}>Add a schedule</Add>}
    >
      <div className="filters">
        <PlaceFilter />
      </div>
      <Panel>
        <List
          route="GET /schedules"
          params={place}
          empty={<Empty title="No schedules yet">Add one, such as office hours, and then choose it on a right or a door.</Empty>}
          columns={{
            Schedule: (s) => <Pair under={s.description}>{s.name}</Pair>,
            Zone: (s) => <Name id={s.zoneId} to="/zones" />,
            Periods: (s) =>
              s.periods.map(({ days, from, to }, i) => (
                <div key={i}>
                  {days.map(capital).join(", ")}{" "}
                  <span className="nowrap dim">
                    {from}–{to}
                  </span>
                </div>
              )),
            Holidays: (s) => count(s.holidays.length, "date"),
            Actions: (s) =>
              may("manage", s) && (
                <Actions
                  of={s.name}
                  actions={[
                    { label: "Edit", run: () => edit(s) },
                    dangerous("Delete", s.name, "A schedule that a door or an active right uses cannot be deleted.", () =>
                      call("DELETE /schedules/{id}", { id: s.id }),
                    ),
                  ]}
                />
              ),
          }}
        />
      </Panel>
    </Page>
  );
}
