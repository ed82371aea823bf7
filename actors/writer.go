package actors

import (
	"context"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/persistence"
)

const (
	// maxFlushEvents bounds one COPY, and so how long the next event waits.
	maxFlushEvents = 10_000
	// intakeGap is the least time from one transaction of events to the next, but
	// in a burst. Without it a steady trickle keeps a core busy with commits.
	intakeGap = 5 * time.Millisecond
	// burstEvents is how many must wait for a second COPY to begin beside the first.
	burstEvents = 2000
	// overtakenPause keeps two busy nodes from spoiling each other's second COPY.
	overtakenPause = 10 * time.Second
	// Reports wait this long to share a transaction: a little if one of them is
	// news, and longer if all are routine.
	newsDelay    = 5 * time.Millisecond
	routineDelay = 200 * time.Millisecond
	// failurePause keeps a database that is down from being asked in a loop.
	failurePause = 500 * time.Millisecond
	// maxUnsaved bounds the journal entries and progress that wait for a database that is down.
	maxUnsaved = 100_000
)

// writer is the write-behind actor. It gathers what all cabinets send, and has
// one transaction of events and one of reports under way at a time: at once
// when it is idle, and in large batches in a burst. A burst gets two
// transactions of events, since one keeps only one of PostgreSQL's cores busy.
type writer struct {
	s     *System
	alarm alarm

	events []*eventBatch
	// waiting counts the events in those batches.
	waiting int
	// storing holds the intakes under way, in the order in which they commit.
	storing []*intake
	// begunAt is when the latest began.
	begunAt time.Time
	// No intake begins before eventsAfter, and none follows another before followAfter.
	eventsAfter, followAfter time.Time
	// doors holds the cabinet of each door, which never changes.
	doors directory[access.ID]

	reports    *reportBatch
	reportsDue time.Time
	saving     bool

	drained []*actor.PID
}

type (
	// drain is answered once nothing waits to be written.
	drain      struct{}
	eventsDone struct {
		intake *intake
		err    error
	}
	reportsSaved struct {
		batch *reportBatch
		err   error
	}
)

func newWriter(s *System) *writer {
	return &writer{s: s, reports: &reportBatch{}}
}

func (w *writer) Receive(ctx actor.Context) {
	now := time.Now()
	switch msg := ctx.Message().(type) {
	case *eventBatch:
		if w.waiting += msg.count; len(w.events) == 0 || !w.events[len(w.events)-1].join(msg) {
			w.events = append(w.events, msg)
		}
	case *report:
		w.reports.add(msg)
		if w.saveBy(now.Add(routineDelay)); msg.news || w.s.env.Awaiting.Load() > 0 {
			w.saveBy(now.Add(newsDelay))
		}
	case persistence.Progress:
		w.reports.progress = append(w.reports.progress, msg)
		w.saveBy(now.Add(newsDelay))
	case *access.JournalEntry:
		w.reports.journal = append(w.reports.journal, msg)
		w.saveBy(now.Add(newsDelay))
	case eventsDone:
		w.storing = slices.DeleteFunc(w.storing, func(in *intake) bool { return in == msg.intake })
		if msg.intake.overtaken {
			w.followAfter = now.Add(overtakenPause)
		}
		if msg.err != nil {
			w.s.log.Error("events not stored; their cabinets will send them again", "err", msg.err)
			w.eventsAfter = now.Add(failurePause)
		}
	case reportsSaved:
		if w.saving = false; msg.err != nil {
			w.s.log.Error("cabinet reports not stored", "err", msg.err)
			w.retry(msg, now)
		}
	case drain:
		w.drained = append(w.drained, ctx.Sender())
	case wake:
		w.alarm.rang()
	case *actor.Stopping:
		w.alarm.stop()
		return
	case *actor.Stopped:
		return
	}
	w.write(ctx.Self(), now)
	if len(w.drained) > 0 && len(w.storing) == 0 && !w.saving && len(w.events) == 0 && w.reportsDue.IsZero() {
		for _, waiter := range shift(&w.drained, len(w.drained)) {
			ctx.Send(waiter, drain{})
		}
	}
}

func (w *writer) saveBy(at time.Time) {
	if w.reportsDue.IsZero() || at.Before(w.reportsDue) {
		w.reportsDue = at
	}
}

// retry keeps what a database that is away could not take. Any other failure,
// such as a deadlock with a deletion, gets a few tries; then the next heartbeats
// bring the state again.
func (w *writer) retry(failed reportsSaved, now time.Time) {
	if !access.IsFault(failed.err, access.FaultUnavailable) {
		failed.batch.failures++
	}
	if failed.batch.failures < 3 {
		w.reports, w.reportsDue = failed.batch.then(w.reports), now.Add(failurePause)
	}
}

func (w *writer) write(self *actor.PID, now time.Time) {
	for len(w.events) > 0 && (len(w.storing) == 0 || len(w.storing) == 1 && w.waiting >= burstEvents && now.After(w.followAfter)) {
		if now.Before(w.eventsAfter) {
			w.alarm.set(w.s, self, w.eventsAfter)
			break
		}
		if due := w.begunAt.Add(intakeGap); w.waiting < burstEvents && now.Before(due) {
			w.alarm.set(w.s, self, due)
			break
		}
		w.begunAt = now
		w.storeEvents(self)
	}

	switch {
	case w.saving || w.reportsDue.IsZero():
	case now.Before(w.reportsDue):
		w.alarm.set(w.s, self, w.reportsDue)
	default:
		batch := w.reports
		w.reports, w.reportsDue, w.saving = &reportBatch{}, time.Time{}, true
		w.s.background(self, batch.saver(w.s), func(err error) any { return reportsSaved{batch, err} })
	}
}

func (w *writer) storeEvents(self *actor.PID) {
	batches, events := 0, 0
	for batches < len(w.events) && events < maxFlushEvents {
		events, batches = events+w.events[batches].count, batches+1
	}
	var before *intake
	if len(w.storing) > 0 {
		before = w.storing[0]
	}
	in := newIntake(w.s, &w.doors, shift(&w.events, batches))
	w.waiting, w.storing = w.waiting-events, append(w.storing, in)
	w.s.background(self, func(ctx context.Context) error { return in.store(ctx, before) }, func(err error) any {
		in.answer(err == nil)
		return eventsDone{in, err}
	})
}
