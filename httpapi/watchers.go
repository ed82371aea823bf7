package httpapi

import (
	"context"
	"sync"
	"time"

	"wardn/access"
	"wardn/httpapi/auth"
)

// recheckInterval is how soon a socket closes after its credential expires, or
// is revoked through another server.
const recheckInterval = time.Second

// watcher is an open socket, and what it was opened with.
type watcher struct {
	credential auth.Credential
	route      *route
	bounds     access.Bounds
	end        func(reason error)
}

// sockets closes those whose credential no longer gives what it gave.
type sockets struct {
	verifier *auth.Verifier
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu sync.Mutex
	// open is nil once the server is stopping.
	open map[*watcher]bool
}

func newSockets(verifier *auth.Verifier) *sockets {
	ctx, stop := context.WithCancel(context.Background())
	s := &sockets{verifier: verifier, stop: stop, open: map[*watcher]bool{}}
	s.running.Go(func() {
		for ticks := time.Tick(recheckInterval); ; {
			select {
			case <-ticks:
				s.recheck(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return s
}

// add watches a socket until remove is called.
func (s *sockets) add(w *watcher) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		w.end(errStopping)
		return func() {}
	}
	s.open[w] = true
	s.running.Add(1)
	return func() {
		defer s.running.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, w)
	}
}

// recheck verifies each credential once. A database that does not answer closes
// nothing: no event flows without it either.
func (s *sockets) recheck(ctx context.Context) {
	byCredential := map[auth.Credential][]*watcher{}
	s.mu.Lock()
	for w := range s.open {
		byCredential[w.credential] = append(byCredential[w.credential], w)
	}
	s.mu.Unlock()

	var checks sync.WaitGroup
	for credential, watchers := range byCredential {
		checks.Go(func() {
			caller, err := s.verifier.Verify(ctx, credential, func(check func() error) error { return check() })
			for _, w := range watchers {
				switch scope, _ := caller.Scope(w.route.permission); {
				case access.IsFault(err, access.FaultUnauthenticated):
					w.end(errRevoked)
				case err == nil && (!scope.Bounds().Equal(w.bounds) || w.route.who.refusal(caller) != ""):
					w.end(errReachChanged)
				}
			}
		})
	}
	checks.Wait()
}

func (s *sockets) close() {
	s.stop()
	s.mu.Lock()
	for w := range s.open {
		w.end(errStopping)
	}
	s.open = nil
	s.mu.Unlock()
	s.running.Wait()
}
