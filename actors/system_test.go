package actors

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
	"wardn/persistence/pgtest"
	"wardn/transport"
	"wardn/transport/wire"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// rig is the actors on a real database, with one cabinet at the far end of a channel.
type rig struct {
	*System
	t        *testing.T
	who      access.Enrolment
	door     access.Door
	receiver transport.Receiver
	sent     chan *wire.Down
}

func (r *rig) Start(_ context.Context, receiver transport.Receiver) error {
	r.receiver = receiver
	return nil
}
func (r *rig) Disconnect(access.ID) {}
func (r *rig) Close() error         { return nil }

func (r *rig) Send(_ access.ID, payload []byte) {
	var down wire.Down
	if down.UnmarshalVT(payload) == nil {
		r.sent <- &down
	}
}

// positions frames each message as the low byte of its position.
type positions struct{ Framer }

func (positions) Ready(buf []byte, at persistence.FeedCursor, _ access.ID) []byte {
	return append(buf, byte(at.Position))
}

func (positions) Activity(buf []byte, event *access.Activity, _ persistence.FeedCursor) []byte {
	return append(buf, byte(event.Position))
}

func (positions) Fleet(buf []byte, _ *access.FleetRow) []byte { return buf }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	ownerURL, appURL := pgtest.Database(t)
	must(0, persistence.Migrate(ctx, ownerURL, log))
	env := &control.Env{DB: must(persistence.Open(ctx, appURL)), Master: control.MasterKey("key"), Log: log}
	t.Cleanup(env.DB.Close)
	must(0, env.DB.AddPartitions(ctx))
	r := &rig{t: t, sent: make(chan *wire.Down, 1000)}
	r.System = must(Start(ctx, env, r, positions{}, nil))
	t.Cleanup(r.Stop)

	tenant := must(control.Do(ctx, env, "", estate.CreateTenant(access.Tenant{ID: access.NewID()})))
	zone := must(control.Do(ctx, env, "", estate.CreateZone(access.Zone{ID: access.NewID(), Tenant: tenant.ID, Timezone: "UTC"})))
	cabinet := must(control.Do(ctx, env, "", estate.CreateCabinet(access.Cabinet{ID: access.NewID(), Zone: zone.ID})))
	r.door = must(control.Do(ctx, env, "", estate.CreateDoor(access.NewDoor(cabinet.ID, "Door"))))
	r.who = access.Enrolment{ID: access.NewID(), Tenant: tenant.ID, Zone: zone.ID, Cabinet: cabinet.ID, PublicKey: []byte{1}, Token: access.NewID()}
	must(env.DB.Transact(ctx, nil, func(tx *persistence.Tx) error { persistence.Enrolments.Insert(tx, r.who); return nil }))
	return r
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// pass has the cabinet send an event, and waits for its acknowledgement.
func (r *rig) pass(number uint64) {
	r.t.Helper()
	event := wire.Encode(&wire.Event{Kind: string(access.ActivityExitButton), Door: r.door.ID[:]})
	r.receiver.Receive(r.who.ID, wire.Encode(&wire.Up{Body: &wire.Up_Events{Events: &wire.EventBatch{Stream: r.who.ID[:], First: number, Events: [][]byte{event}}}}))
	for receive(r.t, r.sent).GetEventAck().GetMark() != number { //nolint:revive // Other messages are passed over.
	}
}

func (r *rig) watch() (*Subscriber, <-chan byte) {
	seen := make(chan byte, 1000)
	sub := r.Subscribe(Subscription{Bounds: access.Everywhere.Bounds(), Write: func(frames [][]byte) func() error {
		for _, position := range slices.Concat(frames...) {
			seen <- position
		}
		return nil
	}})
	r.t.Cleanup(func() { sub.End(context.Canceled) })
	return sub, seen
}

// change submits a change of the rig's tenant, and delivers its error.
func (r *rig) change(urgent bool, apply func()) <-chan error {
	done := make(chan error, 1)
	go func() {
		change := control.On(persistence.Tenants, r.who.Tenant, func(context.Context, *control.Tx, access.Tenant) (int, error) { apply(); return 0, nil })
		change = change.About(control.Row(access.NewID())) // It is related to no other.
		_, err := control.Submit(r.t.Context(), r.env, control.Call{Scope: access.KeyScope{Tenant: r.who.Tenant}, Urgent: urgent}, change,
			func(int) (sent, recorded access.Answer) { return sent, recorded })
		done <- err
	}()
	return done
}

