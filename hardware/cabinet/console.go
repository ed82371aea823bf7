package cabinet

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

// maxLineBytes bounds one line of the debug console.
const maxLineBytes = 2048

// console holds the log level, and copies every line to the server while it is on.
type console struct {
	link  *uplink.Link
	clock *uplink.Clock
	level slog.LevelVar
	// until is when it ends, as the protocol gives an instant, or 0 while it is off.
	until atomic.Int64

	mu    sync.Mutex
	timer *time.Timer
}

// open turns the console on for a while, or off for 0.
func (c *console) open(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.link.StatusChanged()
	if c.timer != nil {
		c.timer.Stop()
	}
	if d = min(d, wire.MaxDebug); d == 0 {
		c.until.Store(0)
		return
	}
	now, _ := c.clock.Now()
	until := now.Add(d).UnixMicro()
	c.until.Store(until)
	c.timer = time.AfterFunc(d, func() {
		c.until.CompareAndSwap(until, 0)
		c.link.StatusChanged()
	})
}

func levelName(level slog.Level) string { return strings.ToLower(level.String()) }

func parseLevel(name string) (slog.Level, bool) {
	for _, level := range []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		if levelName(level) == name {
			return level, true
		}
	}
	return 0, false
}

// logHandler passes lines at the cabinet's level to the program's log, and all
// of them to the console.
type logHandler struct {
	console *console
	next    slog.Handler
	attrs   string
}

func (h logHandler) logs(ctx context.Context, level slog.Level) bool {
	return level >= h.console.level.Level() && h.next.Enabled(ctx, level)
}

func (h logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.console.until.Load() != 0 || h.logs(ctx, level)
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	if h.console.until.Load() != 0 {
		text := record.Message + h.attrs
		for attr := range record.Attrs {
			text += " " + attr.String()
		}
		now, _ := h.console.clock.Now()
		h.console.link.Debug(&wire.DebugLine{
			At: now.UnixMicro(), Level: levelName(record.Level),
			Text: strings.ToValidUTF8(text[:min(len(text), maxLineBytes)], "?"),
		})
	}
	if !h.logs(ctx, record.Level) {
		return nil
	}
	return h.next.Handle(ctx, record)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += " " + attr.String()
	}
	h.next = h.next.WithAttrs(attrs)
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.next = h.next.WithGroup(name)
	return h
}
