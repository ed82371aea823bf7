package control

import (
	"testing"
	"testing/synctest"
	"time"

	"wardn/access"
	"wardn/persistence"
)

func writing(row byte) Subjects { return Subjects{Writes: []SubjectName{rowName(access.ID{row})}} }

func TestAChangeWaitsInLineOnlyForWhatItMayNotPass(t *testing.T) {
	for _, sc := range []struct {
		name                           string
		stranger, urgent, slow, passes bool
		row                            byte
	}{
		{name: "an ordinary change keeps its place", row: 2},
		{name: "an urgent one passes", row: 2, urgent: true, passes: true},
		{name: "but not a related one", row: 1, urgent: true},
		{name: "a slow one is passed", row: 2, slow: true, passes: true},
		{name: "but not by a related one", row: 1, slow: true},
		{name: "another sender has another line", row: 1, stranger: true, passes: true},
	} {
		t.Run(sc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var all Arrivals
				sender := "key"
				first := all.Begin(sender, time.Now())
				if sc.stranger {
					sender = "other key"
				}
				second := all.Begin(sender, time.Now())
				second.describe(writing(sc.row), false)
				went := make(chan struct{}, 1)
				go func() {
					second.awaitTurn(t.Context(), sc.urgent)
					went <- struct{}{}
				}()
				expect := func(when string, want bool) {
					synctest.Wait()
					if got := len(went) == 1; got != want {
						t.Errorf("%s, the second went on: %t", when, got)
					}
				}
				expect("while nothing is known of the first", sc.stranger)
				first.describe(writing(1), sc.slow)
				expect("once the first is described", sc.passes)
				first.End()
				expect("after the first", true)
				second.End()
				if all.Len() != 0 || len(all.lines) != 0 {
					t.Errorf("%d arrivals and %d lines are left", all.Len(), len(all.lines))
				}
			})
		})
	}
}

func TestAChangeIsRememberedWhileAnEarlierOneIsUnderWay(t *testing.T) {
	var all Arrivals
	var memory recentChanges
	subject := tenantSubject{name: rowName(access.ID{1})}
	stuck := all.Begin("", time.Now().Add(-time.Second))
	now := time.Now()
	memory.add(lastChanges{subject: persistence.LastChange{ArrivedAt: now}}, &all, now)
	remembered := func() bool {
		for range 3 {
			now = now.Add(recentPeriod)
			memory.add(nil, &all, now)
		}
		return len(memory.find([]tenantSubject{subject})) == 1
	}
	if !remembered() {
		t.Error("the change was forgotten too soon")
	}
	stuck.End()
	if remembered() {
		t.Error("the change is never forgotten")
	}
}
