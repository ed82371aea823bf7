package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
)

func unhex(s string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	return b
}

var published = map[string]Frame{
	"53 00 09 00 04 61 00 C0 66": {Code: CmdID, Data: []byte{0}},
	"53 00 09 00 05 62 00 A3 04": {Sequence: 1, Code: CmdCapabilities, Data: []byte{0}},
}

func TestPublishedFrames(t *testing.T) {
	for text, want := range published {
		if got := want.Encode(); !bytes.Equal(got, unhex(text)) {
			t.Errorf("encoded % X, want %s", got, text)
		}
		var stream []byte
		noisy := slices.Concat(unhex("00 53 FF FF FF FF"), unhex(text))
		for i, b := range noisy {
			var got Frame
			var ok bool
			got, stream, ok = Cut(append(stream, b))
			if ok != (i == len(noisy)-1) || ok && !bytes.Equal(got.Encode(), unhex(text)) {
				t.Errorf("%s, after %d bytes: %+v, %v", text, i+1, got, ok)
			}
		}
		for bit := range 8 * len(unhex(text)) {
			damaged := unhex(text)
			damaged[bit/8] ^= 1 << (bit % 8)
			if _, _, ok := Cut(damaged); ok {
				t.Errorf("%s is accepted with bit %d wrong", text, bit)
			}
		}
	}
}

func exampleSession() *Session {
	return NewSession(DefaultKey, Nonce(unhex("B0B1B2B3B4B5B6B7")), Nonce(unhex("A0A1A2A3A4A5A6A7")))
}

// The values are those of the standard's sample handshake.
func TestPublishedHandshake(t *testing.T) {
	s := exampleSession()
	for want, got := range map[string][]byte{
		"FDE5D2F428EC16312471EA3C02BD7796": s.ReaderCryptogram,
		"26D3356E07762D262801FC8E6665A891": s.PanelCryptogram,
		"B2A30057EB98BA2229EC1F875662B524": s.InitialMAC,
	} {
		if !bytes.Equal(got, unhex(want)) {
			t.Errorf("got %X, want %s", got, want)
		}
	}
}

func carried(t *testing.T, f Frame) Frame {
	t.Helper()
	got, _, ok := Cut(f.Encode())
	if !ok {
		t.Fatalf("%+v does not parse", f)
	}
	return got
}

func TestSessionOpensOnlyWhatWasSealedAndOnlyOnce(t *testing.T) {
	sender, receiver := exampleSession(), exampleSession()
	for size := range 50 {
		plain := Frame{Reply: size%2 == 1, Code: ReplyCard, Data: bytes.Repeat([]byte{0x80, 0}, size)[:size]}
		sealed := carried(t, sender.Seal(plain))
		if size > 3 && bytes.Contains(sealed.Data, plain.Data) {
			t.Fatalf("%d bytes are not encrypted", size)
		}
		altered := sealed
		altered.Code++
		if _, err := receiver.Open(carried(t, altered)); !errors.Is(err, ErrMAC) {
			t.Fatalf("altered: %v", err)
		}
		if _, err := receiver.Open(carried(t, plain)); !errors.Is(err, ErrUnsigned) {
			t.Fatalf("plain: %v", err)
		}
		if got, err := receiver.Open(sealed); err != nil || !bytes.Equal(got.Data, plain.Data) {
			t.Fatalf("%d bytes: got %X, %v", size, got.Data, err)
		}
		if _, err := receiver.Open(sealed); !errors.Is(err, ErrMAC) {
			t.Fatalf("replayed: %v", err)
		}
	}
}

func TestASignedReplyMayHaveACommandsBlockType(t *testing.T) {
	reply := Frame{Reply: true, Security: []byte{blockCommand}, Code: ReplyStatus, Data: []byte{1, 0}, MAC: make([]byte, macSize)}
	copy(reply.MAC, exampleSession().mac(reply.body()))
	if got, err := exampleSession().Open(carried(t, reply)); err != nil || !bytes.Equal(got.Data, reply.Data) {
		t.Errorf("got %X, %v", got.Data, err)
	}
	reflected := exampleSession().Seal(Frame{Code: CmdPoll})
	reflected.Reply = true
	if _, err := exampleSession().Open(carried(t, reflected)); !errors.Is(err, ErrMAC) {
		t.Errorf("a command that came back as a reply: %v", err)
	}
}

func FuzzFrame(f *testing.F) {
	for text := range published {
		f.Add(unhex(text))
	}
	f.Add(exampleSession().Seal(Frame{Reply: true, Code: ReplyKeys, Data: []byte{0, 1, '7'}}).Encode())
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, rest, _ := Cut(stream); !bytes.HasSuffix(stream, rest) {
			t.Fatalf("the rest %X is not the end of the stream", rest)
		}
		if len(stream) < headerSize+crcSize {
			return
		}
		// Chance would never get past the length, the CRC and the MAC, so they are put right.
		b := bytes.Clone(stream[:len(stream)-crcSize])
		b[0], b[4] = start, b[4]&0x0F|crcBit
		binary.LittleEndian.PutUint16(b[2:], uint16(len(stream)))
		b = binary.LittleEndian.AppendUint16(b, crc(b))
		frame, _, ok := Cut(b)
		if !ok {
			return
		}
		if again := frame.Encode(); len(again) == len(b) && !bytes.Equal(again, b) {
			t.Fatalf("%X is encoded again as %X", b, again)
		}
		s := exampleSession()
		copy(frame.MAC, s.mac(frame.signed))
		if _, err := s.Open(frame); errors.Is(err, ErrMAC) || err == nil && frame.MAC == nil {
			t.Fatalf("%X: %v", b, err)
		}
	})
}
