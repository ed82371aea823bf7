package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"wardn/access"
	"wardn/actors/control"
	"wardn/httpapi/auth"
)

// Limits on a request.
const (
	maxBody   = 1 << 20
	maxUpload = 64 << 20
	// maxDrain is how much of an unwanted body is read, so that its sender can finish and see the answer.
	maxDrain       = 8 << 20
	requestTimeout = 30 * time.Second
	uploadTimeout  = 10 * time.Minute
)

// request is one call of a route. Nothing that outlives it may keep http, or a slice taken from it.
type request struct {
	s     *Server
	http  *fasthttp.RequestCtx
	route *route

	ctx     context.Context
	cancel  context.CancelFunc
	span    trace.Span
	traceID string
	address netip.Addr

	// arrival is nil unless the request stands in its sender's line of changes.
	arrival    *control.Arrival
	credential auth.Credential
	caller     access.Caller
	// scope is where the caller holds the permission that the route needs.
	scope access.Scope
	ids   map[string]access.ID

	body     []byte
	bodyRead bool
	// items are those of a route that takes many, unchecked.
	items [][]byte
	// input is the parsed query or body, for the audit trail.
	input map[string]any
}

func (s *Server) begin(http *fasthttp.RequestCtx, route *route) *request {
	r := &request{s: s, http: http, route: route, address: s.clientAddress(http), scope: access.PersonScope{}}
	timeout := requestTimeout
	if route.upload || route.many {
		timeout = uploadTimeout
	}
	if route.who != anyone {
		r.credential = r.presented()
	}
	r.arrive()
	if r.arrival != nil {
		timeout -= time.Since(r.arrival.At)
	}
	r.ctx, r.cancel = context.WithTimeout(context.Background(), timeout)
	if parent := r.header("traceparent"); parent != "" {
		r.ctx = propagation.TraceContext{}.Extract(r.ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": r.header("tracestate")})
	}
	r.ctx, r.span = s.tracer.Start(r.ctx, route.action(), trace.WithSpanKind(trace.SpanKindServer))
	r.traceID = r.span.SpanContext().TraceID().String()
	http.Response.Header.Set("X-Trace-Id", r.traceID)
	http.Response.Header.Set("Cache-Control", "no-store")
	http.Response.Header.Set("X-Content-Type-Options", "nosniff")
	return r
}

func (r *request) end() {
	if r.arrival != nil {
		r.arrival.End()
	}
	// What is left of a body would be read as the next request.
	if stream := r.http.RequestBodyStream(); !r.bodyRead && stream != nil && r.http.Request.Header.ContentLength() != 0 {
		if r.http.Request.Header.ContentLength() > maxDrain {
			r.http.SetConnectionClose()
		} else if _, err := io.CopyN(io.Discard, stream, maxDrain+1); !errors.Is(err, io.EOF) {
			r.http.SetConnectionClose()
		}
	}
	if status := r.http.Response.StatusCode(); r.span.IsRecording() {
		// The query is left out: a socket's credential is in it.
		r.span.SetAttributes(attribute.String("http.request.method", r.route.method), attribute.String("http.route", r.route.fullPath()),
			attribute.Int("http.response.status_code", status), attribute.String("client.address", r.address.String()))
		if status >= fasthttp.StatusInternalServerError {
			r.span.SetStatus(codes.Error, "")
		}
	}
	r.span.End()
	r.cancel()
}

func (r *request) header(name string) string { return string(r.http.Request.Header.Peek(name)) }

// id returns an id of the path.
func (r *request) id(name string) access.ID { return r.ids[name] }

// clientAddress believes X-Forwarded-For only as far as trusted proxies wrote it.
func (s *Server) clientAddress(http *fasthttp.RequestCtx) netip.Addr {
	address, _ := netip.AddrFromSlice(http.RemoteIP())
	trusted := func(proxy netip.Prefix) bool { return proxy.Contains(address) }
	if address = address.Unmap(); !slices.ContainsFunc(s.TrustedProxies, trusted) {
		return address
	}
	var hops []string
	for _, header := range http.Request.Header.PeekAll("X-Forwarded-For") {
		hops = append(hops, strings.Split(string(header), ",")...)
	}
	for _, hop := range slices.Backward(hops) {
		next, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil {
			break
		}
		if address = next.Unmap().WithZone(""); !slices.ContainsFunc(s.TrustedProxies, trusted) {
			break
		}
	}
	return address
}

// readBody reads the body, up to the route's limit.
func (r *request) readBody() (err error) {
	stop := r.leaveLineIfSlow()
	defer stop()
	limit := r.route.bodyLimit()
	if limit == maxUpload {
		_ = r.http.Conn().SetReadDeadline(time.Now().Add(uploadTimeout)) // A closed connection fails the read.
	}
	tooLarge := func() error {
		size := fmt.Sprint(limit>>20, " MiB")
		if limit < 1<<20 {
			size = fmt.Sprint(limit>>10, " KiB")
		}
		return access.NewFault(access.FaultTooLarge, "body_too_large", "the body is larger than the limit of %s", size)
	}
	switch length, stream := r.http.Request.Header.ContentLength(), r.http.RequestBodyStream(); {
	case length > limit:
		return tooLarge()
	case length == 0 || stream == nil:
	case length > 0:
		r.body = make([]byte, length)
		_, err = io.ReadFull(stream, r.body)
	default:
		if r.body, err = io.ReadAll(io.LimitReader(stream, int64(limit)+1)); len(r.body) > limit {
			return tooLarge()
		}
	}
	if err != nil {
		return httpFault{fasthttp.StatusBadRequest, "malformed_request", "the body was cut short", 0}
	}
	r.bodyRead = true
	return nil
}
