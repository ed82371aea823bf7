package persistence_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"wardn/access"
	"wardn/persistence"
	"wardn/persistence/pgtest"
)

func takeIn(ctx context.Context, db *persistence.DB, events []*access.Activity) error {
	_, err := db.Transact(ctx, nil, func(tx *persistence.Tx) error {
		in := &persistence.Intake{HashKey: func(access.ID) access.HashKey { return nil }}
		if err := tx.BeginIntake(ctx, in, nil); err != nil {
			return err
		}
		in.Place(events)
		return tx.FinishIntake(ctx, in, events, nil)
	})
	return err
}

// pass applies one passage to who is inside, and by which credential.
func pass(inside map[access.ID]access.ID, e *access.Activity) {
	if e.Direction == access.DirectionIn {
		inside[e.User] = e.PassageKey
		return
	}
	before := len(inside)
	maps.DeleteFunc(inside, func(_, credential access.ID) bool { return credential != access.None && credential == e.PassageKey })
	if len(inside) == before {
		delete(inside, e.User)
	}
}

func TestOccupantsDoNotDependOnHowPassagesArrive(t *testing.T) {
	ctx, db := openForLocks(t)
	users := rapid.SampledFrom([]access.ID{{1}, {2}, {3}, {4}})
	credentials := rapid.SampledFrom([]access.ID{access.None, {5}, {6}, {7}})
	directions := rapid.SampledFrom([]access.Direction{access.DirectionIn, access.DirectionOut})
	began := time.Now().Add(-48 * time.Hour)
	rapid.Check(t, func(t *rapid.T) {
		zone, want := access.NewID(), map[access.ID]access.ID{}
		events := make([]*access.Activity, rapid.IntRange(1, 14).Draw(t, "passages"))
		for i := range events {
			events[i] = &access.Activity{
				Tenant: zone, Zone: zone, Door: zone, Kind: access.ActivityAccess, Reason: access.ReasonGranted,
				User: users.Draw(t, "user"), PassageKey: credentials.Draw(t, "credential"), Direction: directions.Draw(t, "direction"),
				OccurredAt: began.Add(time.Duration(i) * time.Hour),
			}
			pass(want, events[i])
		}
		arrivals := rapid.Permutation(events).Draw(t, "arrivals")
		for batch := range slices.Chunk(arrivals, rapid.IntRange(1, 5).Draw(t, "batch")) {
			if err := takeIn(ctx, db, batch); err != nil {
				t.Fatal(err)
			}
		}
		got, err := persistence.Occupants.IDs(ctx, db, access.Everywhere, persistence.InZone(zone))
		stranger := slices.ContainsFunc(got, func(user access.ID) bool { _, inside := want[user]; return !inside })
		if err != nil || len(got) != len(want) || stranger {
			t.Fatalf("%v are inside, want %v: %v", got, want, err)
		}
	})
}

func TestAnEntryThatIsWeeksLateCountsNoOneIn(t *testing.T) {
	ctx, db := openForLocks(t)
	id := access.NewID()
	for _, passage := range []struct {
		direction access.Direction
		daysAgo   int
	}{{access.DirectionOut, 40}, {access.DirectionOut, 20}, {access.DirectionIn, 41}, {access.DirectionIn, 21}} {
		event := &access.Activity{
			Tenant: id, Zone: id, Door: id, User: id, Kind: access.ActivityRemoteOpen,
			Direction: passage.direction, OccurredAt: time.Now().AddDate(0, 0, -passage.daysAgo),
		}
		if err := takeIn(ctx, db, []*access.Activity{event}); err != nil {
			t.Fatal(err)
		}
		if inside, err := persistence.CountOccupants(ctx, db, access.Everywhere, id); inside != 0 || err != nil {
			t.Fatalf("after %v, %d are inside: %v", passage, inside, err)
		}
	}
}

func TestWhoWasInsideAtTheUpgradeStaysUntilTheyLeave(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, id := t.Context(), access.NewID()
	owner, app := pgtest.Database(t)
	pool, err := pgxpool.New(ctx, owner)
	check(err)
	defer pool.Close()
	check(persistence.MigrateToFirstRelease(ctx, pool))
	_, err = pool.Exec(ctx, "INSERT INTO occupants VALUES ($1, $1, $1, $1, NULL, now() - interval '2 hours', true)", id)
	check(err)
	check(persistence.Migrate(ctx, owner, slog.New(slog.DiscardHandler)))
	db, err := persistence.Open(ctx, app)
	check(err)
	defer db.Close()

	for _, exit := range []struct {
		ago  time.Duration
		left int
	}{{3 * time.Hour, 1}, {time.Hour, 0}} {
		check(takeIn(ctx, db, []*access.Activity{{
			Tenant: id, Zone: id, Door: id, User: id, Kind: access.ActivityRemoteOpen,
			Direction: access.DirectionOut, OccurredAt: time.Now().Add(-exit.ago),
		}}))
		inside, err := persistence.CountOccupants(ctx, db, access.Everywhere, id)
		check(err)
		if inside != exit.left {
			t.Errorf("after an exit %s ago, %d are inside", exit.ago, inside)
		}
	}
}
