package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
)

// metric returns the value of a series, or 0 if there is none.
func (w *world) metric(series string) float64 {
	w.t.Helper()
	for line := range strings.Lines(string(w.admin.get("/metrics").is(200).body)) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				w.t.Fatal(err)
			}
			return value
		}
	}
	return 0
}

func TestMetricsAreForOperators(t *testing.T) {
	w := newWorld(t)
	w.stranger.get("/metrics").is(401)
	w.acme.get("/metrics").is(403)
	live := w.acme.watch("/ws/activity")
	w.present(entranceReader, "badge", "STAFF-0001")
	live.next("activity")
	for series, want := range map[string]float64{
		"wardn_cabinets_online": 3, "wardn_sockets_open": 1, "wardn_event_batch_size_sum": 1, "wardn_event_lag_seconds_count": 1,
		`wardn_http_requests_total{route="GET /metrics",status="403"}`: 1,
	} {
		if got := w.metric(series); got != want {
			t.Errorf("%s is %v, and should be %v", series, got, want)
		}
	}
}

func TestATraceShowsQueriesAndBrokerCalls(t *testing.T) {
	var mu sync.Mutex
	traces := map[string]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &export); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					traces[hex.EncodeToString(span.TraceId)] += span.String() + "\n"
				}
			}
		}
	}))
	t.Cleanup(receiver.Close)
	w := newWorld(t, func(s *server.Settings) { s.OTLPEndpoint = receiver.URL })

	shared := w.together(3, func(i int) (*reply, error) {
		return w.acme.try("POST", "/provisioning/access-rights", booking(strconv.Itoa(i), "badge", "SECRET-BADGE"))
	})
	w.synced(edge1)
	const joined = "4bf92f3577b34da6a3ce929d0e0e4736"
	w.acme.with("traceparent", "00-"+joined+"-00f067aa0ba902b7-01").post("/doors/"+entrance+"/actions/open", nil).is(202)
	w.stranger.watch("/ws/activity?apiKey=" + demo.AcmeKey).conn.Close()
	w.stop() // It flushes the exporter.

	mu.Lock()
	defer mu.Unlock()
	expect := func(trace string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(traces[trace], part) {
				t.Errorf("the trace has no %q:\n%s", part, traces[trace])
			}
		}
	}
	for _, r := range shared {
		expect(r.header.Get("X-Trace-Id"), "POST /provisioning/access-rights", "FROM api_keys", "INSERT INTO rights", "COMMIT", "mqtt publish")
	}
	expect(joined, "INSERT INTO operations", "mqtt publish", "/down/frame")
	for _, spans := range traces {
		if strings.Contains(spans, "SECRET-BADGE") || strings.Contains(spans, demo.AcmeKey) {
			t.Errorf("a span holds a credential:\n%s", spans)
		}
	}
}
