package osdptest

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"wardn/hardware/card"
	"wardn/hardware/osdp/internal/protocol"
)

// Color is what an LED shows.
type Color byte

// The colours of a decision.
const (
	Red   Color = 1
	Green Color = 2
)

// Mishap is something that befalls a report on its way to the panel.
type Mishap int

// The mishaps.
const (
	// Dropped loses the reply.
	Dropped Mishap = iota + 1
	// Damaged flips one of its bits.
	Damaged
	// Doubled delivers it twice.
	Doubled
	// Busy sends a busy reply in its place.
	Busy
	// Noisy puts stray bytes before it.
	Noisy
	// Unsigned sends it in plain text, even in a Secure Channel.
	Unsigned
)

// Reader is a card reader with a keypad, an LED, a buzzer and a tamper switch.
type Reader struct {
	leds  chan Color
	beeps chan int

	mu       sync.Mutex
	key      protocol.Key
	tampered byte
	reports  []protocol.Frame
	mishaps  []Mishap
	repeats  int

	handshake, session *protocol.Session
	// The last command, its reply, and that reply before it was sealed.
	last  *protocol.Frame
	reply []byte
	plain protocol.Frame
}

// Present shows the reader a card.
func (r *Reader) Present(frame card.Bits) {
	data := binary.LittleEndian.AppendUint16([]byte{0, 1}, uint16(len(frame)))
	r.report(protocol.ReplyCard, append(data, frame.Pack()...))
}

// Press presses keys: digits, '*' and '#'. Each is a report of its own.
func (r *Reader) Press(keys string) {
	spelled := strings.NewReplacer("*", string(rune(protocol.KeyStar)), "#", string(rune(protocol.KeyHash))).Replace(keys)
	for _, key := range []byte(spelled) {
		r.report(protocol.ReplyKeys, []byte{0, 1, key})
	}
}

// Tamper opens or closes the reader's case.
func (r *Reader) Tamper(open bool) {
	var state byte
	if open {
		state = 1
	}
	r.locked(func() { r.tampered = state })
	r.report(protocol.ReplyStatus, []byte{state, 0})
}

// Spoil makes the next sendings of a card, key or tamper report go wrong, one
// for each mishap.
func (r *Reader) Spoil(mishaps ...Mishap) {
	r.locked(func() { r.mishaps = append(r.mishaps, mishaps...) })
}

// Restart makes the reader forget its connection, as after a power cut.
func (r *Reader) Restart() { r.locked(func() { r.last, r.session = nil, nil }) }

// LEDs gives the colour of each LED command.
func (r *Reader) LEDs() <-chan Color { return r.leds }

// Beeps gives the number of beeps of each buzzer command.
func (r *Reader) Beeps() <-chan int { return r.beeps }

// Repeats counts the commands that came again, unchanged and with the same
// sequence number.
func (r *Reader) Repeats() (n int) {
	r.locked(func() { n = r.repeats })
	return n
}

// Key returns the reader's Secure Channel key, or nil if it has none.
func (r *Reader) Key() (key []byte) {
	r.locked(func() {
		if r.key != protocol.DefaultKey {
			key = bytes.Clone(r.key[:])
		}
	})
	return key
}

func (r *Reader) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *Reader) report(code byte, data []byte) {
	r.locked(func() { r.reports = append(r.reports, protocol.Frame{Code: code, Data: data}) })
}

// answer returns the bytes that the panel gets for a command.
func (r *Reader) answer(command protocol.Frame) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case command.Sequence == 0:
		r.session = nil
		r.execute(command)
	case r.last != nil && bytes.Equal(command.Encode(), r.last.Encode()):
		r.repeats++
	case r.last != nil && command.Sequence == protocol.NextSequence(r.last.Sequence):
		r.execute(command)
	default:
		refusal := nak(protocol.NAKSequence)
		refusal.Address, refusal.Reply = command.Address, true
		return refusal.Encode()
	}
	if len(r.mishaps) == 0 || command.Code != protocol.CmdPoll || r.plain.Code == protocol.ReplyACK {
		return r.reply
	}
	mishap := r.mishaps[0]
	r.mishaps = r.mishaps[1:]
	return r.spoiled(mishap)
}

