package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fasthttp/websocket"

	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/httpapi/oidc/oidctest"
	"wardn/persistence/pgtest"
)

// issue gives the settings a new self-signed certificate for loopback, and returns what trusts it alone.
func issue(t *testing.T, s *server.Settings, left time.Duration) *tls.Config {
	t.Helper()
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().AddDate(0, -3, 0), NotAfter: time.Now().Add(left)}
	der, signErr := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	s.TLSCert, s.TLSKey = filepath.Join(s.Data, "chain.pem"), filepath.Join(s.Data, "key.pem")
	if err := errors.Join(keyErr, signErr, err, os.WriteFile(s.TLSCert, certificate, 0o644),
		os.WriteFile(s.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600)); err != nil {
		t.Fatal(err)
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(certificate)
	return trust
}

func TestServeSpeaksTLSAndFollowsARenewal(t *testing.T) {
	w := newWorld(t)
	w.stop()
	first, log := issue(t, w.settings, time.Hour), &logBuffer{}
	s, err := server.Start(t.Context(), w.settings, server.Options{Purpose: "demo", Log: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	answers := func(url string, trust *tls.Config) bool {
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}).Get(url + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	if !answers(s.URL, first) || answers(strings.Replace(s.URL, "https", "http", 1), nil) {
		t.Fatalf("%s must answer HTTPS, and only that", s.URL)
	}
	socket, handshake, err := (&websocket.Dialer{TLSClientConfig: first}).Dial(strings.Replace(s.URL, "https", "wss", 1)+"/ws/activity", http.Header{"X-API-Key": {demo.AcmeKey}})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	defer handshake.Body.Close()

	if err := os.WriteFile(w.settings.TLSKey, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w.await("half a renewal is noticed", func() bool {
		if !answers(s.URL, first) {
			t.Fatal("half a renewal took the certificate out of service")
		}
		return strings.Contains(log.String(), "renewed certificate not used")
	})
	renewed := *w.settings
	second := issue(t, &renewed, time.Hour)
	w.await("the new certificate is served", func() bool { return answers(s.URL, second) })
}

// diagnose fails unless exactly the named checks fail. The disk is the machine's, so it is left out.
func diagnose(t *testing.T, s server.Settings, failures ...string) map[string]server.Finding {
	t.Helper()
	findings := map[string]server.Finding{}
	err := server.Diagnose(t.Context(), &s, slog.New(slog.DiscardHandler), func(f server.Finding) {
		if findings[f.Check] = f; f.Check != "disk" && f.Failed() != slices.Contains(failures, f.Check) {
			t.Errorf("want failures of %v, and found %+v", failures, f)
		}
	})
	if err != nil || len(findings) != 11 {
		t.Errorf("%d findings: %v", len(findings), err)
	}
	return findings
}

func TestTheDoctorNamesEachFault(t *testing.T) {
	w := newWorld(t)
	running := *w.settings
	running.Listen, running.MQTTListen = strings.TrimPrefix(w.demo.URL, "http://"), strings.TrimPrefix(w.demo.BrokerURL, "mqtts://")
	running.OIDCIssuer = oidctest.Start(t).URL
	diagnose(t, running)
	w.synced(edge1)

	// wardn's own HTTP port stands for a service that is not what it should be.
	wrong := running
	wrong.MQTTURL, wrong.S3Endpoint, wrong.OIDCIssuer, wrong.PublicURL = "mqtts://"+running.Listen, w.demo.URL, w.demo.URL, running.OIDCIssuer
	wrong.Cluster.Etcd = []string{w.demo.URL}
	issue(t, &wrong, -time.Hour)
	diagnose(t, wrong, "broker", "storage", "issuer", "certificate", "address", "etcd")

	// Another folder finds the ports taken, and the database's keys missing.
	elsewhere := running
	elsewhere.Data = filepath.Join(t.TempDir(), "new")
	diagnose(t, elsewhere, "keys", "broker", "address")
	elsewhere = *server.Throwaway(elsewhere.Data)
	diagnose(t, elsewhere)
	if _, err := os.Stat(elsewhere.Data); err == nil {
		t.Error("the doctor created a data folder")
	}

	w.stop()
	stopped := *w.settings
	stopped.PublicURL = "https://127.0.0.1"
	issue(t, &stopped, 24*time.Hour)
	if f := diagnose(t, stopped)["certificate"]; !f.Minor {
		t.Errorf("a certificate with a day left: %+v", f)
	}
	stopped.PublicURL = "https://localhost"
	diagnose(t, stopped, "certificate")

	empty := *w.settings
	empty.DatabaseURL, empty.DatabaseAppURL = pgtest.Database(t)
	diagnose(t, empty, "database")
	w.exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)")
	master := filepath.Join(stopped.Data, "keys", "master.key")
	if err := errors.Join(os.WriteFile(master, []byte("another key"), 0o600), os.Chmod(master, 0o644)); err != nil {
		t.Fatal(err)
	}
	diagnose(t, *w.settings, "folder", "database", "keys")
}
