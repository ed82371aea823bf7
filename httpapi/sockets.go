package httpapi

import (
	"cmp"
	"errors"
	"net"
	"runtime/debug"
	"time"

	"github.com/fasthttp/websocket"
	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/actors"
	"wardn/persistence"
)

const (
	pingInterval = 25 * time.Second
	// writePatience is how long a reader has for one write.
	writePatience = 30 * time.Second
)

// Why a socket is closed.
var (
	errRevoked      = errors.New("the credential has expired or been revoked")
	errReachChanged = errors.New("what the credential reaches has changed")
	errStopping     = errors.New("the server is stopping")

	closeCodes = map[error]int{
		errRevoked: 4401, errReachChanged: 4403, actors.ErrTooSlow: 4408,
		actors.ErrInterrupted: websocket.CloseInternalServerErr, errStopping: websocket.CloseGoingAway,
	}
)

// SocketCredential is how a browser, which cannot set headers, presents itself.
type SocketCredential struct {
	Token  string `json:"token,omitzero" doc:"A person's token."`
	APIKey string `json:"apiKey,omitzero"`
}

type debugQuery struct {
	Device string `json:"device" minLength:"1" doc:"The cabinet's name or id." example:"edge-01"`
	SocketCredential
}

// socket declares a WebSocket route.
func socket[Query any](line, summary string, handle func(*request, *Query) error) *route {
	return newRoute[Query, none]("GET "+line, summary, fasthttp.StatusSwitchingProtocols, handle).outsideAPI().within(handshakes)
}

func watchActivity(r *request, _ *SocketCredential) error { return r.subscribe(access.None) }

func watchDebug(r *request, q *debugQuery) error {
	which := persistence.WithName(q.Device)
	if id, ok := parseID(q.Device); ok {
		which = persistence.WithID(id)
	}
	cabinet, err := persistence.Cabinets.Find(r.ctx, r.s.Env.DB, r.scope, which)
	if cabinet == nil {
		return cmp.Or(err, access.NotFound("device", q.Device))
	}
	return r.subscribe(cabinet.ID)
}

func openTunnel(r *request, _ *none) error { return r.upgrade(r.s.Tunnel) }

func (r *request) subscribe(console access.ID) error {
	// The socket is served after the request is gone, so it gets copies.
	s, raw, watch := r.s, r.http.Conn(), &watcher{credential: r.credential, route: r.route, bounds: r.scope.Bounds()}
	return r.upgrade(func(conn *websocket.Conn) { s.serveSocket(conn, raw, watch, console) })
}

func (r *request) upgrade(serve func(*websocket.Conn)) error {
	var refusal error
	upgrader := websocket.FastHTTPUpgrader{
		ReadBufferSize: 512, WriteBufferSize: 1024, HandshakeTimeout: writePatience,
		// The origin of a cookie session has been checked. No other credential is ambient.
		CheckOrigin: func(*fasthttp.RequestCtx) bool { return true },
		Error: func(_ *fasthttp.RequestCtx, _ int, reason error) {
			refusal = httpFault{fasthttp.StatusBadRequest, "not_a_websocket", reason.Error(), 0}
		},
	}
	log := r.s.log
	err := upgrader.Upgrade(r.http, func(conn *websocket.Conn) {
		defer func() {
			if cause := recover(); cause != nil {
				log.Error("socket crashed", "panic", cause, "stack", string(debug.Stack()))
			}
		}()
		serve(conn)
	})
	return cmp.Or(refusal, err)
}

func (s *Server) serveSocket(conn *websocket.Conn, raw net.Conn, watch *watcher, console access.ID) {
	wire := newFrameWriter(raw)
	sub := s.Actors.Subscribe(actors.Subscription{Bounds: watch.bounds, Console: console, Write: wire.write})
	watch.end = sub.End
	defer s.sockets.add(watch)()

	control := func(kind int, data []byte) error {
		return wire.inTurn(func() error { return conn.WriteControl(kind, data, time.Now().Add(writePatience)) })
	}
	alive := func(string) error { return conn.SetReadDeadline(time.Now().Add(2*pingInterval + writePatience)) }
	conn.SetReadLimit(4 << 10)
	conn.SetPongHandler(alive)
	conn.SetPingHandler(func(data string) error { return control(websocket.PongMessage, []byte(data)) })
	conn.SetCloseHandler(func(int, string) error { return nil })
	listened := make(chan struct{})
	go func() {
		defer close(listened)
		err := alive("")
		for err == nil {
			_, _, err = conn.NextReader() // A client has nothing to say, and is read for its control frames.
		}
		sub.End(err)
	}()

	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	for sub.Reason() == nil {
		select {
		case <-sub.Done():
		case <-pings.C:
			if err := control(websocket.PingMessage, nil); err != nil {
				sub.End(err)
			}
		}
	}

	wire.stop()
	farewell := websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
	for reason, code := range closeCodes {
		if errors.Is(sub.Reason(), reason) {
			farewell = websocket.FormatCloseMessage(code, reason.Error())
		}
	}
	// The reader has a moment to answer, since closing on unread bytes can lose the farewell.
	if control(websocket.CloseMessage, farewell) == nil {
		select {
		case <-listened:
		case <-time.After(time.Second):
		}
	}
	_ = raw.Close() // It ends the read, which may not outlive this call.
	<-listened
}
