package transport_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fasthttp/websocket"
	"github.com/valyala/fasthttp"

	"wardn/transport/client"
	"wardn/transport/internal/pipetest"
	"wardn/transport/tunnel"
	"wardn/transport/wire"
)

func TestTunnelStandsInForAClosedPort(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		pipetest.Check(t, err)
		defer listener.Close()
		ended := make(chan struct{}, 16)
		go func() {
			_ = fasthttp.Serve(listener, func(ctx *fasthttp.RequestCtx) {
				if string(ctx.Path()) == tunnel.Path {
					_ = new(websocket.FastHTTPUpgrader).Upgrade(ctx, func(ws *websocket.Conn) {
						tunnel.Serve(ws, r.pipe.(interface{ Adopt(net.Conn) }).Adopt)
						ended <- struct{}{}
					})
				}
			})
		}()
		enrol := func(at time.Time) client.Identity {
			id := r.EnrolAt(t, at)
			id.ServerURL, id.BrokerURL = "http://"+listener.Addr().String(), "mqtts://127.0.0.1:0"
			return id
		}

		c := pipetest.Dial(t, enrol(time.Now()), "will")
		up, down := strings.Repeat("u", wire.MaxUpBytes), strings.Repeat("d", wire.MaxDownBytes)
		r.pipe.Send(c.Enrolment, []byte(down))
		c.Say(t, up)
		r.server.Expect(t, c.Enrolment, up)
		c.Expect(t, down)
		c.Drop()
		r.server.Expect(t, c.Enrolment, "will")
		pipetest.Await(t, ended)

		if _, err := client.RouteDirect.Dial(t.Context(), c.Identity, nil, func([]byte) {}); err == nil {
			t.Error("the direct route took the tunnel")
		}
		if _, err := client.Dial(t.Context(), enrol(time.Now().AddDate(-2, 0, 0)), nil, func([]byte) {}); !errors.Is(err, client.ErrCertificateRefused) {
			t.Errorf("an expired certificate gave %v, which would not renew it", err)
		}
		pipetest.Await(t, ended)
		r.expectCalm(t)

		c = pipetest.Dial(t, c.Identity, "")
		pipetest.Check(t, r.pipe.Close())
		pipetest.Await(t, c.Done())
		pipetest.Await(t, ended)
	})
}
