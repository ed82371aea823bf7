package httpapi

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"wardn/access"
)

// How much one tenant's keys, or one person, may have under way on a node.
// Revocations are counted apart, and have as much again.
const (
	shareRequests = 1024
	// shareBytes counts the bodies and answers over smallBody that are still travelling.
	shareBytes = 128 << 20
	smallBody  = 64 << 10
	// shareReads run at once. shareQueue more wait for their turn, for readPatience at most.
	shareReads   = 5
	shareQueue   = 256
	readPatience = 5 * time.Second

	// Once a node holds nodeShares whole shares, each is cut to a scarceShare-th.
	nodeShares  = 8
	scarceShare = 32
	// nodeReads leaves some of the database's connections to verify callers and find what they revoke.
	nodeReads = 10
)

var errBusy = access.NewFault(access.FaultUnavailable, "overloaded", "too many of your requests are under way; retry shortly")

// shares bound the memory and the database connections that requests hold, so
// that whoever asks for too much is refused, and no one else.
type shares struct {
	// reading has a token for each read that runs. Waiters are served in order,
	// and each share has few among them, so they take turns.
	reading chan struct{}

	mu    sync.Mutex
	total load
	held  map[access.ID]*share
}

type load struct{ requests, revocations, reads, bytes int }

func (l *load) add(other load, sign int) {
	*l = load{l.requests + sign*other.requests, l.revocations + sign*other.revocations, l.reads + sign*other.reads, l.bytes + sign*other.bytes}
}

type share struct {
	load
	reading chan struct{}
}

func newShares() *shares {
	return &shares{reading: make(chan struct{}, nodeReads), held: map[access.ID]*share{}}
}

// take adds to a share, unless it is limited and would overflow. An empty share takes anything.
func (s *shares) take(owner access.ID, more load, limited bool) *share {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.held[owner]
	exceeds := func(held, total, limit int) bool {
		if total > nodeShares*limit {
			limit /= scarceShare
		}
		return held > limit
	}
	if own == nil {
		own = &share{reading: make(chan struct{}, shareReads)}
		s.held[owner] = own
	} else if limited && (more.requests > 0 && exceeds(own.requests+1, s.total.requests, shareRequests) ||
		more.revocations > 0 && exceeds(own.revocations+1, s.total.revocations, shareRequests) ||
		more.reads > 0 && own.reads >= shareReads+shareQueue ||
		// A small change adds no bytes, and a read may add any number.
		more.bytes+more.reads > 0 && own.bytes > 0 && exceeds(own.bytes+more.bytes, s.total.bytes, shareBytes)) {
		return nil
	}
	own.add(more, 1)
	s.total.add(more, 1)
	return own
}

func (s *shares) give(owner access.ID, less load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.held[owner]
	if own.add(less, -1); own.load == (load{}) {
		delete(s.held, owner)
	}
	s.total.add(less, -1)
}

// owner is whose share a verified request comes out of.
func (r *request) owner() access.ID {
	if r.caller.Role == access.RoleKey && len(r.caller.Grants) == 1 {
		return r.caller.Grants[0].Tenant
	}
	return r.caller.ID
}

// inShare runs a step of a request within its caller's share, before any body is read.
func (r *request) inShare(step func(*request) error) error {
	if r.route.who == anyone {
		return step(r) // Its address is limited, and its body small.
	}
	shares, owner, cost := r.s.shares, r.owner(), load{requests: 1}
	if r.route.method == fasthttp.MethodGet && !r.route.socket() {
		cost.reads = 1
	}
	if length := r.http.Request.Header.ContentLength(); length == chunked {
		cost.bytes = r.route.bodyLimit()
	} else if length > smallBody {
		cost.bytes = min(length, r.route.bodyLimit())
	}
	if r.route.budget == revocations {
		cost.requests, cost.revocations = 0, 1
	}
	own := shares.take(owner, cost, true)
	if own == nil {
		return errBusy
	}
	defer shares.give(owner, cost)
	if cost.reads == 0 {
		return step(r)
	}
	return r.inTurn(own, readPatience, step)
}

// inTurn runs a read once its share, and then the node, has room for one.
func (r *request) inTurn(own *share, patience time.Duration, step func(*request) error) error {
	shares := r.s.shares
	if !awaitTurn(r.ctx, own.reading, patience) {
		return errBusy
	}
	defer func() { <-own.reading }()
	if !awaitTurn(r.ctx, shares.reading, requestTimeout) {
		return errBusy
	}
	defer func() { <-shares.reading }()
	return step(r)
}

// chunked is the length of a body that does not state one.
const chunked = -1

func awaitTurn(ctx context.Context, turns chan<- struct{}, patience time.Duration) bool {
	select {
	case turns <- struct{}{}:
		return true
	default:
	}
	select {
	case turns <- struct{}{}:
		return true
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return false
}

// setBody counts a large answer against the share until its reader has taken it.
func (r *request) setBody(body []byte) {
	if len(body) <= smallBody || r.route.who == anyone {
		r.http.Response.SetBodyRaw(body)
	} else {
		r.http.SetBodyStream(heldAnswer{bytes.NewReader(body), r.holdBytes(len(body))}, len(body))
	}
}

// holdBytes adds to the caller's share until the function that it returns is called.
func (r *request) holdBytes(n int) (release func()) {
	shares, owner, cost := r.s.shares, r.owner(), load{bytes: max(n, 1)}
	shares.take(owner, cost, false)
	return sync.OnceFunc(func() { shares.give(owner, cost) })
}

// heldAnswer is closed by the server, whether or not it could be written.
type heldAnswer struct {
	io.Reader
	release func()
}

func (a heldAnswer) Close() error {
	a.release()
	return nil
}

func (s *shares) measure(registry *prometheus.Registry) {
	gauge := func(name, help string, value *int) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			s.mu.Lock()
			defer s.mu.Unlock()
			return float64(*value)
		}))
	}
	gauge("wardn_http_requests_held", "Verified requests that are under way, other than revocations.", &s.total.requests)
	gauge("wardn_http_bytes_held", "Bytes of large bodies and answers that are still travelling.", &s.total.bytes)
}
