// Package broker is the embedded MQTT 5 broker, with mutual TLS.
//
// # Guarantees
//
//   - A connection is the enrolment that its certificate names. It can publish,
//     and leave a will, only on that enrolment's up topic, and subscribe only to
//     its down topic. Everything else is denied.
//   - An enrolment has one connection. A new one ends the old one, whose will
//     is delivered before anything that the new one sends.
//   - Everything is QoS 0, and nothing is retained or outlives its connection.
//   - A cabinet that is slow, silent or malformed holds a bounded amount of
//     memory and ends no connection but its own.
//
// It routes nothing, since each topic has one reader who is known in advance.
// mochi-mqtt decodes, validates and encodes the packets. Its server is not used:
// that costs each connection a second goroutine and about 20 KiB more.
package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"wardn/transport"
	"wardn/transport/pki"
	"wardn/transport/wire"
)

// Broker is a [transport.Pipe] that cabinets connect to directly.
type Broker struct {
	listener net.Listener
	tls      *tls.Config
	log      *slog.Logger
	lobby    *lobby
	receiver transport.Receiver // Set once, before the first connection.
	dropped  atomic.Uint64

	ctx     context.Context // Ends at Close, and every session with it.
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.RWMutex
	sessions map[uuid.UUID]*session
}

var _ transport.Pipe = (*Broker)(nil)

// Listen binds the address. Connections wait until [Broker.Start].
func Listen(address string, authority *pki.Authority, log *slog.Logger) (*Broker, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("listen for MQTT: %w", err)
	}
	config, err := tlsConfig(authority, host)
	if err != nil {
		return nil, err
	}
	// MQTT has a keepalive of its own.
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen for MQTT: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Broker{
		listener: listener,
		tls:      config,
		log:      log,
		lobby:    newLobby(),
		ctx:      ctx,
		stop:     stop,
		sessions: map[uuid.UUID]*session{},
	}, nil
}

func tlsConfig(authority *pki.Authority, host string) (*tls.Config, error) {
	certPEM, keyPEM, err := authority.BrokerCertificate(host)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("read the broker's certificate: %w", err)
	}
	cabinets := x509.NewCertPool()
	cabinets.AppendCertsFromPEM(authority.CertificatePEM())
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{pair},
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		ClientCAs:                   cabinets,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

// Addr is the address that the broker listens on.
func (b *Broker) Addr() net.Addr { return b.listener.Addr() }

// Dropped counts the payloads that [Broker.Send] did not queue, because the
// cabinet was away or far behind, or the payload too large.
func (b *Broker) Dropped() uint64 { return b.dropped.Load() }

// Start implements [transport.Pipe]. The broker runs until [Broker.Close].
func (b *Broker) Start(_ context.Context, r transport.Receiver) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.receiver != nil || b.ctx.Err() != nil {
		return errors.New("the broker was already started or closed")
	}
	b.receiver = r
	b.running.Go(b.accept)
	return nil
}

// Send implements [transport.Pipe].
func (b *Broker) Send(enrolment uuid.UUID, payload []byte) {
	s := b.session(enrolment)
	if s == nil || len(payload) > wire.MaxDownBytes || !s.enqueue(payload) {
		b.dropped.Add(1)
	}
}

// Disconnect implements [transport.Pipe]. It also ends a connection that is
// still waiting for Admit, so a revocation cannot be overtaken.
func (b *Broker) Disconnect(enrolment uuid.UUID) {
	if s := b.session(enrolment); s != nil {
		s.cut()
	}
}

// Close implements [transport.Pipe]. It delivers no wills: the cabinets have not left.
func (b *Broker) Close() error {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	err := b.listener.Close()
	b.running.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (b *Broker) session(enrolment uuid.UUID) *session {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.sessions[enrolment]
}

// takeOver makes s the enrolment's session, and waits until the one before is gone.
func (b *Broker) takeOver(s *session) {
	b.mu.Lock()
	previous := b.sessions[s.enrolment]
	b.sessions[s.enrolment] = s
	b.mu.Unlock()
	if previous != nil {
		previous.cut()
		<-previous.gone
	}
}

func (b *Broker) forget(s *session) {
	b.mu.Lock()
	if b.sessions[s.enrolment] == s {
		delete(b.sessions, s.enrolment)
	}
	b.mu.Unlock()
	close(s.gone)
}
