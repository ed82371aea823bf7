package protocol

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"errors"
	"slices"
)

// The types of security block. A reply's is its command's plus one.
const (
	BlockChallenge        = 0x11
	BlockReaderCryptogram = 0x12
	BlockPanelCryptogram  = 0x13
	BlockInitialMAC       = 0x14
	blockCommand          = 0x15
	blockEncryptedCommand = 0x17
)

const padMark = 0x80

// Key is a Secure Channel base key (SCBK).
type Key [aes.BlockSize]byte

// DefaultKey is SCBK-D, the published key of a reader in install mode.
var DefaultKey = Key([]byte("0123456789:;<=>?"))

// Selector is the byte by which a handshake says which key it uses.
func (k Key) Selector() byte {
	if k == DefaultKey {
		return 0
	}
	return 1
}

// Nonce is one side's random number in a handshake.
type Nonce [8]byte

// Why a frame is refused in a session.
var (
	ErrUnsigned = errors.New("a message came without Secure Channel's signature")
	ErrMAC      = errors.New("a message's Secure Channel signature is wrong")
	ErrPadding  = errors.New("a message's Secure Channel padding is wrong")
)

// Session is one end of a Secure Channel. Each message's MAC is chained to
// the one before, so commands and replies must be sealed and opened in turn,
// once each; a message is sent again as the same bytes.
type Session struct {
	// What the two ends show each other in the handshake.
	ReaderCryptogram, PanelCryptogram, InitialMAC []byte

	enc, mac1, mac2 cipher.Block
	chain           []byte
}

// NewSession derives a session from a handshake's two random numbers.
func NewSession(key Key, panel, reader Nonce) *Session {
	base := newCipher(key[:])
	derive := func(purpose byte) cipher.Block {
		return newCipher(encrypt(base, slices.Concat([]byte{1, purpose}, panel[:6], make([]byte, 8))))
	}
	s := &Session{enc: derive(0x82), mac1: derive(1), mac2: derive(2)}
	s.ReaderCryptogram = encrypt(s.enc, slices.Concat(panel[:], reader[:]))
	s.PanelCryptogram = encrypt(s.enc, slices.Concat(reader[:], panel[:]))
	s.InitialMAC = encrypt(s.mac2, encrypt(s.mac1, s.PanelCryptogram))
	s.chain = s.InitialMAC
	return s
}

// Seal encrypts a frame's data and signs the frame.
func (s *Session) Seal(f Frame) Frame {
	block := byte(blockCommand)
	if len(f.Data) > 0 {
		block, f.Data = blockEncryptedCommand, pad(f.Data)
		cipher.NewCBCEncrypter(s.enc, s.iv()).CryptBlocks(f.Data, f.Data)
	}
	if f.Reply {
		block++
	}
	f.Security = []byte{block}
	f.MAC = make([]byte, macSize) // The signed length counts the MAC.
	s.chain = s.mac(f.body())
	copy(f.MAC, s.chain)
	return f
}

// Open checks a parsed frame's signature, and decrypts its data.
func (s *Session) Open(f Frame) (Frame, error) {
	// Some readers label a reply with a command's block type. That is harmless,
	// since the MAC covers the bit that says which way a frame goes.
	if f.Block() < blockCommand || f.Block() > blockEncryptedCommand+1 {
		return Frame{}, ErrUnsigned
	}
	mac := s.mac(f.signed)
	if subtle.ConstantTimeCompare(mac[:macSize], f.MAC) != 1 {
		return Frame{}, ErrMAC
	}
	if f.Block() >= blockEncryptedCommand && len(f.Data) > 0 {
		if len(f.Data)%aes.BlockSize != 0 {
			return Frame{}, ErrPadding
		}
		plain := make([]byte, len(f.Data))
		cipher.NewCBCDecrypter(s.enc, s.iv()).CryptBlocks(plain, f.Data)
		var padded bool
		if f.Data, padded = bytes.CutSuffix(bytes.TrimRight(plain, "\x00"), []byte{padMark}); !padded {
			return Frame{}, ErrPadding
		}
	}
	s.chain = mac
	return f, nil
}

func (s *Session) iv() []byte {
	iv := make([]byte, aes.BlockSize)
	for i, b := range s.chain {
		iv[i] = ^b
	}
	return iv
}

// mac is a CBC-MAC whose last block has a key of its own.
func (s *Session) mac(message []byte) []byte {
	if len(message)%aes.BlockSize != 0 {
		message = pad(message)
	}
	sum := bytes.Clone(s.chain)
	for ; len(message) > 0; message = message[aes.BlockSize:] {
		key := s.mac1
		if len(message) == aes.BlockSize {
			key = s.mac2
		}
		subtle.XORBytes(sum, sum, message[:aes.BlockSize])
		key.Encrypt(sum, sum)
	}
	return sum
}

func pad(data []byte) []byte {
	padded := make([]byte, (len(data)/aes.BlockSize+1)*aes.BlockSize)
	padded[copy(padded, data)] = padMark
	return padded
}

func newCipher(key []byte) cipher.Block {
	block, _ := aes.NewCipher(key) // It fails only on a key's length, which is fixed.
	return block
}

func encrypt(key cipher.Block, block []byte) []byte {
	out := make([]byte, aes.BlockSize)
	key.Encrypt(out, block)
	return out
}
