package cabinet

import (
	"errors"
	"time"

	"wardn/hardware/store"
	"wardn/transport/wire"
)

const (
	// housekeepingInterval bounds how much time a power cut can take back.
	housekeepingInterval = time.Minute
	// verifyInterval is how often all of zone state is read, since flash decays
	// where nothing looks.
	verifyInterval = 24 * time.Hour
)

// tend looks after the store until the run ends.
func (c *Cabinet) tend() {
	ticker := time.NewTicker(housekeepingInterval)
	defer ticker.Stop()
	var verifyAt time.Time
	for {
		select {
		case <-ticker.C:
		case <-c.running.Done():
			return
		}
		if err := c.keepHouse(); err != nil {
			c.log.Error("store not tidied", "err", err)
		}
		if time.Now().Before(verifyAt) {
			continue
		}
		finished, err := c.store.Zone.Verify()
		if finished {
			verifyAt = time.Now().Add(verifyInterval)
		}
		if errors.Is(err, store.ErrDamaged) {
			c.noteDamage(err)
			c.reload()
			c.Link.StatusChanged()
		}
	}
}

func (c *Cabinet) keepHouse() error {
	err := c.store.SaveTime(c.clock.Reading())
	if now, trusted := c.clock.Now(); trusted {
		err = errors.Join(err, c.store.Tidy(now))
	}
	return err
}

func (c *Cabinet) noteDamage(err error) {
	c.log.Error("zone state damaged", "err", err)
	c.note("error", "The cabinet's copy of its rights was damaged, and it has asked for a snapshot. Its disk may be failing.")
}

func (c *Cabinet) note(level, sentence string) {
	if _, err := c.Link.Record(&wire.Event{Kind: wire.EventNote, Level: level, Text: sentence}); err != nil {
		c.log.Error("event lost", "kind", wire.EventNote, "err", err)
	}
}

// Probe returns once the doors and the disk have answered, and so not at all if
// either is stuck.
func (c *Cabinet) Probe() {
	c.Doors.Status()
	c.store.Outbox.Backlog()
	_ = c.store.Zone.Read(func(store.View) {})
}
