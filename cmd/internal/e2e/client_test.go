package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fasthttp/websocket"
)

type obj = map[string]any

var (
	idleConnections = &http.Transport{MaxIdleConnsPerHost: 128}
	httpClient      = &http.Client{Transport: idleConnections, Timeout: patience}
	// everyReply, once a test file has set it, sees each answer that any test gets.
	everyReply func(*reply)
)

// caller sends requests with some headers.
type caller struct {
	t       *testing.T
	url     func() string
	headers []string
}

func (w *world) as(headers ...string) *caller {
	return &caller{w.t, func() string { return w.demo.URL }, headers}
}

// with returns the caller with more headers, given as names and values.
func (c *caller) with(headers ...string) *caller {
	return &caller{c.t, c.url, slices.Concat(c.headers, headers)}
}

// in returns the caller for a subtest.
func (c *caller) in(t *testing.T) *caller { return &caller{t, c.url, c.headers} }

func (c *caller) get(path string) *reply             { c.t.Helper(); return c.do("GET", path, nil) }
func (c *caller) delete(path string) *reply          { c.t.Helper(); return c.do("DELETE", path, nil) }
func (c *caller) post(path string, body any) *reply  { c.t.Helper(); return c.do("POST", path, body) }
func (c *caller) put(path string, body any) *reply   { c.t.Helper(); return c.do("PUT", path, body) }
func (c *caller) patch(path string, body any) *reply { c.t.Helper(); return c.do("PATCH", path, body) }

func (c *caller) provision(right obj) *reply {
	c.t.Helper()
	return c.post("/provisioning/access-rights", right)
}

// do sends a body that is a string as it is, and any other as JSON. A path is
// below /api/v1 unless it is known not to be.
func (c *caller) do(method, path string, body any) *reply {
	c.t.Helper()
	r, err := c.try(method, path, body)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, path, err)
	}
	return r
}

func (c *caller) try(method, path string, body any) (*reply, error) {
	var text []byte
	if raw, ok := body.(string); ok {
		text = []byte(raw)
	} else if body != nil {
		var err error
		if text, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	atRoot := []string{"/api/v1/", "/health", "/docs", "/openapi.json", "/ws/", "/setup"}
	if !slices.ContainsFunc(atRoot, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
		path = "/api/v1" + path
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url()+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header = c.header()
	if len(text) > 0 && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	r := &reply{t: c.t, request: request, status: response.StatusCode, header: response.Header}
	if r.body, err = io.ReadAll(response.Body); err != nil {
		return nil, err
	}
	if strings.Contains(r.header.Get("Content-Type"), "json") && len(r.body) > 0 {
		if err := json.Unmarshal(r.body, &r.value); err != nil {
			return nil, err
		}
	}
	if everyReply != nil {
		everyReply(r)
	}
	return r, nil
}

func (c *caller) header() http.Header {
	header := http.Header{}
	for pair := range slices.Chunk(c.headers, 2) {
		header.Set(pair[0], pair[1])
	}
	return header
}

// all follows a list to its end, and returns its items.
func (c *caller) all(path string) (items []*reply) {
	c.t.Helper()
	for path != "" {
		page := c.get(path).is(200)
		items = append(items, page.list("items")...)
		path, _ = page.at("links.next").(string)
	}
	return items
}

// reply is an answer, a part of one, or a socket's message.
type reply struct {
	t       *testing.T
	request *http.Request
	status  int
	header  http.Header
	body    []byte
	value   any
}

func (r *reply) String() string {
	text, _ := json.Marshal(r.value)
	if r.request == nil {
		return string(text)
	}
	return fmt.Sprintf("%s %s: %d %s", r.request.Method, r.request.URL.RequestURI(), r.status, text)
}

func (r *reply) is(status int) *reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want %d, got %v", status, r)
	}
	return r
}

// fails checks that the reply is a problem with a status and a code.
func (r *reply) fails(status int, code string) *reply {
	r.t.Helper()
	return r.is(status).has("code", code)
}

// at returns the value at a path such as "items.0.id", or nil.
func (r *reply) at(path string) any {
	value := r.value
	for step := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case obj:
			value = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

func (r *reply) text(path string) string {
	r.t.Helper()
	text, ok := r.at(path).(string)
	if !ok {
		r.t.Fatalf("no text at %s in %v", path, r)
	}
	return text
}

func (r *reply) id() string { r.t.Helper(); return r.text("id") }

// has checks values, given as paths and what they should hold.
func (r *reply) has(pairs ...any) *reply {
	r.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		got, _ := json.Marshal(r.at(pair[0].(string)))
		if want, _ := json.Marshal(pair[1]); !bytes.Equal(got, want) {
			r.t.Fatalf("want %s at %s, got %s in %v", want, pair[0], got, r)
		}
	}
	return r
}

func (r *reply) list(path string) []*reply {
	r.t.Helper()
	values, ok := r.at(path).([]any)
	if !ok {
		r.t.Fatalf("no list at %s in %v", path, r)
	}
	items := make([]*reply, len(values))
	for i, value := range values {
		items[i] = &reply{t: r.t, value: value}
	}
	return items
}

// socket is an open WebSocket.
type socket struct {
	t    *testing.T
	conn *websocket.Conn
	// ready is its first message.
	ready *reply
}

// watch opens a socket, and waits for it to be ready.
func (c *caller) watch(path string) *socket {
	c.t.Helper()
	conn, response, err := (&websocket.Dialer{}).DialContext(c.t.Context(), "ws"+strings.TrimPrefix(c.url(), "http")+path, c.header())
	if response != nil {
		defer response.Body.Close()
	}
	if err != nil {
		c.t.Fatalf("open %s: %v (%v)", path, err, response)
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	s := &socket{t: c.t, conn: conn}
	s.ready = s.next("ready")
	return s
}

func (s *socket) read() (*reply, error) {
	r := &reply{t: s.t}
	if err := s.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	return r, s.conn.ReadJSON(&r.value)
}

// next returns the next message of a type, and passes over the others.
func (s *socket) next(kind string) *reply {
	s.t.Helper()
	for {
		message, err := s.read()
		if err != nil {
			s.t.Fatalf("waiting for a message of type %s: %v", kind, err)
		}
		if message.at("type") == kind {
			return message
		}
	}
}

// closes reads to the end, and checks the code that the server closed with.
func (s *socket) closes(code int) {
	s.t.Helper()
	var err error
	for err == nil {
		_, err = s.read()
	}
	if !websocket.IsCloseError(err, code) {
		s.t.Fatalf("want the close code %d, got %v", code, err)
	}
}
