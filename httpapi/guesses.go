package httpapi

import (
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"wardn/access"
)

// guesser is one address's turn at bcrypt.
type guesser struct {
	turn  chan struct{}
	wrong atomic.Int64
}

var errGuessing = httpFault{fasthttp.StatusTooManyRequests, "rate_limited", "another key or password from this address has just been wrong", time.Second}

// guess runs a check that costs a bcrypt. An address has one under way at a
// time, and those that wait behind a wrong one are refused. So a flood holds
// one place in the queue, and spends its limits on refusals that cost nothing.
func (r *request) guess(check func() error) error {
	g, _ := r.s.limiters.guessers.SetIfAbsent(r.network(), &guesser{turn: make(chan struct{}, 1)})
	before := g.wrong.Load()
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-r.ctx.Done():
		return errGuessing
	}
	if g.wrong.Load() != before {
		return errGuessing
	}
	err := check()
	if access.IsFault(err, access.FaultUnauthenticated) {
		g.wrong.Add(1)
	}
	return err
}

// guessKey is [request.guess] for a key that has not been seen yet. Wrong ones
// are limited as passwords are.
func (r *request) guessKey(check func() error) error {
	return r.guess(func() error {
		l := r.s.limiters
		if err := l.charge(wrongKeys, r.network(), l.Logins, "wrong keys"); err != nil {
			return err
		}
		err := check()
		if err == nil {
			l.refund(wrongKeys, r.network())
		}
		return err
	})
}
