package gpio

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/warthog618/go-gpiocdev"

	"wardn/hardware/card/driver"
)

// Coil is the state of a relay.
type Coil string

// The states.
const (
	Energised   Coil = "energised"
	Deenergised Coil = "deenergised"
)

// RelayConfig describes a relay.
type RelayConfig struct {
	Line Line
	// AtClose is the state that the relay takes when it stops running, and has
	// before the first Set.
	AtClose Coil
	Health  driver.Health
}

// Check says what is wrong with the settings.
func (c RelayConfig) Check() error {
	if c.AtClose != Energised && c.AtClose != Deenergised {
		return fmt.Errorf("the state at close of the relay on %s is %q, not %s or %s", c.Line, c.AtClose, Energised, Deenergised)
	}
	return c.Line.Check()
}

// Relay is an output. It is safe for concurrent use.
type Relay struct {
	config RelayConfig
	report *driver.Reporter
	claim  func(value int) (pin, error)

	mu        sync.Mutex
	pin       pin // nil while the line is not held
	energised bool
}

// NewRelay returns a relay that is not yet running.
func NewRelay(c RelayConfig) (*Relay, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return &Relay{
		config: c, report: driver.NewReporter(c.Health), energised: c.AtClose == Energised,
		claim: func(value int) (pin, error) { return c.Line.claim(gpiocdev.AsOutput(value)) },
	}, nil
}

// Set switches the relay before it returns. If the line is not held it returns
// an error, and the last state that was set is taken as soon as it is.
func (r *Relay) Set(energised bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.energised = energised
	return r.write(energised)
}

func (r *Relay) write(energised bool) error {
	line := r.config.Line
	if r.pin == nil {
		return fmt.Errorf("GPIO %s is not available", line)
	}
	if err := r.pin.SetValue(line.value(energised)); err != nil {
		return line.failed(err)
	}
	return nil
}

// Run holds the line until ctx ends, and leaves the relay in its state at close.
func (r *Relay) Run(ctx context.Context) { driver.Keep(ctx, r.report.Down, r.hold) }

func (r *Relay) hold(ctx context.Context) error {
	err := r.locked(func() (err error) {
		r.pin, err = r.claim(r.config.Line.value(r.energised))
		return err
	})
	if err != nil {
		return err
	}
	r.report.Up()
	for err == nil && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(checkInterval):
			err = r.locked(func() error { return r.write(r.energised) })
		}
	}
	if unrested := r.locked(r.release); unrested != nil && err == nil {
		r.report.Fault(fmt.Errorf("a relay did not take its state at close: %w", unrested))
	}
	return err
}

func (r *Relay) release() error {
	err := r.write(r.config.AtClose == Energised)
	r.pin.Close()
	r.pin = nil
	return err
}

func (r *Relay) locked(do func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return do()
}
