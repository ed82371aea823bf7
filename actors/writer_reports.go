package actors

import (
	"cmp"
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/control/fleet"
	"wardn/actors/mail"
	"wardn/persistence"
)

// report is a cabinet's state on its way to the database.
type report struct {
	persistence.Report
	from *actor.PID
	news bool
}

// reportBatch is what one transaction stores about cabinets.
type reportBatch struct {
	// latest has one report for each enrolment, so it is bounded by the fleet.
	latest   map[access.ID]*report
	progress []persistence.Progress
	journal  []*access.JournalEntry
	failures int
}

func (b *reportBatch) add(r *report) {
	if b.latest == nil {
		b.latest = map[access.ID]*report{}
	}
	if earlier := b.latest[r.Enrolment]; earlier != nil {
		r.Telemetry, r.news = cmp.Or(r.Telemetry, earlier.Telemetry), r.news || earlier.news
	}
	b.latest[r.Enrolment] = r
}

// then returns the batch with a later one added.
func (b *reportBatch) then(later *reportBatch) *reportBatch {
	for _, r := range later.latest {
		b.add(r)
	}
	b.progress, b.journal = append(b.progress, later.progress...), append(b.journal, later.journal...)
	b.progress, b.journal = b.progress[:min(len(b.progress), maxUnsaved)], b.journal[:min(len(b.journal), maxUnsaved)]
	return b
}

func (b *reportBatch) saver(s *System) func(context.Context) error {
	return func(ctx context.Context) error {
		reports := make([]persistence.Report, 0, len(b.latest))
		for _, r := range b.latest {
			reports = append(reports, r.Report)
		}
		var standings map[access.ID]persistence.Standing
		_, err := s.env.DB.Transact(ctx, nil, func(tx *persistence.Tx) (err error) {
			if standings, err = tx.SaveReports(ctx, reports); err != nil {
				return err
			}
			for _, progress := range b.progress {
				tx.Advance(progress)
			}
			persistence.Journal.InsertAll(tx, b.journal)
			return fleet.Assess(ctx, tx, reports, standings, time.Now())
		})
		if err != nil {
			return err
		}

		changed := &mail.FleetChanged{}
		for enrolment, r := range b.latest {
			stands, inForce := standings[enrolment]
			if r.Online {
				s.root.Send(r.from, standing{stands.Head, !inForce, stands.Held})
			}
			if r.news || r.Telemetry != nil {
				changed.Cabinets = append(changed.Cabinets, r.Cabinet[:])
			}
		}
		if len(changed.Cabinets) > 0 {
			s.tellGateways(changed)
		}
		return nil
	}
}
