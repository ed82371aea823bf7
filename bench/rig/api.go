package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
)

const (
	// Prefix begins the path of every route but the probes and the documents.
	Prefix = "/api/v1"
	// MaxPage is the most items that a page has by default.
	MaxPage = 500
	// maxRefusals is how often one request is repeated before the run gives up.
	maxRefusals = 30
)

// Object is a JSON object to send.
type Object = map[string]any

// Caller is a credential. Its zero value is none.
type Caller struct{ header, value string }

// Bearer returns the caller that a token stands for.
func Bearer(token string) Caller { return Caller{"Authorization", "Bearer " + token} }

// Key returns the caller that an API key stands for.
func Key(key string) Caller { return Caller{"X-API-Key", key} }

// Header returns the header that presents the credential.
func (c Caller) Header() http.Header { return http.Header{c.header: {c.value}} }

// API is a client of one server. It is safe for concurrent use.
type API struct {
	URL    string
	client *fasthttp.HostClient
	// Refusals counts the answers 429 and 503 that [API.Insist] has waited out.
	Refusals atomic.Int64
}

// NewAPI returns a client that connects from a local address, or any for nil.
func NewAPI(server string, from net.Addr) (*API, error) {
	parsed, err := url.Parse(server)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's URL, such as https://wardn.example", server)
	}
	dialer := net.Dialer{LocalAddr: from, Timeout: patience}
	secure := parsed.Scheme == "https"
	return &API{URL: strings.TrimSuffix(server, "/"), client: &fasthttp.HostClient{
		Addr: fasthttp.AddMissingPort(parsed.Host, secure), IsTLS: secure, Name: "wardn-bench",
		Dial:     func(address string) (net.Conn, error) { return dialer.Dial("tcp", address) },
		MaxConns: 1 << 16, ReadTimeout: 5 * patience, WriteTimeout: patience, ReadBufferSize: 16 << 10,
		DisablePathNormalizing: true,
	}}, nil
}

// Request is one call.
type Request struct {
	As Caller
	// Path is whole: it has its prefix and its query.
	Method, Path string
	Body         []byte
	// ContentType is JSON's if it is empty.
	ContentType string
}

// Answer is the server's answer. Its body is used again by the next call that
// it is given to.
type Answer struct {
	Status int
	Body   []byte
	// Took is the time of the attempt that was answered.
	Took time.Duration
	// Repeated is whether an earlier attempt was refused.
	Repeated   bool
	retryAfter time.Duration
}

// Get returns a field of the body, without decoding the rest.
func (a *Answer) Get(path string) gjson.Result { return gjson.GetBytes(a.Body, path) }

// ID returns the id in the body, or the zero id.
func (a *Answer) ID() uuid.UUID {
	id, _ := uuid.Parse(a.Get("id").Str)
	return id
}

// Refused reports whether the server asked for the request to be made later.
func (a *Answer) Refused() bool {
	return a.Status == fasthttp.StatusTooManyRequests || a.Status == fasthttp.StatusServiceUnavailable
}

// Do makes a request once. Any status is an answer, and not an error.
func (api *API) Do(r Request, answer *Answer) error {
	req, res := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(req)
	defer fasthttp.ReleaseResponse(res)
	req.SetRequestURI(api.URL + r.Path)
	req.Header.SetMethod(r.Method)
	if r.As.header != "" {
		req.Header.Set(r.As.header, r.As.value)
	}
	if r.Body != nil {
		req.SetBodyRaw(r.Body)
		if req.Header.SetContentType("application/json"); r.ContentType != "" {
			req.Header.SetContentType(r.ContentType)
		}
	}
	began := time.Now()
	if err := api.client.Do(req, res); err != nil {
		return fmt.Errorf("%s %s: %w", r.Method, r.Path, err)
	}
	*answer = Answer{Took: time.Since(began), Status: res.StatusCode(), Body: append(answer.Body[:0], res.Body()...)}
	if answer.Refused() {
		seconds, _ := strconv.Atoi(string(res.Header.Peek("Retry-After")))
		answer.retryAfter = time.Duration(max(seconds, 1)) * time.Second
	}
	return nil
}

// Insist makes a request until it is not refused. A status from 400 up is an error.
func (api *API) Insist(ctx context.Context, r Request, answer *Answer) error {
	for attempt := 0; ctx.Err() == nil; attempt++ {
		if err := api.Do(r, answer); err != nil {
			return err
		}
		answer.Repeated = attempt > 0
		if answer.Status < fasthttp.StatusBadRequest {
			return nil
		}
		if !answer.Refused() || attempt == maxRefusals {
			return fmt.Errorf("%s %s answered %d: %.600s", r.Method, r.Path, answer.Status, answer.Body)
		}
		api.waitOut(ctx, answer.retryAfter)
	}
	return ctx.Err()
}

func (api *API) waitOut(ctx context.Context, refusal time.Duration) {
	api.Refusals.Add(1)
	select {
	case <-time.After(refusal):
	case <-ctx.Done():
	}
}

// Encode returns an object's JSON, or nil for nil.
func Encode(body Object) []byte {
	if body == nil {
		return nil
	}
	text, err := json.Marshal(body)
	if err != nil {
		panic(err) // Only text, numbers and ids come here.
	}
	return text
}

// Send is [API.Insist] for a path below [Prefix]. The answer is never nil.
func (api *API) Send(ctx context.Context, as Caller, method, path string, body Object) (*Answer, error) {
	var answer Answer
	return &answer, api.Insist(ctx, Request{As: as, Method: method, Path: Prefix + path, Body: Encode(body)}, &answer)
}

// Page is a page of a list or of the feed.
type Page struct {
	Items []gjson.Result
	// Next is empty on the last page.
	Next string
}

// Page reads the page after a cursor, which is empty for the first. The path is whole.
func (api *API) Page(ctx context.Context, as Caller, path, cursor string, limit int) (Page, error) {
	var answer Answer
	if err := api.Insist(ctx, Request{As: as, Method: "GET", Path: PagePath(path, cursor, limit)}, &answer); err != nil {
		return Page{}, err
	}
	var page Page
	var feedCursor string
	for name, value := range gjson.ParseBytes(answer.Body).ForEach {
		switch name.Str {
		case "items":
			page.Items = value.Array()
		case "nextCursor":
			page.Next = value.Str
		case "cursor":
			feedCursor = value.Str
		}
	}
	// The feed always has a cursor, so its end is a page with nothing in it.
	if feedCursor != "" && len(page.Items) > 0 {
		page.Next = feedCursor
	}
	return page, nil
}

// PagePath adds a limit, and a cursor if there is one, to a path.
func PagePath(path, cursor string, limit int) string {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	if path += separator + "limit=" + strconv.Itoa(limit); cursor != "" {
		path += "&cursor=" + url.QueryEscape(cursor)
	}
	return path
}

// Each visits every item of a list or of the feed, at a path below [Prefix].
func (api *API) Each(ctx context.Context, as Caller, path string, visit func(item gjson.Result)) error {
	for cursor := ""; ; {
		page, err := api.Page(ctx, as, Prefix+path, cursor, MaxPage)
		for _, item := range page.Items {
			visit(item)
		}
		if cursor = page.Next; cursor == "" {
			return err
		}
	}
}
