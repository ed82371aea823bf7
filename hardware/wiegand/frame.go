package wiegand

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"wardn/hardware/card"
)

const (
	maxBits = 256
	// minInterval is a quarter of the shortest time that Wiegand allows between two bits.
	minInterval = 50 * time.Microsecond
)

// pulse is a falling edge on D0 or D1, with the kernel's timestamp.
type pulse struct {
	one bool
	at  time.Duration
}

// burst is the pulses between two silences.
type burst []pulse

// assembler splits pulses into bursts by their timestamps, so it gives the same
// frames however late it is run.
type assembler struct {
	gap     time.Duration
	current burst
	latest  time.Duration
}

// add returns the burst before p, if p begins a new one.
func (a *assembler) add(p pulse) (ended burst) {
	if p.at-a.latest >= a.gap {
		ended = a.end()
	}
	a.latest = max(a.latest, p.at)
	if len(a.current) <= maxBits {
		a.current = append(a.current, p)
	}
	return ended
}

// end returns the burst so far.
func (a *assembler) end() burst {
	ended := a.current
	a.current = nil
	return ended
}

func (b burst) bits() (card.Bits, error) {
	if len(b) > maxBits {
		return nil, fmt.Errorf("more than %d pulses came without a pause: the Wiegand cable picks up noise", maxBits)
	}
	// The kernel keeps the order of one line's edges, but not that between two lines.
	slices.SortStableFunc(b, func(p, q pulse) int { return cmp.Compare(p.at, q.at) })
	bits := make(card.Bits, len(b))
	for i, p := range b {
		if i > 0 && p.at-b[i-1].at < minInterval {
			return nil, errors.New("two Wiegand pulses came at once: D0 and D1 may touch, or the cable picks up noise")
		}
		bits[i] = p.one
	}
	return bits, nil
}

// Keypad is how a reader sends one key.
type Keypad string

// The kinds of keypad.
const (
	NoKeypad Keypad = ""
	// Keypad4 sends a key's number: 0 to 9, then * and #.
	Keypad4 Keypad = "4bit"
	// Keypad8 sends that number's complement before it.
	Keypad8 Keypad = "8bit"
)

var keyBits = map[Keypad]int{NoKeypad: 0, Keypad4: 4, Keypad8: 8}

// decodeKey reads a burst of 4 or 8 bits.
func decodeKey(bits card.Bits) (byte, error) {
	const keys = "0123456789*#"
	n := bits.Uint()
	if len(bits) == 8 && n>>4 != ^n&0xF {
		return 0, errors.New("a key's two halves do not agree, so the PIN was cleared: check the cable and its ground")
	}
	if n &= 0xF; n < uint64(len(keys)) {
		return keys[n], nil
	}
	return 0, errors.New("the keypad sent an unknown key, so the PIN was cleared: D0 and D1 may be swapped")
}
