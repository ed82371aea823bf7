package control

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// Arrivals keeps track of the changes that are under way on one node. Its zero
// value is ready for use.
//
// Before a change reaches its tenant's actor, its caller is verified and its
// subjects are found. Both read the database, and such reads end in any order.
// So the changes of one sender stand in a line, and go on to the actor in the
// order in which they arrived.
type Arrivals struct {
	mu sync.Mutex
	// underWay has every arrival that has not ended, oldest first.
	underWay list.List
	// lines has, for each sender, the arrivals that have not reached an actor, oldest first.
	lines map[string]*list.List
}

// Arrival is one change, from when it arrives until it has an outcome.
type Arrival struct {
	// At is when the change arrived, by this node's monotonic clock.
	At time.Time

	arrivals *Arrivals
	sender   string
	// described is closed once subjects and slow are set, and left once the change is out of its line.
	described, left chan struct{}

	// These are guarded by the lock of arrivals.
	underWay, inLine *list.Element
	subjects         *Subjects
	slow             bool
}

// stalled is the delay from which a change counts as having arrived when it was
// received. That time is coarse, and would shuffle changes that come close together.
const stalled = 250 * time.Millisecond

// Begin notes that a change has arrived, which this machine received at about
// some time. With an empty sender it stands in no line.
func (all *Arrivals) Begin(sender string, received time.Time) *Arrival {
	a := &Arrival{arrivals: all, sender: sender, described: make(chan struct{}), left: make(chan struct{})}
	all.mu.Lock()
	defer all.mu.Unlock()
	// The time is taken under the lock, so that it agrees with the order of the line.
	a.At = time.Now()
	if a.At.Sub(received) >= stalled {
		a.At = received
	}
	a.underWay = all.underWay.PushBack(a)
	if sender == "" {
		return a
	}
	if all.lines == nil {
		all.lines = map[string]*list.List{}
	}
	if all.lines[sender] == nil {
		all.lines[sender] = list.New()
	}
	a.inLine = all.lines[sender].PushBack(a)
	return a
}

// anyBefore reports whether a change is under way that arrived before an instant.
func (all *Arrivals) anyBefore(instant time.Time) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for place := all.underWay.Front(); place != nil; place = place.Next() {
		if place.Value.(*Arrival).At.Before(instant) {
			return true
		}
	}
	return false
}

// Len counts the changes that are under way.
func (all *Arrivals) Len() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.underWay.Len()
}

// LeaveLine lets the sender's later changes go on. It may be called again.
func (a *Arrival) LeaveLine() {
	all := a.arrivals
	all.mu.Lock()
	defer all.mu.Unlock()
	if a.inLine == nil {
		return
	}
	line := all.lines[a.sender]
	line.Remove(a.inLine)
	if line.Len() == 0 {
		delete(all.lines, a.sender)
	}
	a.inLine = nil
	close(a.left)
}

// End notes that the change has an outcome. It may be called again.
func (a *Arrival) End() {
	a.LeaveLine()
	a.arrivals.mu.Lock()
	defer a.arrivals.mu.Unlock()
	a.arrivals.underWay.Remove(a.underWay)
}

// describe tells the rest of the line what the change is about, and whether it has slow work to do first.
func (a *Arrival) describe(subjects Subjects, slow bool) {
	a.arrivals.mu.Lock()
	defer a.arrivals.mu.Unlock()
	a.subjects, a.slow = &subjects, slow
	close(a.described)
}

// awaitTurn returns when no earlier change of the line has to go first, or when ctx ends.
func (a *Arrival) awaitTurn(ctx context.Context, urgent bool) {
	for ctx.Err() == nil {
		ahead, described := a.nextAhead(urgent)
		if ahead == nil {
			return
		}
		select {
		case <-ahead.left:
		case <-described:
		case <-ctx.Done():
		}
	}
}

// nextAhead returns the nearest change of the line that this one waits for. If
// its subjects are not known yet, it also returns what is closed once they are.
// A change passes an unrelated one only if it is urgent, or the other is slow.
func (a *Arrival) nextAhead(urgent bool) (ahead *Arrival, described <-chan struct{}) {
	a.arrivals.mu.Lock()
	defer a.arrivals.mu.Unlock()
	if a.inLine == nil || a.inLine.Prev() == nil {
		return nil, nil
	}
	var own SubjectSet
	own.Add(*a.subjects)
	for place := a.inLine.Prev(); place != nil; place = place.Prev() {
		ahead = place.Value.(*Arrival)
		if ahead.subjects == nil {
			return ahead, ahead.described
		}
		mayPass := urgent || ahead.slow
		if !mayPass || own.Relates(*ahead.subjects) {
			return ahead, nil
		}
	}
	return nil, nil
}