func (r *Reader) spoiled(mishap Mishap) []byte {
	switch mishap {
	case Damaged:
		damaged := bytes.Clone(r.reply)
		damaged[len(damaged)-3] ^= 0x80
		return damaged
	case Doubled:
		return slices.Concat(r.reply, r.reply)
	case Busy:
		return protocol.Frame{Address: r.plain.Address, Reply: true, Code: protocol.ReplyBusy}.Encode()
	case Noisy:
		return slices.Concat([]byte{0, 0x53, 0xFF, 0xFF, 0xFF}, r.reply)
	case Unsigned:
		return r.plain.Encode()
	default:
		return nil
	}
}

func (r *Reader) execute(command protocol.Frame) {
	r.last = &command
	session, opened := r.session, command
	var err error
	if session != nil {
		opened, err = session.Open(command)
	}
	if err != nil {
		r.session, session, r.plain = nil, nil, nak(protocol.NAKSecurity)
	} else {
		r.plain = r.obey(opened)
	}
	r.plain.Address, r.plain.Reply, r.plain.Sequence = command.Address, true, command.Sequence
	reply := r.plain
	if session != nil {
		reply = session.Seal(reply)
	}
	r.reply = append([]byte{protocol.Mark}, reply.Encode()...)
}

func (r *Reader) obey(command protocol.Frame) protocol.Frame {
	switch d := command.Data; {
	case command.Code == protocol.CmdID:
		return protocol.Frame{Code: protocol.ReplyID, Data: []byte{0x0A, 0x0B, 0x0C, 1, 2, command.Address, 1, 0, 0, 1, 2, 3}}
	case command.Code == protocol.CmdCapabilities:
		return protocol.Frame{Code: protocol.ReplyCapabilities, Data: []byte{protocol.CanLED, 4, 1, protocol.CanBuzz, 2, 1, protocol.CanSecure, 1, 1}}
	case command.Code == protocol.CmdChallenge && len(d) == len(protocol.Nonce{}):
		var nonce protocol.Nonce
		rand.Read(nonce[:])
		r.handshake = protocol.NewSession(r.key, protocol.Nonce(d), nonce)
		return protocol.Frame{
			Security: []byte{protocol.BlockReaderCryptogram, r.key.Selector()}, Code: protocol.ReplyCryptogram,
			Data: slices.Concat(make([]byte, 8), nonce[:], r.handshake.ReaderCryptogram),
		}
	case command.Code == protocol.CmdCryptogram && r.handshake != nil && bytes.Equal(d, r.handshake.PanelCryptogram):
		r.session, r.handshake = r.handshake, nil
		return protocol.Frame{Security: []byte{protocol.BlockInitialMAC, 1}, Code: protocol.ReplyInitialMAC, Data: r.session.InitialMAC}
	case r.session == nil && (r.key != protocol.DefaultKey || command.Code == protocol.CmdKeySet):
		return nak(protocol.NAKSecurity)
	case command.Code == protocol.CmdPoll:
		if len(r.reports) > 0 {
			report := r.reports[0]
			r.reports = r.reports[1:]
			return report
		}
	case command.Code == protocol.CmdStatus:
		return protocol.Frame{Code: protocol.ReplyStatus, Data: []byte{r.tampered, 0}}
	case command.Code == protocol.CmdLED && len(d) == 14:
		offer(r.leds, Color(d[5]))
	case command.Code == protocol.CmdBuzzer && len(d) == 5:
		offer(r.beeps, int(d[4]))
	case command.Code == protocol.CmdKeySet && len(d) == 2+len(r.key):
		r.key = protocol.Key(d[2:])
	default:
		return nak(protocol.NAKUnknown)
	}
	return protocol.Frame{Code: protocol.ReplyACK}
}

func nak(reason byte) protocol.Frame {
	return protocol.Frame{Code: protocol.ReplyNAK, Data: []byte{reason}}
}

// offer lets a test that does not watch the feedback ignore it.
func offer[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}
