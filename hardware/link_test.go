package hardware_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/hardware/cabinet"
	"wardn/hardware/sim"
	"wardn/hardware/store"
	"wardn/hardware/uplink"
	"wardn/transport/client"
	"wardn/transport/wire"
)

func TestDoorDecidesAloneAndDeliversLater(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	first := s.beat
	c.SetUplink(false)
	if will := next(s, "will", (*wire.Up).GetFarewell); will.Session != first.Session {
		t.Errorf("the will ends session %d, want %d", will.Session, first.Session)
	}
	s.present(c, access.ReasonGranted)
	c.PowerCut()
	if _, err := c.Present(s.reader, badge); !errors.Is(err, sim.ErrStopped) {
		t.Errorf("Present without power = %v", err)
	}

	s.mute.Store(true)
	c = s.start(nil)
	s.present(c, access.ReasonGranted)
	if c.Releases(s.door) != 1 {
		t.Errorf("releases = %d, want 1", c.Releases(s.door))
	}
	s.status("first heartbeat", func(*wire.Status) bool { return true })
	s.mute.Store(false) // Only a repeat of the heartbeat can get an answer now.
	older, newer := s.batch(), s.batch()
	if !bytes.Equal(older.Stream, first.Boot) || !bytes.Equal(newer.Stream, s.beat.Boot) || bytes.Equal(older.Stream, newer.Stream) {
		t.Fatalf("streams %x then %x, want the older start first", older.Stream, newer.Stream)
	}
	for _, batch := range []*wire.EventBatch{older, newer} {
		event := s.event(batch.Events[0])
		if batch.First != 1 || batch.Oldest != 1 || wire.ID(event.Right) != s.right || event.CredentialValue != "" || event.ClockTrusted != (batch == older) {
			t.Errorf("batch %v holds %v", batch, event)
		}
	}

	s.ack(older.Stream, 1, false)
	if probe := s.batch(); !bytes.Equal(probe.Stream, newer.Stream) || len(probe.Events) != 0 {
		t.Fatalf("sent %v, want a question about the unacknowledged stream", probe)
	}
	s.ack(newer.Stream, 0, true)
	if again := s.batch(); !bytes.Equal(again.Stream, newer.Stream) || len(again.Events) != 1 {
		t.Fatalf("resent %v, want the unacknowledged event", again)
	}
	s.ack(newer.Stream, 1, false)
	if depth := s.report().OutboxDepth; depth != 0 {
		t.Errorf("outbox depth = %d after every acknowledgement", depth)
	}
	check(t, c.Close())
	if farewell := next(s, "farewell", (*wire.Up).GetFarewell); farewell.Session != s.beat.Session {
		t.Errorf("the farewell ends session %d, want %d", farewell.Session, s.beat.Session)
	}
}

func TestRestoredServerRewinds(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	for range 3 {
		s.present(c, access.ReasonGranted)
	}
	stream := s.beat.Boot
	s.ack(stream, 3, false)
	s.report()
	check(t, c.Close())
	next(s, "farewell", (*wire.Up).GetFarewell)

	s.start(nil)
	if probe := s.batch(); !bytes.Equal(probe.Stream, stream) || probe.First != 4 || len(probe.Events) != 0 {
		t.Fatalf("probe = %v", probe)
	}
	s.ack(stream, 1, true)
	if again := s.batch(); again.First != 2 || len(again.Events) != 2 {
		t.Errorf("after the gap came %v, want events 2 and 3", again)
	}
}

func TestSnapshotAppliesWholeOrNotAtAll(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	wiring := s.wiring()
	opening := &wire.Sync{Transfer: 7, Records: wiring[:1]}
	closing := snapshot(5, wiring...)
	closing.Transfer, closing.Index, closing.Records = 7, 1, wiring[1:]
	expectNext := func(chunk *wire.Sync, want uint32) {
		t.Helper()
		s.chunk(chunk)
		if ack := next(s, "sync ack", (*wire.Up).GetSyncAck); ack.Transfer != 7 || ack.Next != want {
			t.Fatalf("ack = %v, want next %d", ack, want)
		}
	}
	expectNext(opening, 1)
	expectNext(opening, 1)
	s.present(c, access.ReasonGranted)
	c.PowerCut()
	next(s, "will", (*wire.Up).GetFarewell)

	c = s.start(nil)
	await(t, "readiness", c.Ready())
	s.present(c, access.ReasonGranted)
	expectNext(closing, 0)
	expectNext(opening, 1)
	closing.Digest++
	if beat := s.finish(closing); beat.Revision.Number != 1 {
		t.Fatalf("a snapshot with a wrong digest led to %v", beat.Revision)
	}
	s.present(c, access.ReasonGranted)

	closing.Digest--
	expectNext(opening, 1)
	s.finish(&wire.Sync{Last: true, From: at(1), To: at(2), Records: []*wire.Record{s.doorRecord("locked")}})
	s.present(c, access.ReasonDoorLocked)
	for range 2 {
		if beat := s.finish(closing); beat.Revision.Number != 5 || beat.Digest != closing.Digest {
			t.Fatalf("heartbeat = %v, want the snapshot's revision and digest", beat)
		}
	}
	s.present(c, access.ReasonUnknownCredential)
}

