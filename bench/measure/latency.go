// Package measure times work and reports on it.
//
// # Guarantees
//
//   - A [Pace] names the instant at which each call was due, however late it is
//     made, so a server that stalls cannot hide the calls that it held up.
//   - A [Latency] keeps three significant digits, and is safe for concurrent use.
package measure

import (
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const longest = 10 * time.Minute

// Latency is an HDR histogram of durations. Its zero value is ready.
type Latency struct {
	mu     sync.Mutex
	micros *hdrhistogram.Histogram
}

func (l *Latency) histogram() *hdrhistogram.Histogram {
	if l.micros == nil {
		l.micros = hdrhistogram.New(1, longest.Microseconds(), 3)
	}
	return l.micros
}

// Add records durations.
func (l *Latency) Add(durations ...time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	micros := l.histogram()
	for _, d := range durations {
		_ = micros.RecordValue(min(max(d, time.Microsecond), longest).Microseconds()) // It is in range.
	}
}

// Since records the time since a call was due.
func (l *Latency) Since(due time.Time) { l.Add(time.Since(due)) }

// Count counts the durations.
func (l *Latency) Count() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.histogram().TotalCount()
}

// Ms returns a percentile, in milliseconds.
func (l *Latency) Ms(percentile float64) float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return float64(l.histogram().ValueAtPercentile(percentile)) / 1000
}

// Median returns the median of some values, or 0 for none.
func Median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}
