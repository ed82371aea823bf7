// Package gather lets concurrent callers share one round trip.
//
// # Guarantees
//
//   - An item is served by a run that starts after it was handed in, so a read
//     never sees less than one that the caller had made alone.
//   - A caller who is alone waits for nothing: there is no timer.
package gather

import "sync"

// Group gathers items for runs.
type Group[T any] struct {
	run   func([]T)
	slots chan struct{}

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

	g.slots <- struct{}{}
	defer close(r.done)
	defer func() { <-g.slots }()
	g.mu.Lock()
	g.waiting = nil
	g.mu.Unlock()
	g.run(r.items)
}
