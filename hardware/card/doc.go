// Package card turns what any reader sends into an [access.Credential]. No
// driver spells a value itself, so one card has one value on every reader that
// is set to the same format.
//
// # Spellings
//
//	Type          Read as                                  Value
//	badge         a format with a facility code            21/15890
//	badge         a format with a number alone             400000001
//	badge         a UID                                    0A1B02C3
//	pin           keys, ended by #                         0042
//	qrCode        a scanner's text                         as printed
//	licensePlate  a camera's text                          as sent
//
// Numbers are decimal with no leading zeros. A UID is two upper-case
// hexadecimal digits for every byte. A PIN keeps its leading zeros.
//
// # Guarantees
//
//   - A format is a setting, and is never guessed from a frame's length.
//   - A frame with the wrong length or parity gives no credential.
//   - No error holds any part of what was read, so errors can be journalled.
//   - Nothing here performs I/O or reads the clock.
package card

// The credential types that readers produce.
const (
	TypeBadge = "badge"
	TypePIN   = "pin"
	TypeQR    = "qrCode"
	TypePlate = "licensePlate"
)
