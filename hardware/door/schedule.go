package door

import (
	"time"

	"wardn/access"
)

// FollowClock brings the doors that unlock on a schedule into line with the
// clock. It is called when the clock has been set, and calls itself each minute.
func (c *Controller) FollowClock() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.applyModes()
}

// applyModes puts each door in the mode that its gate has now.
func (c *Controller) applyModes() {
	now, trusted := c.cfg.Now()
	scheduled := false
	for id, d := range c.doors {
		scheduled = scheduled || d.gate.Unlock != nil
		if mode := d.gate.ModeAt(now, trusted); mode != d.mode {
			if d.mode == "" && mode != access.ModeUnlocked && !d.fire {
				c.cfg.Driver.SetLock(id, false) // A crash may have left it released.
			}
			d.mode = mode
			c.settle(d)
		}
	}
	if c.nextMinute != nil {
		c.nextMinute.Stop()
	}
	// Periods begin and end on whole minutes, and so do changes of the wall clock.
	if scheduled {
		c.nextMinute = time.AfterFunc(now.Truncate(time.Minute).Add(time.Minute).Sub(now), c.FollowClock)
	}
}
