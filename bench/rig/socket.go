package rig

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"

	"github.com/fasthttp/websocket"
)

const (
	// readBytes is the most that one read takes, and so bounds a frame.
	readBytes = 256 << 10
	// The bits of a frame's first two bytes, from RFC 6455 section 5.2.
	finalBit, maskBit = 0x80, 0x80
)

// readBuffers are shared, so that a thousand sockets read into the few that the
// processor's cache holds.
var readBuffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// Socket is a WebSocket client that reads many frames with one system call, and
// copies none. A library's reader would cost more than the server that it measures.
type Socket struct {
	conn net.Conn
	// unfinished is the start of a frame whose end has not come.
	unfinished []byte
	texts      [][]byte
}

// headOnly lets the library read the handshake's answer, and nothing after it.
type headOnly struct{ net.Conn }

func (c headOnly) Read(p []byte) (int, error) { return c.Conn.Read(p[:min(len(p), 1)]) }

// DialSocket opens the socket at an http or https URL, and sends a greeting if there is one.
func DialSocket(ctx context.Context, url string, header http.Header, greeting string) (*Socket, error) {
	s := &Socket{}
	through := func(dial func(context.Context, string, string) (net.Conn, error)) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, network, address string) (_ net.Conn, err error) {
			s.conn, err = dial(ctx, network, address)
			return headOnly{s.conn}, err
		}
	}
	dialer := websocket.Dialer{
		HandshakeTimeout: patience, NetDialContext: through(new(net.Dialer).DialContext), NetDialTLSContext: through(new(tls.Dialer).DialContext),
	}
	conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(url, "http"), header)
	if response != nil {
		response.Body.Close()
		if err != nil {
			return nil, fmt.Errorf("%s answered %s instead of opening a socket", url, response.Status)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open a socket: %w", err)
	}
	if greeting != "" {
		if err := conn.WriteMessage(websocket.TextMessage, []byte(greeting)); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close ends [Socket.Listen].
func (s *Socket) Close() error { return s.conn.Close() }

// Listen hands the texts of each read to receive, which must not keep them. It
// answers pings, and returns why the socket ended.
func (s *Socket) Listen(receive func(texts [][]byte)) (err error) {
	plain, ok := s.conn.(syscall.Conn)
	if !ok {
		for err == nil {
			_, err = s.read(s.conn.Read, receive)
		}
		return err
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return err
	}
	// It waits for data with no buffer in hand. After a read that did not fill
	// the buffer there is no more, and the next to come wakes it again.
	closed := raw.Read(func(fd uintptr) (done bool) {
		for more := true; more && err == nil; {
			more, err = s.read(func(p []byte) (int, error) {
				n, err := syscall.Read(int(fd), p)
				if n == 0 {
					return 0, io.EOF
				}
				return max(n, 0), err
			}, receive)
		}
		if errors.Is(err, syscall.EAGAIN) {
			err = nil
		}
		return err != nil
	})
	return errors.Join(err, closed)
}

// read reads once, and reports whether that filled the buffer.
func (s *Socket) read(from func([]byte) (int, error), receive func([][]byte)) (full bool, err error) {
	buffer := readBuffers.Get().(*[readBytes]byte)
	defer readBuffers.Put(buffer)
	kept := copy(buffer[:], s.unfinished)
	n, readErr := from(buffer[kept:])
	err = s.parse(buffer[:kept+n])
	if len(s.texts) > 0 {
		receive(s.texts)
	}
	return kept+n == readBytes, errors.Join(err, readErr)
}

// parse sets texts and unfinished from some bytes that begin with a frame.
func (s *Socket) parse(data []byte) error {
	s.texts = s.texts[:0]
	for len(data) >= 2 {
		head, size := 2, uint64(data[1])
		switch {
		case size == 126 && len(data) >= 4:
			head, size = 4, uint64(binary.BigEndian.Uint16(data[2:]))
		case size == 127 && len(data) >= 10:
			head, size = 10, binary.BigEndian.Uint64(data[2:])
		}
		if data[1]&maskBit != 0 || size > uint64(readBytes-head) {
			return errors.New("the server sent a frame that is masked or too large")
		}
		if len(data) < head+int(size) {
			break
		}
		switch payload := data[head : head+int(size)]; {
		case data[0] == finalBit|websocket.TextMessage:
			s.texts = append(s.texts, payload)
		case data[0] == finalBit|websocket.PingMessage && head == 2:
			// A client must mask, and a mask of zeros changes nothing.
			if _, err := s.conn.Write(append([]byte{finalBit | websocket.PongMessage, maskBit | byte(size), 0, 0, 0, 0}, payload...)); err != nil {
				return err
			}
		case data[0] == finalBit|websocket.CloseMessage && size >= 2:
			return &websocket.CloseError{Code: int(binary.BigEndian.Uint16(payload)), Text: string(payload[2:])}
		default:
			return fmt.Errorf("the server sent an unexpected frame, which begins with %#x", data[0])
		}
		data = data[head+int(size):]
	}
	s.unfinished = append(s.unfinished[:0], data...)
	return nil
}
