package broker

import (
	"net"
	"net/netip"
	"time"
)

// acceptRetry is the pause after a failed accept, such as for want of file descriptors.
const acceptRetry = 100 * time.Millisecond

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
	b.mu.RLock()
	connected := len(b.sessions)
	b.mu.RUnlock()
	stay := b.lobby.enter(b.ctx, host, connected)
	if stay == nil {
		socket.Close()
		return nil
	}
	return newSession(b, socket, stay)
}
