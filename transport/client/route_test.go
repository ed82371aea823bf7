package client

import (
	"crypto/ed25519"
	"crypto/x509"
	"math/big"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAWebCertificateIsCheckedForAllButItsDate(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	for _, years := range []int{-9, 0, 57} { // As a board sees it in 2036, today and in 1970.
		from := time.Now().AddDate(years, 0, -1)
		template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"wardn.test"}, NotBefore: from, NotAfter: from.AddDate(0, 3, 0)}
		der, err := x509.CreateCertificate(nil, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		certificate, _ := x509.ParseCertificate(der)
		chain, roots := []*x509.Certificate{certificate}, x509.NewCertPool()
		if verifyAtAnyDate(chain, "wardn.test", roots) == nil {
			t.Error("a certificate of no trusted root passed")
		}
		roots.AddCert(certificate)
		if verifyAtAnyDate(chain, "other.test", roots) == nil {
			t.Error("another host's certificate passed")
		}
		if err := verifyAtAnyDate(chain, "wardn.test", roots); err != nil {
			t.Errorf("%d years off: %v", years, err)
		}
	}
}

func TestDiagnoseNamesTheHopThatFails(t *testing.T) {
	untrusted, other := httptest.NewTLSServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer untrusted.Close()
	defer other.Close()
	for url, want := range map[string]string{
		"wardn": "server's URL", "http://127.0.0.1:0": "server's port", untrusted.URL: "web certificate", other.URL: "web server",
	} {
		hops := RouteAuto.Diagnose(t.Context(), Identity{ServerURL: url})
		if last := hops[len(hops)-1]; last.Name != want || last.Err == nil {
			t.Errorf("%s: %v, want a failure of the %s", url, hops, want)
		}
	}
}
