package broker

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

// session is one connection. While idle it is one goroutine, waiting to read.
type session struct {
	*tls.Conn
	in     *bufio.Reader
	broker *Broker
	ctx    context.Context
	cut    context.CancelFunc // Closes the socket. It never blocks.
	gone   chan struct{}      // Closed after the last call to the Receiver.

	// These are set on the way in, and never change after it.
	deadline  time.Time // For admission.
	visit     *visit
	enrolment uuid.UUID
	upTopic   string
	downTopic string
	silence   time.Duration // After which the cabinet counts as gone.
	will      []byte

	subscribed atomic.Bool
	outbound   queue
}

func newSession(b *Broker, socket net.Conn, stay *visit) *session {
	ctx, cut := context.WithCancel(b.ctx)
	context.AfterFunc(ctx, func() { socket.Close() })
	conn := tls.Server(socket, b.tls)
	return &session{
		Conn:   conn,
		in:     bufio.NewReaderSize(conn, 16), // TLS has already buffered the record.
		broker: b,
		ctx:    ctx,
		cut:    cut,
		gone:   make(chan struct{}),
		visit:  stay,
	}
}

// serve runs the connection from the handshake to its will.
func (s *session) serve() {
	b := s.broker
	defer b.forget(s)
	// A handshake grows a stack to 32 KiB, which this goroutine would keep for
	// as long as the connection lasts.
	arrived := make(chan error, 1)
	if s.visit.seated(s.ctx) {
		go func() { arrived <- s.contain(s.arrive) }()
	} else {
		arrived <- errors.New("its host has too many connections arriving")
	}
	err := <-arrived
	if err == nil {
		err = s.contain(s.converse)
	}
	s.cut()
	s.visit.leave()
	if errors.Is(err, errFarewell) || b.ctx.Err() != nil {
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

// arrive finds out who the cabinet is, and returns nil once it is admitted.
func (s *session) arrive() error {
	s.deadline = time.Now().Add(s.broker.lobby.patience)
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
	return s.connect()
}

// admit asks the Receiver whether the enrolment may stay. The session is listed
// first, so that a Disconnect during the question finds it.
func (s *session) admit() bool {
	s.broker.takeOver(s)
	ctx, cancel := context.WithDeadline(s.ctx, s.deadline)
	defer cancel()
	return s.broker.receiver.Admit(ctx, s.enrolment) && ctx.Err() == nil
}
