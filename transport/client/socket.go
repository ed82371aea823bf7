package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/paho"
)

const (
	// keepalive is longer than the heartbeat's interval, so a healthy cabinet
	// needs no pings. It also bounds a write.
	keepalive = 45 * time.Second
	// connectTimeout bounds the way to the end of TLS, and again from there to SUBACK.
	connectTimeout = 20 * time.Second
	// closeTimeout bounds a clean goodbye.
	closeTimeout = time.Second
	defaultPort  = "8883"
)

// endpoint is a broker and the certificate to show it.
type endpoint struct {
	url *url.URL
	tls *tls.Config
}

func newEndpoint(brokerURL string, authorityPEM, certPEM, keyPEM []byte) (endpoint, error) {
	address, err := parseBrokerURL(brokerURL)
	if err != nil {
		return endpoint{}, err
	}
	authority, err := parseCertificate(authorityPEM)
	if err != nil {
		return endpoint{}, fmt.Errorf("read the authority's certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return endpoint{}, fmt.Errorf("read the client's certificate: %w", err)
	}
	return endpoint{url: address, tls: &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{pair},
		DynamicRecordSizingDisabled: true,
		// The standard check needs a host name and the date. VerifyConnection replaces it.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if err := verify(state.PeerCertificates[0], authority, x509.ExtKeyUsageServerAuth); err != nil {
				return fmt.Errorf("the peer is not a broker of the pinned authority: %w", err)
			}
			return nil
		},
	}}, nil
}

func parseBrokerURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "mqtts" || address.Hostname() == "" || address.User != nil {
		// The text is not repeated, as it might hold a password.
		return nil, errors.New("the broker's URL must be mqtts://host[:port]")
	}
	address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), defaultPort))
	return address, nil
}

func (e endpoint) dial(ctx context.Context) (*socket, error) {
	return e.dialWithin(ctx, connectTimeout)
}

// dialWithin waits only so long for TCP. A busy broker gets longer for TLS.
func (e endpoint) dialWithin(ctx context.Context, patience time.Duration) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	tcp, err := (&net.Dialer{Timeout: patience, KeepAlive: -1}).DialContext(ctx, "tcp", e.url.Host)
	if err != nil {
		return nil, err
	}
	config := e.tls.Clone()
	config.ServerName = e.url.Hostname() // A load balancer may route by it.
	conn := tls.Client(tcp, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		tcp.Close()
		return nil, err
	}
	return &socket{Conn: conn}, nil
}

// RecordBytes bounds the TLS records that are sent. Go's TLS keeps a buffer of
// over twice the largest record that it has read, so with records of 16 KiB one
// backlog would triple what the server holds for a cabinet until it disconnects.
const RecordBytes = 4 << 10

// socket sends a small packet in one write. paho writes a packet in pieces, but
// holds the lock of a connection that has one, so Unlock marks the packet's end.
type socket struct {
	*tls.Conn
	writing sync.Mutex
	packet  *[]byte
	// gathering keeps packets for one write, until they fill a TLS record.
	gathering bool
	failure   atomic.Pointer[error] // Of the first write that failed.
}

var packetBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *socket) Lock() {
	s.writing.Lock()
	if s.packet == nil {
		s.packet = packetBuffers.Get().(*[]byte)
	}
}

// gather begins or ends a run of packets that share writes.
func (s *socket) gather(on bool) {
	s.Lock()
	defer s.Unlock()
	s.gathering = on
}

func (s *socket) Write(piece []byte) (int, error) {
	*s.packet = append(*s.packet, piece...)
	return len(piece), nil
}

// Unlock cannot return an error, so a failed write ends the connection and is
// reported by writeError.
func (s *socket) Unlock() {
	defer s.writing.Unlock()
	if s.gathering && len(*s.packet) < RecordBytes {
		return
	}
	var err error
	if len(*s.packet) > 0 {
		err = s.SetWriteDeadline(time.Now().Add(keepalive))
	}
	for record := range slices.Chunk(*s.packet, RecordBytes) {
		if err == nil {
			_, err = s.Conn.Write(record)
		}
	}
	*s.packet = (*s.packet)[:0]
	packetBuffers.Put(s.packet)
	s.packet = nil
	if err != nil && s.failure.CompareAndSwap(nil, new(err)) {
		// A broker that refuses a certificate says why and hangs up. The reader
		// gets a moment to find that reason, and then closes the socket.
		_ = s.SetReadDeadline(time.Now().Add(closeTimeout))
	}
}

func (s *socket) writeError() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Close cuts the TCP connection. TLS's own goodbye could block, and MQTT has one.
func (s *socket) Close() error { return s.NetConn().Close() }

// connectProperties sizes paho's queue of received messages, which it takes
// from Receive Maximum. Left unset, that is half a megabyte a connection.
func connectProperties(queue uint16) *paho.ConnectProperties {
	return &paho.ConnectProperties{ReceiveMaximum: &queue, RequestProblemInfo: true}
}

func subscription(filter string) *paho.Subscribe {
	const noRetainedMessages = 2
	return &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, RetainHandling: noRetainedMessages}}}
}

// onPublish adapts a handler to paho, and keeps retained messages from it.
func onPublish(handle func(topic string, payload []byte)) []func(paho.PublishReceived) (bool, error) {
	return []func(paho.PublishReceived) (bool, error){func(received paho.PublishReceived) (bool, error) {
		if !received.Packet.Retain {
			handle(received.Packet.Topic, received.Packet.Payload)
		}
		return true, nil
	}}
}

func disconnectError(d *paho.Disconnect) error {
	return fmt.Errorf("the broker ended the connection with reason 0x%02X", d.ReasonCode)
}
