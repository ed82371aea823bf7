// Package protocol is OSDP's frames and Secure Channel, for both ends of a bus.
// It performs no I/O, and no input makes it panic.
package protocol

import (
	"bytes"
	"encoding/binary"
)

// Commands.
const (
	CmdPoll         = 0x60
	CmdID           = 0x61
	CmdCapabilities = 0x62
	CmdStatus       = 0x64
	CmdLED          = 0x69
	CmdBuzzer       = 0x6A
	CmdKeySet       = 0x75
	CmdChallenge    = 0x76
	CmdCryptogram   = 0x77
)

// Replies.
const (
	ReplyACK          = 0x40
	ReplyNAK          = 0x41
	ReplyID           = 0x45
	ReplyCapabilities = 0x46
	ReplyStatus       = 0x48
	ReplyCard         = 0x50
	ReplyCardText     = 0x51
	ReplyKeys         = 0x53
	ReplyCryptogram   = 0x76
	ReplyInitialMAC   = 0x78
	ReplyBusy         = 0x79
)

// The reasons in a NAK.
const (
	NAKCheck    = 0x01
	NAKUnknown  = 0x03
	NAKSequence = 0x04
	NAKSecurity = 0x06
)

// The functions in a capabilities report.
const (
	CanLED    = 4
	CanBuzz   = 5
	CanSecure = 9
)

// How a keypad spells the two keys that are not digits.
const (
	KeyStar = 0x7F
	KeyHash = 0x0D
)

const (
	// MaxAddress is the highest address of a reader; the next is broadcast.
	MaxAddress = 0x7E
	// MaxFrame is the longest frame that a device on a bus must tolerate.
	MaxFrame = 1440
	// Mark goes before a frame, while the line's driver settles.
	Mark = 0xFF

	start       = 0x53
	replyBit    = 0x80
	sequenceMax = 0x03
	crcBit      = 0x04
	securityBit = 0x08
	headerSize  = 5
	crcSize     = 2
	macSize     = 4
)

// Frame is one command or reply.
type Frame struct {
	Address  byte
	Reply    bool
	Sequence byte
	// Security is the security block without its length: a type, then its data.
	// It is empty in plain text.
	Security []byte
	Code     byte
	Data     []byte
	MAC      []byte

	// signed is what the MAC of a parsed frame covers.
	signed []byte
}

// NextSequence counts 1, 2, 3, 1. Zero only ever starts a connection.
func NextSequence(n byte) byte { return n%sequenceMax + 1 }

// Encode returns the frame's bytes, with a CRC and without the mark.
func (f Frame) Encode() []byte {
	b := append(f.body(), f.MAC...)
	return binary.LittleEndian.AppendUint16(b, crc(b))
}

// body is the frame up to its MAC.
func (f Frame) body() []byte {
	b := []byte{start, f.Address, 0, 0, f.Sequence | crcBit}
	if f.Reply {
		b[1] |= replyBit
	}
	if len(f.Security) > 0 {
		b[4] |= securityBit
		b = append(append(b, byte(len(f.Security)+1)), f.Security...)
	}
	b = append(append(b, f.Code), f.Data...)
	binary.LittleEndian.PutUint16(b[2:], uint16(len(b)+len(f.MAC)+crcSize))
	return b
}

// Cut returns the first whole frame in stream and what follows it, passing
// over noise and damaged frames. With no frame, rest is what may yet become one.
// A frame with the 8-bit checksum of OSDP 1 counts as noise.
func Cut(stream []byte) (f Frame, rest []byte, ok bool) {
	for ; ; stream = stream[1:] {
		i := bytes.IndexByte(stream, start)
		if i < 0 {
			return Frame{}, nil, false
		}
		if stream = stream[i:]; len(stream) < headerSize {
			return Frame{}, stream, false
		}
		size := int(binary.LittleEndian.Uint16(stream[2:]))
		if size <= headerSize+crcSize || size > MaxFrame || stream[4]&crcBit == 0 {
			continue
		}
		if len(stream) < size {
			return Frame{}, stream, false
		}
		end := size - crcSize
		if crc(stream[:end]) != binary.LittleEndian.Uint16(stream[end:]) {
			continue
		}
		if f, ok := parse(bytes.Clone(stream[:end])); ok {
			return f, stream[size:], true
		}
	}
}

func parse(b []byte) (Frame, bool) {
	f := Frame{Address: b[1] &^ replyBit, Reply: b[1]&replyBit != 0, Sequence: b[4] & sequenceMax}
	rest := b[headerSize:]
	if b[4]&securityBit != 0 {
		size := int(rest[0])
		if size < 2 || size >= len(rest) {
			return Frame{}, false
		}
		f.Security, rest = rest[1:size], rest[size:]
	}
	if f.Block() >= blockCommand {
		end := len(rest) - macSize
		if end < 1 {
			return Frame{}, false
		}
		f.signed, f.MAC, rest = b[:len(b)-macSize], rest[end:], rest[:end]
	}
	f.Code, f.Data = rest[0], rest[1:]
	return f, true
}

// Block returns the type of the security block, or zero in plain text.
func (f Frame) Block() byte {
	if len(f.Security) == 0 {
		return 0
	}
	return f.Security[0]
}

// crc is CRC-16/AUG-CCITT.
func crc(data []byte) uint16 {
	sum := uint16(0x1D0F)
	for _, b := range data {
		sum ^= uint16(b) << 8
		for range 8 {
			sum = sum<<1 ^ 0x1021*(sum>>15)
		}
	}
	return sum
}
