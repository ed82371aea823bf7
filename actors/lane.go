package actors

import (
	"math"
	"runtime"
	"sync"
)

// socketLane runs every subscriber of the process, on at most half its cores.
var socketLane = &lane{width: max(runtime.GOMAXPROCS(0)/2, 1)}

// lane is a dispatcher that runs its actors in turn, on a few goroutines. Left to
// Go's scheduler, a thousand subscribers that wake together would all stand ahead
// of each step that the next event takes. While one waits here its frames gather,
// so the busier the lane, the fewer writes a frame costs.
type lane struct {
	width int

	mu      sync.Mutex
	waiting []func()
	running int
}

// Throughput is the messages after which an actor yields, which a lane has no use for.
func (*lane) Throughput() int { return math.MaxInt }

// Schedule queues one run of a mailbox, which must not block.
func (l *lane) Schedule(run func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting = append(l.waiting, run); l.running < l.width {
		l.running++
		go func() {
			for run := l.next(); run != nil; run = l.next() {
				run()
			}
		}()
	}
}

// next returns nil to a goroutine that must end.
func (l *lane) next() (run func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.running--
		return nil
	}
	run, l.waiting[0], l.waiting = l.waiting[0], nil, l.waiting[1:]
	return run
}
