package hardware_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"wardn/access"
	"wardn/hardware/cabinet"
	"wardn/hardware/sim"
	"wardn/transport/wire"
)

// update is signed after it has been changed.
func (s *server) update(changes ...func(*wire.Update)) *wire.Command {
	sum := sha256.Sum256(image)
	u := &wire.Update{Version: "2.0.0", Sha256: sum[:], Size: uint64(len(image)), Path: "/image", Token: "download"}
	for _, change := range changes {
		change(u)
	}
	var err error
	u.Signature, err = s.authority.SignFirmware(u.Version, u.Sha256)
	check(s.t, err)
	return &wire.Command{Action: &wire.Command_Update{Update: u}}
}

func (s *server) confirmed(command *wire.Command) {
	s.t.Helper()
	status := s.status("confirmation", func(status *wire.Status) bool { return bytes.Equal(status.StartedBy, command.Id) })
	if status.FirmwareVersion != command.GetUpdate().Version {
		s.t.Fatalf("confirmed at version %s", status.FirmwareVersion)
	}
}

func (s *server) runs(version string) {
	s.t.Helper()
	s.status("version "+version, func(status *wire.Status) bool { return status.FirmwareVersion == version })
}

func TestBadFirmwareIsNeverInstalled(t *testing.T) {
	s := newServer(t)
	s.ready()
	s.expect(s.update(func(u *wire.Update) { u.Path = "image" }), "invalid")
	for _, alter := range []func(*wire.Update){
		func(u *wire.Update) { u.Signature = nil },
		func(u *wire.Update) { u.Version = "2.0.1" },
		func(u *wire.Update) { u.Sha256[0]++ },
	} {
		command := s.update()
		alter(command.GetUpdate())
		s.expect(command, "bad_signature")
	}
	for refusal, spoil := range map[string]func(*wire.Update){
		"download_failed": func(u *wire.Update) { u.Token = "other" },
		"size_mismatch":   func(u *wire.Update) { u.Size-- },
		"digest_mismatch": func(u *wire.Update) { u.Sha256[0]++ },
	} {
		command := s.update(spoil)
		s.expect(command, "")
		if later := next(s, "failure", (*wire.Up).GetResult); later.Refusal != refusal {
			t.Errorf("second result = %v, want %s", later, refusal)
		}
		s.expect(command, refusal)
	}
	if version := s.report().FirmwareVersion; version != "1.0.0" {
		t.Fatalf("version = %s after failed updates", version)
	}
}

func TestPublishersSignatureIsRequiredOnceItsKeyIsEnrolled(t *testing.T) {
	s := newServer(t)
	public, private, _ := ed25519.GenerateKey(nil)
	_, stranger, _ := ed25519.GenerateKey(nil)
	for _, key := range []ed25519.PublicKey{public, nil} { // Enrolling again does not drop it.
		_, err := cabinet.Enrol(t.Context(), s.dir, cabinet.Enrolment{ServerURL: s.url, Token: s.token, Publisher: key})
		check(t, err)
	}
	s.ready()
	by := func(key ed25519.PrivateKey, version string) *wire.Command {
		return s.update(func(u *wire.Update) {
			u.Version = version
			u.PublisherSignature = ed25519.Sign(key, wire.FirmwareStatement(u.Version, u.Sha256))
		})
	}
	s.expect(s.update(), "bad_signature")
	s.expect(by(stranger, "2.0.0"), "bad_signature")
	for _, older := range []string{"0.9.0", "1.0.0-rc.1", "latest"} {
		s.expect(by(private, older), "bad_signature")
	}
	command := by(private, "2.0.0")
	s.expect(command, "")
	s.confirmed(command)
}

func TestUpdateIsNamedOnlyOnceItIsHealthy(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	command := s.update()
	s.mute.Store(true)
	s.expect(command, "")
	s.runs("2.0.0")
	check(t, c.SetReaderResponding(s.reader, false))
	s.mute.Store(false)
	s.status("trusted clock", (*wire.Status).GetClockTrusted)
	s.expect(s.update(), "busy")
	for range 3 { // These span several of its health checks.
		if status := s.report(); status.StartedBy != nil {
			t.Fatal("a version that lost a reader was confirmed")
		}
	}
	check(t, c.SetReaderResponding(s.reader, true))
	s.confirmed(command)
}

func TestRollbackIsToldAfterEachConnection(t *testing.T) {
	s := newServer(t)
	c := s.ready()
	command := s.update(func(u *wire.Update) { u.Version = "broken" })
	s.expect(command, "")
	for range 2 {
		result := next(s, "rollback", (*wire.Up).GetResult)
		if result.Refusal != wire.RefusedRolledBack || !bytes.Equal(result.Id, command.Id) {
			t.Fatalf("result = %v", result)
		}
		if status := s.report(); status.FirmwareVersion != "1.0.0" || status.StartedBy != nil {
			t.Fatalf("status = %v", status)
		}
		c.SetUplink(false)
		c.SetUplink(true)
	}
}

// The firmware package cuts the power between the single writes of these steps.
func TestPowerCutDuringAnUpdateKeepsRightsAndOutbox(t *testing.T) {
	for name, step := range map[string]struct {
		reach   func(*server, *sim.Cabinet, *wire.Command)
		version string
	}{
		"download": {version: "1.0.0", reach: func(s *server, _ *sim.Cabinet, command *wire.Command) {
			s.stall.Store(true)
			s.expect(command, "")
			partial := filepath.Join(s.dir, "firmware", fmt.Sprintf("%x.partial", command.GetUpdate().Sha256))
			for deadline := time.Now().Add(patience); time.Now().Before(deadline); s.report() {
				if info, err := os.Stat(partial); err == nil && info.Size() > 0 {
					return
				}
			}
		}},
		"trial": {version: "2.0.0", reach: func(s *server, _ *sim.Cabinet, command *wire.Command) {
			s.mute.Store(true)
			s.expect(command, "")
			s.runs("2.0.0")
		}},
		"confirmed": {version: "2.0.0", reach: func(s *server, _ *sim.Cabinet, command *wire.Command) {
			s.expect(command, "")
			s.confirmed(command)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			c := s.ready()
			s.present(c, access.ReasonGranted)
			stream, command := s.batch().Stream, s.update()
			step.reach(s, c, command)
			c.PowerCut()
			next(s, "will", (*wire.Up).GetFarewell)

			s.mute.Store(true)
			s.stall.Store(false)
			s.present(s.start(nil), access.ReasonGranted)
			s.runs(step.version)
			s.mute.Store(false)
			if batch := s.batch(); !bytes.Equal(batch.Stream, stream) || len(batch.Events) != 1 {
				t.Fatalf("the first batch is %v", batch)
			}
			if name == "download" {
				command = s.update()
				s.expect(command, "")
			}
			s.pulse(&wire.Pulse{Report: true})
			s.confirmed(command)
			if name == "download" && s.asked.Load() != fmt.Sprintf("bytes=%d-", len(image)/2) {
				t.Errorf("the second download asked for %q", s.asked.Load())
			}
		})
	}
}
