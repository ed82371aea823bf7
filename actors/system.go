// Package actors runs the server's actors: one for each cabinet, tenant and
// socket subscriber, the write-behind actor, the herald that tells cabinets of
// changes to their zone, and the hub that tells subscribers of activity.
//
// # Guarantees
//
//   - No actor waits for the network or the database in Receive.
//   - Every actor is restarted after a panic, with back-off and without end, and
//     rebuilds itself from PostgreSQL. A request caught in one fails at once.
//   - Every mailbox is bounded before the send. A change that does not fit is
//     refused; a cabinet's message that does not fit goes unanswered, and the
//     cabinet sends it again. Nothing that was accepted is dropped.
//   - A tenant's actor makes changes in the order of their arrival. An urgent one
//     goes first, and takes with it the earlier ones that it is related to.
//   - A cabinet hears that an event is stored only after the commit that stored
//     it, and an event that it sends again is not stored again.
//   - A subscriber gets each event in its scope once and in order, or is closed.
//   - In a cluster only a cabinet's actor has one home; the others run on every
//     node. What one node tells another is a hint, and PostgreSQL makes up for a lost one.
package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/cluster"
	"wardn/actors/control"
	"wardn/actors/gather"
	"wardn/persistence"
	"wardn/transport"
)

// System is the actors of one node.
type System struct {
	env    *control.Env
	log    *slog.Logger
	pipe   transport.Pipe
	framer Framer
	meters *meters

	system *actor.ActorSystem
	root   *actor.RootContext
	// ctx ends the background work of actors, which work counts.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	placement placement
	// searches counts the gates that are looking for their actor.
	searches sync.WaitGroup

	herald, writer, hub *actor.PID
	tenants             directory[*tenantGate]
	cabinets            directory[*cabinetGate]
	admitted            admissions

	// merged shares one transaction between the wishes of many tenants.
	merged     *gather.Group[*control.Request]
	enrolments *gather.Lookup[access.ID, access.Enrolment]
	// logReaders keeps a fleet that resynchronises from using every connection.
	logReaders chan struct{}
}

// Start starts the actors, sets env.Actors, and begins to hear cabinets. It
// takes over the pipe, and closes it if it fails. membership is nil for a lone server.
func Start(ctx context.Context, env *control.Env, pipe transport.Pipe, framer Framer, membership *cluster.Config) (*System, error) {
	head, err := env.DB.FeedHead(ctx)
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	s := &System{env: env, log: env.Log, pipe: pipe, framer: framer, logReaders: make(chan struct{}, 3)}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.meters = newMeters(s)
	s.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return control.WarningsOnly(env.Log) }))
	// The library's default strategy gives up; this one only waits longer.
	s.root = s.system.Root.Copy().WithGuardian(actor.NewExponentialBackoffStrategy(10*time.Second, 20*time.Millisecond))
	// A transaction costs as much as ten wishes, so few cores are best spent on one at a time.
	merging := s.ctx
	if membership != nil {
		merging = persistence.Impatient(s.ctx) // On one node, a tenant's actor keeps its changes from meeting.
	}
	s.merged = gather.New(min(max(runtime.GOMAXPROCS(0)/2, 1), 2), func(requests []*control.Request) { s.commit(merging, requests) }).WithSpare(25 * time.Millisecond)
	s.enrolments = gather.NewLookup(func(ctx context.Context, ids []access.ID) ([]access.Enrolment, error) {
		return persistence.Enrolments.All(ctx, env.DB, access.Everywhere, persistence.WithIDs(ids), persistence.Unrevoked())
	}, func(e *access.Enrolment) access.ID { return e.ID })

	var node *cluster.Node
	if membership == nil {
		s.placement = newAlone(s)
	} else {
		node = newNode(s, *membership)
		s.placement = node
	}
	s.herald = s.spawn("herald", same(newHerald(s)))
	s.hub = s.spawn("hub", same(newHub(s, head.FeedCursor)))
	s.writer = s.spawn("writer", same(newWriter(s)))
	env.Actors, env.Clustered = s, membership != nil

	if node != nil {
		s.work.Go(s.endFrozenSessions)
		err = node.Join(ctx)
	}
	if err == nil {
		err = pipe.Start(ctx, receiver{s})
	}
	if err == nil {
		err = s.callRoll(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop stops hearing cabinets, stores what has been heard, and ends the actors.
// The caller has stopped submitting changes.
func (s *System) Stop() {
	if err := s.pipe.Close(); err != nil {
		s.log.Warn("broker not closed cleanly", "err", err)
	}
	s.searches.Wait()
	s.placement.Leave()
	if err := s.root.RequestFuture(s.writer, drain{}, 10*time.Second).Wait(); err != nil {
		s.log.Warn("stopping with events unstored; their cabinets will send them again")
	}
	rest := []*actor.PID{s.writer, s.hub, s.herald}
	for _, gate := range s.tenants.all() {
		rest = append(rest, gate.pid)
	}
	for _, pid := range rest {
		_ = s.root.PoisonFuture(pid).Wait()
	}
	s.cancel()
	s.work.Wait()
	s.system.Shutdown()
}

// same is the producer of an actor whose queues outlive a restart.
func same(a actor.Actor) actor.Producer { return func() actor.Actor { return a } }

// abandoner is a message that someone waits on, and that can be failed.
type abandoner interface{ abandon() }

// spawn starts a supervised actor.
func (s *System) spawn(kind string, produce actor.Producer) *actor.PID {
	return s.root.SpawnPrefix(s.props(kind, produce), kind)
}

func (s *System) props(kind string, produce actor.Producer) *actor.Props {
	s.meters.crashes.WithLabelValues(kind) // The series starts at 0, so that a first crash shows as an increase.
	return actor.PropsFromProducer(func() actor.Actor { return &supervised{s, kind, produce()} })
}

// supervised reports a panic, which the library does only in passing, before it
// lets the supervisor have it.
type supervised struct {
	s    *System
	kind string
	actor.Actor
}

func (a *supervised) Receive(ctx actor.Context) {
	defer func() {
		if cause := recover(); cause != nil {
			a.s.meters.crashes.WithLabelValues(a.kind).Inc()
			a.s.log.Error("actor crashed", "actor", a.kind, "message", fmt.Sprintf("%T", ctx.Message()), "panic", cause, "stack", string(debug.Stack()))
			if waited, ok := ctx.Message().(abandoner); ok {
				waited.abandon()
			}
			panic(cause)
		}
	}()
	a.Actor.Receive(ctx)
}

// background runs work that may block, and then sends an actor what done makes
// of its error. A panic is such an error.
func (s *System) background(to *actor.PID, work func(context.Context) error, done func(error) any) {
	s.work.Go(func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			s.root.Send(to, done(err))
		}()
		ctx, cancel := context.WithTimeout(s.ctx, 5*time.Minute)
		defer cancel()
		err = work(ctx)
	})
}
