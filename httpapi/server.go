// Package httpapi is wardn's REST API, its live sockets and their reference.
//
// # Guarantees
//
// A route is one entry of the table in routes.go, and gets all of this without asking:
//
//   - It is rate limited before its caller is verified, refuses strangers, and
//     reaches only the caller's scope. An id outside it is answered as one that
//     does not exist, in the path, the query and the body.
//   - Its input is checked against the schema that the OpenAPI document shows,
//     and an unknown property or parameter is refused.
//   - A route that is not a GET can only return a [control.Change], so it is
//     audited, takes an Idempotency-Key and is made in the order of its arrival.
//   - Every answer carries a trace id, and every failure is a problem document
//     that repeats nothing of the request's body.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime/debug"
	"sync"
	"time"

	"github.com/fasthttp/router"
	"github.com/fasthttp/websocket"
	"github.com/maypok86/otter/v2"
	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/otel/trace"

	"wardn/access"
	"wardn/actors"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/actors/control/upkeep"
	"wardn/actors/control/webhooks"
	"wardn/httpapi/auth"
	"wardn/httpapi/oidc"
)

// Config is what a server is made of.
type Config struct {
	Env     *control.Env
	Actors  *actors.System
	Hasher  *callers.Hasher
	Courier *webhooks.Courier
	// Realm is nil when people have only local accounts.
	Realm   *oidc.Verifier
	Tracing trace.TracerProvider
	// Simulator, if set, adds the simulator routes.
	Simulator Simulator

	// Instance names this process.
	Instance string
	// PublicURL is where browsers reach the server, if that is not the Host header.
	PublicURL string
	// BrokerURL returns where a cabinet that enrolled through a host finds the broker.
	BrokerURL func(host string) string
	// Tunnel carries a cabinet's connection to the broker, until it ends.
	Tunnel         func(*websocket.Conn)
	TrustedProxies []netip.Prefix

	DefaultPageSize, MaxPageSize int
	Limits                       Limits
	Periods                      upkeep.Periods
}

// Server serves the API.
type Server struct {
	Config
	log      *slog.Logger
	http     *fasthttp.Server
	router   *router.Router
	tracer   trace.Tracer
	verifier *auth.Verifier
	limiters *limiters
	shares   *shares
	cursors  cursors
	schemas  *schemas
	meters   *meters
	sockets  *sockets
	document func() []byte
	// lastArrivals has, by the id of a connection, when its last change arrived.
	lastArrivals *otter.Cache[uint64, time.Time]
}

// New returns a server that is ready to serve.
func New(config Config) *Server {
	s := &Server{
		Config: config, log: config.Env.Log, tracer: config.Tracing.Tracer("wardn/httpapi"),
		verifier: auth.New(config.Env.DB, config.Hasher, config.Realm),
		limiters: newLimiters(config.Limits), shares: newShares(), cursors: newCursors(config.Env.Master),
		schemas: newSchemas(), meters: newMeters(config.Actors.Metrics()),
		lastArrivals: otter.Must(&otter.Options[uint64, time.Time]{MaximumSize: 10_000}),
	}
	s.sockets = newSockets(s.verifier)
	s.shares.measure(s.meters.registry)

	s.router = router.New()
	s.router.RedirectTrailingSlash, s.router.RedirectFixedPath, s.router.HandleOPTIONS = false, false, false
	s.router.NotFound = s.unrouted(access.NewFault(access.FaultNotFound, "not_found", "no such route; /docs lists them"))
	s.router.MethodNotAllowed = s.unrouted(httpFault{fasthttp.StatusMethodNotAllowed, "method_not_allowed", "this route does not take this method", 0})
	for _, route := range s.routes() {
		route.compile(s.schemas)
		handler := s.handler(route)
		s.router.Handle(route.method, route.fullPath(), handler)
		if route.method == fasthttp.MethodGet && route.status == fasthttp.StatusOK {
			s.router.HEAD(route.fullPath(), handler)
		}
	}
	s.document = sync.OnceValue(s.describe)
	s.servePages()

	s.http = &fasthttp.Server{
		Handler: s.router.Handler, ErrorHandler: s.unreadable, Logger: quietLog{s.log},
		NoDefaultServerHeader: true, SecureErrorLogMessage: true, DisablePreParseMultipartForm: true, CloseOnShutdown: true,
		// A body is read only once its sender is known, and up to its route's limit.
		StreamRequestBody: true, MaxRequestBodySize: maxBody, ReadBufferSize: 16 << 10,
		ReadTimeout: 30 * time.Second, WriteTimeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	return s
}

// Serve answers requests until [Server.Shutdown].
func (s *Server) Serve(listener net.Listener) error { return s.http.Serve(listener) }

// Shutdown finishes the requests under way, and closes the sockets.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.sockets.close()
	return s.http.ShutdownWithContext(ctx)
}

// handler is the one path that every request of the table takes.
func (s *Server) handler(route *route) fasthttp.RequestHandler {
	action := route.action()
	return func(http *fasthttp.RequestCtx) {
		started := time.Now()
		r := s.begin(http, route)
		defer func() {
			if cause := recover(); cause != nil {
				r.fail(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
			r.end()
			s.meters.observe(action, http.Response.StatusCode(), time.Since(started))
		}()
		if err := r.admit(); err != nil {
			r.fail(err)
		} else if err := r.inShare(route.serve); err != nil {
			r.fail(err)
		}
	}
}

// unrouted answers what matches no route, within the same limit as what does.
func (s *Server) unrouted(refusal error) fasthttp.RequestHandler {
	return s.handler(&route{method: "ANY", path: "unrouted", who: anyone, serve: func(*request) error { return refusal }})
}

// unreadable answers what could not be parsed as HTTP.
func (s *Server) unreadable(http *fasthttp.RequestCtx, err error) {
	fault := httpFault{fasthttp.StatusBadRequest, "malformed_request", "the request is not valid HTTP", 0}
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		fault = httpFault{fasthttp.StatusRequestHeaderFieldsTooLarge, "headers_too_large", "the request line and headers are larger than the limit of 16 KiB", 0}
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		fault = httpFault{fasthttp.StatusRequestTimeout, "request_timeout", "the request did not arrive in time", 0}
	}
	r := s.begin(http, &route{method: "ANY", path: "unreadable", who: anyone})
	r.fail(fault)
	r.cancel()
	r.span.End()
}

// quietLog keeps what clients do to their connections out of the way.
type quietLog struct{ log *slog.Logger }

func (l quietLog) Printf(format string, args ...any) {
	l.log.Debug("connection failed", "err", fmt.Sprintf(format, args...))
}
