package broker

import (
	"context"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// maxArriving bounds the connections that are between their handshake and
	// admission. More wait in the kernel's backlog.
	maxArriving = 4096
	// maxArrivingPerHost keeps one host from filling the lobby.
	maxArrivingPerHost = maxArriving / 4
	// maxQueued bounds the connections that wait for a seat of their host's, as a
	// fleet behind one load balancer does after a restart. Turned away, they would
	// back off or move to the tunnel. Each costs a file and 4 KiB.
	maxQueued = 16 << 10
)

// lobby bounds the connections between accept and admission.
type lobby struct {
	seats   chan struct{}
	perHost int
	// files is how many connections the broker may have and still queue another,
	// so that one host's queue never takes the process's last files.
	files int
	// patience is the time allowed in the queue, and again for the TLS handshake,
	// CONNECT and Admit together.
	patience time.Duration

	mu     sync.Mutex
	hosts  map[netip.Addr]*host
	queued int
}

type host struct {
	seats  chan struct{}
	visits int
}

// visit is one connection's stay in the lobby.
type visit struct {
	lobby *lobby
	addr  netip.Addr
	host  *host
	// held has the seats that it has taken.
	held   []chan struct{}
	queued bool
	left   sync.Once
}

func newLobby() *lobby {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // With no known limit, nothing is queued.
	return &lobby{
		seats:    make(chan struct{}, maxArriving),
		perHost:  maxArrivingPerHost,
		files:    int(min(limit.Cur, 1<<30)) / 4 * 3,
		patience: 15 * time.Second,
		hosts:    map[netip.Addr]*host{},
	}
}

// enter waits for a seat or, if the host has its share, joins the queue at once.
// It returns nil if there is no room there, beside the cabinets that are connected.
func (l *lobby) enter(ctx context.Context, addr netip.Addr, connected int) *visit {
	l.mu.Lock()
	if l.hosts[addr] == nil {
		l.hosts[addr] = &host{seats: make(chan struct{}, l.perHost)}
	}
	v := &visit{lobby: l, addr: addr, host: l.hosts[addr]}
	v.host.visits++
	select {
	case v.host.seats <- struct{}{}:
		v.held = append(v.held, v.host.seats)
	default:
		if v.queued = l.queued < min(maxQueued, l.files-connected); v.queued {
			l.queued++
		}
	}
	l.mu.Unlock()
	if v.queued || len(v.held) > 0 && v.take(ctx, l.seats) {
		return v
	}
	v.leave()
	return nil
}

func (v *visit) take(ctx context.Context, seats chan struct{}) bool {
	select {
	case seats <- struct{}{}:
		v.held = append(v.held, seats)
		return true
	case <-ctx.Done():
		return false
	}
}

// seated waits out the queue, and reports whether the handshake may begin.
func (v *visit) seated(ctx context.Context) bool {
	if !v.queued {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, v.lobby.patience)
	defer cancel()
	return v.take(ctx, v.host.seats) && v.take(ctx, v.lobby.seats)
}

// leave gives back all that the visit holds. Leaving twice is harmless.
func (v *visit) leave() {
	v.left.Do(func() {
		for _, seats := range v.held {
			<-seats
		}
		l := v.lobby
		l.mu.Lock()
		defer l.mu.Unlock()
		if v.queued {
			l.queued--
		}
		if v.host.visits--; v.host.visits == 0 {
			delete(l.hosts, v.addr)
		}
	})
}
