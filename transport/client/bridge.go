package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/paho"
	"github.com/google/uuid"

	"wardn/transport"
	"wardn/transport/tunnel"
	"wardn/transport/wire"
)

const (
	// bridgeQueue and bridgeQueueBytes bound what waits for the broker: room for
	// a few messages to each cabinet of a large fleet at once.
	bridgeQueue      = 1 << 16
	bridgeQueueBytes = 256 << 20
	// bridgeReceiveQueue is how many received messages wait for the Receiver.
	bridgeReceiveQueue = 1024
	// bridgeKeepalive is short, since the whole fleet is unheard until a dead
	// connection is noticed.
	bridgeKeepalive = 10 * time.Second
	retryStep       = 100 * time.Millisecond
	maxRetry        = 2 * time.Second
)

// Bridge is the server's [transport.Pipe] over an external MQTT 5 broker, whose
// access rules must confine each certificate to its own topics. It reconnects
// for as long as it is open.
type Bridge struct {
	broker endpoint
	log    *slog.Logger

	outbound chan delivery
	behind   atomic.Int64 // The bytes in outbound.
	dropped  atomic.Uint64
	socket   atomic.Pointer[socket]
	problem  atomic.Pointer[error] // Why the broker is out of reach, if it is.

	ctx     context.Context // Ends at Close.
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	started bool
}

type delivery struct {
	enrolment uuid.UUID
	payload   []byte
}

var _ transport.Pipe = (*Bridge)(nil)

// NewBridge checks the URL, mqtts://host[:port], and the certificates. It does
// not connect before [Bridge.Start].
func NewBridge(brokerURL string, authorityPEM, certPEM, keyPEM []byte, log *slog.Logger) (*Bridge, error) {
	broker, err := newEndpoint(brokerURL, authorityPEM, certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Bridge{
		broker:   broker,
		log:      log.With("broker", broker.url.Host),
		outbound: make(chan delivery, bridgeQueue),
		ctx:      ctx,
		stop:     stop,
	}, nil
}

// Adopt relays a cabinet's connection, with its TLS unopened, to the broker. It
// returns when the connection has ended or the bridge is closed.
func (b *Bridge) Adopt(socket net.Conn) {
	if err := tunnel.Relay(b.ctx, socket, b.broker.url.Host); err != nil {
		b.log.Debug("tunnel not relayed", "err", err)
	}
}

// Start implements [transport.Pipe]. It waits for the broker until ctx ends, and
// then closes the bridge. Once it has succeeded, ctx no longer matters.
func (b *Bridge) Start(ctx context.Context, r transport.Receiver) error {
	subscribed := make(chan struct{})
	if err := b.launch(b.config(r, sync.OnceFunc(func() { close(subscribed) }))); err != nil {
		return err
	}
	select {
	case <-subscribed:
		return nil
	case <-b.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
		cause := ctx.Err()
		if problem := b.problem.Load(); problem != nil {
			cause = fmt.Errorf("%w: %w", cause, *problem)
		}
		return errors.Join(fmt.Errorf("reach the broker at %s: %w", b.broker.url, cause), b.Close())
	}
}

func (b *Bridge) launch(config autopaho.ClientConfig) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.started || b.ctx.Err() != nil {
		return errors.New("the bridge was already started or closed")
	}
	manager, err := autopaho.NewConnection(b.ctx, config)
	if err != nil {
		return fmt.Errorf("start the bridge: %w", err)
	}
	b.started = true
	b.running.Go(func() {
		b.publish(manager)
		<-manager.Done()
	})
	return nil
}

