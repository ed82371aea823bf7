// Package wiegand reads cards and keys from a Wiegand reader on two GPIO lines.
// It needs Linux 5.10 or later.
//
// # Guarantees
//
//   - A frame ends at a silence, never at a length, so the start of a longer
//     card is not taken for a shorter one.
//   - A frame that does not fit the reader's settings is a fault, and presents nothing.
//   - A [Reader] outlives its chip being absent or unplugged.
//
// Wiegand is one-way and unprotected: responding means only that the lines are
// held, and whoever reaches the cable can read and replay cards. The package has
// never met a physical reader.
package wiegand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warthog618/go-gpiocdev"

	"wardn/hardware/card"
	"wardn/hardware/card/driver"
)

// Config describes a reader.
type Config struct {
	// Chip is a name such as gpiochip0, or a path. D0 and D1 are offsets on it.
	Chip   string
	D0, D1 int
	// Inverted is for an interface, such as an optocoupler, whose pulses are high.
	Inverted bool
	Card     card.Decoder
	Keypad   Keypad
	// Gap is the silence that ends a frame, and so adds to every card's wait. It
	// is 8 ms if zero, which suits the usual 1 or 2 ms between bits.
	Gap time.Duration

	Present driver.Present
	Health  driver.Health
}

// Check says what is wrong with the settings. It does not look at callbacks.
func (c Config) Check() error {
	switch _, known := keyBits[c.Keypad]; {
	case c.Chip == "":
		return errors.New("the Wiegand reader has no GPIO chip")
	case c.D0 < 0 || c.D1 < 0 || c.D0 == c.D1:
		return fmt.Errorf("D0 and D1 must be two GPIO offsets, not %d and %d", c.D0, c.D1)
	case !known:
		return fmt.Errorf("the keypad is %q, not %s or %s", c.Keypad, Keypad4, Keypad8)
	case c.Gap != 0 && (c.Gap < time.Millisecond || c.Gap > 100*time.Millisecond):
		return errors.New("the gap between Wiegand frames is not between 1 and 100 ms")
	}
	return c.Card.Check()
}

// lines is the claimed pair. Tests have no chip, and bring their own.
type lines interface {
	Values([]int) error
	Close() error
}

// Reader is one Wiegand reader.
type Reader struct {
	config Config
	report *driver.Reporter
	claim  func(func(pulse)) (lines, error)
	keypad card.Keypad
}

// New returns a reader that is not yet running.
func New(c Config) (*Reader, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Present == nil {
		return nil, errors.New("the Wiegand reader has no Present callback")
	}
	c.Gap = cmp.Or(c.Gap, 8*time.Millisecond)
	return &Reader{config: c, report: driver.NewReporter(c.Health), claim: c.claim}, nil
}

// backlog is how many pulses may wait, in the kernel and again here.
const backlog = 4 * maxBits

func (c Config) claim(pulsed func(pulse)) (lines, error) {
	edge := gpiocdev.WithFallingEdge
	if c.Inverted {
		edge = gpiocdev.WithRisingEdge
	}
	return gpiocdev.RequestLines(c.Chip, []int{c.D0, c.D1},
		gpiocdev.WithConsumer("wardn"), gpiocdev.AsInput, gpiocdev.WithPullUp, edge, gpiocdev.WithEventBufferSize(backlog),
		gpiocdev.WithEventHandler(func(e gpiocdev.LineEvent) { pulsed(pulse{one: e.Offset == c.D1, at: e.Timestamp}) }))
}

// Run reads until ctx ends.
func (r *Reader) Run(ctx context.Context) { driver.Keep(ctx, r.report.Down, r.listen) }

func (r *Reader) listen(ctx context.Context) error {
	c := r.config
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pulses := make(chan pulse, backlog)
	held, err := r.claim(func(p pulse) {
		select {
		case pulses <- p:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return fmt.Errorf("GPIO lines %d and %d of %s cannot be claimed: %w", c.D0, c.D1, c.Chip, err)
	}
	defer held.Close()
	defer stop() // Close waits for the handler, so that is let go first.
	r.report.Up()

	frames := assembler{gap: c.Gap}
	quiet := time.NewTimer(time.Second)
	defer quiet.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case p := <-pulses:
			r.receive(frames.add(p))
			quiet.Reset(c.Gap)
		case <-quiet.C:
			if len(pulses) > 0 { // The silence was this goroutine's, not the reader's.
				continue
			}
			r.receive(frames.end())
			// The kernel does not announce that a chip has gone.
			if err := held.Values(make([]int, 2)); err != nil {
				return fmt.Errorf("GPIO lines %d and %d of %s failed: %w", c.D0, c.D1, c.Chip, err)
			}
			quiet.Reset(time.Second)
		}
	}
}

func (r *Reader) receive(b burst) {
	if len(b) == 0 {
		return
	}
	if err := r.decode(b); err != nil {
		r.keypad.Clear()
		r.report.Fault(err)
	}
}

func (r *Reader) decode(b burst) error {
	bits, err := b.bits()
	if err != nil {
		return err
	}
	if len(bits) != keyBits[r.config.Keypad] {
		r.keypad.Clear()
		badge, err := r.config.Card.Decode(bits)
		if err == nil {
			_, _ = r.report.Present(r.config.Present, badge) // There is no way to show the decision.
		}
		return err
	}
	key, err := decodeKey(bits)
	if err != nil {
		return err
	}
	pin, ok, err := r.keypad.Press(key, time.Time{}.Add(b[0].at))
	if ok {
		_, _ = r.report.Present(r.config.Present, pin)
	}
	return err
}
