package actors

import (
	"errors"
	"testing"

	"wardn/access"
)

func TestASubscriberThatPanicsIsClosedAlone(t *testing.T) {
	r := newRig(t)
	_, seen := r.watch()
	receive(t, seen)
	broken := r.Subscribe(Subscription{Bounds: access.Everywhere.Bounds(), Write: func([][]byte) func() error { panic("a bug in a socket") }})
	if receive(t, broken.Done()); !errors.Is(broken.Reason(), ErrInterrupted) {
		t.Errorf("the subscriber ended with %v", broken.Reason())
	}
	if r.pass(1); receive(t, seen) != 1 {
		t.Error("the other subscriber missed an event")
	}
}
