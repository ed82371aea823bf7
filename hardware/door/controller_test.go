package door

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/hardware/store"
	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

var (
	cabinetID, doorID, readerID, groupID = uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}, uuid.UUID{4}
	badge                                = access.Credential{Type: "badge", Value: "0A1B02C3"}
)

// rig is a controller on a real store, which notes events and lock movements
// in the order in which they happen.
type rig struct {
	*Controller
	unwired
	t    testing.TB
	zone *store.Zone

	mu      sync.Mutex
	trace   []string
	last    *wire.Event
	diskErr error
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func doorRecord(cabinet access.ID, mode string) *wire.Record {
	return &wire.Record{Kind: wire.KindDoor, Key: doorID[:], Value: wire.Encode(&wire.Door{
		Cabinet: cabinet[:], Mode: mode, Groups: [][]byte{groupID[:]}, StrikeSeconds: 3, HeldSeconds: 10,
	})}
}

func rightRecord(c access.Credential, value []byte) *wire.Record {
	lookup, id := access.HashKey(nil).Lookup(c.Normal()), uuid.New()
	return &wire.Record{Kind: wire.KindRight, Key: append(lookup[:], id[:]...), Value: value}
}

func grant(change func(*wire.Right)) []byte {
	right := &wire.Right{Granted: true, ValidTo: time.Now().Add(time.Hour).UnixMicro()}
	if change != nil {
		change(right)
	}
	return wire.Encode(right)
}

func newRig(t testing.TB) *rig {
	s, err := store.Open(t.TempDir())
	check(t, err)
	r := &rig{t: t, zone: s.Zone}
	r.Controller = New(Config{
		Cabinet: cabinetID, Zone: s.Zone, Driver: r, Record: r.note, Changed: func() {}, Log: slog.New(slog.DiscardHandler),
		Now: func() (time.Time, bool) { return time.Now(), true },
	})
	t.Cleanup(func() { r.Close(); s.Close() })
	r.apply(doorRecord(cabinetID, "normal"), rightRecord(badge, grant(nil)),
		&wire.Record{Kind: wire.KindReader, Key: readerID[:], Value: wire.Encode(&wire.Reader{Door: doorID[:]})})
	r.expect("secure")
	return r
}

func (r *rig) SetLock(_ access.ID, released bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trace = append(r.trace, map[bool]string{true: "release", false: "secure"}[released])
}

func (r *rig) note(event *wire.Event) (uint64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trace, r.last = append(r.trace, strings.TrimSpace(event.Kind+" "+event.Reason)), event
	return 0, r.diskErr
}

func (r *rig) apply(records ...*wire.Record) {
	check(r.t, r.zone.Change(records, nil))
	check(r.t, r.Reload())
}

func (r *rig) present(c access.Credential) access.Reason {
	decision, err := r.Present(readerID, c)
	check(r.t, err)
	return decision.Reason
}

func (r *rig) expect(trace ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.trace, trace) {
		r.t.Fatalf("got %q, want %q", r.trace, trace)
	}
	r.trace = nil
}

// after lets the test's own clock run on.
func (r *rig) after(seconds time.Duration, trace ...string) {
	r.t.Helper()
	time.Sleep(seconds * time.Second)
	synctest.Wait()
	r.expect(trace...)
}

func TestPassage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.present(badge)
		r.after(2, "access granted", "release")
		r.diskErr = uplink.ErrOutboxFull
		r.present(badge)
		check(t, r.SetContact(doorID, true))
		r.after(2, "access granted", "release")
		r.after(1, "secure")
		check(t, r.SetContact(doorID, false))
		r.present(access.Credential{Type: "badge", Value: "other"})
		r.after(60, "access unknown_credential")
	})
}

func TestForcedAndHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		check(t, errors.Join(r.SetContact(doorID, true), r.SetContact(doorID, true)))
		r.after(9, "door_forced")
		r.after(1, "door_held")
		r.after(60)
		if doors, _ := r.Status(); !doors[0].Forced || !doors[0].Held {
			t.Errorf("status = %v", doors[0])
		}
		check(t, r.SetContact(doorID, false))
		if doors, _ := r.Status(); doors[0].Forced || doors[0].Held || doors[0].Open {
			t.Errorf("status = %v after closing", doors[0])
		}
	})
}

func TestModes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.apply(doorRecord(cabinetID, "unlocked"))
		check(t, r.SetContact(doorID, true))
		r.after(60, "release")
		for _, mode := range []string{"locked", "from a later release"} {
			r.apply(doorRecord(cabinetID, "unlocked"))
			r.apply(doorRecord(cabinetID, mode))
			r.trace = nil
			r.present(badge)
			if err := r.OpenRemotely(&wire.OpenDoor{Door: doorID[:]}, uuid.New()); !errors.Is(err, ErrLocked) {
				t.Errorf("OpenRemotely = %v", err)
			}
			check(t, r.PressExit(doorID))
			r.after(10, "access door_locked", "release", "exit_button", "secure", "door_held")
		}

		r.apply(doorRecord(cabinetID, "unlocked"))
		r.apply(doorRecord(uuid.New(), "unlocked"))
		r.after(60, "release", "secure")
		if _, err := r.Present(readerID, badge); !errors.Is(err, ErrUnknownReader) || !errors.Is(r.PressExit(doorID), ErrUnknownDoor) {
			t.Errorf("another cabinet's door answers: %v", err)
		}
	})
}

func TestRightsAndWhatIsLogged(t *testing.T) {
	r := newRig(t)
	plate := access.Credential{Type: "licensePlate", Value: "B-AB 123"}
	card := func(value string) access.Credential { return access.Credential{Type: "badge", Value: value} }
	r.apply(
		rightRecord(badge, grant(func(r *wire.Right) { r.Granted = false })),
		rightRecord(plate, grant(func(r *wire.Right) { r.Shapes = [][]byte{[]byte(plate.Normal().Shape)} })),
		rightRecord(card("grouped"), grant(func(r *wire.Right) { r.DoorGroup = groupID[:] })),
		rightRecord(card("elsewhere"), grant(func(r *wire.Right) { r.DoorGroup = readerID[:] })),
		rightRecord(card("bad group"), grant(func(r *wire.Right) { r.DoorGroup = []byte{1} })),
		rightRecord(card("ended"), grant(func(r *wire.Right) { r.ValidTo = 1 })),
		rightRecord(card("garbled"), grant(nil)), rightRecord(card("garbled"), []byte{0xff}),
	)
	for _, c := range []struct {
		credential access.Credential
		reason     access.Reason
		logged     string
	}{
		{badge, access.ReasonExplicitDenial, ""},
		{plate, access.ReasonGranted, ""},
		{access.Credential{Type: "licensePlate", Value: "BA-B 123"}, access.ReasonUnknownCredential, "BA-B 123"},
		{card("grouped"), access.ReasonGranted, ""},
		{card("elsewhere"), access.ReasonWrongDoor, ""},
		{card("bad group"), access.ReasonExplicitDenial, ""},
		{card("ended"), access.ReasonExpired, ""},
		{card("garbled"), access.ReasonExplicitDenial, ""},
		{card("a\x00\xff"), access.ReasonUnknownCredential, "a??"},
		{card(strings.Repeat("x", 1<<20)), access.ReasonUnknownCredential, strings.Repeat("x", access.MaxCredentialValue)},
		{access.Credential{Type: " PIN ", Value: "4821"}, access.ReasonUnknownCredential, ""},
	} {
		if got := r.present(c.credential); got != c.reason || r.last.CredentialValue != c.logged {
			t.Errorf("%.20q: %s with value %.20q, want %s with %.20q", c.credential.Value, got, r.last.CredentialValue, c.reason, c.logged)
		}
	}
}
