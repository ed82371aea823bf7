package persistence

import (
	"context"
	"fmt"
	"slices"
	"time"

	"wardn/access"
)

// readActivity runs a query for activity, and returns as much of it as a scope may see.
func (db *DB) readActivity(ctx context.Context, scope access.Scope, sql string, args ...any) ([]access.Activity, error) {
	events, err := collect(ctx, db, scanActivity, sql, args...)
	if err != nil {
		return nil, err
	}
	if err := db.conceal(ctx, scope, events); err != nil {
		return nil, err
	}
	return events, nil
}

func (db *DB) conceal(ctx context.Context, scope access.Scope, events []access.Activity) error {
	if err := db.concealValues(ctx, events); err != nil {
		return err
	}
	return db.concealHolders(ctx, scope, events)
}

// concealValues takes out the stored values that a right names by now: those
// that were enrolled afterwards, and those that release 0.1.0 stored.
func (db *DB) concealValues(ctx context.Context, events []access.Activity) error {
	var presented []Presented
	for i := range events {
		if events[i].Credential.Value != "" {
			presented = append(presented, PresentedIn(&events[i]))
		}
	}
	// One right is enough, and the others allow for the same value under another type.
	const revisions = 32
	found, err := recognise(ctx, db.reads, presented, revisions)
	if err != nil {
		return err
	}
	for i := range events {
		if recognised, known := found[PresentedIn(&events[i])]; known {
			events[i].Conceal(recognised.History)
		}
	}
	return nil
}

// PresentedIn returns the credential of an event.
func PresentedIn(event *access.Activity) Presented {
	return Presented{Tenant: event.Tenant, Credential: event.Credential}
}

// concealHolders takes out the holders whom the scope does not see. Any other
// user of an event has a right in its zone, and so is seen with it.
func (db *DB) concealHolders(ctx context.Context, scope access.Scope, events []access.Activity) error {
	if !scope.Bounds().Limited() {
		return nil
	}
	var holders []access.ID
	for i := range events {
		if events[i].NamesHolder() {
			holders = append(holders, events[i].User)
		}
	}
	if len(holders) == 0 {
		return nil
	}
	seen, err := Users.WithDeleted().IDs(ctx, db, scope, WithIDs(holders))
	if err != nil {
		return fmt.Errorf("read which holders are in scope: %w", err)
	}
	for i := range events {
		if events[i].NamesHolder() && !slices.Contains(seen, events[i].User) {
			events[i].User = access.None
		}
	}
	return nil
}

// StoredEvent returns an event in scope with nothing concealed, or
// [access.NotFound]. No index has ids, so it looks within a second of an instant.
func (db *DB) StoredEvent(ctx context.Context, scope access.Scope, id access.ID, at time.Time) (access.Activity, error) {
	s := selection{driver: "class"}
	s.fan("class", "unnest(?::int2[])", access.Classes("", false))
	s.and("occurred_at BETWEEN ? AND ?", at.Add(-time.Second), at.Add(time.Second))
	WithID(id)(&s)
	s.confine(ofZone, scope)
	sql := s.sql(activityColumns, "activity", "", 1)
	found, err := collect(ctx, db, scanActivity, withTimezone(sql, "position"), s.args...)
	if err != nil {
		return access.Activity{}, fmt.Errorf("read event %s: %w", id, err)
	}
	if len(found) == 0 {
		return access.Activity{}, access.NotFound("event", id)
	}
	return found[0], nil
}
