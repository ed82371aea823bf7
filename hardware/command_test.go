package hardware_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/hardware/sim"
	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

func TestStaleCommandNeverActs(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	open := s.open()
	s.expect(open, "")
	if event := s.event(s.batch().Events[0]); event.Kind != "remote_open" || !bytes.Equal(event.Command, open.Id) {
		t.Errorf("event = %v", event)
	}
	s.expect(open, "")

	late, foreign := s.open(), s.open()
	late.Deadline, foreign.Boot = time.Now().Add(-5*time.Second).UnixMicro(), wire.IDBytes(uuid.New())
	s.expect(late, uplink.RefusedExpired)
	s.expect(foreign, uplink.RefusedWrongBoot)
	s.expect(&wire.Command{}, uplink.RefusedUnsupported)
	s.expect(&wire.Command{Action: &wire.Command_OpenDoor{OpenDoor: &wire.OpenDoor{Door: s.reader[:]}}}, "unknown_door")
	s.expect(&wire.Command{Action: &wire.Command_Resync{Resync: &wire.Resync{}}}, "")
	s.finish(&wire.Sync{Last: true, From: at(1), To: at(2), Records: []*wire.Record{s.doorRecord("locked")}})
	refused := s.open()
	s.expect(refused, "door_locked")
	s.finish(&wire.Sync{Last: true, From: at(2), To: at(3), Records: []*wire.Record{s.doorRecord("normal")}})
	s.expect(refused, "door_locked")
	if got := c.Releases(s.door); got != 1 {
		t.Errorf("releases = %d, want 1", got)
	}

	c.PowerCut()
	c = s.start(nil)
	await(t, "readiness", c.Ready())
	s.expect(open, "")
	if got := c.Releases(s.door); got != 0 {
		t.Errorf("a repeat opened the door %d times after a power cut", got)
	}
}

func (s *server) expectNewStart(command *wire.Command) {
	s.t.Helper()
	s.expect(command, "")
	next(s, "farewell", (*wire.Up).GetFarewell)
	status := s.status("new start", (*wire.Status).GetClockTrusted)
	if !bytes.Equal(status.StartedBy, command.Id) || bytes.Equal(s.beat.Boot, command.Boot) {
		s.t.Fatalf("heartbeat = %v, want a new boot started by the command", s.beat)
	}
}

func TestRestartAndReboot(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	for _, command := range []*wire.Command{
		{Action: &wire.Command_Restart{Restart: &wire.Restart{}}},
		{Action: &wire.Command_Reboot{Reboot: &wire.Reboot{}}},
	} {
		s.expectNewStart(command)
		boot := s.beat.Boot
		s.expect(command, "")
		if s.report(); !bytes.Equal(s.beat.Boot, boot) {
			t.Error("a repeat restarted the cabinet again")
		}
		s.present(c, access.ReasonGranted)
	}
}

func TestLogLevelAndDebugConsole(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	level := func(name string) *wire.Command {
		return &wire.Command{Action: &wire.Command_SetLogLevel{SetLogLevel: &wire.SetLogLevel{Level: name}}}
	}
	debug := func(seconds uint32) *wire.Command {
		return &wire.Command{Action: &wire.Command_SetDebug{SetDebug: &wire.SetDebug{Seconds: seconds}}}
	}
	s.expect(level("loud"), "invalid")
	s.expect(level("error"), "")
	s.status("new level", func(status *wire.Status) bool { return status.LogLevel == "error" })

	s.expect(debug(1<<31), "")
	until := s.status("console on", func(status *wire.Status) bool { return status.DebugUntil != 0 }).DebugUntil
	if left := time.Until(time.UnixMicro(until)); (left - wire.MaxDebug).Abs() > time.Minute {
		t.Errorf("the console stays on for %v", left)
	}
	_, err := c.Present(s.reader, access.Credential{Type: "badge", Value: "stranger"})
	check(t, err)
	line := s.until("debug line", func(up *wire.Up) bool { return strings.Contains(up.GetDebug().GetText(), "unknown_credential") })
	if strings.Contains(line.GetDebug().Text, "stranger") {
		t.Errorf("the console shows a credential: %v", line)
	}
	s.expect(debug(1), "")
	s.status("console off", func(status *wire.Status) bool { return status.DebugUntil == 0 })
}

func TestTelemetry(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	if status := s.report(); status.DiskFreeBytes == 0 || status.DiskTotalBytes < status.DiskFreeBytes || status.MemoryBytes == 0 || status.Records != 3 {
		t.Errorf("status = %v", status)
	}
	check(t, c.SetContact(s.door, true))
	s.status("forced door", func(status *wire.Status) bool { return status.Doors[0].Forced && status.Doors[0].Open })
	check(t, c.PressExit(s.door))
	s.status("released door", func(status *wire.Status) bool { return status.Doors[0].Released })
	check(t, c.SetReaderResponding(s.reader, false))
	s.status("silent reader", func(status *wire.Status) bool { return !status.Readers[0].Responding })
	if _, err := c.Present(s.reader, badge); !errors.Is(err, sim.ErrReaderSilent) {
		t.Errorf("Present at a silent reader = %v", err)
	}
	if err := c.SetReaderResponding(s.door, false); !errors.Is(err, sim.ErrUnknownReader) {
		t.Errorf("silencing what is no reader = %v", err)
	}
}