func (b *Bridge) config(r transport.Receiver, subscribed func()) autopaho.ClientConfig {
	return autopaho.ClientConfig{
		ServerUrls:       []*url.URL{b.broker.url},
		KeepAlive:        uint16(bridgeKeepalive / time.Second),
		ConnectTimeout:   connectTimeout,
		ReconnectBackoff: b.backoff,
		AttemptConnection: func(ctx context.Context, _ autopaho.ClientConfig, _ *url.URL) (net.Conn, error) {
			socket, err := b.broker.dial(ctx)
			if err != nil {
				return nil, err
			}
			b.socket.Store(socket)
			return socket, nil
		},
		ConnectPacketBuilder: func(connect *paho.Connect, _ *url.URL) (*paho.Connect, error) {
			connect.CleanStart, connect.Properties = true, connectProperties(bridgeReceiveQueue)
			return connect, nil
		},
		OnConnectionUp: func(manager *autopaho.ConnectionManager, _ *paho.Connack) {
			socket := b.socket.Load()
			b.running.Go(func() {
				if _, err := manager.Subscribe(b.ctx, subscription(wire.AllUpTopics)); err != nil {
					b.report(err)
					socket.Close() // A connection that hears nothing must start again.
					return
				}
				b.problem.Store(nil)
				b.log.Info("connected to the broker")
				subscribed()
			})
		},
		OnConnectError: b.report,
		ClientConfig: paho.ClientConfig{
			ClientID:           wire.ServerName,
			OnClientError:      b.report,
			OnServerDisconnect: func(d *paho.Disconnect) { b.report(disconnectError(d)) },
			OnPublishReceived: onPublish(func(topic string, payload []byte) {
				if enrolment, ok := wire.ParseUpTopic(topic); ok && len(payload) <= wire.MaxUpBytes {
					r.Receive(enrolment, payload)
				}
			}),
		},
	}
}

// backoff pauses before every attempt but the very first, so that a broker which
// accepts and then hangs up does not make the bridge spin.
func (b *Bridge) backoff(attempt int) time.Duration {
	if attempt == 0 && b.socket.Load() == nil {
		return 0
	}
	return min(time.Duration(attempt+1)*retryStep, maxRetry)
}

// report logs a problem, unless it is the same as the one before.
func (b *Bridge) report(err error) {
	if b.ctx.Err() != nil {
		return
	}
	if last := b.problem.Swap(&err); last == nil || (*last).Error() != err.Error() {
		b.log.Warn("the broker is out of reach", "err", err)
	}
}

// publish empties the queue also while the broker is away, so nothing stale is sent later.
func (b *Bridge) publish(manager *autopaho.ConnectionManager) {
	for {
		select {
		case <-b.ctx.Done():
			return
		case d := <-b.outbound:
			// What waits shares writes, as the acknowledgements of one commit do.
			socket, more := b.socket.Load(), len(b.outbound)
			if socket != nil {
				socket.gather(true)
			}
			for b.publishOne(manager, d); more > 0; more-- {
				b.publishOne(manager, <-b.outbound)
			}
			if socket != nil {
				socket.gather(false)
			}
		}
	}
}

func (b *Bridge) publishOne(manager *autopaho.ConnectionManager, d delivery) {
	b.behind.Add(-int64(len(d.payload)))
	if _, err := manager.Publish(b.ctx, &paho.Publish{Topic: wire.DownTopic(d.enrolment), Payload: d.payload}); err != nil {
		b.dropped.Add(1)
	}
}

// Send implements [transport.Pipe].
func (b *Bridge) Send(enrolment uuid.UUID, payload []byte) {
	size := int64(len(payload))
	if b.behind.Add(size) <= bridgeQueueBytes && size <= wire.MaxDownBytes {
		select {
		case b.outbound <- delivery{enrolment, payload}:
			return
		default:
		}
	}
	b.behind.Add(-size)
	b.dropped.Add(1)
}

// Dropped counts the payloads that were not handed to the broker, because it
// was away or far behind, or the payload too large.
func (b *Bridge) Dropped() uint64 { return b.dropped.Load() }

// Disconnect implements [transport.Pipe], and does nothing: MQTT gives one
// client no way to end another's connection.
func (*Bridge) Disconnect(uuid.UUID) {}

// Close implements [transport.Pipe].
func (b *Bridge) Close() error {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	// A broker that has stopped reading must not hold up the shutdown.
	defer time.AfterFunc(closeTimeout, func() {
		if socket := b.socket.Load(); socket != nil {
			socket.Close()
		}
	}).Stop()
	b.running.Wait()
	return nil
}
