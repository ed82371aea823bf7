package faults

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/fasthttp/websocket"
	"github.com/tidwall/gjson"

	"wardn/bench/faults/stage"
	"wardn/bench/rig"
)

const (
	feedPause = 100 * time.Millisecond
	// feedPage is small, so that a backlog takes several pages.
	feedPage = 20
)

// followFeed reads a tenant's feed as events arrive, until ctx ends.
func (r *run) followFeed(ctx context.Context, t *tenant) error {
	for cursor := ""; ; {
		page, err := r.expect(ctx, http.StatusOK, t, "GET", rig.PagePath("/activity-logs/feed", cursor, feedPage), nil)
		if err != nil {
			return err
		}
		items := page.Get("items").Array()
		r.note(func() { t.feed = append(t.feed, items...) })
		if cursor = page.Get("cursor").Str; len(items) < feedPage && !stage.Sleep(ctx, feedPause) {
			return ctx.Err()
		}
	}
}

// watch keeps a socket open until ctx ends, and records what each connection is sent.
func (r *run) watch(ctx context.Context, t *tenant) error {
	for stage.Sleep(ctx, retryPause) {
		dialer := websocket.Dialer{HandshakeTimeout: 5 * time.Second}
		conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(r.stage.URL(), "http")+"/ws/activity", t.Key.Header())
		if response != nil {
			response.Body.Close()
		}
		if err == nil {
			r.listen(ctx, t, conn)
		} else if response != nil && response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusServiceUnavailable {
			r.complain("a socket's handshake was answered %d", response.StatusCode)
		}
	}
	return ctx.Err()
}

func (r *run) listen(ctx context.Context, t *tenant, conn *websocket.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s := &socket{}
	for {
		_, frame, err := conn.ReadMessage()
		if websocket.IsCloseError(err, 4401, 4403) {
			r.complain("a socket with a good key was closed: %v", err)
		}
		if err != nil {
			return
		}
		r.note(func() {
			switch message := gjson.ParseBytes(frame); message.Get("type").Str {
			case "ready":
				s.cursor, t.sockets = message.Get("cursor").Str, append(t.sockets, s)
			case "activity":
				s.activity = append(s.activity, message.Get("data"))
			case "fleet":
				s.fleet = append(s.fleet, message.Get("data"))
			}
		})
	}
}
