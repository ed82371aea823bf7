// Package pki is the certificate authority of a server's cabinets.
//
// # Guarantees
//
//   - Every key is ECDSA P-256, and a cabinet's private key is never seen here.
//   - Only the public key is taken from a request, so a cabinet chooses neither
//     its name nor what its certificate may do.
//   - A certificate that leaves the server is a client's or a broker's, never
//     both, and cannot sign.
//   - It performs no I/O, and an [Authority] is safe for concurrent use.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

// clockSlack backdates a cabinet's certificate for a broker whose clock is
// behind the issuer's.
const clockSlack = time.Hour

// nodeName is in the certificate of every node of a cluster.
const nodeName = "node.wardn.invalid"

// The authority's, the broker's and the server's certificates do not expire:
// cabinets pin the first and cannot trust their own date. The end is the one
// that RFC 5280 reserves for this.
var (
	always  = time.Unix(0, 0)
	forever = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
)

// Authority signs certificates.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthorityPEM makes an authority, and returns its certificate and its
// private key in one PEM text for [Load].
func NewAuthorityPEM() ([]byte, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "wardn cabinet authority"},
		NotBefore:             always,
		NotAfter:              forever,
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, fmt.Errorf("sign the authority's certificate: %w", err)
	}
	return append(certificatePEM(der), keyPEM...), nil
}

// Load reads what [NewAuthorityPEM] returned.
func Load(authorityPEM []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(authorityPEM, authorityPEM)
	if err != nil {
		return nil, fmt.Errorf("read the authority: %w", err)
	}
	key, ok := pair.PrivateKey.(*ecdsa.PrivateKey)
	if !ok || key.Curve != elliptic.P256() {
		return nil, errors.New("read the authority: its key is not ECDSA P-256")
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("read the authority: its certificate may not sign others")
	}
	return &Authority{certificate: pair.Leaf, key: key}, nil
}

// CertificatePEM is the authority's certificate, without its key.
func (a *Authority) CertificatePEM() []byte { return certificatePEM(a.certificate.Raw) }

// Pin is the authority's [wire.Pin].
func (a *Authority) Pin() string { return wire.Pin(a.certificate.RawSubjectPublicKeyInfo) }

// Issue returns the client certificate of an enrolment, valid for a year from now.
func (a *Authority) Issue(enrolment uuid.UUID, publicKeyDER []byte, now time.Time) (certPEM []byte, err error) {
	parsed, err := x509.ParsePKIXPublicKey(publicKeyDER)
	if err != nil {
		return nil, fmt.Errorf("read the public key: %w", err)
	}
	key, err := requireP256(parsed)
	if err != nil {
		return nil, err
	}
	template := leaf(enrolment.String(), x509.ExtKeyUsageClientAuth)
	template.NotBefore, template.NotAfter = now.Add(-clockSlack), now.AddDate(1, 0, 0)
	return a.sign(template, key)
}

// BrokerCertificate returns a new key and certificate for a broker. Cabinets
// do not check the host names and addresses; they are for other MQTT clients.
func (a *Authority) BrokerCertificate(hosts ...string) (certPEM, keyPEM []byte, err error) {
	template := leaf("wardn broker", x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.signNewKey(template)
}

// ServerCertificate returns a new key and the client certificate with which the
// server reaches every cabinet's topics on an external broker.
func (a *Authority) ServerCertificate() (certPEM, keyPEM []byte, err error) {
	return a.signNewKey(leaf(wire.ServerName, x509.ExtKeyUsageClientAuth))
}

// NodeTLS returns the configuration for both ends of a link between the nodes of
// a cluster. It accepts no other certificate of this authority: not a cabinet's, nor a broker's.
func (a *Authority) NodeTLS() (*tls.Config, error) {
	template := leaf(nodeName, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	template.DNSNames = []string{nodeName}
	certPEM, keyPEM, err := a.signNewKey(template)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair},
		RootCAs: roots, ServerName: nodeName, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if name := state.PeerCertificates[0].Subject.CommonName; name != nodeName {
				return fmt.Errorf("the certificate of %q is not a node's", name)
			}
			return nil
		},
	}, err
}

// SignFirmware returns the signature of an update to the firmware with this
// version and SHA-256 digest.
func (a *Authority) SignFirmware(version string, digest []byte) ([]byte, error) {
	if version == "" || len(digest) != sha256.Size {
		return nil, errors.New("sign the firmware: it needs a version and a SHA-256 digest")
	}
	hash := sha256.Sum256(wire.FirmwareStatement(version, digest))
	return ecdsa.SignASN1(rand.Reader, a.key, hash[:])
}

// ParseRequest returns the public key of a certificate request, once its
// signature has shown that the sender holds the private key.
func ParseRequest(csrPEM []byte) (publicKeyDER []byte, err error) {
	block, _ := pem.Decode(csrPEM)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, errors.New("the text is not a PEM CERTIFICATE REQUEST")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("read the certificate request: %w", err)
	}
	// The key comes first, so that a stranger cannot pick a costly signature.
	key, err := requireP256(request.PublicKey)
	if err != nil {
		return nil, err
	}
	if err := request.CheckSignature(); err != nil {
		return nil, fmt.Errorf("check the certificate request's signature: %w", err)
	}
	// Encoding it afresh gives one key one spelling, so callers can compare bytes.
	return x509.MarshalPKIXPublicKey(key)
}

func leaf(name string, usages ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             always,
		NotAfter:              forever,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           usages,
		BasicConstraintsValid: true,
	}
}

func (a *Authority) sign(template *x509.Certificate, key *ecdsa.PublicKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign the certificate of %s: %w", template.Subject.CommonName, err)
	}
	return certificatePEM(der), nil
}

func (a *Authority) signNewKey(template *x509.Certificate) (certPEM, keyPEM []byte, err error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	certPEM, err = a.sign(template, &key.PublicKey)
	if err != nil {
		return nil, nil, err
	}
	return certPEM, keyPEM, nil
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("make a key: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, fmt.Errorf("encode a key: %w", err)
	}
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

func requireP256(public any) (*ecdsa.PublicKey, error) {
	key, ok := public.(*ecdsa.PublicKey)
	if !ok || key.Curve != elliptic.P256() {
		return nil, errors.New("the public key is not ECDSA P-256")
	}
	return key, nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
