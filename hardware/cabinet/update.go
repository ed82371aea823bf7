package cabinet

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"wardn/access"
	"wardn/hardware/firmware"
	"wardn/hardware/uplink"
	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	healthInterval = 100 * time.Millisecond
	// tellingSpan is how long the outcome of an update is repeated. Nothing
	// acknowledges it, and the server may have been away.
	tellingSpan = 24 * time.Hour
)

func (c *Cabinet) beginUpdate(command access.ID, update *wire.Update) uplink.Refusal {
	// Without the slash, the path could carry the token to another host.
	if version := update.GetVersion(); version == "" || !access.IsText(version) ||
		len(update.GetSha256()) != sha256.Size || !strings.HasPrefix(update.GetPath(), "/") {
		return refuse(refusedInvalid, "an update needs a version, a SHA-256 digest and a path that begins with /")
	}
	if err := c.checkSignatures(update); err != nil {
		return refuse(refusedSignature, err.Error())
	}
	if _, free := diskSpace(c.cfg.Dir); update.GetSize() > free {
		return refuse(refusedStore, fmt.Sprintf("the firmware needs %d bytes, and %d are free", update.GetSize(), free))
	}
	if !c.busy.CompareAndSwap(false, true) {
		return busy
	}
	c.work.Go(func() {
		if refusal := c.update(command, update); refusal != accepted {
			c.log.Error("update failed", "version", update.GetVersion(), "refusal", refusal.Code, "detail", refusal.Detail)
			c.busy.Store(false)
			c.Link.Fail(command, refusal)
		}
	})
	return accepted
}

func (c *Cabinet) checkSignatures(update *wire.Update) error {
	if err := client.VerifyFirmware(c.Link.Identity(), update); err != nil {
		return err
	}
	key, err := c.store.PublisherKey()
	if err != nil || key == nil {
		return err
	}
	statement := wire.FirmwareStatement(update.GetVersion(), update.GetSha256())
	if len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, statement, update.GetPublisherSignature()) {
		return errors.New("this board takes only firmware that its publisher signed, and this version and digest are not")
	}
	// Else whoever holds the server could bring back a signed release with a known flaw.
	if running := c.cfg.Board.Firmware; firmware.Older(update.GetVersion(), running) {
		return fmt.Errorf("this board takes no version before %s; to go back, have the publisher sign the older program under a later version", running)
	}
	return nil
}

func (c *Cabinet) update(command access.ID, update *wire.Update) uplink.Refusal {
	slots := c.cfg.Board.Slots
	switch err := slots.Fetch(c.running, c.Link.Identity().ServerURL, update); {
	case errors.Is(err, firmware.ErrSize):
		return refuse(refusedSize, err.Error())
	case errors.Is(err, firmware.ErrDigest):
		return refuse(refusedDigest, err.Error())
	case err != nil:
		return refuse(refusedDownload, err.Error())
	}
	release := firmware.Release{Version: update.GetVersion(), SHA256: hex.EncodeToString(update.GetSha256())}
	if err := slots.Install(firmware.Trial{Release: release, Command: command, Readers: c.respondingReaders()}); err != nil {
		return refuse(refusedInstall, err.Error())
	}
	c.log.Info("firmware installed", "version", update.GetVersion())
	c.endRun(EndRestart)
	return accepted
}

func (c *Cabinet) respondingReaders() (n int) {
	_, readers := c.Doors.Status()
	for _, reader := range readers {
		if reader.Responding {
			n++
		}
	}
	return n
}

// openSlots finds out whether this start is a trial.
func (c *Cabinet) openSlots() error {
	if slots := c.cfg.Board.Slots; slots != nil {
		state, err := slots.State()
		if err != nil {
			// The doors matter more, and a trial that is not confirmed is rolled back.
			c.log.Error("firmware state not read", "err", err)
			return nil
		}
		if t := state.Trial; t != nil && t.Version == c.cfg.Board.Firmware {
			c.trial = t
			c.busy.Store(true)
			return nil
		}
		if o := state.Outcome; o != nil && o.Failure == "" && c.startedBy.Load() == nil {
			c.startedBy.Store(&o.Command)
		}
	}
	return c.store.RaiseFormat()
}

// standTrial confirms this version once it has been healthy for long enough:
// in touch with the server, and hearing as many readers as the one before did.
func (c *Cabinet) standTrial() {
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for since := time.Now(); ; {
		select {
		case <-c.running.Done():
			return
		case <-ticker.C:
		}
		if !c.ready.Load() || c.respondingReaders() < c.trial.Readers {
			since = time.Now()
		} else if time.Since(since) >= c.cfg.Board.Probation {
			break
		}
	}
	if _, err := c.cfg.Board.Slots.Confirm(); err != nil {
		c.log.Error("update not confirmed", "err", err)
		return
	}
	if err := c.store.RaiseFormat(); err != nil {
		c.log.Error("store format not raised", "err", err)
	}
	c.log.Info("update confirmed", "version", c.trial.Version)
	c.busy.Store(false)
	c.startedBy.Store(&c.trial.Command)
	c.Link.StatusChanged()
}

// tellOutcome tells the server of a rollback, after a connection is made.
func (c *Cabinet) tellOutcome() {
	if c.cfg.Board.Slots == nil {
		return
	}
	now, _ := c.clock.Now()
	outcome, first, err := c.cfg.Board.Slots.Tell(now, tellingSpan)
	if err != nil {
		c.log.Error("outcome of an update not saved", "err", err)
	}
	if outcome != nil && outcome.Failure != "" {
		c.Link.Fail(outcome.Command, refuse(wire.RefusedRolledBack, outcome.Failure))
		if first {
			c.note("error", "An update was rolled back: "+outcome.Failure+".")
		}
	}
}
