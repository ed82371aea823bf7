package actors

import (
	"context"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"wardn/access"
	"wardn/actors/control"
)

// catcher stands in for the actors, and keeps the request that it is given.
type catcher struct {
	control.Actors
	caught *control.Request
}

func (c *catcher) Commit(r *control.Request) { c.caught = r }

// submitted returns a change as the tenant's actor gets it, if it arrived at some second.
func submitted(second int, urgent bool, subjects control.FindSubjects) *submission {
	actors := &catcher{}
	change := control.Change[int]{}.About(subjects)
	_, _ = control.Submit(context.Background(), &control.Env{Actors: actors}, control.Call{Urgent: urgent}, change, nil)
	actors.caught.Arrival.At = time.Unix(int64(second), 0)
	return &submission{Request: actors.caught}
}

// touching returns subjects that write and read some of a few rows.
func touching(writes, reads []byte) control.FindSubjects {
	return func(ctx context.Context, _ *control.Env, _ *control.Request) (subjects control.Subjects, _ error) {
		names := func(row byte) []control.SubjectName {
			return must(control.Row(access.ID{row})(ctx, nil, nil)).Writes
		}
		for _, row := range writes {
			subjects.Writes = append(subjects.Writes, names(row)...)
		}
		for _, row := range reads {
			subjects.Reads = append(subjects.Reads, names(row)...)
		}
		return subjects, nil
	}
}

func TestOnlyAnUrgentChangePassesAndNeverARelatedOne(t *testing.T) {
	type model struct {
		urgent        bool
		writes, reads []byte
	}
	related := func(a, b model) bool {
		clash := func(a, b model) bool {
			return len(a.writes)+len(a.reads) == 0 ||
				slices.ContainsFunc(a.writes, func(row byte) bool { return slices.Contains(slices.Concat(b.writes, b.reads), row) })
		}
		return clash(a, b) || clash(b, a)
	}
	rows := rapid.SliceOfN(rapid.ByteRange(1, 12), 0, 2)
	changes := rapid.Custom(func(t *rapid.T) model {
		return model{urgent: rapid.Bool().Draw(t, "urgent"), writes: rows.Draw(t, "writes"), reads: rows.Draw(t, "reads")}
	})
	rapid.Check(t, func(t *rapid.T) {
		models := rapid.SliceOfN(changes, 1, 30).Draw(t, "changes")
		var subs []*submission
		for i, m := range models {
			subs = append(subs, submitted(i, m.urgent, touching(m.writes, m.reads)))
		}
		var queue changeQueue
		for _, sub := range rapid.Permutation(subs).Draw(t, "mailbox") {
			queue.add(sub)
		}
		var made []*submission
		for share := rapid.IntRange(1, 8).Draw(t, "share"); len(queue) > 0; {
			lockdowns, rest := queue.nextTurn(share)
			made = slices.Concat(made, lockdowns, rest)
		}
		if len(made) != len(subs) {
			t.Fatalf("%d changes were made of %d", len(made), len(subs))
		}
		for later := range subs {
			urgentFollows := slices.ContainsFunc(models[later:], func(m model) bool { return m.urgent })
			for earlier := range later {
				passed := slices.Index(made, subs[later]) < slices.Index(made, subs[earlier])
				if passed && (related(models[earlier], models[later]) || !urgentFollows) {
					t.Fatalf("change %d passed change %d", later, earlier)
				}
			}
		}
	})
}

func TestALockdownPassesProvisioningWithWhatItDependsOn(t *testing.T) {
	const zone = 1
	var queue changeQueue
	for i := range 200 {
		// Bookings and their cancellations, all in the zone.
		queue.add(submitted(i, i >= 100, touching([]byte{byte(2 + i%100)}, []byte{zone})))
	}
	end := submitted(200, false, control.Lockdown(access.ID{zone}))
	start := submitted(201, true, control.Lockdown(access.ID{zone}))
	queue.add(end)
	queue.add(start)
	if lockdowns, _ := queue.nextTurn(10); !slices.Equal(lockdowns, []*submission{end, start}) {
		t.Errorf("the first commit has %d changes, and not the end and the start of the lockdown", len(lockdowns))
	}
}
