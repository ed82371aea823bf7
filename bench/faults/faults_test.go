package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/faults/stage"
	"wardn/bench/measure"
	"wardn/transport/wire"
)

func TestMain(m *testing.M) {
	stage.BeCabinetIfAsked()
	m.Run()
}

func perform(t *testing.T, s *Scenario, seed uint64, steps ...step) *run {
	t.Helper()
	r, log := s.perform(t.Context(), seed, measure.NewProgress(t.Output()), steps...)
	defer os.Remove(log)
	if _, findings := r.verdicts(); len(findings) > 0 {
		text, _ := os.ReadFile(log)
		t.Fatalf("%s\n\n%s", strings.Join(findings, "\n"), text)
	}
	return r
}

func TestTheGuaranteesHoldUnderFaults(t *testing.T) {
	s := Scenario{Nodes: 1, Cabinets: 3, Storms: 1, Patience: 2 * time.Minute}
	s.Wardn = filepath.Join(t.TempDir(), "wardn")
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", s.Wardn, "wardn/cmd/wardn").CombinedOutput(); err != nil {
		t.Fatalf("build wardn: %v\n%s", err, out)
	}
	t.Run("embedded broker", func(t *testing.T) {
		t.Parallel()
		spoilRecord(t, perform(t, &s, 1, underLoad(seededFaults)...))
	})
	t.Run("Mosquitto", func(t *testing.T) {
		t.Parallel()
		perform(t, &s, 6, underLoad(seededFaults)...)
	})
	t.Run("a full disk on the server", func(t *testing.T) {
		t.Parallel()
		perform(t, &s, 3, underLoad(fullServerDisk)...)
	})
	t.Run("a full disk on a cabinet", func(t *testing.T) {
		t.Parallel()
		perform(t, &s, 1, fullCabinetDisk)
	})
}

// swap sets a value, and returns what puts the old one back.
func swap[T any](place *T, value T) (undo func()) {
	old := *place
	*place = value
	return func() { *place = old }
}

func twice(rows *[]gjson.Result) (undo func()) { return swap(rows, slices.Concat(*rows, *rows)) }

// spoilRecord shows that no check passes whatever it is given.
func spoilRecord(t *testing.T, r *run) {
	var c *cabinet
	var cmd *command
	for _, each := range r.cabinets {
		for _, ran := range each.commands {
			if len(ran.releases) == 1 {
				c, cmd = each, ran
			}
		}
	}
	own, other := c.tenant, r.tenants[1-slices.Index(r.tenants, c.tenant)]
	opening := &c.passages[slices.IndexFunc(c.passages, func(p passage) bool { return p.answered && p.released == 1 })]
	b := opening.booking
	lockdown := r.pairs[slices.IndexFunc(r.pairs, func(p *pair) bool { return p.name == "lockdown" && p.lastBars })]
	afterRevocation := func() func() {
		undo, p := swap(&b.states, append(slices.Clone(b.states), &state{})), *opening
		p.earliest, p.latest = len(b.states)-1, len(b.states)-1
		redo := swap(opening, p)
		return func() { undo(); redo() }
	}
	operation := func(fields string) func() func() {
		return func() func() {
			return swap(&own.operations, []gjson.Result{gjson.Parse(`{"targetId":"` + cmd.door.String() + `",` + fields + `}`)})
		}
	}
	for _, spoiling := range []struct {
		check, finding string
		spoil          func() (undo func())
	}{
		{"rights", "audit row", func() func() { return twice(&own.audit) }},
		{"rights", "is missing", func() func() { return swap(&own.rights, nil) }},
		{"rights", "live revisions", func() func() { return twice(&own.rights) }},
		{"passages", "is not stored", func() func() { return swap(&own.activity, nil) }},
		{"passages", "more than happened", func() func() { return swap(&c.passages, c.passages[:1]) }},
		{"passages", "the feed's event", func() func() { return twice(&own.feed) }},
		{"passages", "a socket", func() func() { return swap(&own.sockets[0].activity, own.feed[1:]) }},
		{"convergence", "lacks the right", func() func() { return swap(&c.held, nil) }},
		{"convergence", "not live", func() func() { return swap(&c.held, map[uuid.UUID]*wire.Right{uuid.New(): {}}) }},
		{"convergence", "confirmed its end", afterRevocation},
		{"decisions", "where the model has", afterRevocation},
		{"decisions", "released the lock 0 times", func() func() { return swap(&opening.released, 0) }},
		{"decisions", "no door opened", func() func() { return swap(&r.cabinets, nil) }},
		{"commands", "2 times", func() func() { return swap(&cmd.releases, slices.Repeat(cmd.releases, 2)) }},
		{"commands", "after its deadline", operation(`"status":"succeeded","createdAt":"2020-01-01T00:00:00Z"`)},
		{"commands", "failed as expired", operation(`"status":"failed","reason":"expired"`)},
		{"commands", "released no lock", func() func() {
			undo, redo := operation(`"status":"succeeded"`)(), swap(&cmd.releases, nil)
			return func() { undo(); redo() }
		}},
		{"tenants", "the feed showed", func() func() { return swap(&own.feed, other.feed) }},
		{"order", "the first is in force", func() func() { return swap(&lockdown.barred, false) }},
		{"order", "the last was refused", func() func() { return swap(&lockdown.answers[1].status, 409) }},
		{"order", "the opposite state", func() func() { return swap(&lockdown.answers[1].Result, gjson.Parse(`{"active":false}`)) }},
		{"order", "not as changed_later", func() func() { return swap(&lockdown.answers[0], answer{status: 404}) }},
	} {
		undo := spoiling.spoil()
		var v verdict
		checks[slices.IndexFunc(checks, func(c check) bool { return c.name == spoiling.check })].judge(r, &v)
		if !slices.ContainsFunc(v.findings, func(f string) bool { return strings.Contains(f, spoiling.finding) }) {
			t.Errorf("the check of %s did not say %q, but %.300q", spoiling.check, spoiling.finding, v.findings)
		}
		undo()
	}
}
