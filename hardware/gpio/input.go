package gpio

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/warthog618/go-gpiocdev"

	"wardn/hardware/card/driver"
)

// Pull is the resistor that holds an input while its contact is open.
type Pull string

// The pulls. With none given the line keeps the board's.
const (
	PullUp   Pull = "up"
	PullDown Pull = "down"
	PullNone Pull = "none"
)

var biases = map[Pull]gpiocdev.LineBias{
	"":       gpiocdev.WithBiasAsIs,
	PullUp:   gpiocdev.WithPullUp,
	PullDown: gpiocdev.WithPullDown,
	PullNone: gpiocdev.WithBiasDisabled,
}

// InputConfig describes a door contact, an exit button or an alarm input.
type InputConfig struct {
	Line Line
	Pull Pull
	// Debounce is how long the line must be still before its state counts. It is
	// 20 ms if zero.
	Debounce time.Duration
	// Changed is called with the first state, so that an alarm that is already
	// on is heard, and then on each change. While the chip is absent the last
	// state stands.
	Changed func(active bool)
	Health  driver.Health
}

// Check says what is wrong with the settings. It does not look at callbacks.
func (c InputConfig) Check() error {
	if _, ok := biases[c.Pull]; !ok {
		return fmt.Errorf("the pull of %s is %q, not up, down or none", c.Line, c.Pull)
	}
	if c.Debounce < 0 || c.Debounce > time.Second {
		return fmt.Errorf("the debounce time of %s is not between zero and a second", c.Line)
	}
	return c.Line.Check()
}

// Input is a debounced input.
type Input struct {
	config InputConfig
	report *driver.Reporter
	claim  func(edge func()) (pin, error)

	known, active bool
}

// NewInput returns an input that is not yet running.
func NewInput(c InputConfig) (*Input, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Changed == nil {
		return nil, fmt.Errorf("the input on %s has no Changed callback", c.Line)
	}
	c.Debounce = cmp.Or(c.Debounce, 20*time.Millisecond)
	claim := func(edge func()) (pin, error) {
		return c.Line.claim(gpiocdev.AsInput, biases[c.Pull], gpiocdev.WithBothEdges,
			gpiocdev.WithEventHandler(func(gpiocdev.LineEvent) { edge() }))
	}
	return &Input{config: c, report: driver.NewReporter(c.Health), claim: claim}, nil
}

// Run watches the line until ctx ends.
func (in *Input) Run(ctx context.Context) { driver.Keep(ctx, in.report.Down, in.watch) }

// maxChatter is how long a line may keep moving before that is a fault.
const maxChatter = 3 * time.Second

func (in *Input) watch(ctx context.Context) error {
	line := in.config.Line
	edges := make(chan struct{}, 1)
	pin, err := in.claim(func() {
		select {
		case edges <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer pin.Close()
	in.report.Up()

	// A state counts when two readings, a debounce time apart and with no edge
	// between them, agree. Reading a quiet line too makes up for a missed edge.
	var candidate bool
	settled := time.Now()
	for waited := false; ; {
		value, err := pin.Value()
		if err != nil {
			return line.failed(err)
		}
		active, wait := value == line.value(true), in.config.Debounce
		if waited && active == candidate {
			if !in.known || active != in.active {
				in.known, in.active = true, active
				in.config.Changed(active)
			}
			settled, wait = time.Now(), checkInterval
		} else if time.Since(settled) > maxChatter {
			in.report.Fault(fmt.Errorf("GPIO %s does not settle: check its wiring and its pull", line))
		}
		candidate = active
		select {
		case <-ctx.Done():
			return nil
		case <-edges:
			waited = false
		case <-time.After(wait):
			waited = true
		}
	}
}
