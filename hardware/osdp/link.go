package osdp

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"wardn/hardware/osdp/internal/protocol"
)

const (
	// maxTries is how often a command goes unanswered before its reader is offline.
	maxTries = 4
	// maxBusy is OSDP's limit for a connection that makes no progress.
	maxBusy = 8 * time.Second
)

var (
	errAgain    = errors.New("the command must be sent again")
	errWrongKey = errors.New("it does not hold the Secure Channel key that it was asked for")
)

// link is one connection to one reader. After an error other than errAgain it
// is of no more use.
type link struct {
	line     *line
	address  byte
	sequence byte
	session  *protocol.Session

	// unanswered is the command in flight, as it was sent.
	unanswered []byte
	since      time.Time
	misses     int
}

// try sends a command once. After errAgain it must be called with the same command.
func (l *link) try(ctx context.Context, command protocol.Frame, timeout time.Duration) (protocol.Frame, error) {
	if l.unanswered == nil {
		command.Address, command.Sequence = l.address, l.sequence
		if l.session != nil {
			command = l.session.Seal(command)
		}
		l.unanswered = append([]byte{protocol.Mark}, command.Encode()...)
		l.since, l.misses = time.Now(), 0
	}
	reply, err := l.line.exchange(ctx, l.unanswered, timeout, l.answers)
	switch {
	case errors.Is(err, errSilent), isNAK(reply, protocol.NAKCheck) && reply.MAC == nil:
		if l.misses++; l.misses < maxTries {
			return reply, errAgain
		}
		return reply, errSilent
	case err != nil:
		return reply, err
	case reply.Code == protocol.ReplyBusy:
		if time.Since(l.since) < maxBusy {
			return reply, errAgain
		}
		return reply, errors.New("it stays busy")
	case isNAK(reply, protocol.NAKSequence), l.session != nil && reply.Code == protocol.ReplyNAK && reply.MAC == nil:
		return reply, errors.New("it dropped the connection, as it does when it restarts")
	}
	l.unanswered, l.sequence = nil, protocol.NextSequence(l.sequence)
	if l.session != nil {
		return l.session.Open(reply)
	}
	return reply, nil
}

func (l *link) answers(f protocol.Frame) bool {
	// A reader that is busy, or has lost count, answers with sequence number zero.
	uncounted := f.Sequence == 0 && (f.Code == protocol.ReplyBusy || f.Code == protocol.ReplyNAK)
	return f.Reply && f.Address == l.address && (f.Sequence == l.sequence || uncounted)
}

func isNAK(f protocol.Frame, reason byte) bool {
	return f.Code == protocol.ReplyNAK && len(f.Data) > 0 && f.Data[0] == reason
}

// ask sends a command until it is answered, and holds the bus meanwhile, so it
// gives a busy reader no longer than a silent one.
func (l *link) ask(ctx context.Context, command protocol.Frame) (protocol.Frame, error) {
	for range maxTries {
		reply, err := l.try(ctx, command, l.line.timeout)
		if !errors.Is(err, errAgain) {
			return reply, err
		}
		if reply.Code == protocol.ReplyBusy {
			time.Sleep(l.line.timeout)
		}
	}
	return protocol.Frame{}, errSilent
}

// Identity is what a reader says of itself.
type Identity struct {
	Address int
	// Vendor is the maker's IEEE prefix, in hexadecimal.
	Vendor         string
	Model, Version int
	Serial         uint32
	Firmware       string

	LED, Buzzer, SecureChannel bool
}

var identify = protocol.Frame{Code: protocol.CmdID, Data: []byte{0}}

// greet starts the connection. Its first command is sent only once, since most
// often nobody is there.
func (l *link) greet(ctx context.Context, timeout time.Duration) (Identity, error) {
	reply, err := l.try(ctx, identify, timeout)
	if errors.Is(err, errAgain) {
		if err = errSilent; reply.Reply {
			reply, err = l.ask(ctx, identify)
		}
	}
	if err != nil {
		return Identity{}, err
	}
	id := Identity{Address: int(l.address)}
	if d := reply.Data; reply.Code == protocol.ReplyID && len(d) >= 12 {
		id.Vendor, id.Model, id.Version = fmt.Sprintf("%X", d[:3]), int(d[3]), int(d[4])
		id.Serial, id.Firmware = binary.LittleEndian.Uint32(d[5:]), fmt.Sprintf("%d.%d.%d", d[9], d[10], d[11])
	}
	if reply, err = l.ask(ctx, protocol.Frame{Code: protocol.CmdCapabilities, Data: []byte{0}}); err != nil {
		return id, err
	}
	if reply.Code != protocol.ReplyCapabilities {
		return id, fmt.Errorf("it does not report its capabilities (%s)", describe(reply))
	}
	for d := reply.Data; len(d) >= 3; d = d[3:] {
		switch function, level := d[0], d[1]; function {
		case protocol.CanLED:
			id.LED = level > 0
		case protocol.CanBuzz:
			id.Buzzer = level > 0
		case protocol.CanSecure:
			id.SecureChannel = level&1 != 0
		}
	}
	return id, nil
}

// secure opens a Secure Channel, in which each end proves that it holds key.
func (l *link) secure(ctx context.Context, key protocol.Key) error {
	var nonce protocol.Nonce
	rand.Read(nonce[:])
	reply, err := l.ask(ctx, protocol.Frame{
		Security: []byte{protocol.BlockChallenge, key.Selector()}, Code: protocol.CmdChallenge, Data: nonce[:],
	})
	if err != nil {
		return err
	}
	// The reply is the reader's id (8 bytes), its nonce (8) and its cryptogram (16).
	if reply.Code != protocol.ReplyCryptogram || len(reply.Data) != 32 {
		return fmt.Errorf("it refuses Secure Channel (%s)", describe(reply))
	}
	session := protocol.NewSession(key, nonce, protocol.Nonce(reply.Data[8:16]))
	if subtle.ConstantTimeCompare(reply.Data[16:], session.ReaderCryptogram) != 1 {
		return errWrongKey
	}
	reply, err = l.ask(ctx, protocol.Frame{
		Security: []byte{protocol.BlockPanelCryptogram, key.Selector()}, Code: protocol.CmdCryptogram, Data: session.PanelCryptogram,
	})
	if err != nil {
		return err
	}
	if reply.Code != protocol.ReplyInitialMAC || subtle.ConstantTimeCompare(reply.Data, session.InitialMAC) != 1 {
		return errWrongKey
	}
	l.session = session
	return nil
}

// describe names a reply without showing its data, which may be a credential.
func describe(reply protocol.Frame) string {
	if reply.Code == protocol.ReplyNAK && len(reply.Data) > 0 {
		return fmt.Sprintf("NAK %d", reply.Data[0])
	}
	return fmt.Sprintf("reply 0x%02X", reply.Code)
}

func checkAddress(address int) error {
	if address < 0 || address > protocol.MaxAddress {
		return fmt.Errorf("the OSDP address %d is not between 0 and %d", address, protocol.MaxAddress)
	}
	return nil
}

// KeySize is the length in bytes of a Secure Channel key.
const KeySize = len(protocol.Key{})

func checkKey(key []byte) error {
	switch {
	case len(key) != KeySize:
		return fmt.Errorf("a Secure Channel key has %d bytes, not %d", KeySize, len(key))
	case slices.Equal(key, protocol.DefaultKey[:]):
		return errors.New("the default Secure Channel key is public, and protects nothing")
	}
	return nil
}
