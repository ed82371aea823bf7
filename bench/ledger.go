package bench

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/persistence/baseline"
)

// ledger compares the activity that a server returns with what was recorded. It
// is safe for concurrent use.
type ledger struct {
	// streams are found by the half of an event's id that is its stream's.
	streams map[[8]byte]*stream

	mu    sync.Mutex
	seen  map[*stream][]bool
	tally measure.Tally
}

func newLedger(t *traffic) *ledger {
	l := &ledger{streams: map[[8]byte]*stream{}, seen: map[*stream][]bool{}}
	for _, s := range t.streams {
		if len(s.instants) > 0 {
			l.streams[[8]byte(s.id[:8])], l.seen[s] = s, make([]bool, len(s.instants))
			l.tally.Checked += len(s.instants)
		}
	}
	l.tally.Lost = l.tally.Checked
	return l
}

// activityRow is the part of a row that is compared.
type activityRow struct {
	id, door, user uuid.UUID
	kind, reason   string
	occurredAt     int64
}

// readActivity leaves a field that is absent or malformed zero.
func readActivity(item gjson.Result) (row activityRow) {
	for name, value := range item.ForEach {
		switch name.Str {
		case "id":
			row.id, _ = uuid.Parse(value.Str)
		case "doorId":
			row.door, _ = uuid.Parse(value.Str)
		case "userId":
			row.user, _ = uuid.Parse(value.Str)
		case "kind":
			row.kind = value.Str
		case "reason":
			row.reason = value.Str
		case "occurredAt":
			at, _ := time.Parse(time.RFC3339Nano, value.Str)
			row.occurredAt = at.UnixMicro()
		}
	}
	return row
}

// see takes one row of a tenant's feed.
func (l *ledger) see(tenant *rig.Tenant, item gjson.Result) { l.enter(tenant.ID, readActivity(item)) }

// seeStored takes one row of a table.
func (l *ledger) seeStored(a *baseline.Activity) { l.enter(a.Tenant, rowOf(a)) }

func rowOf(a *baseline.Activity) activityRow {
	return activityRow{a.ID, a.Door, a.User, string(a.Kind), string(a.Reason), a.OccurredAt.UnixMicro()}
}

func (l *ledger) enter(tenant uuid.UUID, row activityRow) {
	s := l.streams[[8]byte(row.id[:8])]
	l.mu.Lock()
	defer l.mu.Unlock()
	if s == nil || s.Zone.Tenant.ID != tenant {
		l.tally.Wrong++
		return
	}
	switch number, seen := binary.BigEndian.Uint64(row.id[8:])^binary.BigEndian.Uint64(s.id[8:]), l.seen[s]; {
	case number == 0 || number > uint64(len(seen)):
		l.tally.Wrong++
	case seen[number-1]:
		l.tally.Repeated++
	default:
		seen[number-1] = true
		l.tally.Lost--
		if a := s.event(int(number)); row != rowOf(&a) {
			l.tally.Wrong++
		}
	}
}

func (l *ledger) found() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(l.tally.Checked - l.tally.Lost)
}
