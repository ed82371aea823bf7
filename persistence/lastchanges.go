package persistence

import (
	"context"
	"time"

	"wardn/access"
)

// LastChange is what is remembered of the last change to a subject.
type LastChange struct {
	// ArrivedAt is by this node's clock.
	ArrivedAt time.Time
	// Request stands for what was asked, or is nil.
	Request []byte
	// AsOf is zero unless the sender dated the change.
	AsOf     time.Time
	ByPerson bool
}

// ClockReading relates this node's monotonic clock to the database's, which is
// the only one that all nodes share. The database showed its time at some moment
// between asked and answered. Both conversions give the earliest time that is
// possible, so a change counts as later than another only if it certainly is.
type ClockReading struct {
	database, asked, answered time.Time
}

func (c ClockReading) toDatabase(local time.Time) time.Time {
	return c.database.Add(local.Sub(c.answered))
}

func (c ClockReading) toLocal(stored time.Time) time.Time { return c.asked.Add(stored.Sub(c.database)) }

func (c ClockReading) uncertainty() time.Duration { return c.answered.Sub(c.asked) }

// A reading that took longer than goodReading is made again, up to maxReadings in all.
const (
	goodReading = 5 * time.Millisecond
	maxReadings = 3
)

// ReadClock returns the most exact of a few readings of the database's clock.
func (tx *Tx) ReadClock(ctx context.Context) (best ClockReading, err error) {
	for i := range maxReadings {
		reading := ClockReading{asked: time.Now()}
		reading.database, err = single[time.Time](ctx, tx, "SELECT clock_timestamp()")
		if err != nil {
			return ClockReading{}, err
		}
		reading.answered = time.Now()
		if i == 0 || reading.uncertainty() < best.uncertainty() {
			best = reading
		}
		if best.uncertainty() <= goodReading {
			break
		}
	}
	return best, nil
}

// LastChanges returns the last change to those of some subjects that have one.
// It leaves out one from the future, which means that the database's clock was set back.
func (tx *Tx) LastChanges(ctx context.Context, clock ClockReading, subjects []access.ID) (map[access.ID]LastChange, error) {
	found := map[access.ID]LastChange{}
	var subject access.ID
	var row LastChange
	tx.expect("SELECT subject, arrived_at, request, as_of, by_person FROM last_changes WHERE subject = ANY($1) AND arrived_at <= $2",
		[]any{subjects, clock.database}, []any{&subject, &row.ArrivedAt, &row.Request, &row.AsOf, &row.ByPerson},
		func() {
			row.ArrivedAt = clock.toLocal(row.ArrivedAt)
			found[subject] = row
		})
	return found, tx.Flush(ctx)
}

// SaveLastChanges queues the new last change to each of some subjects.
func (tx *Tx) SaveLastChanges(clock ClockReading, changes map[access.ID]LastChange) {
	if len(changes) == 0 {
		return
	}
	var subjects []access.ID
	var arrivals, dates []time.Time
	var requests [][]byte
	var byPerson []bool
	for subject, change := range changes {
		subjects = append(subjects, subject)
		arrivals = append(arrivals, clock.toDatabase(change.ArrivedAt))
		requests = append(requests, change.Request)
		dates = append(dates, change.AsOf)
		byPerson = append(byPerson, change.ByPerson)
	}
	tx.write(`
		INSERT INTO last_changes (subject, arrived_at, request, as_of, by_person)
		SELECT * FROM unnest($1::uuid[], $2::timestamptz[], $3::bytea[], $4::timestamptz[], $5::bool[])
		ON CONFLICT (subject) DO UPDATE
		SET (arrived_at, request, as_of, by_person) = (excluded.arrived_at, excluded.request, excluded.as_of, excluded.by_person)`,
		subjects, arrivals, requests, dates, byPerson)
}
