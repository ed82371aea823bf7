package bench

import (
	"encoding/binary"
	"iter"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/hardware/uplink"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

// traffic is the events of an estate's cabinets.
type traffic struct {
	seed    uint64
	streams []*stream
	// saturated has each cabinet record an event for each that is acknowledged.
	saturated atomic.Bool
	// latency, while it is set, takes the time from each event to its acknowledgement.
	latency atomic.Pointer[measure.Latency]

	recorded, acknowledged atomic.Int64
	// messages counts what was sent, resends included, and sent the events in it.
	messages, sent atomic.Int64
}

// stream is one cabinet's events, and its outbox.
type stream struct {
	uplink.MemoryOutbox
	*rig.Cabinet
	traffic *traffic
	id      uuid.UUID

	mu sync.Mutex
	// instants has the time of each event, which is all that its number does not give.
	instants []int64
	mark     int
	// unmeasured is the number of the last event that latency leaves out.
	unmeasured int
}

func newTraffic(seed uint64, estate *rig.Estate) *traffic {
	t := &traffic{seed: seed}
	for _, cabinet := range estate.Cabinets {
		t.streams = append(t.streams, &stream{Cabinet: cabinet, traffic: t})
	}
	return t
}

func (t *traffic) configure(cabinet *rig.Cabinet, cfg *uplink.Config) {
	s := t.streams[cabinet.Index]
	cfg.Outbox, cfg.Hooks.Acknowledged = s, s.acknowledge
}

func (t *traffic) outstanding() int64 {
	acknowledged := t.acknowledged.Load()
	return t.recorded.Load() - acknowledged
}

// Read is called once for each message.
func (s *stream) Read(id uuid.UUID, first uint64, limit int) ([][]byte, error) {
	events, err := s.MemoryOutbox.Read(id, first, limit)
	s.traffic.messages.Add(1)
	s.traffic.sent.Add(int64(len(events)))
	return events, err
}

// record puts the stream's next event in the outbox.
func (s *stream) record(at time.Time, measured bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id, s.instants = s.Link.Boot(), append(s.instants, at.UnixMicro())
	if !measured {
		s.unmeasured = len(s.instants)
	}
	a := s.event(len(s.instants))
	s.traffic.recorded.Add(1)
	// An outbox in memory takes every event.
	_, _ = s.Link.Record(&wire.Event{
		Kind: string(a.Kind), OccurredAt: at.UnixMicro(), ClockTrusted: true, Door: a.Door[:], Reader: wire.IDBytes(a.Reader),
		Reason: string(a.Reason), Right: wire.IDBytes(a.Right), User: wire.IDBytes(a.User),
		CredentialType: a.Credential.Type, CredentialValue: a.Credential.Value,
	})
}

func (s *stream) acknowledge(_ uuid.UUID, mark uint64) {
	now := time.Now()
	s.mu.Lock()
	fresh := max(int(mark)-s.mark, 0)
	if latency := s.traffic.latency.Load(); latency != nil {
		for i := max(s.mark, s.unmeasured); i < int(mark); i++ {
			latency.Add(now.Sub(time.UnixMicro(s.instants[i])))
		}
	}
	s.mark += fresh
	s.mu.Unlock()
	for i := 0; i < fresh && s.traffic.saturated.Load(); i++ {
		s.record(now, false)
	}
	s.traffic.acknowledged.Add(int64(fresh))
}

// event returns the row that the event of some number should become. Of 100
// events 83 are passages, 4 unknown badges, 5 other refusals and 8 exits.
func (s *stream) event(number int) baseline.Activity {
	d := dice(mix(s.traffic.seed, uint64(s.Index), uint64(number)))
	door, tenant := s.Doors[d.roll(len(s.Doors))], s.Zone.Tenant
	a := baseline.Activity{
		ID: wire.EventID(s.id, uint64(number)), OccurredAt: time.UnixMicro(s.instants[number-1]), ClockTrusted: true,
		Tenant: tenant.ID, Zone: s.Zone.ID, Cabinet: s.ID, Door: door.ID, Reader: door.Reader,
		Kind: "access", Reason: "granted",
	}
	switch share := d.roll(100); {
	case share < 8:
		a.Kind, a.Reason, a.Reader = "exit_button", "", uuid.Nil
		return a
	case share < 12:
		a.Reason, a.Credential = "unknown_credential", baseline.Credential{Type: "badge", Value: strconv.Itoa(d.roll(1e9))}
		binary.BigEndian.PutUint64(a.CredentialKey[:], uint64(d))
		return a
	case share < 17:
		a.Reason = [...]baseline.Reason{"expired", "wrong_door", "explicit_denial"}[d.roll(3)]
	}
	a.User, a.Credential.Type = tenant.Users[d.roll(len(tenant.Users))], credentialTypes[d.roll(len(credentialTypes))]
	a.Right = a.User
	a.Right[len(a.Right)-1]++
	return a
}

// marks returns how many events each stream has, while none is being recorded.
func (t *traffic) marks() []int {
	marks := make([]int, len(t.streams))
	for i, s := range t.streams {
		marks[i] = len(s.instants)
	}
	return marks
}

// since returns the rows of the events after some marks, in
// the order of messages of a given size from each cabinet in turn.
func (t *traffic) since(marks []int, perMessage int) iter.Seq[baseline.Activity] {
	return func(yield func(baseline.Activity) bool) {
		marks := slices.Clone(marks)
		for more := true; more; {
			more = false
			for i, s := range t.streams {
				for range min(perMessage, len(s.instants)-marks[i]) {
					marks[i]++
					if more = true; !yield(s.event(marks[i])) {
						return
					}
				}
			}
		}
	}
}
