package actors

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"wardn/access"
)

// How much may wait in the mailboxes.
const (
	// Changes, for one tenant and for all. Urgent ones have as much again.
	maxTenantChanges = 1024
	maxNodeChanges   = 8192
	// Frames from one cabinet: its whole window of events, and some more.
	maxCabinetFrames = 64
	// Bytes of events that are not stored yet.
	maxEventBytes = 128 << 20
	// Events and debug lines that the hub has not handed on.
	maxHubItems = 100_000
	// Bytes that one subscriber has not read. Subscribers share these bytes.
	maxSubscriberBytes = 32 << 20
)

// quota counts what has been admitted and is not done yet.
type quota struct{ atomic.Int64 }

// take admits n more unless that passes the limit. An empty quota admits anything.
func (q *quota) take(n, limit int) bool {
	if held := q.Add(int64(n)); held > int64(limit) && held != int64(n) {
		q.give(n)
		return false
	}
	return true
}

func (q *quota) give(n int) { q.Add(-int64(n)) }

// admissions are the quotas of the whole node.
type admissions struct {
	changes, eventBytes, hubItems quota
	subscribers, online           atomic.Int64
}

// directory finds actors by id, and starts one that is not there.
type directory[T any] struct {
	mu      sync.RWMutex
	entries map[access.ID]T
}

func (d *directory[T]) find(id access.ID) (T, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	entry, ok := d.entries[id]
	return entry, ok
}

func (d *directory[T]) open(id access.ID, start func() T) T {
	if entry, ok := d.find(id); ok {
		return entry
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	entry, ok := d.entries[id]
	if !ok {
		if d.entries == nil {
			d.entries = map[access.ID]T{}
		}
		entry = start()
		d.entries[id] = entry
	}
	return entry
}

func (d *directory[T]) remove(id access.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.entries, id)
}

func (d *directory[T]) all() []T {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Collect(maps.Values(d.entries))
}
