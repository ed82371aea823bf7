package httpapi

import (
	"time"

	"wardn/access"
	"wardn/persistence"
)

// maxReportDays takes any month, whichever way its clocks change.
const maxReportDays = 32

type passageReportView struct {
	ZoneID   access.ID         `json:"zoneId"`
	Timezone string            `json:"timezone" example:"Europe/Brussels"`
	Hours    []passageHourView `json:"hours" doc:"Every hour of the zone's clock that the period touches, whole, oldest first."`
}

type passageHourView struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Local    string    `json:"local" doc:"The start on the zone's clock. The offset tells apart an hour that repeats." example:"2027-01-31T08:00+01:00"`
	Passages int       `json:"passages" doc:"How often a door was released: for a credential, remotely, or by its exit button."`
	Refusals int       `json:"refusals"`
}

func reportPassages(r *request, q *Period) (report passageReportView, err error) {
	const day = 24 * time.Hour
	switch {
	case q.From.IsZero() && q.To.IsZero():
		q.From, q.To = time.Now().Add(-day), time.Now()
	case q.From.IsZero():
		q.From = q.To.Add(-day)
	case q.To.IsZero():
		q.To = q.From.Add(day)
	}
	if span := q.To.Sub(q.From); span <= 0 || span > maxReportDays*day {
		return report, access.Invalid("to", "must be after from, by no more than the limit of %d days", maxReportDays)
	}
	location, err := r.locationOf(r.id("id"))
	if err != nil {
		return report, err
	}
	edges := hourEdges(access.Window(*q), location)
	if edges[len(edges)-1].Year() > 9999 {
		return report, access.Invalid("to", "must leave its hour within the year 9999")
	}
	tallies, err := r.s.Env.DB.Tally(r.ctx, r.scope, r.id("id"), edges)
	report = passageReportView{ZoneID: r.id("id"), Timezone: location.String()}
	for i, tally := range tallies {
		local := edges[i].In(location).Format("2006-01-02T15:04-07:00")
		report.Hours = append(report.Hours, passageHourView{edges[i], edges[i+1], local, tally.Passages, tally.Refusals})
	}
	return report, err
}

// hourEdges returns the instants at which a clock strikes, from the last before a window to the first after it.
func hourEdges(window access.Window, location *time.Location) []time.Time {
	pastTheHour := func(at time.Time) time.Duration {
		_, minute, second := at.In(location).Clock()
		return time.Duration(minute*60+second)*time.Second + time.Duration(at.Nanosecond())
	}
	edge := window.From.Add(-pastTheHour(window.From)).UTC()
	edges := []time.Time{edge}
	for edge.Before(window.To) {
		edge = edge.Add(time.Hour)
		edge = edge.Add((time.Hour - pastTheHour(edge)) % time.Hour) // Some clocks change by half an hour.
		edges = append(edges, edge)
	}
	return edges
}

// locationOf returns the time zone of a zone in the caller's scope.
func (r *request) locationOf(id access.ID) (*time.Location, error) {
	zone, err := persistence.Zones.Get(r.ctx, r.s.Env.DB, r.scope, id)
	if err != nil {
		return nil, err
	}
	location := access.Timezone(zone.Timezone)
	if location == nil {
		return nil, access.Conflict("unknown_timezone", "the zone's timezone %q is not an IANA time zone; change it", zone.Timezone)
	}
	return location, nil
}
