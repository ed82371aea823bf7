// Package driver holds what the drivers of readers, relays and inputs share:
// their callbacks, and carrying on when a device is absent.
//
// # Guarantees
//
//   - Responding is called with the first known state, and then on each change.
//   - A fault is a sentence for the technical journal, and never holds a
//     credential or a key.
//   - A device cannot flood the journal: one fault is reported once a minute
//     at most, and a device that stays absent is reported once.
//   - Callbacks run on the driver's goroutine, which waits for them.
package driver

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"wardn/access"
)

// Present hands a credential to the door's logic, and returns its decision.
type Present func(access.Credential) (access.Decision, error)

// Health is how a driver tells of its device. Either callback may be nil.
type Health struct {
	Responding func(bool)
	Fault      func(sentence string)
}

const (
	faultPeriod     = time.Minute
	faultsPerPeriod = 16
	firstRetry      = 100 * time.Millisecond
	slowestRetry    = 2 * time.Second
)

// Reporter calls a [Health] without repeating itself. It is safe for
// concurrent use.
type Reporter struct {
	health Health

	mu        sync.Mutex
	known, up bool
	cause     string // why the device is down
	told      map[string]time.Time
}

// NewReporter returns a reporter that has told nothing yet.
func NewReporter(health Health) *Reporter {
	return &Reporter{health: health, told: map[string]time.Time{}}
}

// Up reports that the device responds.
func (r *Reporter) Up() { r.set(true, "") }

// Down reports that the device does not respond, and why.
func (r *Reporter) Down(cause error) {
	if r.set(false, cause.Error()) {
		r.Fault(cause)
	}
}

func (r *Reporter) set(up bool, cause string) (newCause bool) {
	r.mu.Lock()
	changed := !r.known || r.up != up
	newCause = cause != r.cause
	r.known, r.up, r.cause = true, up, cause
	r.mu.Unlock()
	if changed && r.health.Responding != nil {
		r.health.Responding(up)
	}
	return newCause
}

// Fault reports err as a sentence.
func (r *Reporter) Fault(err error) {
	text := err.Error()
	r.mu.Lock()
	maps.DeleteFunc(r.told, func(_ string, at time.Time) bool { return time.Since(at) >= faultPeriod })
	_, repeated := r.told[text]
	tell := !repeated && text != "" && len(r.told) < faultsPerPeriod
	if tell {
		r.told[text] = time.Now()
	}
	r.mu.Unlock()
	if tell && r.health.Fault != nil {
		r.health.Fault(strings.ToUpper(text[:1]) + text[1:] + ".")
	}
}

// Present presents a credential, and reports a failure to decide as a fault.
func (r *Reporter) Present(present Present, c access.Credential) (access.Decision, error) {
	decision, err := present(c)
	if err != nil {
		r.Fault(fmt.Errorf("a credential was read but not decided: %w", err))
		return access.Decision{}, err
	}
	return decision, nil
}

// Keep runs session again and again until ctx ends. A session opens a device
// and uses it until it fails; down is told why.
func Keep(ctx context.Context, down func(error), session func(context.Context) error) {
	for wait := firstRetry; ctx.Err() == nil; wait = min(2*wait, slowestRetry) {
		began := time.Now()
		if err := session(ctx); err != nil && ctx.Err() == nil {
			down(err)
		}
		if time.Since(began) > slowestRetry {
			wait = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}
