package httpapi

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/httpapi/auth"
)

// Limits says how many requests of each kind are allowed in one window.
type Limits struct {
	Window time.Duration
	// These count by client address, before anything is verified.
	Requests, Handshakes, Logins, Enrolments int
	// These count by verified caller.
	AccountReads, AccountChanges, Bulk, Revocations int
}

// budget is the limiter that a route has beside, or in place of, the global one.
type budget int

const (
	global budget = iota
	unlimited
	// In place of the global one.
	handshakes
	enrolments
	revocations
	ownLimit
	// Beside it.
	logins
	wrongKeys
	accountReads
	accountChanges
	bulk
	guessing
)

// checksAllowed keeps a caller from trying out PINs.
const checksAllowed = 120

// limiters count requests in windows, each of which opens with its first request.
type limiters struct {
	Limits
	windows *otter.Cache[windowKey, *window]
	// known has the credentials that verified when they were last presented. They
	// can be charged to their caller before the work of verifying them again.
	known    *otter.Cache[[sha256.Size]byte, knownCaller]
	guessers *otter.Cache[[16]byte, *guesser]
}

type (
	windowKey struct {
		budget budget
		// who is a caller's id or a client's address.
		who [16]byte
	}
	window struct {
		sync.Mutex
		ends  time.Time
		count int
	}
	knownCaller struct {
		id        access.ID
		rateLimit int
	}
)

func newLimiters(limits Limits) *limiters {
	return &limiters{
		Limits:   limits,
		windows:  otter.Must(&otter.Options[windowKey, *window]{MaximumSize: 200_000}),
		known:    otter.Must(&otter.Options[[sha256.Size]byte, knownCaller]{MaximumSize: 100_000}),
		guessers: otter.Must(&otter.Options[[16]byte, *guesser]{MaximumSize: 50_000}),
	}
}

// network is the client's address as limits count it: one customer of an IPv6 network has a whole /64.
func (r *request) network() [16]byte {
	address := r.address.As16()
	if r.address.Is6() {
		clear(address[8:])
	}
	return address
}

func (l *limiters) beforeVerifying(r *request) error {
	address := r.network()
	switch r.route.budget {
	case unlimited:
		return nil
	case handshakes:
		return l.charge(handshakes, address, l.Handshakes, "socket handshakes")
	case enrolments:
		return l.charge(enrolments, address, l.Enrolments, "enrolments")
	case logins:
		if err := l.charge(logins, address, l.Logins, "sign-ins"); err != nil {
			return err
		}
	default:
	}
	if r.credential != (auth.Credential{}) {
		caller, known := l.known.GetIfPresent(r.credential.Digest())
		if known && r.route.budget == revocations {
			return l.charge(revocations, caller.id, max(l.Revocations, caller.rateLimit), "revocations")
		}
		if known && caller.rateLimit > 0 {
			return l.charge(ownLimit, caller.id, caller.rateLimit, "requests of this key")
		}
	}
	return l.charge(global, address, l.Requests, "requests")
}

// afterVerifying takes the verifier's error, and returns it or the limiter's.
func (l *limiters) afterVerifying(r *request, err error) error {
	digest := r.credential.Digest()
	if err != nil {
		if access.IsFault(err, access.FaultUnauthenticated) {
			l.known.Invalidate(digest)
		}
		return err
	}
	if _, known := l.known.GetIfPresent(digest); !known {
		l.known.Set(digest, knownCaller{r.caller.ID, r.caller.RateLimit})
		if r.caller.RateLimit > 0 {
			return l.charge(ownLimit, r.caller.ID, r.caller.RateLimit, "requests of this key")
		}
	}
	switch r.route.budget {
	case accountReads:
		return l.charge(accountReads, r.caller.ID, l.AccountReads, "account reads")
	case accountChanges:
		return l.charge(accountChanges, r.caller.ID, l.AccountChanges, "account changes")
	case guessing:
		return l.charge(guessing, r.caller.ID, checksAllowed, "access checks")
	case bulk:
		return l.charge(bulk, r.caller.ID, l.Bulk, "bulk calls")
	default:
		return nil
	}
}

func (l *limiters) charge(b budget, who [16]byte, limit int, what string) error {
	w, found := l.windows.GetIfPresent(windowKey{b, who})
	if !found {
		w, _ = l.windows.SetIfAbsent(windowKey{b, who}, &window{})
	}
	w.Lock()
	defer w.Unlock()
	now := time.Now()
	if !now.Before(w.ends) {
		w.ends, w.count = now.Add(l.Window), 0
	}
	if w.count++; w.count <= limit {
		return nil
	}
	return httpFault{fasthttp.StatusTooManyRequests, "rate_limited", fmt.Sprintf("the limit of %d %s in %s has been reached", limit, what, l.Window), w.ends.Sub(now)}
}

func (l *limiters) refund(b budget, who [16]byte) {
	if w, found := l.windows.GetIfPresent(windowKey{b, who}); found {
		w.Lock()
		defer w.Unlock()
		w.count--
	}
}