func TestEveryActorOutlivesItsPanics(t *testing.T) {
	r := newRig(t)
	r.pass(1)
	sub, seen := r.watch()
	receive(t, seen)
	cabinet := r.placement.Locate(r.who.ID.String())
	tenant, _ := r.tenants.find(r.who.Tenant)

	// More than the ten that the library's default supervisor puts up with.
	for range 12 {
		for pid, poison := range map[*actor.PID]any{
			cabinet: (*eventsStored)(nil), r.writer: (*report)(nil), r.herald: (*zonesMoved)(nil), r.hub: admitted{message: (*activityStored)(nil)},
		} {
			r.root.Send(pid, poison)
		}
	}
	broken := &submission{done: make(chan struct{})}
	r.root.Send(tenant.pid, broken)
	receive(t, broken.done) // Whoever waits on the message in hand hears at once.
	if err := receive(t, r.change(false, func() { panic("a bug in a use case") })); err == nil {
		t.Error("a change that panicked succeeded")
	}

	// A subscriber that may have missed something is told so.
	if receive(t, sub.Done()); !errors.Is(sub.Reason(), ErrInterrupted) {
		t.Errorf("the subscriber ended with %v", sub.Reason())
	}
	if err := receive(t, r.change(false, func() {})); err != nil {
		t.Error(err)
	}
	r.pass(2)
	_, seen = r.watch()
	at := receive(t, seen)
	for r.pass(3); at != 3; {
		at = receive(t, seen)
	}
}

func TestAFullMailboxRefusesAllButRevocations(t *testing.T) {
	r := newRig(t)
	running, release := make(chan struct{}), make(chan struct{})
	outcomes := []<-chan error{r.change(false, func() { close(running); <-release })}
	receive(t, running)
	var order []bool
	for range maxTenantChanges - 1 {
		outcomes = append(outcomes, r.change(false, func() { order = append(order, false) }))
	}
	admitted := func(n int64) {
		for r.admitted.changes.Load() != n {
			runtime.Gosched()
		}
	}
	admitted(maxTenantChanges)
	if err := receive(t, r.change(false, func() {})); !access.IsFault(err, access.FaultUnavailable) {
		t.Errorf("one change too many got %v", err)
	}
	outcomes = append(outcomes, r.change(true, func() { order = append(order, true) }))
	admitted(maxTenantChanges + 1)

	close(release)
	for _, outcome := range outcomes {
		if err := receive(t, outcome); err != nil {
			t.Fatal(err)
		}
	}
	if place := slices.Index(order, true); place < 0 || place > maxBatch {
		t.Errorf("the revocation ran at place %d of %d", place, len(order))
	}
}

func TestTheHubFillsAGapFromTheDatabase(t *testing.T) {
	r := newRig(t)
	_, seen := r.watch()
	receive(t, seen)
	r.admitted.hubItems.Add(maxHubItems) // The writer's notices are not admitted.
	r.pass(1)
	r.pass(2)
	r.admitted.hubItems.give(maxHubItems)
	r.pass(3)
	for want := byte(1); want <= 3; want++ {
		if got := receive(t, seen); got != want {
			t.Fatalf("position %d came in the place of %d", got, want)
		}
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(wire.Encode(&wire.Event{Kind: "access", Reason: "unknown_credential", CredentialType: "pin", CredentialValue: "1\x00"}))
	f.Add(wire.Encode(&wire.Event{Kind: wire.EventNote, Text: "\xff", OccurredAt: -1 << 63}))
	batch := &eventBatch{who: &access.Enrolment{Tenant: access.NewID()}, heardAt: time.Now()}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var event decodedEvent
		event.decode(batch, 1, encoded, &wire.Event{}, access.HashKey("key"))
		text, at, tenant := event.Credential.Type+event.Credential.Value+string(event.Kind)+string(event.Reason), event.OccurredAt, event.Tenant
		if event.note != nil {
			text, at, tenant = event.note.Message, event.note.OccurredAt, event.note.Tenant
		}
		if _, err := at.MarshalText(); err != nil || !access.IsText(text) || tenant != batch.who.Tenant || event.Credential.IsPIN() && event.Credential.Value != "" {
			t.Errorf("%+v cannot be stored or shown", event)
		}
	})
}
