package rights

import (
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// WithDelivery returns each right with how far it has reached its cabinets, also when it fails.
func WithDelivery(ctx context.Context, env *control.Env, rights ...access.Right) ([]access.Fate, error) {
	zones := make([]access.ID, len(rights))
	for i, right := range rights {
		zones[i] = right.Zone
	}
	followers, err := persistence.Followers(ctx, env.DB, zones)
	fates := make([]access.Fate, len(rights))
	for i, right := range rights {
		fates[i] = access.Fate{Right: right, Delivery: followers[right.Zone].Delivery(right.Revision)}
	}
	return fates, err
}

// AwaitDelivery returns once every cabinet has confirmed a change, or after some
// time. read asks the database, which every server's cabinets report to.
func AwaitDelivery(timeout time.Duration, read func() (access.Delivery, error)) error {
	deadline := time.Now().Add(timeout)
	for pause := 4 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		time.Sleep(min(pause, time.Until(deadline)))
		delivery, err := read()
		if err != nil || delivery.Confirmed == delivery.Total || !time.Now().Before(deadline) {
			return err
		}
	}
}

// MarkBoardRemoved takes a cabinet that has no enrolment out of every delivery.
// Only a person can know that its board no longer opens anything.
func MarkBoardRemoved(cabinet access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Cabinets, cabinet, func(ctx context.Context, tx *control.Tx, _ access.Cabinet) (none control.Nothing, err error) {
		enrolment, err := persistence.Enrolments.Find(ctx, tx.Tx, tx.Scope, persistence.OfCabinet(cabinet), persistence.Unrevoked())
		if enrolment != nil || err != nil {
			return none, cmp.Or(err, access.Conflict("device_enrolled", "the device has a board enrolled; revoke its enrolment first"))
		}
		tx.MarkRemoved(cabinet)
		return none, nil
	})
}
