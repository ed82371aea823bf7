package sim

import (
	"context"
	"time"

	"wardn/hardware/cabinet"
	"wardn/hardware/uplink"
)

// ImpairUplink delays each message, in each direction, and loses some.
func (c *Cabinet) ImpairUplink(delay time.Duration, lossPercent int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.impairment = (uplink.Impairment{Delay: delay, LossPercent: lossPercent}); c.program != nil {
		c.program.Link.Impair(c.impairment)
	}
}

// SkewClock sets how far the board's own clock is ahead. The program's time
// follows it only across a restart, and until the server corrects it.
func (c *Cabinet) SkewClock(seconds int64) {
	c.skewSeconds.Store(seconds)
	_ = c.with(func(p *cabinet.Cabinet) error { // A board without power has a clock too.
		p.Link.StatusChanged()
		return nil
	})
}

func (c *Cabinet) systemTime() time.Time {
	now := time.Now
	if c.cfg.SystemTime != nil {
		now = c.cfg.SystemTime
	}
	return now().Add(time.Duration(c.skewSeconds.Load()) * time.Second)
}

// PowerCut stops the cabinet with no farewell and nothing saved. The broker
// sends its will. [Cabinet.PowerOn], or [Start] on the same folder, brings it back.
func (c *Cabinet) PowerCut() {
	c.power.Lock()
	defer c.power.Unlock()
	c.mu.Lock()
	if c.powerOff = true; c.program != nil {
		c.program.Link.SetUp(false)
	}
	c.mu.Unlock()
	c.stop()
	<-c.done
}

// PowerOn starts a cabinet whose power was cut, and returns once its doors work.
func (c *Cabinet) PowerOn() error {
	c.power.Lock()
	defer c.power.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return ErrStopped
	}
	if !c.powerOff {
		return nil
	}
	if c.err = c.boot(); c.err == nil {
		c.powerOff = false
		c.launch(context.Background())
	}
	return c.err
}
