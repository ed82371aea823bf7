// Package gpio drives relays and reads contacts, buttons and alarm inputs on
// Linux's GPIO character device. It needs Linux 5.10 or later.
//
// # Guarantees
//
//   - No level is assumed: a line's active level, and the state that a relay
//     rests in, are settings with no default.
//   - A relay's line is claimed already at its wanted level, so it never pulses
//     at the start.
//   - Relays and inputs outlive their chip being absent or unplugged.
//
// Once a line is released, or the program is killed, its level is up to the
// board: some keep it and some let it float. Only the wiring can settle what a
// lock does then.
//
// The package has never met a physical GPIO chip.
package gpio

import (
	"errors"
	"fmt"
	"time"

	"github.com/warthog618/go-gpiocdev"
)

// Level is a voltage on a line.
type Level string

// The levels.
const (
	High Level = "high"
	Low  Level = "low"
)

// Line is one pin.
type Line struct {
	// Chip is a name such as gpiochip0, or a path.
	Chip   string
	Offset int
	// Active is the level at which a relay is energised or an input is on.
	Active Level
}

func (l Line) String() string { return fmt.Sprintf("line %d of %s", l.Offset, l.Chip) }

// Check says what is wrong with the settings.
func (l Line) Check() error {
	switch {
	case l.Chip == "":
		return errors.New("the GPIO line has no chip")
	case l.Offset < 0:
		return fmt.Errorf("the GPIO offset %d is negative", l.Offset)
	case l.Active != High && l.Active != Low:
		return fmt.Errorf("the active level of %s is %q, not high or low", l, l.Active)
	}
	return nil
}

// value is the line's electrical value in a state.
func (l Line) value(active bool) int {
	if active == (l.Active == High) {
		return 1
	}
	return 0
}

// checkInterval is how often a quiet line is tried, since the kernel does not
// announce that a chip has gone.
const checkInterval = time.Second

// pin is a claimed line. Tests have no chip, and bring their own.
type pin interface {
	Value() (int, error)
	SetValue(int) error
	Close() error
}

func (l Line) claim(options ...gpiocdev.LineReqOption) (pin, error) {
	line, err := gpiocdev.RequestLine(l.Chip, l.Offset, append(options, gpiocdev.WithConsumer("wardn"))...)
	if err != nil {
		return nil, fmt.Errorf("GPIO %s cannot be claimed: %w", l, err)
	}
	return line, nil
}

func (l Line) failed(err error) error { return fmt.Errorf("GPIO %s failed: %w", l, err) }
