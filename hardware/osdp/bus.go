package osdp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"wardn/hardware/card"
	"wardn/hardware/card/driver"
)

// Config describes a bus.
type Config struct {
	Port Port
	// Pause is the rest between two rounds of polls, for readers that cannot
	// keep up. It is 2 ms if zero, and adds to every card's wait.
	Pause   time.Duration
	Readers []Reader
}

// Reader describes one reader on a bus.
type Reader struct {
	Address int
	// Key is the reader's Secure Channel key. With none the reader speaks plain
	// text, which anyone who reaches the cable can read and forge.
	Key  []byte
	Card card.Decoder

	Present driver.Present
	// Tamper, if set, is called with the first known state of the reader's tamper
	// switch, and then on each change.
	Tamper func(open bool)
	Health driver.Health
}

// Check says what is wrong with the settings. It does not look at callbacks.
func (c Config) Check() error {
	if err := c.Port.Check(); err != nil {
		return err
	}
	if len(c.Readers) == 0 {
		return errors.New("the OSDP bus has no reader")
	}
	if c.Pause < 0 || c.Pause > time.Second {
		return errors.New("the pause between OSDP polls is not between zero and a second")
	}
	for i, r := range c.Readers {
		err := cmp.Or(checkAddress(r.Address), r.Card.Check())
		if err == nil && len(r.Key) > 0 {
			err = checkKey(r.Key)
		}
		if err != nil {
			return fmt.Errorf("the OSDP reader at address %d: %w", r.Address, err)
		}
		if slices.ContainsFunc(c.Readers[:i], func(other Reader) bool { return other.Address == r.Address }) {
			return fmt.Errorf("two OSDP readers have the address %d", r.Address)
		}
	}
	return nil
}

// Calling an absent reader holds the bus for as long as its reply is awaited.
// While other readers are in use, these keep that near one part in a hundred.
const (
	callInterval = 2 * time.Second
	briefTimeout = 15 * time.Millisecond
	// patientEvery is how often a call waits in full, for a slow reader's sake.
	patientEvery = 16
)

// Bus polls the readers on one serial port.
type Bus struct {
	port    Port
	pause   time.Duration
	readers []*reader
	// nextCall is when a reader that has failed to connect may next be called.
	nextCall time.Time
}

// New returns a bus that is not yet running.
func New(c Config) (*Bus, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	b := &Bus{port: c.Port, pause: cmp.Or(c.Pause, 2*time.Millisecond)}
	for _, r := range c.Readers {
		if r.Present == nil {
			return nil, fmt.Errorf("the OSDP reader at address %d has no Present callback", r.Address)
		}
		b.readers = append(b.readers, &reader{Reader: r, report: driver.NewReporter(r.Health), signals: make(chan bool, 1)})
	}
	return b, nil
}

// Signal shows granted or denied at a reader, for a decision that was not made
// there. It never blocks, and does nothing if the reader is offline or unknown.
func (b *Bus) Signal(address int, granted bool) {
	for _, r := range b.readers {
		if r.Address == address {
			select {
			case r.signals <- granted:
			default:
			}
		}
	}
}

// Run polls until ctx ends, and returns with the port closed.
func (b *Bus) Run(ctx context.Context) {
	driver.Keep(ctx, func(err error) {
		for _, r := range b.readers {
			r.report.Down(err)
		}
	}, b.poll)
}

func (b *Bus) poll(ctx context.Context) error {
	line, err := b.port.open()
	if err != nil {
		return err
	}
	defer line.port.Close()
	for _, r := range b.readers {
		r.link, r.polled, r.failures, r.notBefore = nil, false, 0, time.Time{}
	}
	for ctx.Err() == nil {
		for _, r := range b.readers {
			if r.link == nil {
				continue
			}
			if err := r.settle(ctx, r.poll(ctx)); err != nil {
				return err
			}
		}
		if err := b.callOne(ctx, line); err != nil {
			return err
		}
		time.Sleep(b.pause)
	}
	return ctx.Err()
}

// callOne tries to connect the offline reader that has waited longest.
func (b *Bus) callOne(ctx context.Context, line *line) error {
	now := time.Now()
	inUse := slices.ContainsFunc(b.readers, func(r *reader) bool { return r.link != nil })
	var next *reader
	for _, r := range b.readers {
		waits := r.link != nil || now.Before(r.notBefore) || inUse && r.failures > 0 && now.Before(b.nextCall)
		if !waits && (next == nil || r.notBefore.Before(next.notBefore)) {
			next = r
		}
	}
	if next == nil {
		return nil
	}
	timeout := line.timeout
	if inUse && next.failures%patientEvery != 0 {
		timeout = min(timeout, briefTimeout)
	}
	err := next.connect(ctx, line, timeout)
	if err != nil {
		b.nextCall = time.Now().Add(callInterval)
	}
	return next.settle(ctx, err)
}
