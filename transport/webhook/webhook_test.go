package webhook

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

var loopback = Guard(prefixes("127.0.0.1/32"))

// The addresses here are only judged, and never dialled.
func TestOnlyPublicAddressesAreAllowed(t *testing.T) {
	for _, c := range []struct {
		guard     Guard
		allowed   bool
		addresses string
	}{
		{nil, true, "1.2.3.4 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.254 ::ffff:1.2.3.4 2a00::1 2001:200::1 64:ff9b::102:304"},
		{nil, false, "0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.64.0.1 100.100.100.200 " +
			"168.63.129.16 192.0.0.192 192.0.2.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255"},
		{nil, false, ":: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 2001:db8::1 2001:db8::1%eth0 100::1 " +
			"::ffff:127.0.0.1 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::7f00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1"},
		{prefixes("10.1.0.0/16", "::1/128"), true, "10.1.2.3 ::ffff:10.1.2.3 ::1 1.2.3.4"},
		{prefixes("10.1.0.0/16", "::1/128"), false, "10.2.0.1 127.0.0.1"},
	} {
		for address := range strings.FieldsSeq(c.addresses) {
			if got := c.guard.Allows(netip.MustParseAddr(address)); got != c.allowed {
				t.Errorf("guard %v allows %s: %v", c.guard, address, got)
			}
		}
	}
}

func TestCheckURL(t *testing.T) {
	for text, fault := range map[string]string{
		"https://receiver.example/a?b=c": "", "HTTP://receiver.example:8080": "",
		"": "http or https", "receiver.example": "http or https", "file:///a": "http or https", "https://": "http or https", "https://:80": "http or https",
		"http://receiver.example:0": "port", "http://receiver.example:65536": "port", "https://a:b@receiver.example": "password",
		"http://127.0.0.1:3000": "WEBHOOK_ALLOWED_NETWORKS", "http://[::ffff:7f00:1]/": "WEBHOOK_ALLOWED_NETWORKS",
	} {
		if err := Guard(nil).CheckURL(text); (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%q: %v, want %q", text, err, fault)
		}
	}
}

func FuzzCheckURL(f *testing.F) {
	f.Add("https://receiver.example:8443/a?b")
	f.Add("http://[::1%25lo]:80")
	f.Fuzz(func(t *testing.T, text string) {
		if Guard(nil).CheckURL(text) != nil {
			return
		}
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if address, err := netip.ParseAddr(u.Hostname()); err == nil && (address.Unmap().IsLoopback() || address.Unmap().IsPrivate()) {
			t.Errorf("%q passes", text)
		}
	})
}

// serve starts a receiver, and counts the connections that it gets.
func serve(t *testing.T, handler http.HandlerFunc) (address string, connections *atomic.Int64) {
	connections = new(atomic.Int64)
	server := httptest.NewUnstartedServer(handler)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, connections
}

func send(ctx context.Context, guard Guard, address string, secrets ...Secret) Outcome {
	sender := NewSender(guard)
	defer sender.Close()
	return sender.Send(ctx, address, "message-1", []byte(`{"type":"ping"}`), secrets...)
}

func TestTheStandardsLibraryVerifiesEachSecret(t *testing.T) {
	secrets := []Secret{Secret(strings.Repeat("a", 32)), Secret(strings.Repeat("\xff", 32)), Secret(strings.Repeat("c", 32))}
	address, _ := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for i, secret := range secrets {
			verifier, err := standard.NewWebhook(secret.Text())
			if err != nil {
				t.Error(err)
				return
			}
			if err := verifier.Verify(body, r.Header); (err == nil) != (i < 2) {
				t.Errorf("secret %d: %v", i, err)
			}
			if verifier.Verify(append(body, ' '), r.Header) == nil {
				t.Error("another body verifies")
			}
		}
	})
	if outcome := send(t.Context(), loopback, address, secrets[:2]...); outcome != (Outcome{Status: 200}) {
		t.Error(outcome)
	}
}

func TestTheGuardJudgesTheAddressThatIsDialled(t *testing.T) {
	address, connections := serve(t, func(http.ResponseWriter, *http.Request) {})
	byName := strings.Replace(address, "127.0.0.1", "localhost", 1)
	for _, address := range []string{address, byName} {
		if outcome := send(t.Context(), nil, address); outcome.Failure != AddressRefused || connections.Load() > 0 {
			t.Errorf("%s: %v, with %d connections", address, outcome, connections.Load())
		}
	}
	if outcome := send(t.Context(), loopback, byName); outcome.Failure != "" {
		t.Errorf("an allowed network: %v", outcome)
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	target, connections := serve(t, func(http.ResponseWriter, *http.Request) {})
	address, _ := serve(t, http.RedirectHandler(target, http.StatusTemporaryRedirect).ServeHTTP)
	if outcome := send(t.Context(), loopback, address); outcome != (Outcome{307, Redirected}) || connections.Load() > 0 {
		t.Errorf("%v, with %d connections to the target", outcome, connections.Load())
	}
}

func TestBadReceivers(t *testing.T) {
	endless, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	began := time.Now()
	if outcome := send(t.Context(), loopback, endless); outcome != (Outcome{Status: 200}) || time.Since(began) >= Timeout {
		t.Errorf("an endless answer: %v after %v", outcome, time.Since(began))
	}

	silent, _ := serve(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if outcome := send(soon, loopback, silent); outcome.Failure != TimedOut || !outcome.ReceiverAway() {
		t.Errorf("no answer: %v", outcome)
	}

	rude, _ := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if outcome := send(t.Context(), loopback, rude); outcome.Failure != Unreachable {
		t.Errorf("a dropped connection: %v", outcome)
	}

	unknown := httptest.NewUnstartedServer(http.NotFoundHandler())
	unknown.Config.ErrorLog = log.New(io.Discard, "", 0)
	unknown.StartTLS()
	defer unknown.Close()
	if outcome := send(t.Context(), loopback, unknown.URL); outcome.Failure != BadCertificate {
		t.Errorf("a certificate of no known authority: %v", outcome)
	}
}
