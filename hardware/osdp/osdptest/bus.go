// Package osdptest plays OSDP readers on a pseudo-terminal, for tests of a
// control panel in the same process or in another. The readers outlive any one
// panel, and all their methods are safe for concurrent use.
package osdptest

import (
	"sync"
	"testing"

	"wardn/hardware/card/driver/drivertest"
	"wardn/hardware/osdp/internal/protocol"
)

// Bus is a cable with readers on it.
type Bus struct {
	// Path is the serial port for the panel to open.
	Path string

	terminal *drivertest.Terminal
	done     chan struct{}
	mu       sync.Mutex
	readers  map[byte]*Reader
}

// NewBus returns an empty bus that lasts until the test ends.
func NewBus(t testing.TB) *Bus {
	t.Helper()
	terminal := drivertest.NewTerminal(t)
	b := &Bus{Path: terminal.Path, terminal: terminal, done: make(chan struct{}), readers: map[byte]*Reader{}}
	go b.serve()
	t.Cleanup(b.Close)
	return b
}

// Close unplugs the bus's serial port.
func (b *Bus) Close() {
	b.terminal.Close()
	<-b.done
}

// Attach puts a reader at an address, in place of any that was there. With a
// 16-byte key it works only in a Secure Channel. With none it is as sold: it
// speaks plain text, and accepts a key under the default key.
func (b *Bus) Attach(address int, key []byte) *Reader {
	const room = 256
	r := &Reader{key: protocol.DefaultKey, leds: make(chan Color, room), beeps: make(chan int, room)}
	if len(key) > 0 {
		r.key = protocol.Key(key)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readers[byte(address)] = r
	return r
}

// Detach takes the reader at an address off the bus.
func (b *Bus) Detach(address int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.readers, byte(address))
}

func (b *Bus) serve() {
	defer close(b.done)
	var stream []byte
	chunk := make([]byte, protocol.MaxFrame)
	for {
		n, err := b.terminal.Read(chunk)
		if err != nil || b.terminal.Share() != nil {
			return
		}
		stream = append(stream, chunk[:n]...)
		for whole := true; whole; {
			var command protocol.Frame
			if command, stream, whole = protocol.Cut(stream); !whole || command.Reply {
				continue
			}
			b.mu.Lock()
			r := b.readers[command.Address]
			b.mu.Unlock()
			if r == nil {
				continue
			}
			if _, err := b.terminal.Write(r.answer(command)); err != nil {
				return
			}
		}
	}
}
