package httpapi

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxWrite bounds what is gathered into a write that may block, so that a farewell does not wait long.
	maxWrite = 256 << 10
	// maxVectors is the most slices that one system call takes.
	maxVectors = 1024
)

// frameWriter writes ready-made frames beside the library's control frames.
type frameWriter struct {
	conn net.Conn
	// raw is nil if something, such as TLS, stands between conn and the kernel.
	raw syscall.RawConn
	// mu is held from the first byte of a frame to its last.
	mu      sync.Mutex
	stopped atomic.Bool
	// broken is set when a write may have ended inside a frame.
	broken error
}

func newFrameWriter(conn net.Conn) *frameWriter {
	w := &frameWriter{conn: conn}
	if plain, ok := conn.(syscall.Conn); ok {
		w.raw, _ = plain.SyscallConn() // Without it every write takes the slower way.
	}
	return w
}

func (w *frameWriter) inTurn(write func() error) error {
	w.mu.Lock()
	return w.endTurn(write)
}

func (w *frameWriter) endTurn(write func() error) error {
	defer w.mu.Unlock()
	if w.broken == nil {
		w.broken = write()
	}
	return w.broken
}

func (w *frameWriter) stop() { w.stopped.Store(true) }

// write is [actors.Subscription.Write]. A reader that keeps up costs one system call and no goroutine.
func (w *frameWriter) write(frames [][]byte) (finish func() error) {
	if w.raw == nil || !w.mu.TryLock() {
		return func() error { return w.writeAll(frames) }
	}
	taken := 0
	if w.broken == nil && !w.stopped.Load() {
		// Go's sockets never block. An error takes nothing, and the blocking write meets it again.
		_ = w.raw.Control(func(fd uintptr) { taken, _ = unix.Writev(int(fd), frames[:min(len(frames), maxVectors)]) })
	}
	for len(frames) > 0 && taken >= len(frames[0]) {
		taken, frames = taken-len(frames[0]), frames[1:]
	}
	if taken > 0 {
		return func() error {
			if err := w.endTurn(func() error { return w.send(net.Buffers{frames[0][taken:]}) }); err != nil {
				return err
			}
			return w.writeAll(frames[1:])
		}
	}
	if w.mu.Unlock(); len(frames) == 0 {
		return nil
	}
	return func() error { return w.writeAll(frames) }
}

func (w *frameWriter) writeAll(frames [][]byte) error {
	for len(frames) > 0 && !w.stopped.Load() {
		n, size := 1, len(frames[0])
		for ; n < len(frames) && size+len(frames[n]) <= maxWrite; n++ {
			size += len(frames[n])
		}
		some := frames[:n]
		frames = frames[n:]
		err := w.inTurn(func() error {
			if w.stopped.Load() {
				return nil
			}
			return w.send(some)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *frameWriter) send(frames net.Buffers) error {
	_ = w.conn.SetWriteDeadline(time.Now().Add(writePatience)) // A closed connection fails the write.
	_, err := frames.WriteTo(w.conn)
	return err
}
