package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

type (
	sharersKey struct{}
	timingKey  struct{}
)

// OnBehalfOf returns a context for work that several requests share. Each
// query made with it shows in the trace of every one of them.
func OnBehalfOf(ctx context.Context, requests ...context.Context) context.Context {
	var sharers []trace.Span
	for _, request := range requests {
		sharers = append(sharers, spansOf(request)...)
	}
	return context.WithValue(ctx, sharersKey{}, sharers)
}

// spansOf returns the recording spans that work under ctx belongs to.
func spansOf(ctx context.Context) []trace.Span {
	if sharers, ok := ctx.Value(sharersKey{}).([]trace.Span); ok {
		return sharers
	}
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		return []trace.Span{span}
	}
	return nil
}

// tracer records statements without their arguments, which can be credentials.
type tracer struct{}

type timing struct {
	parents []trace.Span
	sql     string
	since   time.Time
}

func startTiming(ctx context.Context, sql string) context.Context {
	parents := spansOf(ctx)
	if len(parents) == 0 {
		return ctx
	}
	return context.WithValue(ctx, timingKey{}, &timing{parents, sql, time.Now()})
}

func recordTiming(ctx context.Context, sql string, err error) {
	t, ok := ctx.Value(timingKey{}).(*timing)
	if !ok {
		return
	}
	for _, parent := range t.parents {
		_, span := parent.TracerProvider().Tracer("wardn/persistence").Start(trace.ContextWithSpan(ctx, parent), "postgresql query",
			trace.WithTimestamp(t.since), trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
				attribute.String("db.system.name", "postgresql"),
				attribute.String("db.query.text", t.sql+sql),
				attribute.Int("wardn.shared_by", len(t.parents))))
		if err != nil {
			span.SetStatus(codes.Error, "the statement failed")
		}
		span.End()
	}
	t.since = time.Now()
}

func (tracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	return startTiming(ctx, data.SQL)
}

func (tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	recordTiming(ctx, "", data.Err)
}

func (tracer) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return startTiming(ctx, "")
}

func (tracer) TraceBatchQuery(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchQueryData) {
	recordTiming(ctx, data.SQL, data.Err)
}

func (tracer) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}
