package e2e

import (
	"slices"
	"testing"

	"wardn/transport/wire"
)

// burst holds the commit of one event while a burst, which repeats that event,
// is copied beside it. It then runs between, lets the commit go on, and returns
// once both cabinets' events are stored.
func (w *world) burst(atCommit string, between func()) {
	w.t.Helper()
	ctx, user := w.t.Context(), parseID(visitor)
	boards := []*board{w.newBoard(lisbon), w.newBoard(brussels)}
	w.exec(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(7, 7); ` + atCommit + `; END $$;
		CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON stream_marks INITIALLY DEFERRED FOR EACH ROW WHEN (new.mark = 1) EXECUTE FUNCTION hold()`)
	w.await("retention, which also takes the feed's lock, has run", func() bool {
		return w.count("SELECT count(*) FROM river_job WHERE kind = 'retention' AND state = 'completed'") > 0
	})
	gate, err := w.sql.Begin(ctx)
	if err != nil {
		w.t.Fatal(err)
	}
	defer func() { _ = gate.Rollback(ctx) }()
	if _, err := gate.Exec(ctx, "SELECT pg_advisory_xact_lock(7, 7)"); err != nil {
		w.t.Fatal(err)
	}
	boards[0].sendEvents(1, boards[0].event())
	w.await("the first commit waits", func() bool { return w.sessions("wait_event = 'advisory'") == 1 })
	for _, b := range boards {
		passage := b.event(func(e *wire.Event) { e.Reason, e.Right, e.User = "granted", user[:], user[:] })
		for first := uint64(1); first < wire.WindowEvents; first += wire.MaxBatchEvents {
			b.sendEvents(first, slices.Repeat([][]byte{passage}, wire.MaxBatchEvents)...)
		}
	}
	w.await("the burst is copied", func() bool { return w.sessions("state = 'idle in transaction' AND query LIKE 'COPY activity%'") == 1 })
	between()
	if err := gate.Commit(ctx); err != nil {
		w.t.Fatal(err)
	}
	for _, b := range boards {
		for mark := uint64(0); mark < wire.WindowEvents; {
			mark = next(b, (*wire.Down).GetEventAck).Mark
		}
	}

	const events = 2 * wire.WindowEvents
	fed := map[string]bool{}
	for cursor, more := "", true; more; {
		page := w.acme.get("/activity-logs/feed?limit=500&cursor=" + cursor).is(200)
		for _, item := range page.list("items") {
			fed[item.id()] = true
		}
		cursor, more = page.text("cursor"), len(page.list("items")) > 0
	}
	rows, span := w.count("SELECT count(*) FROM activity"), w.count("SELECT max(position) - min(position) + 1 FROM activity")
	if len(fed) != events || rows != events || span != events {
		w.t.Errorf("%d events are fed from %d rows over %d positions, want %d of each", len(fed), rows, span, events)
	}
}

func (w *world) sessions(condition string) int {
	return w.count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND " + condition)
}

func TestABurstIsCopiedBesideTheCommitBeforeIt(t *testing.T) {
	w := newWorld(t)
	var copied int
	w.burst("RETURN NULL", func() {
		copied = w.count("SELECT backend_xid::text::int8 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY activity%'")
	})
	if kept := w.count("SELECT count(*) FROM activity WHERE xmin::text::int8 = $1", copied); kept != 2*wire.WindowEvents-1 {
		t.Errorf("%d rows are from the COPY that ran beside the first commit", kept)
	}
}

func TestABurstIsStoredAgainIfTheCommitBeforeItFails(t *testing.T) {
	newWorld(t).burst("RAISE 'no commit today'", func() {})
}

func TestABurstCannotSlipPastAnErasure(t *testing.T) {
	w := newWorld(t)
	erased := make(chan *reply, 1)
	w.burst("RETURN NULL", func() {
		go func() { erased <- w.acme.delete("/users/" + visitor + "/personal-data") }()
		w.await("the erasure waits for the feed", func() bool { return w.sessions("wait_event = 'transactionid' AND query LIKE '%feed_head%'") == 1 })
	})
	(<-erased).is(204)
	if left := w.count("SELECT count(*) FROM activity WHERE user_id IS NOT NULL"); left != 0 {
		t.Errorf("%d events still name the erased user", left)
	}
}
