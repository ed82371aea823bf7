package osdp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.bug.st/serial"

	"wardn/hardware/osdp/internal/protocol"
)

// Bauds lists the speeds that OSDP allows.
var Bauds = []int{9600, 19200, 38400, 57600, 115200, 230400}

// standardTimeout is how long OSDP lets a reader take to begin its reply.
const standardTimeout = 200 * time.Millisecond

// Port is a serial port with a bus on it.
type Port struct {
	Device string
	// Baud is 9600, the speed at which readers are sold, if zero.
	Baud int
	// ReplyTimeout is the standard's 200 ms if zero.
	ReplyTimeout time.Duration
}

// Check says what is wrong with the settings.
func (p Port) Check() error {
	switch {
	case p.Device == "":
		return errors.New("the OSDP bus has no serial port")
	case p.Baud != 0 && !slices.Contains(Bauds, p.Baud):
		return fmt.Errorf("%d baud is not one of OSDP's speeds, %v", p.Baud, Bauds)
	case p.ReplyTimeout < 0:
		return errors.New("the OSDP reply timeout is negative")
	}
	return nil
}

var (
	errSilent = errors.New("it does not answer: check its power, its address, the speed, and that A and B are not swapped")
	errPort   = errors.New("the serial port failed")
)

// line is an open port.
type line struct {
	port     serial.Port
	byteTime time.Duration
	timeout  time.Duration
	chunk    [256]byte
}

func (p Port) open() (*line, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	baud := cmp.Or(p.Baud, Bauds[0])
	port, err := serial.Open(p.Device, &serial.Mode{BaudRate: baud})
	if err != nil {
		return nil, fmt.Errorf("the serial port %s cannot be opened: %w", p.Device, err)
	}
	const bitsPerByte = 10 // with the start and stop bits
	return &line{
		port:     port,
		byteTime: bitsPerByte * time.Second / time.Duration(baud),
		timeout:  cmp.Or(p.ReplyTimeout, standardTimeout),
	}, nil
}

// exchange sends a command, and returns the first frame that answers it.
// Other frames are an adapter's echo, or late replies to earlier commands.
func (l *line) exchange(ctx context.Context, command []byte, timeout time.Duration, answers func(protocol.Frame) bool) (protocol.Frame, error) {
	if err := ctx.Err(); err != nil {
		return protocol.Frame{}, err
	}
	if err := l.send(command); err != nil {
		return protocol.Frame{}, fmt.Errorf("%w: %w", errPort, err)
	}
	sent := time.Now().Add(time.Duration(len(command)) * l.byteTime)
	var stream []byte
	for late := false; !late; {
		wait := timeout
		if len(stream) > 0 { // A reply that has begun gets the time to end.
			wait = l.timeout + time.Duration(len(stream))*l.byteTime
		}
		left := max(time.Until(sent.Add(wait)), 0)
		n, err := l.read(left)
		if err != nil {
			return protocol.Frame{}, fmt.Errorf("%w: %w", errPort, err)
		}
		stream = append(stream, l.chunk[:n]...)
		for whole := true; whole; {
			var frame protocol.Frame
			if frame, stream, whole = protocol.Cut(stream); whole && answers(frame) {
				return frame, nil
			}
		}
		late = n == 0 || left == 0
	}
	return protocol.Frame{}, errSilent
}

func (l *line) send(command []byte) error {
	time.Sleep(2 * l.byteTime) // The last reader to speak needs this long to let go of the line.
	if err := l.port.ResetInputBuffer(); err != nil {
		return err
	}
	_, err := l.port.Write(command)
	return err
}

func (l *line) read(timeout time.Duration) (int, error) {
	if err := l.port.SetReadTimeout(timeout); err != nil {
		return 0, err
	}
	return l.port.Read(l.chunk[:])
}
