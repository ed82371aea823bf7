package measure

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Pace is a fixed arrival rate.
type Pace struct {
	// Rate is in calls a second.
	Rate float64
	// Ramp is the time in which the rate climbs from zero, before Duration begins.
	Ramp, Duration time.Duration
}

// Call is one arrival.
type Call struct {
	// N counts from 0.
	N   int
	Due time.Time
	// Measured is false during the ramp.
	Measured bool
}

func (p Pace) rampCalls() int { return int(p.Rate * p.Ramp.Seconds() / 2) }

// Calls counts the arrivals, of which at least one is measured.
func (p Pace) Calls() int { return p.rampCalls() + max(int(p.Rate*p.Duration.Seconds()), 1) }

func (p Pace) offset(n int) time.Duration {
	seconds := p.Ramp.Seconds() + float64(n-p.rampCalls())/p.Rate
	if n < p.rampCalls() {
		seconds = math.Sqrt(2 * float64(n) * p.Ramp.Seconds() / p.Rate)
	}
	return time.Duration(seconds * float64(time.Second))
}

// Run makes each call when it is due, or when the one before has returned.
func (p Pace) Run(ctx context.Context, call func(Call) error) error {
	began := time.Now()
	for n := range p.Calls() {
		due := began.Add(p.offset(n))
		if err := sleepUntil(ctx, due); err != nil {
			return err
		}
		if err := call(Call{n, due, n >= p.rampCalls()}); err != nil {
			return err
		}
	}
	return nil
}

// RunOn is [Pace.Run] with several workers, numbered from 0.
func (p Pace) RunOn(ctx context.Context, workers int, call func(worker int, c Call) error) error {
	group, ctx := errgroup.WithContext(ctx)
	calls := make(chan Call)
	for worker := range workers {
		group.Go(func() error {
			for c := range calls {
				if err := call(worker, c); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(calls)
		return p.Run(ctx, func(c Call) error {
			select {
			case calls <- c:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	return group.Wait()
}

// timerSlack is how late Go's timers may fire. That would be counted as latency,
// so the end of a wait is left to the kernel.
const timerSlack = 1500 * time.Microsecond

func sleepUntil(ctx context.Context, due time.Time) error {
	if wait := time.Until(due) - timerSlack; wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	for wait := time.Until(due); wait > 0 && ctx.Err() == nil; wait = time.Until(due) {
		rest := unix.NsecToTimespec(wait.Nanoseconds())
		_ = unix.Nanosleep(&rest, nil) // An interrupted sleep goes round again.
	}
	return ctx.Err()
}

// Saturate has each worker call again as soon as its call returns, for a while.
// Each makes at least one call. It returns how many were made.
func Saturate(ctx context.Context, workers int, duration time.Duration, call func(worker int) error) (calls int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(duration)
	var mu sync.Mutex
	for worker := range workers {
		group.Go(func() error {
			n := 0
			for ; n == 0 || time.Now().Before(end); n++ {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := call(worker); err != nil {
					return err
				}
			}
			mu.Lock()
			defer mu.Unlock()
			calls += n
			return nil
		})
	}
	err = group.Wait()
	return calls, err
}
