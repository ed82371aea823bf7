// Package cluster makes a server one node of a protoactor cluster, whose
// membership is in etcd and whose placement is the library's.
//
// # Guarantees
//
//   - Nodes speak to each other only over mutual TLS.
//   - A node that the others have written off, or whose view of the members
//     differs from etcd's, joins again by itself.
//   - While etcd is away, nodes go on with the members that they knew. One that
//     no other then counts as a member stands down until it can join again.
//   - Any message may be lost, and an identity may be alive on two nodes at once.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// auditInterval is how often a node compares its view with etcd's, and
	// auditStrikes how often in a row they may differ, as they do during a change.
	auditInterval = time.Second
	auditStrikes  = 3
	// auditPatience bounds each question of an audit, and etcdPatience any other call to etcd.
	auditPatience = 2 * time.Second
	etcdPatience  = 5 * time.Second
)

// Config says where a node finds the others, and they it.
type Config struct {
	// Name keeps installations that share an etcd apart.
	Name string
	Etcd []string
	// EtcdTLS is nil for an etcd that is reached in the clear.
	EtcdTLS *tls.Config
	// Listen is HOST:PORT. Advertise is what the others dial, if that differs.
	Listen, Advertise string
	// TLS serves both ends of a link between nodes.
	TLS *tls.Config
	// LibraryLog takes protoactor's own messages.
	Log, LibraryLog *slog.Logger
}

// Host is what a node runs for the cluster.
type Host struct {
	// Props start the actor of an identity.
	Props *actor.Props
	// Gateway takes what is sent to the node itself.
	Gateway actor.Process
	// Changed is called when identities may have moved, with the addresses of the
	// nodes that have left. It must not block.
	Changed func(left []string)
}

// Node is this process's place in the cluster.
type Node struct {
	config Config
	host   Host
	etcd   *clientv3.Client
	// term is replaced when the node joins again, since the library never takes
	// back a member that has left.
	term    atomic.Pointer[term]
	evicted chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
}

// New returns a node that has not joined yet. The actors of home can send to
// those of the cluster.
func New(config Config, host Host, home *actor.ActorSystem) *Node {
	n := &Node{config: config, host: host, evicted: make(chan struct{}, 1)}
	n.term.Store(&term{})
	home.ProcessRegistry.RegisterAddressResolver(func(pid *actor.PID) (actor.Process, bool) {
		if t := n.term.Load(); t.cluster != nil {
			return t.cluster.ActorSystem.ProcessRegistry.Get(pid)
		}
		return nil, false
	})
	return n
}

// Join returns once the node is a member, which it then stays until [Node.Leave].
func (n *Node) Join(ctx context.Context) (err error) {
	if n.etcd, err = clientv3.New(n.config.etcdClient()); err != nil {
		return err
	}
	if _, err = n.config.registered(ctx, n.etcd, 2*etcdPatience); err == nil {
		err = n.begin()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("join the cluster: %w", err), n.etcd.Close())
	}
	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.stopped = make(chan struct{})
	go n.stayMember(ctx)
	return nil
}

// Leave hands the node's identities to the others, and returns once their actors have stopped.
func (n *Node) Leave() {
	if n.stop == nil {
		return
	}
	n.stop()
	<-n.stopped
	n.end()
	_ = n.etcd.Close() // It reports its own cancellation.
}

func (n *Node) stayMember(ctx context.Context) {
	defer close(n.stopped)
	for strikes, ticks := 0, time.Tick(auditInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-n.evicted:
		case <-ticks:
		}
		registered, err := n.config.registered(ctx, n.etcd, auditPatience)
		t := n.term.Load()
		view := t.view()
		// The library's watch begins after its first read, and misses what happens in between.
		if view.gateway != nil && (err == nil && view.agrees(registered) || err != nil && t.vouchedFor()) {
			strikes = 0
			continue
		}
		if strikes++; view.gateway != nil && strikes < auditStrikes || ctx.Err() != nil {
			continue
		}
		if t.cluster != nil {
			n.config.Log.Warn("this node has lost its place in the cluster", "known", len(view.members), "registered", len(registered), "err", err)
			n.end()
			n.host.Changed(nil)
		}
		if strikes = 0; err == nil {
			if err := n.begin(); err != nil {
				n.config.Log.Error("cluster not joined", "err", err)
			}
		}
	}
}

// Locate returns the actor of an identity, which is started if need be. It
// blocks for up to five seconds, and returns nil if no node answers.
func (n *Node) Locate(identity string) *actor.PID {
	t := n.term.Load()
	if t.view().gateway == nil {
		return nil
	}
	return t.cluster.Get(identity, kind)
}

// Request sends a message to an actor that [Node.Locate] returned, and waits for its answer.
func (n *Node) Request(pid *actor.PID, message any, patience time.Duration) (any, error) {
	t := n.term.Load()
	if t.cluster == nil {
		return nil, actor.ErrDeadLetter
	}
	return t.cluster.ActorSystem.Root.RequestFuture(pid, message, patience).Result()
}

// Gateways returns the address of this node's gateway, which is nil while the
// node is no member, and those of the other nodes.
func (n *Node) Gateways() (own *actor.PID, others []*actor.PID) {
	view := n.term.Load().view()
	return view.gateway, view.others
}
