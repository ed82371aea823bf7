package hardware_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"wardn/access"
	"wardn/hardware/cabinet"
	"wardn/hardware/door"
	"wardn/transport/wire"
)

// peripherals passes on each wiring that is put in force.
type peripherals chan access.Wiring

func (p peripherals) Rewire(w access.Wiring, _ door.Inputs) { p <- w }
func (peripherals) Stop()                                   {}
func (peripherals) Fault() string                           { return "" }

func TestWiringOutlastsABadRecordAndADamagedZone(t *testing.T) {
	s := newServer(t)
	check(t, s.ready().Close())
	next(s, "farewell", (*wire.Up).GetFarewell)
	wirings := make(peripherals, 16)
	start := func(wantDoors int) (c *cabinet.Cabinet, stop func()) {
		c, err := cabinet.Open(cabinet.Config{Dir: s.dir, Board: cabinet.Board{Peripherals: wirings}})
		check(t, err)
		if w := await(t, "wiring", wirings); len(w.Doors) != wantDoors {
			t.Fatalf("a start has the wiring %+v", w)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { c.Run(ctx) })
		stop = sync.OnceFunc(func() {
			cancel()
			running.Wait()
			check(t, c.Close())
		})
		t.Cleanup(stop)
		s.status("trusted clock", (*wire.Status).GetClockTrusted)
		return c, stop
	}
	change := func(to uint64, more string) {
		record := &wire.Record{Kind: wire.KindWiring, Key: s.cabinet[:], Value: fmt.Appendf(nil, `{"doors": [{"doorId": %q%s}]}`, s.door, more)}
		s.finish(&wire.Sync{Last: true, From: at(to - 1), To: at(to), Records: []*wire.Record{record}})
	}

	_, stop := start(0)
	change(2, "")
	await(t, "wiring", wirings)
	change(3, `, "interlock": true`)
	if fault := s.report().WiringFault; !strings.Contains(fault, "interlock") || len(wirings) > 0 {
		t.Fatalf("a setting of a later release gave the fault %q, or was applied", fault)
	}
	stop()
	next(s, "farewell", (*wire.Up).GetFarewell)

	check(t, os.WriteFile(filepath.Join(s.dir, "zone.db"), []byte(strings.Repeat("junk", 9000)), 0o600))
	c, _ := start(1)
	if note := s.event(s.batch().Events[0]); s.beat.Revision.Epoch != 0 || !strings.Contains(note.Text, "damaged") {
		t.Errorf("revision %v, note %v", s.beat.Revision, note)
	}
	check(t, c.Doors.PressExit(s.door))
	s.finish(snapshot(3, append(s.wiring(), s.rightRecord())...))
	if decision, err := c.Doors.Present(s.reader, badge); err != nil || !decision.Reason.Opens() {
		t.Errorf("after the snapshot: %v, %v", decision, err)
	}
}

func TestAlarmsRaisedOfflineReachTheServer(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	c.SetUplink(false)
	check(t, c.SetFireAlarm(s.door, true))
	check(t, c.SetTampered(s.reader, true))
	if c.Releases(s.door) != 1 {
		t.Error("the fire alarm did not release the door")
	}
	c.SetUplink(true)
	s.status("alarms", func(status *wire.Status) bool { return status.Doors[0].FireAlarm && status.Readers[0].Tampered })
	if events := s.batch().Events; s.event(events[0]).Alarm != wire.AlarmFire || s.event(events[1]).Alarm != wire.AlarmReaderTampered {
		t.Errorf("events = %q", events)
	}
}

func TestLinkDropsInTheMiddleOfASnapshot(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	records, session := s.wiring(), s.beat.Session
	s.chunk(&wire.Sync{Transfer: 7, Records: records[:1]})
	next(s, "sync ack", (*wire.Up).GetSyncAck)
	c.SetUplink(false)
	will := next(s, "will", (*wire.Up).GetFarewell)
	s.present(c, access.ReasonGranted)

	c.SetUplink(true)
	await(t, "readiness", c.Ready())
	s.report()
	// This is what lets the server tell a late will from the present connection's.
	if will.Session != session || s.beat.Session == session {
		t.Errorf("the will names %d, and the connections %d and %d", will.Session, session, s.beat.Session)
	}
	s.present(c, access.ReasonGranted)
	closing := snapshot(2, records...)
	closing.Transfer, closing.Index, closing.Records = 7, 1, records[1:]
	s.finish(closing)
	s.present(c, access.ReasonUnknownCredential)
}
