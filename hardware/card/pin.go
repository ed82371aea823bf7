package card

import (
	"errors"
	"fmt"
	"time"

	"wardn/access"
)

const (
	// MaxPIN is the most digits that a PIN has.
	MaxPIN = access.MaxPIN
	// PINTimeout is the longest pause between two keys of one PIN.
	PINTimeout = 5 * time.Second
)

// Keypad collects one keypad's keys into PINs. The zero value is ready.
type Keypad struct {
	digits []byte
	last   time.Time
}

// Press takes a digit, '#', which ends the PIN, or '*', which clears it. It
// returns ok when the key completes a PIN. Digits left for [PINTimeout] are
// forgotten, so that they do not become the start of the next person's PIN.
func (k *Keypad) Press(key byte, at time.Time) (pin access.Credential, ok bool, err error) {
	if at.Sub(k.last) > PINTimeout {
		k.Clear()
	}
	k.last = at
	if '0' <= key && key <= '9' {
		// One digit too many is kept, so that a long entry is refused and not cut.
		if len(k.digits) <= MaxPIN {
			k.digits = append(k.digits, key)
		}
		return pin, false, nil
	}
	defer k.Clear()
	switch {
	case key != '#' && key != '*':
		return pin, false, errors.New("the keypad sent a key that is not a digit, * or #, so the PIN was cleared")
	case key == '*' || len(k.digits) == 0:
		return pin, false, nil
	case len(k.digits) > MaxPIN:
		return pin, false, fmt.Errorf("a PIN of more than %d digits was refused", MaxPIN)
	}
	return access.Credential{Type: TypePIN, Value: string(k.digits)}, true, nil
}

// Clear forgets the digits so far.
func (k *Keypad) Clear() {
	clear(k.digits)
	k.digits = k.digits[:0]
}
