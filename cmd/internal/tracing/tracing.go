// Package tracing sets up OpenTelemetry for the server.
//
// # Guarantees
//
//   - Every span has valid ids and joins its parent's trace, whether or not
//     anything collects it.
//   - With an exporter every span is recorded, and without one none is. A
//     caller's sampled flag changes nothing.
//   - A collector that is slow or down loses spans, and delays no request.
//   - Nothing here touches OpenTelemetry's global provider.
package tracing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	// batchDelay keeps printed spans close to the log lines that they explain.
	batchDelay = time.Second
	// exportTimeout bounds one batch with its retries, and also the shutdown.
	exportTimeout = 5 * time.Second
)

// Config says where spans go.
type Config struct {
	// OTLPEndpoint is a collector's base URL for OTLP over HTTP, as in
	// OTEL_EXPORTER_OTLP_ENDPOINT. Spans are posted to /v1/traces under it.
	OTLPEndpoint string
	// Console prints each span to standard error, as a line of JSON.
	Console bool
	// Instance tells this node's spans from those of the others.
	Instance string
}

// Start returns a provider, and a function that sends the spans still waiting
// and stops it. Start does not contact the collector.
func Start(ctx context.Context, config Config, log *slog.Logger) (provider trace.TracerProvider, shutdown func(context.Context) error, err error) {
	return start(ctx, config, log, os.Stderr)
}

func start(ctx context.Context, config Config, log *slog.Logger, console io.Writer) (trace.TracerProvider, func(context.Context) error, error) {
	var exporters []sdk.SpanExporter
	if config.Console {
		exporter, err := stdouttrace.New(stdouttrace.WithWriter(console))
		if err != nil {
			return nil, nil, fmt.Errorf("print spans: %w", err)
		}
		exporters = append(exporters, exporter)
	}
	if config.OTLPEndpoint != "" {
		exporter, err := collector(ctx, config.OTLPEndpoint)
		if err != nil {
			return nil, nil, fmt.Errorf("export spans: %w", err)
		}
		exporters = append(exporters, exporter)
	}
	if len(exporters) == 0 {
		return idProvider{}, func(context.Context) error { return nil }, nil
	}

	identity := []attribute.KeyValue{attribute.String("service.name", "wardn")}
	if config.Instance != "" {
		identity = append(identity, attribute.String("service.instance.id", config.Instance))
	}
	// OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES come last, and so win.
	service, err := resource.New(ctx, resource.WithAttributes(identity...), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	options := []sdk.TracerProviderOption{sdk.WithResource(service), sdk.WithSampler(sdk.AlwaysSample())}
	for _, exporter := range exporters {
		options = append(options, sdk.WithBatcher(logged{exporter, log}, sdk.WithBatchTimeout(batchDelay), sdk.WithExportTimeout(exportTimeout)))
	}
	provider := sdk.NewTracerProvider(options...)
	return provider, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, exportTimeout)
		defer cancel()
		return provider.Shutdown(ctx)
	}, nil
}

func collector(ctx context.Context, endpoint string) (sdk.SpanExporter, error) {
	// The exporter would fall back to localhost on a URL that it cannot parse.
	base, err := url.Parse(endpoint)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL, such as http://localhost:4318")
	}
	if base.User != nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must hold no credentials: give them in OTEL_EXPORTER_OTLP_HEADERS")
	}
	return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(base.JoinPath("v1", "traces").String()))
}

// logged reports failures to our log, and not to OpenTelemetry's global handler.
type logged struct {
	sdk.SpanExporter
	log *slog.Logger
}

func (l logged) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := l.SpanExporter.ExportSpans(ctx, spans); err != nil {
		l.log.Warn("span export failed", "count", len(spans), "err", err)
	}
	return nil
}
