package tracing

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"
)

// idProvider makes spans that have ids and nothing else. The noop provider
// makes no ids, and the SDK does more work for a span that it then drops.
type idProvider struct{ embedded.TracerProvider }

func (idProvider) Tracer(string, ...trace.TracerOption) trace.Tracer { return idTracer{} }

type idTracer struct{ embedded.Tracer }

func (idTracer) Start(ctx context.Context, _ string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	var ids trace.SpanContextConfig
	if parent := trace.SpanContextFromContext(ctx); parent.HasTraceID() && !wantsNewRoot(options) {
		ids.TraceID, ids.TraceState = parent.TraceID(), parent.TraceState()
	} else {
		randomize(ids.TraceID[:8])
		randomize(ids.TraceID[8:])
	}
	randomize(ids.SpanID[:])
	span := &idSpan{ids: trace.NewSpanContext(ids)}
	return trace.ContextWithSpan(ctx, span), span
}

func wantsNewRoot(options []trace.SpanStartOption) bool {
	config := trace.NewSpanStartConfig(options...)
	return config.NewRoot()
}

// randomize fills eight bytes, never with zeros alone, which would be invalid.
func randomize(id []byte) { binary.BigEndian.PutUint64(id, max(rand.Uint64(), 1)) }

type idSpan struct {
	noop.Span
	ids trace.SpanContext
}

func (s *idSpan) SpanContext() trace.SpanContext { return s.ids }

func (*idSpan) TracerProvider() trace.TracerProvider { return idProvider{} }
