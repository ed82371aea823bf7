package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"wardn/transport/wire"
)

// receiveQueue is how many messages wait for a cabinet's receive function
// before TCP holds back the rest.
const receiveQueue = 16

var (
	// ErrClosed is why a connection ended after [Conn.Close] or [Conn.Drop].
	ErrClosed = errors.New("the connection was closed")
	// ErrCertificateRefused means that the broker did not accept the certificate,
	// most often because it has expired. [Renew] cures that.
	ErrCertificateRefused = errors.New("the broker refused the certificate")
)

// Conn is one connection of a cabinet to its broker. It does not reconnect, and
// is safe for concurrent use.
type Conn struct {
	socket  *socket
	mqtt    *paho.Client
	upTopic string
	ctx     context.Context // Ends with the connection, and holds the cause.
	end     context.CancelCauseFunc
}

// Dial connects, and returns once the cabinet is subscribed to its down topic;
// ctx bounds only that. The broker publishes the will, if there is one, when the
// connection ends without [Conn.Close].
//
// receive owns each payload. It is called in order on one goroutine, possibly
// before Dial returns, and while it blocks nothing more is read.
func Dial(ctx context.Context, id Identity, will []byte, receive func(payload []byte)) (*Conn, error) {
	return RouteAuto.Dial(ctx, id, will, receive)
}

// Dial is [Dial] by this route.
func (r Route) Dial(ctx context.Context, id Identity, will []byte, receive func(payload []byte)) (*Conn, error) {
	broker, err := newEndpoint(id.BrokerURL, id.AuthorityPEM, id.CertificatePEM, id.KeyPEM)
	if err != nil {
		return nil, err
	}
	socket, err := r.open(ctx, broker, id.ServerURL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()

	c := &Conn{socket: socket, upTopic: wire.UpTopic(id.Enrolment)}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	downTopic := wire.DownTopic(id.Enrolment)
	c.mqtt = paho.NewClient(paho.ClientConfig{
		Conn:               socket,
		PacketTimeout:      connectTimeout,
		OnClientError:      c.end,
		OnServerDisconnect: func(d *paho.Disconnect) { c.end(disconnectError(d)) },
		OnPublishReceived: onPublish(func(topic string, payload []byte) {
			if topic == downTopic && c.ctx.Err() == nil {
				receive(payload)
			}
		}),
	})
	connect := &paho.Connect{
		ClientID:   id.Enrolment.String(),
		CleanStart: true,
		KeepAlive:  uint16(keepalive / time.Second),
		Properties: connectProperties(receiveQueue),
	}
	if len(will) > 0 {
		connect.WillMessage = &paho.WillMessage{Topic: c.upTopic, Payload: will}
	}
	if _, err = c.mqtt.Connect(ctx, connect); err == nil {
		_, err = c.mqtt.Subscribe(ctx, subscription(downTopic))
	}
	if err != nil {
		c.Drop()
		if refusesCertificate(err) {
			err = fmt.Errorf("%w: %w", ErrCertificateRefused, err)
		}
		return nil, fmt.Errorf("connect to %s: %w", broker.url, err)
	}
	return c, nil
}

// refusesCertificate recognises the peer's TLS alerts about a certificate, for
// which crypto/tls exports no type.
func refusesCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// Send publishes a payload, and returns once the kernel has it, which proves
// nothing about its arrival. The caller keeps the payload.
func (c *Conn) Send(payload []byte) error {
	if len(payload) > wire.MaxUpBytes {
		return fmt.Errorf("a payload of %d bytes is over the limit of %d", len(payload), wire.MaxUpBytes)
	}
	if err := c.Err(); err != nil {
		return err
	}
	_, err := c.mqtt.Publish(c.ctx, &paho.Publish{Topic: c.upTopic, Payload: payload})
	if err == nil {
		err = c.socket.writeError()
	}
	if err != nil {
		c.end(err)
	}
	return err
}

// Together runs send, whose messages share writes and reach the kernel by the
// time that it returns. One goroutine at a time may call it.
func (c *Conn) Together(send func()) {
	c.socket.gather(true)
	send()
	c.socket.gather(false)
	if err := c.socket.writeError(); err != nil {
		c.end(err)
	}
}

// Done is closed when the connection has ended. A last call of receive may
// still be running then.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Err is why the connection ended, or nil while it is up.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// Close disconnects cleanly, so that the broker discards the will. It takes a
// second at most.
func (c *Conn) Close() {
	c.end(ErrClosed)
	defer c.Drop()
	cut := make(chan struct{})
	defer time.AfterFunc(closeTimeout, func() {
		c.Drop()
		close(cut)
	}).Stop()
	// paho's Disconnect closes at once, and a reset can overtake the last
	// messages. The broker hangs up when it has read them all.
	_, _ = packets.NewControlPacket(packets.DISCONNECT).WriteTo(c.socket)
	select {
	case <-c.mqtt.Done():
	case <-cut:
	}
}

// Drop cuts the TCP connection, so that the broker publishes the will.
func (c *Conn) Drop() {
	c.end(ErrClosed)
	c.socket.Close()
}
