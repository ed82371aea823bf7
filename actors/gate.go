package actors

import (
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/mail"
)

// gateSilence is how long an actor may take none of its frames before it is looked for anew.
const gateSilence = 2 * time.Second

// cabinetGate is the way from one connection on this node to its cabinet's
// actor, wherever that is. It never blocks.
type cabinetGate struct {
	s  *System
	id access.ID

	mu sync.Mutex
	// pid is nil while the actor is being looked for, and then frames wait.
	pid     *actor.PID
	waiting [][]byte
	// search numbers the searches, of which only the latest counts.
	search int
	// untaken counts the frames that the actor has not answered, and takenAt is
	// when it last answered or had none.
	untaken int
	takenAt time.Time
}

// pass sends a frame on, unless too many are under way.
func (g *cabinetGate) pass(payload []byte) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pid != nil && g.untaken > 0 && time.Since(g.takenAt) > gateSilence {
		g.pid = nil
	}
	if g.pid == nil && len(g.waiting) == 0 {
		g.locate()
	}
	switch {
	case g.untaken+len(g.waiting) >= maxCabinetFrames:
		return false
	case g.pid == nil:
		g.waiting = append(g.waiting, payload)
	default:
		g.send(payload)
	}
	return true
}

func (g *cabinetGate) send(payload []byte) {
	if g.untaken++; g.untaken == 1 {
		g.takenAt = time.Now()
	}
	if own, _ := g.s.placement.Gateways(); own != nil {
		g.s.root.RequestWithCustomSender(g.pid, &mail.Frame{Payload: payload}, own)
	}
}

func (g *cabinetGate) taken() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.untaken = max(g.untaken-1, 0); g.untaken > 0 {
		g.takenAt = time.Now()
	}
}

func (g *cabinetGate) locate() {
	g.search++
	g.untaken = 0
	search := g.search
	g.s.searches.Go(func() {
		pid := g.s.placement.Locate(g.id.String())
		g.mu.Lock()
		defer g.mu.Unlock()
		if search != g.search {
			return
		}
		waiting := g.waiting
		if g.pid, g.waiting = pid, nil; pid == nil {
			// This node may be cut off, and the balancer has others.
			g.s.pipe.Disconnect(g.id)
			return
		}
		for _, payload := range waiting {
			g.send(payload)
		}
	})
}

// reset forgets where the actor is, and gives up a search that may wait for a dead node.
func (g *cabinetGate) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.search++
	g.pid, g.waiting, g.untaken = nil, nil, 0
}

func (g *cabinetGate) frames() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.untaken + len(g.waiting)
}
