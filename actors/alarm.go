package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// wake is what an [alarm] sends. It says only that a deadline may have come.
type wake struct{}

// alarm is an actor's one timer.
type alarm struct {
	timer *time.Timer
	at    time.Time
}

// set makes sure that the actor is woken at an instant, or before it.
func (a *alarm) set(s *System, self *actor.PID, at time.Time) {
	if !a.at.IsZero() && !at.Before(a.at) {
		return
	}
	a.at = at
	if a.timer == nil {
		a.timer = time.AfterFunc(time.Until(at), func() { s.root.Send(self, wake{}) })
	} else {
		a.timer.Reset(time.Until(at))
	}
}

// rang is called on each wake, after which the actor sets what it still needs.
func (a *alarm) rang() { a.at = time.Time{} }

func (a *alarm) stop() {
	if a.rang(); a.timer != nil {
		a.timer.Stop()
	}
}
