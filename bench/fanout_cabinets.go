package bench

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

// cabinetSource has cabinets send wardn its events, which it stores before any socket hears of them.
type cabinetSource struct {
	*traffic
	dice dice
	// measuredFrom is the end of the trial's ramp.
	measuredFrom time.Time
	// messages is all that the sockets have received.
	messages [][]byte
}

func (s *cabinetSource) begin(_ context.Context, pace measure.Pace) source {
	s.measuredFrom = time.Now().Add(pace.Ramp).Truncate(time.Microsecond)
	return s
}

func (s *cabinetSource) send(call measure.Call) error {
	s.streams[s.dice.roll(len(s.streams))].record(call.Due, false)
	return nil
}

func (s *cabinetSource) finish(ctx context.Context) error { return s.drain(ctx) }

func (s *cabinetSource) dueAt(_ int, message []byte) (time.Time, bool) {
	due := gjson.GetBytes(message, "data.occurredAt").Time()
	return due, !due.Before(s.measuredFrom)
}

// check leaves the messages for [cabinetSource.audit].
func (s *cabinetSource) check(messages [][]byte) int {
	s.messages = append(s.messages, messages...)
	return 0
}

// audit compares what the sockets received with what the cabinets recorded.
func (s *cabinetSource) audit(tenant *rig.Tenant) measure.Tally {
	ledger := newLedger(s.traffic)
	for _, message := range s.messages {
		ledger.see(tenant, gjson.GetBytes(message, "data"))
	}
	return ledger.tally
}

func (s *cabinetSource) meanSize() (size int) {
	for _, message := range s.messages {
		size += len(message)
	}
	return size / max(len(s.messages), 1)
}
