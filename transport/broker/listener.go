package broker

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxArriving bounds the connections that have not been admitted yet. More
	// wait in the kernel's backlog.
	maxArriving = 4096
	// maxArrivingPerHost keeps one host from filling the lobby, and is still
	// enough for a large site behind one address. More are closed, and try again.
	maxArrivingPerHost = maxArriving / 4
	// acceptRetry is the pause after a failed accept, such as for want of file descriptors.
	acceptRetry = 100 * time.Millisecond
)

// lobby counts the connections between accept and admission.
type lobby struct {
	seats   chan struct{}
	perHost int
	// patience is the time allowed for the TLS handshake, CONNECT and Admit together.
	patience time.Duration

	mu    sync.Mutex
	hosts map[netip.Addr]int
}

func newLobby() *lobby {
	return &lobby{
		seats:    make(chan struct{}, maxArriving),
		perHost:  maxArrivingPerHost,
		patience: 15 * time.Second,
		hosts:    map[netip.Addr]int{},
	}
}

// enter waits for a seat, unless the host has its share. Leaving twice is harmless.
func (l *lobby) enter(ctx context.Context, host netip.Addr) (leave func(), ok bool) {
	if l.count(host, 1) <= l.perHost {
		select {
		case l.seats <- struct{}{}:
			return sync.OnceFunc(func() {
				l.count(host, -1)
				<-l.seats
			}), true
		case <-ctx.Done():
		}
	}
	l.count(host, -1)
	return nil, false
}

func (l *lobby) count(host netip.Addr, change int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.hosts[host] + change
	if n == 0 {
		delete(l.hosts, host)
	} else {
		l.hosts[host] = n
	}
	return n
}

// accept serves connections until the broker closes. No error ends it.
func (b *Broker) accept() {
	for b.ctx.Err() == nil {
		socket, err := b.listener.Accept()
		if err != nil {
			select {
			case <-b.ctx.Done():
			case <-time.After(acceptRetry):
				b.log.Warn("broker cannot accept a connection", "err", err)
			}
			continue
		}
		if s := b.seat(socket); s != nil {
			b.running.Go(s.serve)
		}
	}
}

// Adopt serves a connection that arrived some other way, such as through a
// tunnel, from its TLS handshake on. It returns when the connection has ended.
func (b *Broker) Adopt(socket net.Conn) {
	b.mu.RLock()
	open := b.receiver != nil && b.ctx.Err() == nil
	if open {
		b.running.Add(1)
		defer b.running.Done()
	}
	b.mu.RUnlock()
	if !open {
		socket.Close()
	} else if s := b.seat(socket); s != nil {
		s.serve()
	}
}

// seat returns a session for the socket, or closes it.
func (b *Broker) seat(socket net.Conn) *session {
	var host netip.Addr
	if remote, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		host = remote.AddrPort().Addr()
	}
	leave, ok := b.lobby.enter(b.ctx, host)
	if !ok {
		socket.Close()
		return nil
	}
	return newSession(b, socket, leave)
}
