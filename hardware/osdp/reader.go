package osdp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"wardn/access"
	"wardn/hardware/card"
	"wardn/hardware/card/driver"
	"wardn/hardware/osdp/internal/protocol"
)

const (
	silentRetry = 100 * time.Millisecond
	// refusedRetry is long because a handshake holds the bus, and a wrong key
	// does not mend by itself.
	refusedRetry = 8 * time.Second
	// staleAfter is the longest that a card may have waited in a reader.
	staleAfter = 3 * time.Second
	// maxStatusRun ends the wait for a reader that always has a status to report.
	maxStatusRun = 32
)

// reader is the state of one [Reader]. It belongs to the bus's goroutine.
type reader struct {
	Reader
	report  *driver.Reporter
	signals chan bool

	link   *link // nil while offline
	polled bool  // whether link has carried a poll
	// emptied is whether the reader has given up all that it stored while nobody
	// polled it, which is what counts as online. statusRun counts its other replies.
	emptied   bool
	statusRun int
	heardAt   time.Time
	identity  Identity
	// queue holds the commands to send; the first may be in flight.
	queue  []protocol.Frame
	keypad card.Keypad

	// failures counts the calls since the reader was last online.
	failures  int
	notBefore time.Time

	tamperKnown, tampered bool
}

func (r *reader) connect(ctx context.Context, line *line, timeout time.Duration) error {
	l := &link{line: line, address: byte(r.Address)}
	identity, err := l.greet(ctx, timeout)
	if err == nil && len(r.Key) > 0 {
		err = l.secure(ctx, protocol.Key(r.Key))
	}
	if err != nil {
		return err
	}
	r.link, r.identity, r.emptied, r.statusRun = l, identity, false, 0
	r.queue = []protocol.Frame{{Code: protocol.CmdStatus}}
	r.keypad.Clear()
	select {
	case <-r.signals: // It was meant for a moment that has passed.
	default:
	}
	return nil
}

// settle takes the reader offline if err is its own, and returns err if it is
// the whole bus's.
func (r *reader) settle(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, errPort) || ctx.Err() != nil {
		return err
	}
	wait := silentRetry
	if !r.polled {
		r.failures++
		if !errors.Is(err, errSilent) {
			wait = refusedRetry
		}
	}
	r.link, r.polled, r.notBefore = nil, false, time.Now().Add(wait)
	r.report.Down(fmt.Errorf("the OSDP reader at address %d is offline: %w", r.Address, err))
	return nil
}

// poll makes one exchange, so that a reader in trouble takes turns with the others.
func (r *reader) poll(ctx context.Context) error {
	if len(r.queue) == 0 && len(r.signals) > 0 {
		r.show(<-r.signals)
	}
	if len(r.queue) == 0 {
		r.queue = append(r.queue, protocol.Frame{Code: protocol.CmdPoll})
	}
	command := r.queue[0]
	reply, err := r.link.try(ctx, command, r.link.line.timeout)
	if errors.Is(err, errAgain) {
		return nil
	}
	if err != nil {
		return err
	}
	r.queue = r.queue[1:]
	if reply.Code == protocol.ReplyNAK {
		refusal := fmt.Errorf("the reader refused the OSDP command 0x%02X (%s)", command.Code, describe(reply))
		switch {
		case isNAK(reply, protocol.NAKSecurity):
			return errors.New("it demands a Secure Channel that is not open: check that its key is set")
		case command.Code == protocol.CmdPoll:
			return refusal
		}
		r.report.Fault(refusal)
		return nil
	}
	if command.Code == protocol.CmdPoll {
		r.polled, r.failures = true, 0
	}
	if r.stale(command, reply) {
		r.keypad.Clear()
		r.report.Fault(errors.New("the reader had stored a card or keys while it was not polled, which were ignored"))
		return nil
	}
	if err := r.receive(reply); err != nil {
		r.report.Fault(err)
		r.show(false)
	}
	return nil
}

// stale reports whether a reply is a card or keys from before the reader was
// last found empty. Whoever presented those may have left long ago.
func (r *reader) stale(command, reply protocol.Frame) bool {
	if time.Since(r.heardAt) > staleAfter {
		r.emptied, r.statusRun = false, 0
	}
	r.heardAt = time.Now()
	switch {
	case r.emptied:
	case reply.Code == protocol.ReplyCard || reply.Code == protocol.ReplyKeys:
		r.statusRun = 0
		return true
	case command.Code == protocol.CmdPoll:
		if r.statusRun++; reply.Code == protocol.ReplyACK || r.statusRun == maxStatusRun {
			r.emptied = true
			r.report.Up()
		}
	}
	return false
}

// receive acts on a reply, and returns why something presented was refused.
func (r *reader) receive(reply protocol.Frame) error {
	switch d := reply.Data; reply.Code {
	case protocol.ReplyCard:
		r.keypad.Clear()
		// The data is a reader's number, a format, a count of bits, and the bits.
		if len(d) < 4 || int(binary.LittleEndian.Uint16(d[2:])) > 8*len(d[4:]) {
			return errors.New("the reader sent a card report that is cut short")
		}
		badge, err := r.Card.Decode(card.Bytes(d[4:]...)[:binary.LittleEndian.Uint16(d[2:])])
		if errors.Is(err, card.ErrSwapped) {
			err = card.ErrParity // This bus has no D0 and D1.
		}
		if err != nil {
			return err
		}
		r.present(badge)
	case protocol.ReplyCardText:
		return errors.New("the reader sent a card as text: set it to send raw bits")
	case protocol.ReplyKeys:
		// The data is a reader's number, a count of keys, and the keys.
		if len(d) < 2 || int(d[1]) != len(d[2:]) {
			r.keypad.Clear()
			return errors.New("the reader sent a keypad report of the wrong length")
		}
		return r.press(d[2:])
	case protocol.ReplyStatus:
		if len(d) == 0 {
			return nil
		}
		open := d[0] != 0
		if r.Tamper != nil && (!r.tamperKnown || open != r.tampered) {
			r.Tamper(open)
		}
		r.tamperKnown, r.tampered = true, open
	}
	return nil
}

func (r *reader) press(keys []byte) error {
	for _, key := range keys {
		switch key {
		case protocol.KeyStar:
			key = '*'
		case protocol.KeyHash:
			key = '#'
		}
		pin, ok, err := r.keypad.Press(key, time.Now())
		if err != nil {
			return err
		}
		if ok {
			r.present(pin)
		}
	}
	return nil
}

func (r *reader) present(c access.Credential) {
	decision, err := r.report.Present(r.Present, c)
	r.show(err == nil && decision.Reason.Opens())
}

// show queues two seconds of green and a beep, or of flashing red and three
// beeps, in place of any feedback that still waits. The reader ends both by itself.
func (r *reader) show(granted bool) {
	const off, red, green = 0, 1, 2
	const temporary, tone, tenths = 2, 2, 20
	lit, unlit, beeps := byte(red), byte(off), byte(3)
	if granted {
		lit, unlit, beeps = green, green, 1
	}
	r.queue = nil
	if r.identity.LED {
		// The last five bytes leave the LED's permanent setting as it is.
		led := []byte{0, 0, temporary, 2, 2, lit, unlit, tenths, 0, 0, 0, 0, 0, 0}
		r.queue = append(r.queue, protocol.Frame{Code: protocol.CmdLED, Data: led})
	}
	if r.identity.Buzzer {
		r.queue = append(r.queue, protocol.Frame{Code: protocol.CmdBuzzer, Data: []byte{0, tone, 1, 1, beeps}})
	}
}
