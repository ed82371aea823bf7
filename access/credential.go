package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
)

// Limits on credentials.
const (
	MaxCredentials     = 32
	MaxCredentialType  = 64
	MaxCredentialValue = 1024
)

// Credential is something presented at a reader, spelled as it was given. The
// type is free text, since readers bring their own vocabularies.
type Credential struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// The types that have rules of their own, case-folded.
const (
	typePIN       = "pin"
	typePlate     = "licenseplate"
	typeTextRaw   = "textraw"
	typeNumberRaw = "numberraw"
)

// Shape is how a licence plate is split into groups: two bytes for the length
// of each. It is empty for any other credential.
type Shape string

// Fits reports whether two spellings of the same characters are one plate.
// "B-AB 123" and "BA-B 123" are different cars, but a camera that reads
// "BAB123" or "B AB123" cannot say which it saw, and matches both.
func (s Shape) Fits(other Shape) bool { return len(s) != len(other) || s == other }

// Normal is a credential in the form in which it is compared.
type Normal struct {
	Type, Value string
	Shape       Shape
}

// Matches reports whether presenting one credential is presenting the other.
func (n Normal) Matches(other Normal) bool {
	return n.Type == other.Type && n.Value == other.Value && n.Shape.Fits(other.Shape)
}

// Normal returns the credential's form for comparing.
func (c Credential) Normal() Normal {
	n := Normal{Type: fold(c.Type)}
	switch n.Type {
	case typeTextRaw, typeNumberRaw:
		n.Value = c.Value
	case typePlate:
		groups := strings.FieldsFunc(fold(c.Value), separatesPlate)
		var shape []byte
		for _, group := range groups {
			shape = binary.BigEndian.AppendUint16(shape, uint16(len(group)))
		}
		n.Value, n.Shape = strings.Join(groups, ""), Shape(shape)
	default:
		n.Value = fold(c.Value)
	}
	return n
}

// IsPIN reports whether the credential is a PIN, whose value is never logged
// and may not be shared.
func (c Credential) IsPIN() bool { return fold(c.Type) == typePIN }

// Check returns a [Fault] if the credential cannot be part of a right.
func (c Credential) Check() error {
	switch n := c.Normal(); {
	case len(c.Type) > MaxCredentialType:
		return Invalid("type", "is longer than %d bytes", MaxCredentialType)
	case len(c.Value) > MaxCredentialValue:
		return Invalid("value", "is longer than %d bytes", MaxCredentialValue)
	case n.Type == "":
		return Invalid("type", "is empty")
	case n.Value == "":
		return Invalid("value", "is empty, or has only spaces and separators")
	case !IsText(c.Type):
		return Invalid("type", "is not valid text")
	case !IsText(c.Value):
		return Invalid("value", "is not valid text")
	}
	return nil
}

// IsText reports whether s is UTF-8 with no NUL, which is what can be stored.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

var folder = cases.Fold()

func fold(s string) string {
	if s = strings.TrimSpace(s); strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return folder.String(s)
	}
	return strings.ToLower(s) // For ASCII it is the same, and several times as fast.
}

func separatesPlate(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Pd, r) || r == '.' || r == '·'
}

// LookupKey is a keyed hash of a credential: all that a cabinet knows of it.
// Spellings of a plate share one, whatever their [Shape].
type LookupKey [16]byte

// HashKey is the secret behind one tenant's lookup keys.
type HashKey []byte

// Lookup returns the key under which a credential's rights are found.
func (k HashKey) Lookup(n Normal) LookupKey {
	mac := hmac.New(sha256.New, k)
	text := binary.BigEndian.AppendUint32(nil, uint32(len(n.Type)))
	mac.Write(append(append(text, n.Type...), n.Value...))
	return LookupKey(mac.Sum(text[:0]))
}

// without returns the credentials that match none of the others.
func without(credentials, others []Credential) []Credential {
	normals := make([]Normal, len(others))
	for i, other := range others {
		normals[i] = other.Normal()
	}
	var rest []Credential
	for _, c := range credentials {
		if !slices.ContainsFunc(normals, c.Normal().Matches) {
			rest = append(rest, c)
		}
	}
	return rest
}

// sameCredentials compares after normalising, in any order.
func sameCredentials(a, b []Credential) bool {
	return slices.Equal(a, b) || len(without(a, b)) == 0 && len(without(b, a)) == 0
}

// SubjectKey stands for a user's external subject id once they are erased.
func (k HashKey) SubjectKey(id string) ID { return ID(k.Lookup(Normal{Value: id})) }
