package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/faults/stage"
	"wardn/bench/measure"
)

const (
	// openDeadline is how long the API says that an open may take to start.
	openDeadline = 5 * time.Second
	// clockError is how far the protocol lets a cabinet's trusted time be from the server's.
	clockError = time.Second
)

// verdict is the outcome of one check.
type verdict struct {
	measure.Tally
	findings []string
}

func (v *verdict) find(count *int, format string, args ...any) {
	*count++
	v.findings = append(v.findings, fmt.Sprintf(format, args...))
}

// once finds fault with something that is not there exactly once.
func (v *verdict) once(times int, format string, args ...any) {
	switch what := fmt.Sprintf(format, args...); {
	case times == 0:
		v.find(&v.Lost, "%s is missing", what)
	case times > 1:
		v.find(&v.Repeated, "%s is there %d times", what, times)
	}
}

// check is one guarantee. It reads nothing but the record.
type check struct {
	name, things string
	judge        func(*run, *verdict)
}

var checks = []check{
	{"rights", "acknowledged changes", (*run).judgeRights},
	{"passages", "passages", (*run).judgePassages},
	{"convergence", "rights on cabinets, and badges tried after a revocation", (*run).judgeConvergence},
	{"decisions", "decisions", (*run).judgeDecisions},
	{"commands", "remote opens", (*run).judgeCommands},
	{"tenants", "rows and requests", (*run).judgeTenants},
	{"order", "pairs of opposite changes", (*run).judgeOrder},
}

// by groups rows by some of their fields.
func by(path string, rows []gjson.Result) map[string][]gjson.Result {
	groups := map[string][]gjson.Result{}
	for _, row := range rows {
		key := row.Get(path).String()
		groups[key] = append(groups[key], row)
	}
	return groups
}

func (r *run) judgeRights(v *verdict) {
	for _, t := range r.tenants {
		trail := by("traceId", t.audit)
		for _, trace := range t.changes {
			v.Checked++
			v.once(len(trail[trace]), "the audit row of the request %s", trace)
		}
	}
	for _, b := range r.bookings {
		stored := by("id", by("externalId", by("zoneId", b.tenant.rights)[b.zone.ID.String()])[b.name])
		if live := by("status", slices.Concat(slices.Collect(maps.Values(stored))...))["active"]; len(live) > 1 {
			v.find(&v.Repeated, "%s has %d live revisions", b.name, len(live))
		}
		for i, s := range b.states {
			if s.badge == "" {
				continue
			}
			status := "active"
			if s != b.last() {
				status = map[bool]string{true: "revoked", false: "superseded"}[b.states[i+1].badge == ""]
			}
			from, to := window(s.reason, r.start)
			rows := stored[s.right.String()]
			delete(stored, s.right.String())
			if v.once(len(rows), "the right %s of %s", s.right, b.name); len(rows) == 0 {
				continue
			}
			if row := rows[0]; row.Get("status").Str != status || row.Get("credentials.#.value").Raw != `["`+s.badge+`"]` ||
				row.Get("granted").Bool() == (s.reason == barred) || !row.Get("validFrom").Time().Equal(from) || !row.Get("validTo").Time().Equal(to) {
				v.find(&v.Wrong, "the right %s should be %s, on the terms that were sent, and is %s", s.right, status, row.Get("[status,granted,validFrom,validTo]").Raw)
			}
		}
		for id := range stored {
			v.find(&v.Repeated, "%s has the revision %s, which no answer named", b.name, id)
		}
	}
}

func (r *run) judgePassages(v *verdict) {
	for _, c := range r.cabinets {
		r.judgeStoredPassages(v, c)
	}
	for _, t := range r.tenants {
		stored, seen := by("id", t.activity), by("id", t.feed)
		for id, rows := range stored {
			v.once(len(rows), "the stored event %s", id)
			v.once(len(seen[id]), "the feed's event %s", id)
		}
		for id := range seen {
			if stored[id] == nil {
				v.find(&v.Lost, "the event %s was in the feed, and is not stored", id)
			}
		}
		for i, s := range t.sockets {
			judgeSocket(v, s, t.feed, i == len(t.sockets)-1)
		}
	}
}

