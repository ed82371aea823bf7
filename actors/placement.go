package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/google/uuid"

	"wardn/access"
	"wardn/actors/cluster"
)

// placement is where the actors of cabinets live: in this process, or on the
// nodes of a cluster. [cluster.Node] describes the methods.
type placement interface {
	Locate(identity string) *actor.PID
	Request(pid *actor.PID, message any, patience time.Duration) (any, error)
	Gateways() (own *actor.PID, others []*actor.PID)
	Leave()
}

// newNode returns the placement of a cluster. Its actors are supervised by the
// library's placement actor, and one that it gives up on starts at its next frame.
func newNode(s *System, config cluster.Config) *cluster.Node {
	return cluster.New(config, cluster.Host{
		Props: s.props("cabinet", func() actor.Actor { return &cabinet{s: s} }), Gateway: gateway{s}, Changed: s.nodesChanged,
	}, s.system)
}

// frozenAfter is how long a node may stand still while it holds locks that others wait for.
const frozenAfter = 15 * time.Second

// endFrozenSessions runs on every node, since any may be the one that is frozen.
func (s *System) endFrozenSessions() {
	for ticks := time.Tick(frozenAfter / 3); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-ticks:
		}
		// A database that does not answer is reported by whatever needs it.
		if ended, _ := s.env.DB.EndFrozen(s.ctx, frozenAfter); ended > 0 {
			s.log.Warn("database sessions of a frozen node ended", "count", ended)
		}
	}
}

// Member reports whether this node can serve cabinets: it stands alone, or is in its cluster.
func (s *System) Member() bool {
	own, _ := s.placement.Gateways()
	return own != nil
}

// identityOf returns the enrolment for which a cluster has started an actor.
func identityOf(ctx actor.Context) access.ID {
	return uuid.MustParse(protocluster.GetClusterIdentity(ctx).Identity)
}

// alone is the placement of a server that is no part of a cluster.
type alone struct {
	s       *System
	gateway *actor.PID
	actors  directory[*actor.PID]
}

func newAlone(s *System) *alone {
	own, _ := s.system.ProcessRegistry.Add(gateway{s}, "gateway")
	return &alone{s: s, gateway: own}
}

func (a *alone) Locate(identity string) *actor.PID {
	id := uuid.MustParse(identity)
	return a.actors.open(id, func() *actor.PID {
		return a.s.spawn("cabinet", func() actor.Actor { return &cabinet{s: a.s, id: id, forget: a.actors.remove} })
	})
}

func (a *alone) Request(pid *actor.PID, message any, patience time.Duration) (any, error) {
	return a.s.root.RequestFuture(pid, message, patience).Result()
}

func (a *alone) Gateways() (*actor.PID, []*actor.PID) { return a.gateway, nil }

func (a *alone) Leave() {
	// A poison pill waits behind the mail, where a stop would overtake it.
	var stopping []*actor.Future
	for _, pid := range a.actors.all() {
		stopping = append(stopping, a.s.root.PoisonFuture(pid))
	}
	for _, future := range stopping {
		_ = future.Wait() // What a cabinet sent in vain, it sends again.
	}
}
