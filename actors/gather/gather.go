// Package gather lets concurrent callers share one round trip.
//
// # Guarantees
//
//   - An item is served by a run that starts after it was handed in, so a read
//     never sees less than one that the caller had made alone.
//   - A caller who is alone waits for nothing.
package gather

import (
	"sync"
	"time"
)

// Group gathers items for runs.
type Group[T any] struct {
	run   func([]T)
	slots chan struct{}
	// spare is nil unless a round may take it, once it has waited for patience.
	spare    chan struct{}
	patience time.Duration

	mu      sync.Mutex
	waiting *round[T]
}

type round[T any] struct {
	items []T
	done  chan struct{}
}

// New returns a group that has at most parallel runs going at a time.
func New[T any](parallel int, run func([]T)) *Group[T] {
	return &Group[T]{run: run, slots: make(chan struct{}, parallel)}
}

// WithSpare allows one more run, for a round that has waited for some time. Runs
// then stay few and large, and one that is stuck does not hold up all that follow.
func (g *Group[T]) WithSpare(patience time.Duration) *Group[T] {
	g.spare, g.patience = make(chan struct{}, 1), patience
	return g
}

// takeSlot returns the channel that it has put a token in.
func (g *Group[T]) takeSlot() chan struct{} {
	var impatient <-chan time.Time
	if g.spare != nil {
		impatient = time.After(g.patience)
	}
	for spare := chan struct{}(nil); ; spare = g.spare {
		select {
		case g.slots <- struct{}{}:
			return g.slots
		case spare <- struct{}{}:
			return spare
		case <-impatient:
		}
	}
}

// Do returns when a run has served the items. The first caller of a round makes
// the run, on its own goroutine.
func (g *Group[T]) Do(items ...T) {
	g.mu.Lock()
	r, leads := g.waiting, g.waiting == nil
	if leads {
		r = &round[T]{done: make(chan struct{})}
		g.waiting = r
	}
	r.items = append(r.items, items...)
	g.mu.Unlock()
	if !leads {
		<-r.done
		return
	}

	slot := g.takeSlot()
	defer close(r.done)
	defer func() { <-slot }()
	g.mu.Lock()
	g.waiting = nil
	g.mu.Unlock()
	g.run(r.items)
}
