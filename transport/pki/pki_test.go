package pki_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/transport/internal/pipetest"
	"wardn/transport/pki"
	"wardn/transport/wire"
)

func newKey(t testing.TB, curve elliptic.Curve) crypto.Signer {
	key, err := ecdsa.GenerateKey(curve, rand.Reader)
	pipetest.Check(t, err)
	return key
}

// request asks for the server's name, which no cabinet may get.
func request(t testing.TB, key crypto.Signer) []byte {
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: wire.ServerName}, DNSNames: []string{"broker.test"}}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	pipetest.Check(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
}

func parse(t *testing.T, text []byte) *x509.Certificate {
	block, _ := pem.Decode(text)
	certificate, err := x509.ParseCertificate(block.Bytes)
	pipetest.Check(t, err)
	return certificate
}

func valid(site *pipetest.Site, certificate *x509.Certificate, usage x509.ExtKeyUsage, at time.Time) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(site.CertificatePEM())
	_, err := certificate.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: at})
	return err == nil
}

func TestCabinetCertificateNamesOnlyItsEnrolmentForAYear(t *testing.T) {
	site, enrolment, now := pipetest.NewSite(t), uuid.New(), time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)
	public, err := pki.ParseRequest(request(t, newKey(t, elliptic.P256())))
	pipetest.Check(t, err)
	text, err := site.Issue(enrolment, public, now)
	pipetest.Check(t, err)
	certificate := parse(t, text)
	if certificate.Subject.String() != "CN="+enrolment.String() || len(certificate.DNSNames) > 0 || certificate.IsCA {
		t.Errorf("issued to %s %v, authority %t", certificate.Subject, certificate.DNSNames, certificate.IsCA)
	}
	if !bytes.Equal(certificate.RawSubjectPublicKeyInfo, public) {
		t.Error("the certificate is for another key")
	}
	for at, want := range map[time.Time]bool{
		now.AddDate(0, 0, -1): false, now.Add(-time.Minute): true, now.AddDate(1, 0, 0): true, now.AddDate(1, 0, 1): false,
	} {
		if got := valid(site, certificate, x509.ExtKeyUsageClientAuth, at); got != want {
			t.Errorf("valid at %s = %t, want %t", at, got, want)
		}
	}
	if valid(site, certificate, x509.ExtKeyUsageServerAuth, now) {
		t.Error("a cabinet can pose as a broker")
	}
}

func TestBrokerAndServerCertificatesHaveOneUseAtAnyDate(t *testing.T) {
	site := pipetest.NewSite(t)
	leaf := func(certPEM, keyPEM []byte, err error) *x509.Certificate {
		pipetest.Check(t, err)
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		pipetest.Check(t, err)
		return pair.Leaf
	}
	broker, server := leaf(site.BrokerCertificate("broker.test", "127.0.0.1", "")), leaf(site.ServerCertificate())
	pipetest.Check(t, broker.VerifyHostname("broker.test"))
	pipetest.Check(t, broker.VerifyHostname("127.0.0.1"))
	if server.Subject.CommonName != "wardn-server" {
		t.Errorf("the server is called %q", server.Subject.CommonName)
	}
	for _, at := range []time.Time{time.Unix(0, 0), time.Now(), time.Now().AddDate(100, 0, 0)} {
		got := []bool{
			valid(site, broker, x509.ExtKeyUsageServerAuth, at), valid(site, broker, x509.ExtKeyUsageClientAuth, at),
			valid(site, server, x509.ExtKeyUsageServerAuth, at), valid(site, server, x509.ExtKeyUsageClientAuth, at),
		}
		if want := []bool{true, false, false, true}; !slices.Equal(got, want) {
			t.Errorf("at %s the uses are %v, want %v", at, got, want)
		}
	}
}

func TestLoad(t *testing.T) {
	text, err := pki.NewAuthorityPEM()
	pipetest.Check(t, err)
	authority, err := pki.Load(text)
	pipetest.Check(t, err)
	if want := wire.Pin(parse(t, text).RawSubjectPublicKeyInfo); authority.Pin() != want || pipetest.NewSite(t).Pin() == want {
		t.Errorf("Pin = %s, want %s and no other authority's", authority.Pin(), want)
	}
	if bytes.Contains(authority.CertificatePEM(), []byte("PRIVATE")) {
		t.Error("the public certificate holds the key")
	}
	leaf, leafKey, err := authority.BrokerCertificate()
	pipetest.Check(t, err)
	for name, bad := range map[string][]byte{
		"nothing":           nil,
		"no key":            authority.CertificatePEM(),
		"another's key":     slices.Concat(authority.CertificatePEM(), leafKey),
		"a broker's pair":   slices.Concat(leaf, leafKey),
		"a file cut in two": text[:len(text)-40],
	} {
		if _, err := pki.Load(bad); err == nil {
			t.Errorf("%s loaded", name)
		}
	}
}

func TestBadRequestsAndKeysAreRefused(t *testing.T) {
	site := pipetest.NewSite(t)
	_, edwards, err := ed25519.GenerateKey(rand.Reader)
	pipetest.Check(t, err)
	altered, _ := pem.Decode(request(t, newKey(t, elliptic.P256())))
	altered.Bytes = bytes.Replace(altered.Bytes, []byte("broker.test"), []byte("broken.test"), 1)
	for name, bad := range map[string][]byte{
		"nothing":            nil,
		"a certificate":      site.CertificatePEM(),
		"a P-384 key":        request(t, newKey(t, elliptic.P384())),
		"an Ed25519 key":     request(t, edwards),
		"a broken signature": pem.EncodeToMemory(altered),
	} {
		if _, err := pki.ParseRequest(bad); err == nil {
			t.Errorf("a request with %s was accepted", name)
		}
	}
	public, err := x509.MarshalPKIXPublicKey(edwards.Public())
	pipetest.Check(t, err)
	for _, bad := range [][]byte{nil, public} {
		if _, err := site.Issue(uuid.New(), bad, time.Now()); err == nil {
			t.Errorf("a certificate was issued for the key %x", bad)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	site := pipetest.NewSite(f)
	block, _ := pem.Decode(request(f, newKey(f, elliptic.P256())))
	f.Add(block.Bytes)
	f.Fuzz(func(t *testing.T, der []byte) {
		if public, err := pki.ParseRequest(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: der})); err == nil {
			_, err = site.Issue(uuid.New(), public, time.Now())
			pipetest.Check(t, err)
		}
	})
}
