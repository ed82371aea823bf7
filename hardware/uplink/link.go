// Package uplink is the cabinet's side of the protocol, over a store, an outbox
// and a clock. docs/cabinet-protocol.md gives the rules.
//
// # Guarantees
//
//   - An event that [Link.Record] accepts is in the outbox, and is sent until the
//     server acknowledges it. Recording never waits for the network.
//   - Zone state never goes back, and a transfer applies whole or not at all.
//   - A command runs at most once, in the start that it names, on a trusted
//     clock and before its deadline.
//   - A running link is one goroutine and one timer, besides its connection's.
//     Every callback but [Config.SaveIdentity] runs on that goroutine.
package uplink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	minBackoff = 500 * time.Millisecond
	maxBackoff = 30 * time.Second
	// maxDebugLines bounds the debug lines that wait to be sent.
	maxDebugLines = 256
	// maxEventBytes is far above any real event, and keeps one from being too
	// large ever to send, which would block its stream.
	maxEventBytes = 16 << 10
)

var errCut = errors.New("the link was cut")

// Config describes a link. Only Identity is required: without a store, an
// outbox or results, the link keeps them in memory.
type Config struct {
	Identity client.Identity
	// ServerURL and BrokerURL, if set, override those of the identity.
	ServerURL, BrokerURL string
	Route                client.Route
	// SaveIdentity keeps a renewed identity, which is used only if it succeeds.
	SaveIdentity func(client.Identity) error

	Store   Store
	Outbox  Outbox
	Results Results
	Clock   *Clock
	Log     *slog.Logger

	// Status adds to a heartbeat's telemetry. Uptime, clock, records and outbox
	// are filled in already.
	Status func(*wire.Status)
	// Execute carries out a command that has passed the link's checks.
	Execute func(*wire.Command) Refusal
	Hooks   Hooks
}

// Hooks observe a link. Each may be nil. They hold the link up while they run,
// and must not call [Link.SetUp].
type Hooks struct {
	// Connected is told when the server first answers on a connection, and when
	// that connection ends.
	Connected func(up bool)
	// ClockConfirmed follows each time that is taken from the server.
	ClockConfirmed func()
	// Synced follows each applied transfer, before the server is told.
	Synced func()
	// Applied is Synced with the transfer's records. Setting it makes the link
	// hold each transfer in memory.
	Applied func(state State, snapshot bool, records []*wire.Record)
	// Acknowledged is told when the server's mark in a stream moves forward.
	Acknowledged func(stream uuid.UUID, mark uint64)
	// Failed is told why a connection could not be made or has ended.
	Failed func(err error)
}

// Link is one start of a cabinet, as the server sees it. Its methods are safe
// for concurrent use, and work before, during and after [Link.Run].
type Link struct {
	cfg     Config
	boot    uuid.UUID
	started time.Time

	wake                        chan struct{}
	paused, changed, hasLetters atomic.Bool
	// impairment is nil outside simulations.
	impairment atomic.Pointer[Impairment]

	// These belong to Run's goroutine.
	follower   follower
	heartbeats uint64
	renewAt    time.Time
	renewals   sync.WaitGroup

	mu       sync.Mutex
	identity client.Identity
	down     bool
	// cut ends the attempt in progress, and ended is closed once it has.
	cut      context.CancelCauseFunc
	ended    chan struct{}
	failures []*wire.CommandResult
	lines    []*wire.DebugLine
}

