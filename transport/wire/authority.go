package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// ServerName is the common name in the certificate that the server shows to an
// external broker. It is no UUID, so no enrolment can have it.
const ServerName = "wardn-server"

// Pin names an authority by its public key, given as DER SubjectPublicKeyInfo.
// It follows the last dot of an enrolment token, and has no dot itself.
func Pin(publicKeyDER []byte) string {
	sum := sha256.Sum256(publicKeyDER)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// FirmwareStatement is what the signatures of an [Update] sign. Its first words
// keep it from being taken for anything else that the same key signs.
func FirmwareStatement(version string, digest []byte) []byte {
	return fmt.Appendf(nil, "wardn firmware 1\n%x\n%s", digest, version)
}
