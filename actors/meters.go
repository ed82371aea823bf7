package actors

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// meters are the actors' Prometheus metrics.
type meters struct {
	registry                          *prometheus.Registry
	crashes, refused                  *prometheus.CounterVec
	snapshots                         prometheus.Counter
	changeBatch, eventBatch, eventLag prometheus.Histogram
}

// Metrics returns the registry that holds the actors' metrics, for others to add to.
func (s *System) Metrics() *prometheus.Registry { return s.meters.registry }

func newMeters(s *System) *meters {
	m := &meters{registry: prometheus.NewRegistry()}
	with := promauto.With(m.registry)
	histogram := func(name, help string, start, factor float64, count int) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(start, factor, count)})
	}
	gauge := func(name, help string, read func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	m.crashes = with.NewCounterVec(prometheus.CounterOpts{Name: "wardn_actor_crashes_total", Help: "Panics, each followed by a restart."}, []string{"actor"})
	m.refused = with.NewCounterVec(prometheus.CounterOpts{Name: "wardn_refused_total", Help: "What was not admitted to a mailbox, or was malformed."}, []string{"what"})
	// Prometheus misses the first increase of a series that has not been seen at 0.
	for _, what := range []string{"change", "events", "frame", "malformed", "subscriber"} {
		m.refused.WithLabelValues(what)
	}
	m.snapshots = with.NewCounter(prometheus.CounterOpts{Name: "wardn_snapshots_total", Help: "Transfers of a zone's whole state to a cabinet."})
	m.changeBatch = histogram("wardn_change_batch_size", "Changes that shared a commit.", 1, 2, 11)
	m.eventBatch = histogram("wardn_event_batch_size", "Events that shared a commit. The sum counts all that were stored.", 1, 4, 8)
	m.eventLag = histogram("wardn_event_lag_seconds", "From hearing the oldest event of a batch to its commit.", 0.001, 2, 15)
	gauge("wardn_mailbox_changes", "Changes that wait in, or are being made by, tenant actors.", s.admitted.changes.Load)
	gauge("wardn_mailbox_event_bytes", "Bytes of events that the write-behind actor holds.", s.admitted.eventBytes.Load)
	gauge("wardn_mailbox_hub_items", "Messages that wait to be handed to subscribers.", s.admitted.hubItems.Load)
	gauge("wardn_mailbox_cabinet_frames", "Messages that wait in cabinet actors.", func() (frames int64) {
		for _, gate := range s.cabinets.all() {
			frames += int64(gate.frames())
		}
		return frames
	})
	gauge("wardn_cabinets_online", "Cabinets that are connected.", s.admitted.online.Load)
	gauge("wardn_cluster_nodes", "Nodes that this one counts as members, or 0 while it is none itself.", func() int64 {
		if own, others := s.placement.Gateways(); own != nil {
			return int64(1 + len(others))
		}
		return 0
	})
	gauge("wardn_sockets_open", "Live sockets.", s.admitted.subscribers.Load)
	return m
}
