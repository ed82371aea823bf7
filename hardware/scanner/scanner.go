// Package scanner reads QR codes from a scanner that is a serial device or acts
// as a keyboard. The scanner must end each code with Enter or Tab.
//
// # Guarantees
//
//   - A code is presented whole or not at all: one that is too long, unfinished,
//     or has a key that its layout lacks, is a fault.
//   - A keyboard is read with its own [Layout], never the host's, and is grabbed,
//     so that a printed code cannot type into the board's console.
//   - A [Scanner] outlives its device being absent or unplugged.
//
// The package has never met a physical scanner.
package scanner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.bug.st/serial"

	"wardn/hardware/card"
	"wardn/hardware/card/driver"
)

// Kind is how a scanner is attached.
type Kind string

// The kinds.
const (
	Serial   Kind = "serial"
	Keyboard Kind = "keyboard"
)

// Config describes a scanner.
type Config struct {
	Kind Kind
	// Device is best a path under /dev/serial/by-id or /dev/input/by-id, which
	// stays the same when the scanner is plugged in again.
	Device string
	// Baud is for a serial scanner, and is 9600 if zero.
	Baud int
	// Layout is the one that a keyboard scanner is set to. It has no default.
	Layout Layout
	// MaxLength is the longest code in bytes, and is [card.MaxQR] if zero.
	MaxLength int

	Present driver.Present
	Health  driver.Health
}

// Check says what is wrong with the settings. It does not look at callbacks.
func (c Config) Check() error {
	switch {
	case c.Kind != Serial && c.Kind != Keyboard:
		return fmt.Errorf("the scanner's kind is %q, not %s or %s", c.Kind, Serial, Keyboard)
	case c.Device == "":
		return errors.New("the scanner has no device")
	case c.Baud < 0:
		return errors.New("the scanner's speed is negative")
	case c.Kind == Keyboard && layouts[c.Layout] == nil:
		return fmt.Errorf("the scanner's layout is %q, not one of %v", c.Layout, Layouts())
	case c.MaxLength < 0 || c.MaxLength > card.MaxQR:
		return fmt.Errorf("the scanner's length limit is not between 1 and %d", card.MaxQR)
	}
	return nil
}

// source is an open scanner.
type source interface {
	io.Closer
	// read adds what has come to the code, and reports whether anything came
	// within readWait.
	read(*code) (bool, error)
}

const (
	// readWait bounds how long a scanner takes to stop.
	readWait = 100 * time.Millisecond
	// quietReads is how many empty reads in a row show that a code is unfinished.
	quietReads = 10
)

// Scanner is one scanner.
type Scanner struct {
	config Config
	report *driver.Reporter
	open   func(Config) (source, error)
}

// New returns a scanner that is not yet running.
func New(c Config) (*Scanner, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Present == nil {
		return nil, errors.New("the scanner has no Present callback")
	}
	s := &Scanner{config: c, report: driver.NewReporter(c.Health), open: openSerial}
	if c.Kind == Keyboard {
		s.open = openKeyboard
	}
	return s, nil
}

// Run reads until ctx ends, and returns with the device closed.
func (s *Scanner) Run(ctx context.Context) { driver.Keep(ctx, s.report.Down, s.listen) }

func (s *Scanner) listen(ctx context.Context) error {
	device, err := s.open(s.config)
	if err != nil {
		return fmt.Errorf("the scanner %s cannot be opened: %w", s.config.Device, err)
	}
	defer device.Close()
	s.report.Up()
	code := s.newCode()
	for quiet := 0; ctx.Err() == nil; quiet++ {
		came, err := device.read(code)
		switch {
		case err != nil:
			return fmt.Errorf("the scanner %s failed: %w", s.config.Device, err)
		case came:
			quiet = 0
		case quiet == quietReads:
			code.abandon()
		}
	}
	return nil
}

func (s *Scanner) newCode() *code {
	return &code{limit: cmp.Or(s.config.MaxLength, card.MaxQR), report: s.report, present: s.config.Present}
}

// code gathers one scan at a time.
type code struct {
	limit   int
	report  *driver.Reporter
	present driver.Present

	text    []byte
	spoiled error
}

func (c *code) add(text []byte) {
	for _, b := range text {
		switch {
		case b == '\r' || b == '\n' || b == '\t':
			c.end()
		case len(c.text) == c.limit:
			c.spoil(fmt.Errorf("a code longer than %d bytes was refused", c.limit))
		default:
			c.text = append(c.text, b)
		}
	}
}

// spoil refuses the scan in progress, up to its end.
func (c *code) spoil(why error) { c.spoiled = cmp.Or(c.spoiled, why) }

func (c *code) abandon() {
	if len(c.text) > 0 {
		c.spoil(errors.New("a code had no end: set the scanner to send Enter after each"))
	}
	c.end()
}

func (c *code) end() {
	text, spoiled := string(c.text), c.spoiled
	c.text, c.spoiled = c.text[:0], nil
	if text == "" && spoiled == nil {
		return
	}
	credential, err := card.QR(text)
	if err = cmp.Or(spoiled, err); err != nil {
		c.report.Fault(err)
		return
	}
	_, _ = c.report.Present(c.present, credential) // There is no way to show the decision.
}

type serialScanner struct {
	serial.Port
	chunk [256]byte
}

func openSerial(c Config) (source, error) {
	port, err := serial.Open(c.Device, &serial.Mode{BaudRate: cmp.Or(c.Baud, 9600)})
	if err != nil {
		return nil, err
	}
	// A code that was scanned while nothing listened must not open the door now.
	if err := cmp.Or(port.ResetInputBuffer(), port.SetReadTimeout(readWait)); err != nil {
		port.Close()
		return nil, err
	}
	return &serialScanner{Port: port}, nil
}

func (s *serialScanner) read(c *code) (bool, error) {
	n, err := s.Read(s.chunk[:])
	c.add(s.chunk[:n])
	return n > 0, err
}
