// Package tunnel carries a cabinet's connection to its broker inside a
// WebSocket, for a site that allows only HTTPS.
//
// # Guarantees
//
//   - It only moves bytes. The mutual TLS inside runs from cabinet to broker, so
//     the tunnel needs no authentication and a proxy that opens it learns nothing.
//   - Memory does not depend on the size of a message.
//   - When either end closes, the other gets what was sent before, and then ends.
package tunnel

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fasthttp/websocket"
)

// Path is where a server offers the tunnel.
const Path = "/ws/cabinet"

const (
	// chunkBytes holds a whole TLS record.
	chunkBytes   = 17 << 10
	writeTimeout = time.Minute
	dialTimeout  = 10 * time.Second
	// lastWords is how long the peer is still heard once it cannot be written to.
	lastWords = time.Second
)

// Serve hands the connection inside a WebSocket to onward, which returns when
// it has finished with it. Nothing uses the WebSocket after Serve has returned.
func Serve(ws *websocket.Conn, onward func(net.Conn)) {
	conn, ended := open(ws)
	defer func() {
		conn.Close()
		<-ended
	}()
	onward(conn)
}

// Conn returns the connection inside a WebSocket, and closes the one with the other.
func Conn(ws *websocket.Conn) net.Conn {
	conn, _ := open(ws)
	return conn
}

// open puts a pipe in between, which gives the caller deadlines and a Close that
// work. A WebSocket is spoilt by a deadline, and fasthttp's may ignore Close.
func open(ws *websocket.Conn) (conn net.Conn, ended <-chan struct{}) {
	near, far := net.Pipe()
	conn = addressed{near, ws.RemoteAddr()}
	done := make(chan struct{})
	go func() {
		defer close(done)
		var receiving sync.WaitGroup
		receiving.Go(func() { receive(ws, far) })
		send(ws, far)
		_ = ws.SetReadDeadline(time.Now())
		receiving.Wait()
		ws.Close()
	}()
	return conn, done
}

func receive(ws *websocket.Conn, to net.Conn) {
	defer to.Close()
	chunk := make([]byte, chunkBytes)
	for {
		_, message, err := ws.NextReader()
		if err == nil {
			_, err = io.CopyBuffer(to, message, chunk)
		}
		if err != nil {
			return
		}
	}
}

func send(ws *websocket.Conn, from net.Conn) {
	chunk := make([]byte, chunkBytes)
	for {
		n, err := from.Read(chunk)
		if err != nil {
			return
		}
		_ = ws.SetWriteDeadline(time.Now().Add(writeTimeout))
		if ws.WriteMessage(websocket.BinaryMessage, chunk[:n]) != nil {
			// A broker that refuses a certificate says why and hangs up.
			_ = from.SetDeadline(time.Now().Add(lastWords))
			_, _ = io.Copy(io.Discard, from)
			return
		}
	}
}

type addressed struct {
	net.Conn
	remote net.Addr
}

func (a addressed) RemoteAddr() net.Addr { return a.remote }

// Relay joins a connection to a TCP address until either ends, or ctx does. It
// closes the connection, and fails only if the address cannot be reached.
func Relay(ctx context.Context, conn net.Conn, address string) error {
	defer conn.Close()
	onward, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer onward.Close()
	defer context.AfterFunc(ctx, func() {
		conn.Close()
		onward.Close()
	})()
	var upward sync.WaitGroup
	upward.Go(func() {
		_, _ = io.Copy(onward, conn)
		_ = onward.(*net.TCPConn).CloseWrite()
		_ = onward.SetReadDeadline(time.Now().Add(lastWords))
	})
	_, _ = io.Copy(conn, onward)
	conn.Close()
	_ = onward.SetWriteDeadline(time.Now())
	upward.Wait()
	return nil
}