// judgeStoredPassages pairs off what a cabinet decided with what is stored. An
// event names a stranger's badge, and otherwise only the right.
func (r *run) judgeStoredPassages(v *verdict, c *cabinet) {
	type mark struct {
		stage.Decision
		stranger string
	}
	rows := by("kind", by("controllerId", c.tenant.activity)[c.ID.String()])["access"]
	for at, same := range by("occurredAt", rows) {
		v.once(len(same), "the passage of %s at %s", c.name, at)
	}
	// A booking's badge loses its value, unless its right was never stored.
	strangers := map[string]bool{}
	for _, p := range c.passages {
		if p.booking == nil {
			strangers[p.badge] = true
		}
	}
	stored := map[mark][]gjson.Result{}
	for _, row := range slices.Backward(rows) {
		right, _ := uuid.Parse(row.Get("accessRightId").Str)
		m := mark{Decision: stage.Decision{Reason: row.Get("reason").Str, Right: right}}
		if value := row.Get("credential.value").Str; strangers[value] {
			m.stranger = value
		}
		stored[m] = append(stored[m], row)
	}
	unexplained := len(rows)
	for _, p := range c.passages {
		m := mark{Decision: p.decision}
		if p.decision.Reason == unknown && p.booking == nil {
			m.stranger = p.badge
		}
		if !p.answered {
			unexplained--
			continue
		}
		if v.Checked++; len(stored[m]) == 0 {
			v.find(&v.Lost, "the passage of %s at %s (%s) is not stored", c.name, p.began.Format(time.StampMilli), p.decision.Reason)
			continue
		}
		row := stored[m][0]
		stored[m], unexplained = stored[m][1:], unexplained-1
		// Only a badge that was shown once is sure to have been paired with its own event.
		if at := row.Get("occurredAt").Time(); p.booking == nil && row.Get("clockTrusted").Bool() && c.shown(p.badge) == 1 &&
			(at.Before(p.began.Add(-clockError)) || at.After(p.ended.Add(clockError))) {
			v.find(&v.Wrong, "%s dated a passage %v from when it happened", c.name, at.Sub(p.began))
		}
	}
	if unexplained > 0 {
		v.find(&v.Repeated, "%s has %d stored passages more than happened", c.name, unexplained)
	}
}

func (c *cabinet) shown(badge string) (times int) {
	for _, p := range c.passages {
		if p.badge == badge {
			times++
		}
	}
	return times
}

// judgeSocket wants the feed from the socket's cursor on, with nothing left out.
// The last socket is still open, and so must have come to the feed's end.
func judgeSocket(v *verdict, s *socket, feed []gjson.Result, last bool) {
	if start := slices.IndexFunc(feed, func(row gjson.Result) bool { return row.Get("id").Str == s.first }); start >= 0 {
		feed = feed[start:]
	} else {
		feed = nil
	}
	for i, row := range s.activity {
		if i >= len(feed) || row.Get("id").Str != feed[i].Get("id").Str {
			v.find(&v.Wrong, "a socket's event number %d is %s, which is not the feed's next", i+1, row.Get("id").Str)
			return
		}
	}
	if last && len(s.activity) < len(feed) {
		v.find(&v.Lost, "a socket that is still open lacks the last %d events", len(feed)-len(s.activity))
	}
}

func (r *run) judgeConvergence(v *verdict) {
	for _, c := range r.cabinets {
		held := maps.Clone(c.held)
		for _, row := range by("status", by("zoneId", c.tenant.rights)[c.Zone.ID.String()])["active"] {
			id, _ := uuid.Parse(row.Get("id").Str)
			switch right := held[id]; {
			case right == nil:
				v.find(&v.Lost, "%s lacks the right %s", c.name, id)
			case right.Granted != row.Get("granted").Bool() || right.ValidFrom != row.Get("validFrom").Time().UnixMicro() || right.ValidTo != row.Get("validTo").Time().UnixMicro():
				v.find(&v.Wrong, "%s holds the right %s on other terms than the server", c.name, id)
			}
			v.Checked++
			delete(held, id)
		}
		for id := range held {
			v.find(&v.Wrong, "%s holds the right %s, which is not live in its zone", c.name, id)
		}
		for _, p := range c.passages {
			if p.booking == nil {
				continue
			}
			opens := func(s *state) bool { return s.decide(p.badge).Reason == granted }
			if slices.ContainsFunc(p.booking.states[:p.earliest], opens) && !slices.ContainsFunc(p.booking.states[p.earliest:p.latest+1], opens) {
				if v.Checked++; p.released > 0 {
					v.find(&v.Wrong, "%s opened for the right %s after it had confirmed its end", c.name, p.decision.Right)
				}
			}
		}
	}
}

