package private

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	// logSeparator ends the kind of process, with which each log line starts.
	logSeparator = "|"
	keptLines    = 5
)

// output passes what a program prints on to the log, and keeps the end of it.
type output struct {
	ended chan struct{}

	mu   sync.Mutex
	last []string
}

func follow(pipe io.ReadCloser, log *slog.Logger) *output {
	o := &output{ended: make(chan struct{})}
	go func() {
		defer close(o.ended)
		defer pipe.Close()
		lines := bufio.NewReader(pipe)
		for {
			line, err := lines.ReadString('\n')
			if text, level, ok := classify(line); ok {
				log.Log(context.Background(), level, "PostgreSQL reports", "text", text)
				o.keep(text)
			}
			if err != nil {
				return
			}
		}
	}()
	return o
}

func (o *output) keep(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = append(o.last, text)
	o.last = o.last[max(0, len(o.last)-keptLines):]
}

func (o *output) lastWords() string {
	select {
	case <-o.ended:
	case <-time.After(200 * time.Millisecond): // An orphan holds the pipe open.
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.last, "; ")
}

// classify says whether a line belongs in the log, and at which level. An
// error in a statement does not: it may quote a value, over several lines of
// which all but the first start with a tab, and its client is told anyway.
func classify(line string) (text string, level slog.Level, ok bool) {
	if strings.HasPrefix(line, "\t") || strings.TrimSpace(line) == "" {
		return "", 0, false
	}
	source, text, prefixed := strings.Cut(strings.TrimSpace(line), logSeparator)
	if !prefixed {
		return source, slog.LevelWarn, true
	}
	severity, _, _ := strings.Cut(text, ":")
	switch {
	case severity == "PANIC":
		return text, slog.LevelError, true
	case severity == "LOG" && strings.Contains(text, "was terminated by"):
		return text, slog.LevelError, true
	case severity == "LOG":
		return text, slog.LevelDebug, true
	case source == "client backend", source == "parallel worker":
		return "", 0, false
	}
	return text, slog.LevelWarn, true
}
