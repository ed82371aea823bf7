package uplink

import (
	"math/rand/v2"
	"sync"
	"time"
)

// Impairment is a bad network, for simulations. It applies to each message in each direction.
type Impairment struct {
	Delay       time.Duration
	LossPercent int
}

// Impair delays and loses the link's messages from now on. The zero value ends that.
func (l *Link) Impair(impairment Impairment) {
	if impairment == (Impairment{}) {
		l.impairment.Store(nil)
	} else {
		l.impairment.Store(&impairment)
	}
}

// lane carries the messages of one direction of one connection, in order.
type lane struct {
	// over is closed when the connection ends, and what is under way is then lost.
	over <-chan struct{}

	mu sync.Mutex
	// last is closed once the latest delayed message has arrived.
	last chan struct{}
}

// carry calls arrive later, or never.
func (l *lane) carry(impairment *Impairment, arrive func()) {
	if rand.N(100) < impairment.LossPercent {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	before, done := l.last, make(chan struct{})
	l.last = done
	time.AfterFunc(impairment.Delay, func() {
		defer close(done)
		if before != nil {
			<-before
		}
		select {
		case <-l.over:
		default:
			arrive()
		}
	})
}