func TestWrongClockIsSurvived(t *testing.T) {
	for _, year := range []int{1970, 2136} {
		t.Run(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Format("2006"), func(t *testing.T) {
			s := newServer(t)
			s.ready().PowerCut()
			next(s, "will", (*wire.Up).GetFarewell)

			s.mute.Store(true)
			wrong := time.Date(year, 1, 2, 0, 0, 0, 0, time.UTC)
			c := s.start(func() time.Time { return wrong })
			s.present(c, access.ReasonGranted)
			if status := s.status("heartbeat", func(*wire.Status) bool { return true }); status.SystemTime != wrong.UnixMicro() {
				t.Errorf("system time = %d", status.SystemTime)
			}
			now := time.Now().UnixMicro()
			s.pulse(&wire.Pulse{ServerTime: now, Boot: wire.IDBytes(uuid.New()), Count: s.beat.Count})
			s.pulse(&wire.Pulse{ServerTime: now, Boot: s.beat.Boot, Count: 1000})
			early := s.open()
			s.expect(early, uplink.RefusedClockUntrusted)

			s.mute.Store(false)
			if event := s.event(s.batch().Events[0]); event.ClockTrusted || time.Since(time.UnixMicro(event.OccurredAt)).Abs() > time.Minute {
				t.Errorf("event = %v, want the saved time, marked", event)
			}
			await(t, "readiness", c.Ready())
			s.expect(early, uplink.RefusedClockUntrusted)
			s.expect(s.open(), "")
		})
	}
}

func TestCertificateRenewsItself(t *testing.T) {
	for name, days := range map[string]time.Duration{"due": 300, "ended": 400} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.certificateAge = days * 24 * time.Hour
			// By this clock the certificate is new.
			c := s.start(func() time.Time { return time.Now().Add(-s.certificateAge) })
			await(t, "renewal", s.renewals)
			s.status("trusted clock", (*wire.Status).GetClockTrusted)
			if name == "due" {
				return // Nothing shows when the background renewal has been saved.
			}
			check(t, c.Close())
			disk, err := store.Open(s.dir)
			check(t, err)
			defer disk.Close()
			if id, err := disk.Identity(); err != nil || client.RenewalDue(id, time.Now()) {
				t.Errorf("the renewed certificate was not saved: %v", err)
			}
		})
	}
}

func TestStoreBelongsToOneCabinet(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	s.present(c, access.ReasonGranted)
	check(t, c.Close())
	enrol := func(wipe bool, wantErr error, wantHeld uint64) {
		t.Helper()
		if _, err := cabinet.Enrol(t.Context(), s.dir, cabinet.Enrolment{ServerURL: s.url, Token: s.token, Wipe: wipe}); !errors.Is(err, wantErr) {
			t.Fatalf("Enrol = %v, want %v", err, wantErr)
		}
		disk, err := store.Open(s.dir)
		check(t, err)
		defer disk.Close()
		if depth, _ := disk.Outbox.Backlog(); depth != wantHeld || disk.Zone.State().Number != wantHeld {
			t.Fatalf("%d events and %v, want %d of each", depth, disk.Zone.State(), wantHeld)
		}
	}
	enrol(false, nil, 1)
	s.cabinet = uuid.New()
	enrol(false, store.ErrOtherCabinet, 1)
	enrol(true, nil, 0)
}

func TestLinkInMemory(t *testing.T) {
	s := newServer(t)
	key, err := client.NewKey()
	check(t, err)
	id, err := client.Enrol(t.Context(), s.url, s.token, key)
	check(t, err)
	connected, applied, marks := make(chan bool, 10), make(chan int, 10), make(chan uint64, 10)
	link := uplink.New(uplink.Config{Identity: id, Hooks: uplink.Hooks{
		Connected:    func(up bool) { connected <- up },
		Applied:      func(_ uplink.State, _ bool, records []*wire.Record) { applied <- len(records) },
		Acknowledged: func(_ uuid.UUID, mark uint64) { marks <- mark },
	}})
	record := func(n int) {
		for range n {
			_, err := link.Record(&wire.Event{Kind: "access"})
			check(t, err)
		}
	}
	expect := func(sizes ...int) {
		t.Helper()
		for _, size := range sizes {
			if batch := s.batch(); len(batch.Events) != size {
				t.Fatalf("a batch of %d, want %d", len(batch.Events), size)
			}
		}
	}
	link.Pause(true)
	record(1200)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { link.Run(ctx) })
	defer running.Wait()
	defer stop()

	await(t, "connection", connected)
	s.broker.Send(s.enrolment, []byte{0xff, 0xff})
	s.broker.Disconnect(s.enrolment)
	if await(t, "disconnection", connected) || !await(t, "reconnection", connected) {
		t.Fatal("the link did not go down and come back")
	}
	if beat := s.finish(snapshot(1, s.wiring()...)); beat.Digest != digest(s.wiring()...) || await(t, "sync", applied) != 2 {
		t.Errorf("heartbeat = %v", beat)
	}
	link.Pause(false)
	expect(500, 500)
	s.ack(s.beat.Boot, 1000, false)
	expect(200)
	s.ack(s.beat.Boot, 1200, false)
	if first, second := await(t, "mark", marks), await(t, "mark", marks); first != 1000 || second != 1200 {
		t.Errorf("marks %d and %d", first, second)
	}
	record(3)
	expect(1, 1, 1)
}
