package tracing

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "b7ad6b7169203331"
)

var quiet = slog.New(slog.DiscardHandler)

func fromCaller(ctx context.Context, flags string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": "00-" + callerTrace + "-" + callerSpan + "-" + flags})
}

// open returns a tracer, and a function that flushes it.
func open(t *testing.T, config Config, log *slog.Logger, console io.Writer) (trace.Tracer, func()) {
	t.Helper()
	provider, shutdown, err := start(t.Context(), config, log, console)
	if err != nil {
		t.Fatal(err)
	}
	return provider.Tracer("test"), func() {
		if err := shutdown(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestSpansHaveIDsAndCallersDoNotDecideSampling(t *testing.T) {
	for _, exporting := range []bool{false, true} {
		tracer, flush := open(t, Config{Console: exporting}, quiet, io.Discard)
		seen := map[string]bool{callerTrace: true, callerSpan: true}
		begin := func(ctx context.Context, joins bool, options ...trace.SpanStartOption) context.Context {
			t.Helper()
			ctx, span := tracer.Start(ctx, "span", options...)
			defer span.End()
			ids := trace.SpanContextFromContext(ctx)
			traceID, spanID := ids.TraceID().String(), ids.SpanID().String()
			if !ids.IsValid() || ids.IsRemote() || seen[spanID] || joins != (traceID == callerTrace) || joins != seen[traceID] {
				t.Errorf("exporting %v, joining %v: ids = %s-%s", exporting, joins, traceID, spanID)
			}
			if span.IsRecording() != exporting || ids.IsSampled() != exporting {
				t.Errorf("exporting %v: recording %v, sampled %v", exporting, span.IsRecording(), ids.IsSampled())
			}
			seen[traceID], seen[spanID] = true, true
			return ctx
		}
		for _, flags := range []string{"00", "01"} {
			begin(t.Context(), false)
			request := begin(fromCaller(t.Context(), flags), true)
			begin(request, true)
			begin(request, false, trace.WithNewRoot())
		}
		flush()
	}
}

func TestExport(t *testing.T) {
	// An export request has the same encoding as TracesData.
	received := make(chan *otlp.TracesData, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var data otlp.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/base/v1/traces" {
			t.Errorf("%s received %v", r.URL.Path, err)
		}
		received <- &data
	}))
	defer receiver.Close()

	var console bytes.Buffer
	tracer, flush := open(t, Config{OTLPEndpoint: receiver.URL + "/base/", Console: true, Instance: "node-7"}, quiet, &console)
	_, span := tracer.Start(fromCaller(t.Context(), "00"), "GET /zones")
	span.End()
	flush()

	if len(received) == 0 {
		t.Fatal("the shutdown sent nothing")
	}
	batch := (<-received).GetResourceSpans()[0]
	service := map[string]string{}
	for _, attribute := range batch.GetResource().GetAttributes() {
		service[attribute.GetKey()] = attribute.GetValue().GetStringValue()
	}
	if service["service.name"] != "wardn" || service["service.instance.id"] != "node-7" {
		t.Errorf("resource = %v", service)
	}
	got := batch.GetScopeSpans()[0].GetSpans()[0]
	if got.GetName() != "GET /zones" || trace.TraceID(got.GetTraceId()).String() != callerTrace || trace.SpanID(got.GetParentSpanId()).String() != callerSpan {
		t.Errorf("span = %v", got)
	}
	if text := console.String(); !strings.Contains(text, callerTrace) || strings.Count(text, "\n") != 1 {
		t.Errorf("printed %q, want the span on one line", text)
	}
}

func TestStuckCollectorDelaysNoSpanAndIsLogged(t *testing.T) {
	release := make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-release
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer receiver.Close()

	var logged bytes.Buffer
	tracer, flush := open(t, Config{OTLPEndpoint: receiver.URL}, slog.New(slog.NewTextHandler(&logged, nil)), nil)
	const spans = 10_000 // Five times what the queue holds.
	for range spans {
		_, span := tracer.Start(t.Context(), "span")
		span.End()
	}
	close(release)
	flush()
	// A queue that made spans wait would have sent them all, in 20 batches.
	if failures := strings.Count(logged.String(), "span export failed"); failures == 0 || failures > 10 {
		t.Errorf("%d failures were logged:\n%s", failures, &logged)
	}
}

func TestBadEndpoint(t *testing.T) {
	for _, endpoint := range []string{"localhost:4318", "grpc://localhost:4317", "http://", "http://%", "http://me:hunter2@localhost"} {
		_, _, err := Start(t.Context(), Config{OTLPEndpoint: endpoint}, quiet)
		if err == nil || !strings.Contains(err.Error(), "OTEL_EXPORTER_OTLP_ENDPOINT") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: err = %v", endpoint, err)
		}
	}
}

func BenchmarkSpanWithNoExporter(b *testing.B) {
	tracer, ctx := idProvider{}.Tracer(""), context.Background()
	b.ReportAllocs()
	for b.Loop() {
		_, span := tracer.Start(ctx, "span")
		span.End()
	}
}
