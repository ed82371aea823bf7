package card

import (
	"fmt"
	"strings"
	"unicode"

	"wardn/access"
)

// The longest texts, in bytes.
const (
	MaxQR    = access.MaxCredentialValue
	MaxPlate = 64
)

// QR returns the credential for a scanned code.
func QR(text string) (access.Credential, error) { return fromText(TypeQR, "code", text, MaxQR) }

// Plate returns the credential for a licence plate.
func Plate(text string) (access.Credential, error) {
	return fromText(TypePlate, "plate", text, MaxPlate)
}

func fromText(kind, noun, text string, limit int) (access.Credential, error) {
	c := access.Credential{Type: kind, Value: text}
	switch {
	case len(text) > limit:
		return access.Credential{}, fmt.Errorf("the %s is longer than %d bytes", noun, limit)
	case !access.IsText(text) || strings.ContainsFunc(text, unicode.IsControl):
		return access.Credential{}, fmt.Errorf("the %s is not printable UTF-8 text", noun)
	case c.Normal().Value == "":
		return access.Credential{}, fmt.Errorf("the %s is empty", noun)
	}
	return c, nil
}
