package rig

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"wardn/bench/measure"
	"wardn/hardware/uplink"
	"wardn/transport/client"
)

// Cabinet is a cabinet that speaks the real protocol from memory. Index is its
// place in the estate.
type Cabinet struct {
	ID       uuid.UUID
	Index    int
	Zone     *Zone
	Doors    [doorsPerCabinet]Door
	Identity client.Identity
	// Link is set by [Estate.Connect].
	Link *uplink.Link
	up   atomic.Bool
}

// Up reports whether the cabinet has a connection on which the server has answered.
func (c *Cabinet) Up() bool { return c.up.Load() }

// WiringRecords counts the records of a zone's state that are not rights.
func (z *Zone) WiringRecords() uint64 { return uint64(len(z.Cabinets)) * doorsPerCabinet * 2 }

func (s *Server) enrol(ctx context.Context, c *Cabinet) error {
	answer, err := s.Send(ctx, c.Zone.Tenant.Key, "POST", "/devices/"+c.ID.String()+"/enrolment-tokens", nil)
	if err != nil {
		return err
	}
	key, err := client.NewKey()
	if err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		c.Identity, err = client.Enrol(ctx, s.URL, answer.Get("token").Str, key)
		refusal, refused := errors.AsType[*client.RefusedError](err)
		if !refused || !refusal.Temporary() || attempt == maxRefusals {
			return err
		}
		s.waitOut(ctx, max(refusal.RetryAfter, time.Second))
	}
}

// Connect starts every cabinet, and waits until each holds its zone's state.
// configure may be nil. The function returned stops them, also after an error.
func (e *Estate) Connect(ctx context.Context, progress *measure.Progress, configure func(*Cabinet, *uplink.Config)) (stop func(), err error) {
	progress.Say("Connecting cabinets (%v)", len(e.Cabinets))
	running, cancel := context.WithCancel(ctx)
	var links sync.WaitGroup
	var connected atomic.Int64
	defer progress.Watch("cabinets connected", connected.Load)()
	return func() { cancel(); links.Wait() }, Parallel(ctx, e.Cabinets, func(ctx context.Context, c *Cabinet) error {
		cfg := uplink.Config{Identity: c.Identity}
		if configure != nil {
			configure(c, &cfg)
		}
		var failure atomic.Pointer[error]
		changed := make(chan struct{}, 1)
		signal := func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		cfg.Hooks.Synced = signal
		connection := cfg.Hooks.Connected
		cfg.Hooks.Connected = func(up bool) {
			if c.up.Store(up); connection != nil {
				connection(up)
			}
			signal()
		}
		cfg.Hooks.Failed = func(err error) { failure.Store(&err) }
		c.Link = uplink.New(cfg)
		links.Go(func() { c.Link.Run(running) })

		timeout := time.After(patience)
		for !c.Up() || c.Link.State().Records < c.Zone.WiringRecords() {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			case <-timeout:
				if err := failure.Load(); err != nil {
					return fmt.Errorf("connect a cabinet to %s: %w", c.Identity.BrokerURL, *err)
				}
				return fmt.Errorf("cabinet %s did not get its zone's state within %v", c.ID, patience)
			}
		}
		connected.Add(1)
		return nil
	})
}

// ErrStalled is returned by [Drain] when work stays undone.
var ErrStalled = errors.New("nothing has moved for a minute")

// Drain waits until some outstanding work is down to zero. It looks at the given
// interval, and gives up if the amount stops falling.
func Drain(ctx context.Context, interval time.Duration, outstanding func() int64) error {
	least, movedAt := outstanding(), time.Now()
	for ticks := time.Tick(interval); least > 0; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
		if now := outstanding(); now < least {
			least, movedAt = now, time.Now()
		} else if time.Since(movedAt) > patience {
			return ErrStalled
		}
	}
	return nil
}
