package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	mqtt "github.com/mochi-mqtt/server/v2"

	"wardn/transport/wire"
)

// session is one connection. mochi holds it as the client's net.Conn, which is
// how the guard finds it without a look-up.
type session struct {
	*tls.Conn
	broker *Broker
	ctx    context.Context
	cut    context.CancelFunc // Closes the socket. It never blocks.
	gone   chan struct{}      // Closed after the last call to the Receiver.

	// These are set on the way in, and only the serving goroutine changes them.
	deadline   time.Time // For admission.
	leaveLobby func()
	enrolment  uuid.UUID
	upTopic    string
	downTopic  string
	client     *mqtt.Client // Nil until admitted.
	will       []byte

	subscribed atomic.Bool
	outbound   queue
}

func newSession(b *Broker, socket net.Conn, leaveLobby func()) *session {
	ctx, cut := context.WithCancel(b.ctx)
	context.AfterFunc(ctx, func() { socket.Close() })
	return &session{
		Conn:       tls.Server(socket, b.tls),
		broker:     b,
		ctx:        ctx,
		cut:        cut,
		gone:       make(chan struct{}),
		deadline:   time.Now().Add(b.lobby.patience),
		leaveLobby: leaveLobby,
	}
}

// serve runs the connection from the handshake to its will.
func (s *session) serve() {
	b := s.broker
	defer b.forget(s)
	err := s.contain(s.converse)
	s.cut()
	s.leaveLobby()
	if err == nil || b.ctx.Err() != nil {
		return
	}
	b.log.Debug("broker connection ended", "enrolment", s.enrolment, "remote", s.RemoteAddr(), "err", err)
	if len(s.will) > 0 {
		_ = s.contain(func() error {
			b.receiver.Receive(s.enrolment, s.will)
			return nil
		})
	}
}

// contain turns a panic into the end of this connection. mochi's decoders panic
// on some truncated packets.
func (s *session) contain(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.broker.log.Error("broker connection panicked",
				"enrolment", s.enrolment, "panic", cause, "stack", string(debug.Stack()))
			err = errors.New("panic")
		}
	}()
	return f()
}

// converse returns nil only after a clean DISCONNECT.
func (s *session) converse() error {
	if err := s.identify(); err != nil {
		return err
	}
	return s.broker.mqtt.EstablishConnection("cabinets", s)
}

func (s *session) identify() error {
	if err := s.SetDeadline(s.deadline); err != nil {
		return err
	}
	if err := s.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	name := s.ConnectionState().PeerCertificates[0].Subject.CommonName
	enrolment, err := uuid.Parse(name)
	if err != nil {
		return fmt.Errorf("the certificate of %q names no enrolment", name)
	}
	s.enrolment, s.upTopic, s.downTopic = enrolment, wire.UpTopic(enrolment), wire.DownTopic(enrolment)
	return nil
}

// admit asks the Receiver whether the enrolment may stay. The session is listed
// first, so that a Disconnect during the question finds it.
func (s *session) admit() bool {
	s.broker.takeOver(s)
	ctx, cancel := context.WithDeadline(s.ctx, s.deadline)
	defer cancel()
	return s.broker.receiver.Admit(ctx, s.enrolment) && ctx.Err() == nil
}