// judgeDecisions wants each decision to be that of a state which the cabinet
// could hold: none before one that it had confirmed or shown, and none not yet sent.
func (r *run) judgeDecisions(v *verdict) {
	opened := 0
	for _, c := range r.cabinets {
		shown := map[*booking]int{}
		for _, p := range c.passages {
			if !p.answered {
				continue
			}
			v.Checked++
			possible, from := []*state{{}}, max(p.earliest, shown[p.booking])
			if p.booking != nil {
				possible = p.booking.states[from : p.latest+1]
			}
			if i := slices.IndexFunc(possible, func(s *state) bool { return s.decide(p.badge) == p.decision }); i >= 0 {
				shown[p.booking] = from + i
			} else {
				v.find(&v.Wrong, "%s decided %v at %s, where the model has %v or one of %d later states", c.name, p.decision,
					p.began.Format(time.StampMilli), possible[0].decide(p.badge), len(possible)-1)
			}
			if opened += p.released; p.released > 1 || (p.released == 1) != (p.decision.Reason == granted) {
				v.find(&v.Wrong, "%s decided %s, and released the lock %d times", c.name, p.decision.Reason, p.released)
			}
		}
	}
	if opened == 0 {
		v.find(&v.Lost, "no door opened")
	}
}

func (r *run) judgeCommands(v *verdict) {
	ran := 0
	for _, c := range r.cabinets {
		operations, events := by("targetId", c.tenant.operations), by("doorId", c.tenant.activity)
		for _, cmd := range c.commands {
			v.Checked++
			ran += len(cmd.releases)
			judgeCommand(v, c, cmd, operations[cmd.door.String()], events[cmd.door.String()])
		}
	}
	if ran == 0 {
		v.find(&v.Lost, "no command ran")
	}
}

func judgeCommand(v *verdict, c *cabinet, cmd *command, operations, events []gjson.Result) {
	if cmd.operation == "" && len(operations)+len(cmd.releases) == 0 {
		return // It was never accepted.
	}
	if v.once(len(operations), "the operation on the door %s", cmd.door); len(operations) != 1 {
		return
	}
	operation := operations[0]
	id, status, reason := operation.Get("id").Str, operation.Get("status").Str, operation.Get("reason").Str
	switch {
	case len(cmd.releases) > 1:
		v.find(&v.Repeated, "%s ran the command %s %d times", c.name, id, len(cmd.releases))
		return
	case len(cmd.releases) == 0 && status == "succeeded":
		v.find(&v.Lost, "the command %s succeeded, and %s released no lock", id, c.name)
		return
	case len(cmd.releases) == 0:
		return
	case status == "failed" && reason != "unconfirmed" && reason != "interrupted":
		v.find(&v.Wrong, "the command %s failed as %s, and %s ran it", id, reason, c.name)
	}
	if v.once(len(events), "the event of the command %s", id); len(events) == 0 {
		return
	}
	// A command that began in time can be paused, or wait for the disk, before the lock moves.
	deadline := operation.Get("createdAt").Time().Add(openDeadline)
	if late := cmd.releases[0].At.Sub(deadline); late > clockError && events[0].Get("occurredAt").Time().After(deadline) {
		v.find(&v.Wrong, "%s ran the command %s %v after its deadline", c.name, id, late.Round(time.Millisecond))
	}
}

func (r *run) judgeTenants(v *verdict) {
	for _, t := range r.tenants {
		sources := map[string][]gjson.Result{"the feed": t.feed, "rights": t.rights, "the audit trail": t.audit, "activity": t.activity, "operations": t.operations}
		for _, s := range t.sockets {
			sources["a socket"] = slices.Concat(sources["a socket"], s.activity, s.fleet)
		}
		for source, rows := range sources {
			for owner, rows := range by("tenantId", rows) {
				if v.Checked += len(rows); owner != t.ID.String() {
					v.find(&v.Wrong, "%s showed the tenant %s %d rows of the tenant %s", source, t.ID, len(rows), owner)
				}
			}
		}
		v.Checked += t.strays
		for _, leak := range t.leaks {
			v.find(&v.Wrong, "%s", leak)
		}
	}
}
