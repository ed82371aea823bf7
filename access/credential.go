package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"
)

// Limits on credentials.
const (
	MaxCredentials     = 32
	MaxCredentialType  = 64
	MaxCredentialValue = 1024
	// MinPIN and MaxPIN bound the digits of a new PIN. No keypad takes more.
	MinPIN = 4
	MaxPIN = 16
)

// Credential is something presented at a reader, spelled as it was given. The
// type is free text, since readers bring their own vocabularies.
type Credential struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// Shape is how a licence plate is split into groups: two bytes for the length
// of each. It is empty for any other credential.
type Shape string

// Fits reports whether two spellings of the same characters are one plate.
// "B-AB 123" and "BA-B 123" are different cars, but a camera that reads
// "BAB123" or "B AB123" cannot say which it saw, and matches both.
func (s Shape) Fits(other Shape) bool { return len(s) != len(other) || s == other }

// Normal is a credential in a form in which it is compared.
type Normal struct {
	Type, Value string
	Shape       Shape
}

// Matches reports whether presenting one credential is presenting the other.
func (n Normal) Matches(other Normal) bool {
	return n.Type == other.Type && n.Value == other.Value && n.Shape.Fits(other.Shape)
}

// Overlaps reports whether something that a reader gives can be both credentials.
func (c Credential) Overlaps(other Credential) bool {
	if c == other {
		return true
	}
	theirs := other.Readings()
	return slices.ContainsFunc(c.Readings(), func(r Reading) bool { return r.among(theirs) })
}

// IsPIN reports whether the credential is a PIN, whose value is never logged
// and may not be shared.
func (c Credential) IsPIN() bool { return canonicalType(c.Type) == typePIN }

// IsQRCode reports whether the credential is shown as a QR code.
func (c Credential) IsQRCode() bool { return canonicalType(c.Type) == typeQRCode }

// Check returns a [Fault] if the credential cannot be part of a right.
func (c Credential) Check() error {
	switch {
	case len(c.Type) > MaxCredentialType:
		return Invalid("type", "is longer than %d bytes", MaxCredentialType)
	case len(c.Value) > MaxCredentialValue:
		return Invalid("value", "is longer than %d bytes", MaxCredentialValue)
	case !IsText(c.Type):
		return Invalid("type", "is not valid text")
	case !IsText(c.Value):
		return Invalid("value", "is not valid text")
	case fold(c.Type) == "":
		return Invalid("type", "is empty")
	case c.Normal().Value == "":
		return Invalid("value", "is empty, or has only spaces and separators")
	}
	return nil
}

// CheckNewPIN returns a [Fault] for a PIN that no keypad can produce, or that is too easy to hit by chance.
func (c Credential) CheckNewPIN() error {
	digits := c.Normal().Value
	switch {
	case !isDigits(digits):
		return Invalid("value", "is a PIN with characters that a keypad does not have; use %d to %d digits", MinPIN, MaxPIN)
	case len(digits) < MinPIN:
		return Invalid("value", "is a PIN of fewer than %d digits", MinPIN)
	case len(digits) > MaxPIN:
		return Invalid("value", "is a PIN of more than %d digits, which a keypad does not take", MaxPIN)
	}
	return nil
}

// IsText reports whether s is UTF-8 with no NUL, which is what can be stored.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// LookupKey is a keyed hash of a credential: all that a cabinet knows of it.
// Spellings of a plate share one, whatever their [Shape].
type LookupKey [16]byte

// HashKey is the secret behind one tenant's lookup keys.
type HashKey []byte

// Lookup returns the key under which a credential's rights are found.
func (k HashKey) Lookup(n Normal) LookupKey {
	mac := hmac.New(sha256.New, k)
	text := make([]byte, 0, max(4+len(n.Type)+len(n.Value), sha256.Size))
	text = binary.BigEndian.AppendUint32(text, uint32(len(n.Type)))
	mac.Write(append(append(text, n.Type...), n.Value...))
	return LookupKey(mac.Sum(text[:0]))
}

// Keys returns, each once, every key under which something about the
// credentials may be stored: a block, a refusal, or a right's record.
func (k HashKey) Keys(credentials ...Credential) []ID {
	var keys []ID
	seen := map[ID]bool{}
	for _, c := range credentials {
		for _, form := range c.Forms() {
			key := ID(k.Lookup(form))
			if !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// SubjectKey stands for a user's external subject id once they are erased.
func (k HashKey) SubjectKey(id string) ID { return ID(k.Lookup(Normal{Value: id})) }

// without returns the credentials that overlap none of the others.
func without(credentials, others []Credential) []Credential {
	var rest []Credential
	for _, c := range credentials {
		if !slices.ContainsFunc(others, c.Overlaps) {
			rest = append(rest, c)
		}
	}
	return rest
}

// SameCredentials reports whether two lists have the same readings, in any order and spelling.
func SameCredentials(a, b []Credential) bool {
	if slices.Equal(a, b) {
		return true
	}
	ofA, ofB := allReadings(a), allReadings(b)
	return allAmong(ofA, ofB) && allAmong(ofB, ofA)
}

func allReadings(credentials []Credential) []Reading {
	var readings []Reading
	for _, c := range credentials {
		readings = append(readings, c.Readings()...)
	}
	return readings
}

func allAmong(readings, others []Reading) bool {
	return !slices.ContainsFunc(readings, func(r Reading) bool { return !r.among(others) })
}
