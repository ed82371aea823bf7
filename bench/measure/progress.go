package measure

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// tickInterval is how often a long step shows that it is alive.
const tickInterval = 5 * time.Second

// Progress tells what a run is doing. It is safe for concurrent use.
type Progress struct {
	mu    sync.Mutex
	out   io.Writer
	began time.Time
}

// NewProgress writes lines to out, each with the time since this call.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out, began: time.Now()} }

// Say writes one line. Numbers are rounded for reading, so their verb is %v.
func (p *Progress) Say(format string, args ...any) {
	for i, arg := range args {
		args[i] = cell(arg)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.out, "%6.1fs  %s\n", time.Since(p.began).Seconds(), fmt.Sprintf(format, args...))
}

// Watch tells of a growing count until the function that it returns is called.
func (p *Progress) Watch(what string, count func() int64) (stop func()) {
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ticks := time.Tick(tickInterval); ; {
			select {
			case <-ticks:
				p.Say("  %v %v", count(), what)
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}