// New returns a link with a new boot id, which is also its event stream's.
func New(cfg Config) *Link {
	if cfg.Store == nil {
		cfg.Store = &MemoryStore{}
	}
	if cfg.Outbox == nil {
		cfg.Outbox = &MemoryOutbox{}
	}
	if cfg.Results == nil {
		cfg.Results = memoryResults{}
	}
	if cfg.Clock == nil {
		cfg.Clock = NewClock(time.Now, Reading{})
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	l := &Link{
		cfg: cfg, boot: uuid.Must(uuid.NewV7()), started: time.Now(),
		wake: make(chan struct{}, 1), identity: cfg.Identity,
	}
	l.follower = follower{store: cfg.Store, hooks: &l.cfg.Hooks}
	return l
}

// Boot returns the id of this start and of its event stream.
func (l *Link) Boot() uuid.UUID { return l.boot }

// State sums up the zone state held.
func (l *Link) State() State { return l.cfg.Store.State() }

// Identity returns the identity in use, with the configured overrides.
func (l *Link) Identity() client.Identity {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := l.identity
	id.ServerURL = cmp.Or(l.cfg.ServerURL, id.ServerURL)
	id.BrokerURL = cmp.Or(l.cfg.BrokerURL, id.BrokerURL)
	return id
}

// Record puts an event in the outbox and returns its number in this start's
// stream. An event with no time is given the clock's.
func (l *Link) Record(event *wire.Event) (uint64, error) {
	if event.OccurredAt == 0 {
		now, trusted := l.cfg.Clock.Now()
		event.OccurredAt, event.ClockTrusted = now.UnixMicro(), trusted
	}
	encoded := wire.Encode(event)
	if len(encoded) > maxEventBytes {
		return 0, fmt.Errorf("an event of %d bytes is over the limit of %d", len(encoded), maxEventBytes)
	}
	number, err := l.cfg.Outbox.Append(l.boot, encoded)
	l.nudge()
	return number, err
}

// StatusChanged sends a heartbeat with a status soon.
func (l *Link) StatusChanged() {
	l.changed.Store(true)
	l.nudge()
}

// Fail reports that a command which was accepted went wrong later.
func (l *Link) Fail(command uuid.UUID, refusal Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, refusal.result(command))
	l.hasLetters.Store(true)
	l.nudge()
}

// Debug sends a line of the debug console, unless too many are waiting.
func (l *Link) Debug(line *wire.DebugLine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) < maxDebugLines {
		l.lines = append(l.lines, line)
		l.hasLetters.Store(true)
		l.nudge()
	}
}

// Pause holds events back in the outbox, or lets them go. The link stays up.
func (l *Link) Pause(paused bool) {
	l.paused.Store(paused)
	l.nudge()
}

// SetUp cuts the link as a pulled cable would, and returns once it is cut; or
// lets it connect again at once.
func (l *Link) SetUp(up bool) {
	l.mu.Lock()
	l.down = !up
	cut, ended := l.cut, l.ended
	l.mu.Unlock()
	l.nudge()
	if !up && cut != nil {
		cut(errCut)
		<-ended
	}
}

func (l *Link) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Run keeps the link connected until ctx ends, and then says farewell. It is
// called once.
func (l *Link) Run(ctx context.Context) {
	defer l.renewals.Wait()
	defer l.follower.discard()
	for ctx.Err() == nil {
		attempt, cut := context.WithCancelCause(ctx)
		ended := make(chan struct{})
		l.mu.Lock()
		down := l.down
		if !down {
			l.cut, l.ended = cut, ended
		}
		l.mu.Unlock()
		if down {
			select {
			case <-l.wake:
			case <-ctx.Done():
			}
		} else {
			l.stayConnected(attempt)
		}
		cut(nil)
		close(ended)
	}
}

func (l *Link) stayConnected(ctx context.Context) {
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		answered, err := l.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		level := slog.LevelDebug
		if answered || backoff == minBackoff {
			level, backoff = slog.LevelWarn, minBackoff
		}
		l.cfg.Log.Log(ctx, level, "uplink is down", "err", err)
		if l.cfg.Hooks.Failed != nil {
			l.cfg.Hooks.Failed(err)
		}
		// A clock that is behind hides that the certificate has ended.
		l.renew(ctx, errors.Is(err, client.ErrCertificateRefused))
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		case <-ctx.Done():
			return
		}
	}
}
