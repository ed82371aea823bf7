package httpapi

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// kernelTick is the most by which the kernel overstates the time since data came.
	kernelTick = 10 * time.Millisecond

	// prefetched is the largest body that fasthttp reads whole before it calls a handler.
	prefetched = 8 << 10
	// bodyWait is how long a sender's later changes wait for the rest of a body.
	bodyWait = 20 * time.Millisecond
)

// arrive notes when a request for a change arrived, and puts it in line behind
// those that presented the same credential. A bulk call takes long to read and
// prepare, so it stands in no line, and arrives when it is submitted.
func (r *request) arrive() {
	if r.route.method == fasthttp.MethodGet || r.route.who == anyone || r.route.budget == bulk {
		return
	}
	r.arrival = r.s.Env.Arrivals.Begin(r.credential.Text, r.received())
	r.s.lastArrivals.Set(r.http.ConnID(), r.arrival.At)
}

// received returns a time by which the request had reached this machine. It is
// long ago if the process was paused, and left the request in the kernel's buffer.
func (r *request) received() time.Time {
	received := lastData(withoutTLS(r.http.Conn()))
	// Pipelined requests reach the kernel together, and keep their order.
	previous, found := r.s.lastArrivals.GetIfPresent(r.http.ConnID())
	if found && previous.After(received) {
		return previous
	}
	return received
}

// lastData returns a time by which a connection had received all that it has.
func lastData(conn net.Conn) time.Time {
	for {
		asked := time.Now()
		since := sinceLastData(conn)
		answered := time.Now()
		// A pause between the two would make the answer too late.
		if answered.Sub(asked) < kernelTick {
			return answered.Add(-max(since-kernelTick, 0))
		}
	}
}

func withoutTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// leaveLine lets the sender's later changes go on, before work such as bcrypt that can wait for strangers.
func (r *request) leaveLine() {
	if r.arrival != nil {
		r.arrival.LeaveLine()
	}
}

// leaveLineIfSlow lets the sender's later changes go on if the body is slow to
// come. The function that it returns is called once the body has been read.
func (r *request) leaveLineIfSlow() (stop func()) {
	length := r.http.Request.Header.ContentLength()
	if r.arrival == nil || length != chunked && length <= prefetched {
		return func() {}
	}
	timer := time.AfterFunc(bodyWait, r.leaveLine)
	return func() { timer.Stop() }
}
