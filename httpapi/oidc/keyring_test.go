package oidc

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wardn/access"
	"wardn/httpapi/oidc/oidctest"
)

// settle waits for the fetch in flight, if there is one.
func (r *rig) settle() {
	r.keys.mu.Lock()
	fetching := r.keys.fetching
	r.keys.mu.Unlock()
	if fetching != nil {
		<-fetching
	}
}

func failing(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestRotation(t *testing.T) {
	issuer := oidctest.Start(t)
	r := newRig(t, issuer.URL)
	old, renewed := issuer.Token("a", false, time.Hour), otherKey().Sign(issuer.Claims("a", false, time.Hour))
	r.accepts(old)

	issuer.Publish(otherKey().Public(), issuer.Key.Public())
	r.advance(fetchGap)
	r.accepts(renewed)
	r.accepts(old)

	issuer.Publish(otherKey().Public())
	r.advance(refreshAge)
	r.accepts(renewed) // This starts a fetch in the background.
	r.settle()
	r.refuses(old, "does not publish")

	// After a quiet spell not even the first request gets by on a withdrawn key.
	issuer.Publish()
	r.advance(maxAge)
	r.refuses(renewed, "does not publish")
}

func TestUnknownKeysDoNotFloodTheIssuer(t *testing.T) {
	issuer := oidctest.Start(t)
	var fetches atomic.Int64
	issuer.ServeKeys(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		oidctest.Document(oidctest.Object{"keys": []any{issuer.Key.Public()}})(w, r)
	})
	r := newRig(t, issuer.URL)
	good, unknown := issuer.Token("a", false, time.Hour), otherKey().Sign(issuer.Claims("a", false, time.Hour))
	for round := range int64(3) {
		if got := fetches.Load(); got != round {
			t.Fatalf("%d fetches after %d rounds", got, round)
		}
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() { r.refuses(unknown, "does not publish"); r.accepts(good) })
		}
		requests.Wait()
		r.advance(fetchGap)
	}
}

func TestIssuerGoesDownAndComesBack(t *testing.T) {
	issuer := oidctest.Start(t)
	r, token := newRig(t, issuer.URL), issuer.Token("a", false, time.Hour)
	issuer.ServeKeys(failing)
	r.fails(token, access.FaultUnavailable, "could not be fetched")

	issuer.Publish(issuer.Key.Public())
	r.advance(fetchGap)
	r.accepts(token)

	for _, broken := range []http.HandlerFunc{failing, oidctest.Document(oidctest.Object{"error": "starting"})} {
		issuer.ServeKeys(broken)
		r.advance(maxAge)
		r.accepts(token)
	}
}

func TestHangingIssuer(t *testing.T) {
	t.Parallel()
	issuer := oidctest.Start(t)
	r, token := newRig(t, issuer.URL), issuer.Token("a", false, time.Hour)
	r.accepts(token)
	issuer.ServeKeys(hanging)
	r.advance(refreshAge)

	r.accepts(token)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Verify(gone, otherKey().Sign(issuer.Claims("a", false, time.Hour))); err == nil {
		t.Error("an unknown key passed")
	}
	if _, fetching := r.keys.current("unknown"); fetching == nil {
		t.Error("a good token or a cancelled request waited for the issuer")
	}
	r.settle() // Only the timeout ends this.
	r.accepts(token)
}

func TestOnlySigningKeysAreUsed(t *testing.T) {
	issuer := oidctest.Start(t)
	token := issuer.Token("a", false, time.Hour)
	variant := func(changes oidctest.Object) oidctest.Object {
		key := issuer.Key.Public()
		maps.Copy(key, changes)
		return key
	}
	unusable := []oidctest.Object{
		{"kid": "future", "kty": "AKP", "alg": "ML-DSA-44"},
		{"kid": issuer.Key.ID, "kty": "oct", "alg": "HS256", "k": "c2VjcmV0"},
		variant(oidctest.Object{"use": "enc"}),
		variant(oidctest.Object{"alg": "RSA-OAEP"}),
	}
	issuer.Publish(unusable...)
	newRig(t, issuer.URL).refuses(token, "does not publish")

	bare := issuer.Key.Public()
	delete(bare, "alg")
	delete(bare, "use")
	issuer.Publish(append(unusable, bare)...)
	newRig(t, issuer.URL).accepts(token)
}

func TestDiscoveryIsChecked(t *testing.T) {
	plain := httptest.NewServer(oidctest.Document(oidctest.Object{"keys": []any{}}))
	defer plain.Close()
	mux := http.NewServeMux()
	secure := httptest.NewTLSServer(mux)
	defer secure.Close()
	client.Transport = secure.Client().Transport
	defer func() { client.Transport = nil }()
	mux.Handle("/moved", http.RedirectHandler(plain.URL, http.StatusFound))

	for cause, metadata := range map[string]oidctest.Object{
		"itself": {"issuer": secure.URL + "/other", "jwks_uri": secure.URL},
		"HTTPS":  {"issuer": secure.URL + "/HTTPS", "jwks_uri": plain.URL},
		"Found":  {"issuer": secure.URL + "/Found", "jwks_uri": secure.URL + "/moved"},
	} {
		mux.Handle("/"+cause+"/", oidctest.Document(metadata))
		if _, err := fetchKeys(secure.URL + "/" + cause); err == nil || !strings.Contains(err.Error(), " "+cause) {
			t.Errorf("err = %v, want one with %q", err, cause)
		}
	}
}
