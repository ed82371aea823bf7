package drivertest

import (
	"os"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal is the device's end of a pseudo-terminal. Closing it is unplugging
// the device.
type Terminal struct {
	*os.File
	// Path is the serial port for the driver to open.
	Path string
	// port is held open so that reads wait for a driver instead of failing.
	port *os.File
}

// NewTerminal opens a pseudo-terminal until the test ends.
func NewTerminal(t testing.TB) *Terminal {
	t.Helper()
	blocking, port, err := pty.Open()
	if err != nil {
		t.Fatalf("open a pseudo-terminal: %v", err)
	}
	defer blocking.Close()
	t.Cleanup(func() { port.Close() })
	// Close interrupts a Read only on a file that was non-blocking from the start.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		t.Fatalf("make a pseudo-terminal non-blocking: %v", err)
	}
	term := &Terminal{File: os.NewFile(uintptr(fd), "pseudo-terminal"), Path: port.Name(), port: port}
	t.Cleanup(func() { term.Close() })
	return term
}

// Share lifts a driver's exclusive hold on the port. A real port loses that
// hold when its driver is killed, but a pseudo-terminal that is still open
// here would keep it, and refuse the next driver.
func (t *Terminal) Share() error {
	return unix.IoctlSetInt(int(t.port.Fd()), unix.TIOCNXCL, 0)
}
