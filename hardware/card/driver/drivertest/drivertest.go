// Package drivertest stands in for the door's logic and for a serial port in
// the tests of drivers.
package drivertest

import (
	"context"
	"strings"
	"testing"
	"time"

	"wardn/access"
	"wardn/hardware/card/driver"
)

// Patience is how long a test waits for something that should happen.
const Patience = 15 * time.Second

// Door records what a driver reports.
type Door struct {
	Credentials chan access.Credential
	Responding  chan bool
	Faults      chan string
	granted     string
}

// NewDoor returns a door that opens for one value.
func NewDoor(granted string) *Door {
	const room = 1024
	return &Door{make(chan access.Credential, room), make(chan bool, room), make(chan string, room), granted}
}

// Present is a [driver.Present].
func (d *Door) Present(c access.Credential) (access.Decision, error) {
	d.Credentials <- c
	if c.Value == d.granted {
		return access.Decision{Reason: access.ReasonGranted}, nil
	}
	return access.Decision{Reason: access.ReasonUnknownCredential}, nil
}

// Health returns callbacks that record.
func (d *Door) Health() driver.Health {
	return driver.Health{
		Responding: func(up bool) { d.Responding <- up },
		Fault:      func(sentence string) { d.Faults <- sentence },
	}
}

// WantCredential fails unless this is the next credential.
func (d *Door) WantCredential(t testing.TB, kind, value string) {
	t.Helper()
	Want(t, d.Credentials, access.Credential{Type: kind, Value: value})
}

// WantFault waits for a fault that holds words, and returns it.
func (d *Door) WantFault(t testing.TB, words string) string {
	t.Helper()
	for {
		fault := Next(t, d.Faults)
		if strings.Contains(fault, words) {
			return fault
		}
		t.Logf("passed over the fault %q", fault)
	}
}

// Next waits for a value.
func Next[T any](t testing.TB, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(Patience):
		var none T
		t.Fatalf("no %T came within %v", none, Patience)
		return none
	}
}

// Want fails unless want is the next value.
func Want[T comparable](t testing.TB, values <-chan T, want T) {
	t.Helper()
	if got := Next(t, values); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// Run runs a driver until stop is called or the test ends.
func Run(t testing.TB, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	stop = func() {
		cancel()
		Next(t, done)
	}
	t.Cleanup(stop)
	return stop
}
