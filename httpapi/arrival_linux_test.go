package httpapi

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/valyala/fasthttp"

	"wardn/actors/control"
)

func TestRequestsThatLayUnreadAreDatedByTheKernel(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	const pipelined = 20
	before := time.Now()
	for range pipelined {
		if _, err := io.WriteString(client, "DELETE / HTTP/1.1\r\nHost: wardn\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
	}
	client.Close()
	time.Sleep(time.Second / 2) // The node is paused, and its client has given up.
	resumed := time.Now()

	s := &Server{Config: Config{Env: &control.Env{}}, lastArrivals: otter.Must(&otter.Options[uint64, time.Time]{})}
	conn, err := listener.Accept()
	listener.Close()
	if err != nil {
		t.Fatal(err)
	}
	var arrivals []time.Time
	// Writing the answers fails, since the client has gone.
	_ = fasthttp.ServeConn(conn, func(http *fasthttp.RequestCtx) {
		r := &request{s: s, http: http, route: &route{method: "DELETE"}}
		r.arrive()
		arrivals = append(arrivals, r.arrival.At)
		time.Sleep(time.Millisecond / 2) // The kernel's clock ticks between some of them.
	})
	if len(arrivals) != pipelined {
		t.Fatalf("%d requests were served", len(arrivals))
	}
	if !arrivals[0].Before(resumed) {
		t.Errorf("the first request is dated %v after the pause", arrivals[0].Sub(resumed))
	}
	for i, at := range arrivals {
		if at.Before(before) {
			t.Errorf("request %d is dated %v too early", i, before.Sub(at))
		}
		before = at
	}
}
