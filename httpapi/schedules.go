package httpapi

import (
	"context"
	"fmt"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

type weeklyPeriod struct {
	Days []string `json:"days" minItems:"1" maxItems:"8" enum:"mon,tue,wed,thu,fri,sat,sun,holiday" doc:"The days on which it begins. A holiday counts only as holiday."`
	From string   `json:"from" maxLength:"5" doc:"On the zone's wall clock, inclusive." example:"09:00"`
	To   string   `json:"to" maxLength:"5" doc:"Exclusive, up to 24:00. A time before from is on the next day." example:"17:00"`
}

type scheduleView struct {
	ID          access.ID      `json:"id"`
	TenantID    access.ID      `json:"tenantId"`
	ZoneID      access.ID      `json:"zoneId"`
	Name        string         `json:"name" example:"Office hours"`
	Description *string        `json:"description"`
	Periods     []weeklyPeriod `json:"periods"`
	Holidays    []string       `json:"holidays"`
	CreatedAt   time.Time      `json:"createdAt"`
}

func (v scheduleView) location() string { return "/schedules/" + v.ID.String() }

func showSchedule(s access.Schedule) scheduleView {
	periods := each(s.Periods, func(p access.Period) weeklyPeriod {
		return weeklyPeriod{p.Days.Names(), p.From.String(), p.To.String()}
	})
	return scheduleView{s.ID, s.Tenant, s.Zone, s.Name, orNull(s.Description), periods, each(s.Holidays, access.Date.String), s.CreatedAt}
}

func listSchedules(r *request, q *Placing) (pageView[scheduleView], error) {
	return list(r, persistence.Schedules, q.Paging, showSchedule, q.filters()...)
}

func parseWeek(periods []weeklyPeriod, holidays []string) (week access.Week, err error) {
	var faults []access.FieldFault
	require := func(holds bool, field string, i int, message string) {
		if !holds && len(faults) < maxFaults {
			faults = append(faults, access.FieldFault{Field: fmt.Sprintf(field, i), Message: message})
		}
	}
	for i, p := range periods {
		from, fromOK := access.ParseTimeOfDay(p.From)
		to, toOK := access.ParseTimeOfDay(p.To)
		require(fromOK && from < access.EndOfDay, "periods[%d].from", i, "must be a time from 00:00 to 23:59")
		require(toOK, "periods[%d].to", i, "must be a time from 00:00 to 24:00")
		require(!fromOK || !toOK || from != to, "periods[%d].to", i, "must differ from the start; a whole day is 00:00 to 24:00")
		week.Periods = append(week.Periods, access.Period{Days: access.DaysNamed(p.Days...), From: from, To: to})
	}
	for i, text := range holidays {
		date, ok := access.ParseDate(text)
		require(ok, "holidays[%d]", i, "must be a date such as 2027-12-25")
		week.Holidays = append(week.Holidays, date)
	}
	slices.Sort(week.Holidays)
	week.Holidays = slices.Compact(week.Holidays)
	return week, access.InvalidFields(faults)
}

type newSchedule struct {
	ZoneID access.ID `json:"zoneId"`
	Naming
	Periods  []weeklyPeriod `json:"periods" maxItems:"64" doc:"A schedule with none never holds."`
	Holidays []string       `json:"holidays,omitzero" maxItems:"1000" doc:"Dates in the zone, such as 2027-12-25."`
}

func createSchedule(_ *request, in *newSchedule) control.Change[access.Schedule] {
	week, err := parseWeek(in.Periods, in.Holidays)
	if err != nil {
		return control.Refuse[access.Schedule](err)
	}
	return estate.CreateSchedule(access.Schedule{ID: access.NewID(), Zone: in.ZoneID, Name: in.Name, Description: in.Description, Week: week})
}

type schedulePatch struct {
	Renaming
	Periods  []weeklyPeriod `json:"periods,omitzero" maxItems:"64" doc:"Replaces the periods."`
	Holidays []string       `json:"holidays,omitzero" maxItems:"1000" doc:"Replaces the holidays."`
}

func patchSchedule(r *request, in *schedulePatch) control.Change[access.Schedule] {
	week, err := parseWeek(in.Periods, in.Holidays)
	if err != nil {
		return control.Refuse[access.Schedule](err)
	}
	return estate.EditSchedule(r.id("id"), func(s *access.Schedule) {
		in.apply(&s.Name, &s.Description)
		if in.Periods != nil {
			s.Periods = week.Periods
		}
		if in.Holidays != nil {
			s.Holidays = week.Holidays
		}
	})
}

type unlockSchedule struct {
	ScheduleID access.ID `json:"scheduleId" doc:"A schedule of the door's zone."`
}

func setUnlockSchedule(r *request, in *unlockSchedule) control.Change[doorView] {
	return control.Then(estate.SetUnlockSchedule(r.id("id"), in.ScheduleID), func(ctx context.Context, tx *control.Tx, door access.Door) (doorView, error) {
		return doorWithState(ctx, tx.Tx, tx.Scope, door)
	})
}

func clearUnlockSchedule(r *request, _ *none) control.Change[access.Door] {
	return estate.SetUnlockSchedule(r.id("id"), access.None)
}
