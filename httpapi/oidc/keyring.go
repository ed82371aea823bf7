package oidc

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwk"

	"wardn/access"
)

const (
	// Keys older than refreshAge are fetched again in the background. Past
	// maxAge a request waits for that, unless the issuer is known to be down.
	refreshAge = time.Minute
	maxAge     = 2 * time.Minute
	// fetchGap is the least time between two fetches.
	fetchGap = 2 * time.Second
)

// keyring caches an issuer's keys. It stands in for jwk.Cache, which does not
// refresh for an unknown key and has no timeout.
type keyring struct {
	issuer string
	log    *slog.Logger
	now    func() time.Time

	mu       sync.Mutex
	keys     jwk.Set       // Nil until a fetch succeeds. Replaced, never changed.
	fetched  time.Time     // When the last good fetch ended.
	tried    time.Time     // When the last fetch ended, good or not.
	fetching chan struct{} // Closed when the fetch in flight ends; nil without one.
}

// holding returns the issuer's keys, one of which has the given id.
func (r *keyring) holding(ctx context.Context, id string) (jwk.Set, error) {
	keys, wait := r.current(id)
	if wait != nil {
		select {
		case <-wait:
		case <-ctx.Done():
		}
		r.mu.Lock()
		keys = r.keys
		r.mu.Unlock()
	}
	switch {
	case keys == nil:
		return nil, access.NewFault(access.FaultUnavailable, "issuer_unavailable", "the identity provider's keys could not be fetched")
	case !holds(keys, id):
		return nil, refuse("is signed with a key that the issuer does not publish")
	}
	return keys, nil
}

// current starts a fetch if one is due. It returns either keys that are good
// enough to judge by, or a fetch to wait for.
func (r *keyring) current(id string) (jwk.Set, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, known := r.now(), holds(r.keys, id)
	sinceTried := now.Sub(r.tried)
	due := !known || now.Sub(r.fetched) >= refreshAge
	if due && r.fetching == nil && sinceTried >= fetchGap {
		r.fetching = make(chan struct{})
		go r.refresh()
	}
	// A recent attempt either gave these keys, or showed that waiting is futile.
	if r.fetching == nil || known && sinceTried < maxAge {
		return r.keys, nil
	}
	return nil, r.fetching
}

// refresh has no caller's context, since many callers may be waiting for it.
func (r *keyring) refresh() {
	keys, err := fetchKeys(r.issuer)
	if err != nil {
		r.log.Warn("fetching the issuer's keys failed", "err", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tried = r.now()
	if err == nil {
		r.keys, r.fetched = keys, r.tried
	}
	close(r.fetching)
	r.fetching = nil
}

func holds(keys jwk.Set, id string) bool {
	if keys == nil {
		return false
	}
	_, ok := keys.LookupKeyID(id)
	return ok
}
