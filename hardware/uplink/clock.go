package uplink

import (
	"sync"
	"time"
)

// maxSleep is the longest that a board is believed to have been switched off.
// A larger jump of its own clock is taken for a fault.
const maxSleep = 400 * 24 * time.Hour

// Reading is a [Clock]'s time and the board's own at the same moment.
type Reading struct {
	Time, System time.Time
}

// Clock is a cabinet's time. It runs on the monotonic clock, so a jump of the
// board's own does not move it, and it is trusted once the server has confirmed
// it. It is safe for concurrent use.
type Clock struct {
	system func() time.Time

	mu      sync.Mutex
	base    time.Time
	since   time.Time
	trusted bool
}

// NewClock carries on from a saved reading, adding the time that the board's
// clock says has passed if that is believable. With a zero reading it starts at
// the board's time.
func NewClock(system func() time.Time, saved Reading) *Clock {
	base := system().Round(0)
	if !saved.Time.IsZero() {
		slept := base.Sub(saved.System)
		if slept < 0 || slept > maxSleep {
			slept = 0
		}
		base = saved.Time.Add(slept).Round(0)
	}
	return &Clock{system: system, base: base, since: time.Now()}
}

// Now returns the time, and whether the server has confirmed it since this start.
func (c *Clock) Now() (now time.Time, trusted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.base.Add(time.Since(c.since)), c.trusted
}

// Reading returns what [NewClock] needs to carry on after a stop.
func (c *Clock) Reading() Reading {
	now, _ := c.Now()
	return Reading{Time: now, System: c.system().Round(0)}
}

// confirm takes a time that the server read during a round trip that has just
// ended. A clock that agrees with it is left alone, so that it does not jitter.
func (c *Clock) confirm(server time.Time, trip time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ahead := c.base.Add(time.Since(c.since)).Sub(server); ahead < 0 || ahead > trip {
		c.base, c.since = server.Add(trip/2), time.Now()
	}
	c.trusted = true
}
