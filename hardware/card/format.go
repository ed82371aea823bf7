package card

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"wardn/access"
)

// Format names the layout of a card's bits.
type Format string

// The formats.
const (
	// Wiegand26 is H10301: an 8-bit facility and a 16-bit number.
	Wiegand26 Format = "wiegand26"
	// Wiegand34 is a 32-bit number.
	Wiegand34 Format = "wiegand34"
	// Wiegand34Facility is H10306: a 16-bit facility and a 16-bit number.
	Wiegand34Facility Format = "wiegand34-facility"
	// Wiegand34UID is a 4-byte UID between two parity bits.
	Wiegand34UID Format = "wiegand34-uid"
	// Wiegand35 is Corporate 1000: a 12-bit company and a 20-bit number.
	Wiegand35 Format = "wiegand35"
	// Wiegand37 is H10302: a 35-bit number.
	Wiegand37 Format = "wiegand37"
	// Wiegand37Facility is H10304: a 16-bit facility and a 19-bit number.
	Wiegand37Facility Format = "wiegand37-facility"
	// UID is 2 to 16 whole bytes, with no parity.
	UID Format = "uid"
)

const minUID, maxUID = 2, 16

// Why a frame is refused, beside its length.
var (
	ErrParity  = errors.New("the card's parity is wrong: check the reader's format, its cable and its ground")
	ErrSwapped = errors.New("the card's parity is wrong, and would be right with every bit inverted: D0 and D1 may be swapped")
)

// layout describes a frame that ends in one parity bit.
type layout struct {
	length   int
	lead     int // parity bits before the data
	facility int // bits of the data that are the facility code
	uid      bool
	parity   func(Bits) bool
}

var layouts = map[Format]layout{
	Wiegand26:         {length: 26, lead: 1, facility: 8, parity: halves},
	Wiegand34:         {length: 34, lead: 1, parity: halves},
	Wiegand34Facility: {length: 34, lead: 1, facility: 16, parity: halves},
	Wiegand34UID:      {length: 34, lead: 1, uid: true, parity: halves},
	Wiegand35:         {length: 35, lead: 2, facility: 12, parity: corporate},
	Wiegand37:         {length: 37, lead: 1, parity: halves},
	Wiegand37Facility: {length: 37, lead: 1, facility: 16, parity: halves},
	UID:               {uid: true},
}

// Formats lists every format.
func Formats() []Format { return slices.Sorted(maps.Keys(layouts)) }

// halves checks that the first half is even and the second odd. In a frame of
// odd length the middle bit counts in both.
func halves(b Bits) bool { return !b[:(len(b)+1)/2].odd() && b[len(b)/2:].odd() }

// corporate checks three sums: two over different pairs out of every three
// bits, and one over the whole frame.
func corporate(b Bits) bool {
	second, last := b[1], b[34]
	for i := 2; i < 34; i += 3 {
		second = second != b[i:i+2].odd()
		last = last != b[i-1:i+1].odd()
	}
	return !second && last && b.odd()
}

// Decoder is one reader's card settings.
type Decoder struct {
	Format Format
	// ReverseBytes is for a reader that sends a UID's last byte first.
	ReverseBytes bool
}

// Check says what is wrong with the settings.
func (d Decoder) Check() error {
	l, ok := layouts[d.Format]
	switch {
	case !ok:
		return fmt.Errorf("the card format %q is not one of %v", d.Format, Formats())
	case d.ReverseBytes && !l.uid:
		return fmt.Errorf("the card format %s is not a UID, so it has no byte order", d.Format)
	}
	return nil
}

// Decode returns the badge that a frame holds.
func (d Decoder) Decode(frame Bits) (access.Credential, error) {
	data, err := d.data(frame)
	if err != nil {
		return access.Credential{}, err
	}
	badge := access.Credential{Type: TypeBadge}
	switch l := layouts[d.Format]; {
	case l.uid:
		uid := data.Pack()
		if d.ReverseBytes {
			slices.Reverse(uid)
		}
		badge.Value = fmt.Sprintf("%X", uid)
	case l.facility > 0:
		badge.Value = fmt.Sprintf("%d/%d", data[:l.facility].Uint(), data[l.facility:].Uint())
	default:
		badge.Value = strconv.FormatUint(data.Uint(), 10)
	}
	return badge, nil
}

// data checks a frame, and returns it without its parity bits.
func (d Decoder) data(frame Bits) (Bits, error) {
	if err := d.Check(); err != nil {
		return nil, err
	}
	n := len(frame)
	if d.Format == UID {
		if n%8 != 0 || n < 8*minUID || n > 8*maxUID {
			return nil, fmt.Errorf("the reader sent %d bits, but its format is uid, which has %d to %d whole bytes", n, minUID, maxUID)
		}
		return frame, nil
	}
	switch l := layouts[d.Format]; {
	case n != l.length:
		return nil, fmt.Errorf("the reader sent %d bits, but its format is %s, which has %d", n, d.Format, l.length)
	case l.parity(frame):
		return frame[l.lead : n-1], nil
	case l.parity(frame.inverted()):
		return nil, ErrSwapped
	}
	return nil, ErrParity
}
