package client

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

// Identity is what a cabinet keeps from its enrolment. It holds the private key.
type Identity struct {
	Enrolment      uuid.UUID `json:"enrolment"`
	Cabinet        uuid.UUID `json:"cabinet"`
	ServerURL      string    `json:"serverUrl"`
	BrokerURL      string    `json:"brokerUrl"`
	KeyPEM         []byte    `json:"key"`
	CertificatePEM []byte    `json:"certificate"`
	AuthorityPEM   []byte    `json:"authority"`
}

// Expiry returns when the certificate ends.
func (id Identity) Expiry() (time.Time, error) {
	certificate, err := parseCertificate(id.CertificatePEM)
	if err != nil {
		return time.Time{}, err
	}
	return certificate.NotAfter, nil
}

// NewKey makes a cabinet's private key, as PEM. Store it before [Enrol]: if the
// answer is lost, only the same key can use the token again.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make the cabinet's key: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode the cabinet's key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// RenewalDue reports whether two thirds of the certificate's life have passed,
// or it cannot be read. A clock that is behind hides that, so a cabinet also
// renews on [ErrCertificateRefused].
func RenewalDue(id Identity, now time.Time) bool {
	certificate, err := parseCertificate(id.CertificatePEM)
	if err != nil {
		return true
	}
	life := certificate.NotAfter.Sub(certificate.NotBefore)
	return now.After(certificate.NotAfter.Add(-life / 3))
}

// VerifyFirmware checks that the pinned authority signed an update's version and digest.
func VerifyFirmware(id Identity, update *wire.Update) error {
	authority, err := parseCertificate(id.AuthorityPEM)
	if err != nil {
		return fmt.Errorf("read the authority's certificate: %w", err)
	}
	statement := wire.FirmwareStatement(update.GetVersion(), update.GetSha256())
	if authority.CheckSignature(x509.ECDSAWithSHA256, statement, update.GetSignature()) != nil {
		return errors.New("the pinned authority did not sign this version and digest")
	}
	return nil
}

// parseCertificate reads the first certificate only, so that nothing can be
// slipped in behind a pinned one.
func parseCertificate(text []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	return x509.ParseCertificate(block.Bytes)
}

func certificateRequest(keyPEM []byte) (string, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return "", errors.New("read the cabinet's key: it is not PEM")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return "", fmt.Errorf("read the cabinet's key: %w", err)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return "", fmt.Errorf("sign the certificate request: %w", err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), nil
}

// verify checks that the authority signed the certificate for this usage. It
// judges at the certificate's own start, so the local clock does not matter.
func verify(certificate, authority *x509.Certificate, usage x509.ExtKeyUsage) error {
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	_, err := certificate.Verify(x509.VerifyOptions{
		Roots:       roots,
		KeyUsages:   []x509.ExtKeyUsage{usage},
		CurrentTime: certificate.NotBefore,
	})
	return err
}
