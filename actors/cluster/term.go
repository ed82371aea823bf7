package cluster

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/clusterproviders/etcd"
	"github.com/asynkron/protoactor-go/cluster/identitylookup/disthash"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	kind        = "cabinet"
	gatewayName = "gateway"
	rosterName  = "roster"
	// linkSilence is after how long a quiet link is probed, and is gRPC's least.
	linkSilence = 10 * time.Second
)

// term is one membership, with an actor system and a member id of its own. The
// zero term stands between two.
type term struct {
	cluster  *cluster.Cluster
	provider *etcd.Provider
	link     etcdLink
	seen     atomic.Pointer[view]
}

// view is the members as a node knows them.
type view struct {
	// gateway is nil unless the node is among them.
	gateway *actor.PID
	others  []*actor.PID
	members []string
}

func (t *term) view() view {
	if seen := t.seen.Load(); seen != nil {
		return *seen
	}
	return view{}
}

func (v view) agrees(registered []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(v.members)), slices.Sorted(slices.Values(registered)))
}

// isMemberOf reports whether a member id, as the provider spells it, is an actor system's.
func isMemberOf(member, system string) bool { return strings.HasSuffix(member, "@"+system) }

// roster tells another node whether this one counts it as a member.
func (t *term) roster(ctx actor.Context) {
	if system, asks := ctx.Message().(*wrapperspb.StringValue); asks {
		ctx.Respond(wrapperspb.Bool(slices.ContainsFunc(t.view().members, func(member string) bool { return isMemberOf(member, system.Value) })))
	}
}

// vouchedFor reports whether another node counts this one as a member, or there is no other.
func (t *term) vouchedFor() bool {
	system, others := t.cluster.ActorSystem, t.view().others
	var answers []*actor.Future
	for _, other := range others {
		answers = append(answers, system.Root.RequestFuture(actor.NewPID(other.Address, rosterName), wrapperspb.String(system.ID), auditPatience))
	}
	return len(others) == 0 || slices.ContainsFunc(answers, func(future *actor.Future) bool {
		answer, _ := future.Result() // No answer vouches for nothing.
		counted, _ := answer.(*wrapperspb.BoolValue)
		return counted.GetValue()
	})
}

func (c Config) remote() (*remote.Config, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, err
	}
	// The library joins host and port without brackets.
	host, _ := strings.CutSuffix(address.String(), ":"+strconv.Itoa(address.Port))
	links := credentials.NewTLS(c.TLS)
	return remote.Configure(host, address.Port, remote.WithAdvertisedHost(c.Advertise),
		// One gRPC message is a whole batch of ours, whose senders are bounded.
		remote.WithServerOptions(grpc.Creds(links), grpc.MaxRecvMsgSize(math.MaxInt32),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: linkSilence / 2})),
		remote.WithDialOptions(grpc.WithTransportCredentials(links), grpc.WithNoProxy(),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: linkSilence, Timeout: linkSilence / 2}))), nil
}

// begin starts a term.
func (n *Node) begin() (err error) {
	remoting, err := n.config.remote()
	if err != nil {
		return err
	}
	t := &term{}
	if t.provider, err = etcd.NewWithConfig(keyPrefix, t.link.watch(n.config.etcdClient())); err != nil {
		return err
	}
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return n.config.LibraryLog }))
	system.ProcessRegistry.Add(n.host.Gateway, gatewayName)
	if _, err := system.Root.SpawnNamed(actor.PropsFromFunc(t.roster), rosterName); err != nil {
		return err
	}
	t.cluster = cluster.New(system, cluster.Configure(n.config.Name, t.provider, disthash.New(), remoting,
		cluster.WithKinds(cluster.NewKind(kind, n.host.Props)),
		// Gossip must not write off a member that etcd still has: nothing would tell that member.
		cluster.WithHeartbeatExpiration(math.MaxInt64)))

	defer func() {
		if cause := recover(); cause != nil { // It is how the library reports a failed start.
			err = fmt.Errorf("%v", cause)
			n.term.Store(t)
			n.end()
		}
	}()
	t.cluster.Config.IdentityLookup = observed{t.cluster.Config.IdentityLookup, func(topology *cluster.ClusterTopology) { n.changed(t, topology) }}
	t.cluster.StartMember()
	return nil
}

// observed tells of each change of members after the placement has taken it in,
// so that whoever locates an identity then finds its new owner.
type observed struct {
	cluster.IdentityLookup
	changed func(*cluster.ClusterTopology)
}

func (o observed) Setup(c *cluster.Cluster, kinds []string, isClient bool) {
	o.IdentityLookup.Setup(c, kinds, isClient)
	c.ActorSystem.EventStream.Subscribe(func(event any) {
		if topology, ok := event.(*cluster.ClusterTopology); ok {
			o.changed(topology)
		}
	})
}

func (n *Node) changed(t *term, topology *cluster.ClusterTopology) {
	system, next := t.cluster.ActorSystem, &view{}
	for _, member := range topology.Members {
		next.members = append(next.members, member.Id)
		switch gateway := actor.NewPID(member.Address(), gatewayName); {
		case isMemberOf(member.Id, system.ID):
			next.gateway = gateway
		case gateway.Address != system.Address(): // Otherwise it is this node's last term.
			next.others = append(next.others, gateway)
		}
	}
	// The first view comes before the node registers, and so before any actor starts here.
	if t.seen.Swap(next) == nil {
		n.term.Store(t)
	} else if n.term.Load() != t {
		return
	}
	var left []string
	for _, member := range topology.Left {
		left = append(left, member.Address())
	}
	n.config.Log.Info("cluster changed", "nodes", len(next.members), "left", left)
	n.host.Changed(left)
	if next.gateway == nil {
		select {
		case n.evicted <- struct{}{}:
		default:
		}
	}
}

// end ends the present term. The library's graceful shutdown sleeps, and takes
// away maps that senders still read, so this is put together from its parts.
func (n *Node) end() {
	t := n.term.Load()
	if t.cluster == nil {
		return
	}
	others := t.view().others
	defer n.term.Store(&term{})
	defer t.link.close()
	for _, step := range []func(){
		func() { _ = t.provider.Shutdown(true) }, // If etcd is away, the lease ends the membership.
		func() { t.cluster.IdentityLookup.Shutdown() },
		func() { t.cluster.Shutdown(false) },
		func() {
			for _, other := range others {
				t.cluster.ActorSystem.EventStream.Publish(&remote.EndpointTerminatedEvent{Address: other.Address})
			}
		},
	} {
		func() {
			defer func() { _ = recover() }() // A part that never started panics when it is stopped.
			step()
		}()
	}
}
