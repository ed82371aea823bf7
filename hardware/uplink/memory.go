package uplink

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

// MemoryStore is a [Store] for cabinets that decide nothing. It keeps two
// hashes of each record, which is enough to report a true digest. Its zero
// value is ready, and it is safe for concurrent use.
type MemoryStore struct {
	mu     sync.Mutex
	state  State
	hashes recordHashes
}

// recordHashes maps a hash of a record's kind and key to its share of the
// digest, which is 0 for a removal.
type recordHashes map[uint64]uint64

var keySeed = maphash.MakeSeed()

func keyHash(r *wire.Record) uint64 {
	return maphash.Bytes(keySeed, r.GetKey()) + uint64(r.GetKind())
}

// State implements [Store].
func (m *MemoryStore) State() State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// Change implements [Store].
func (m *MemoryStore) Change(records []*wire.Record, to *wire.Revision) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range records {
		m.put(keyHash(r), r.Hash())
	}
	m.state = m.state.At(to)
	return nil
}

func (m *MemoryStore) put(key, hash uint64) {
	if m.hashes == nil {
		m.hashes = recordHashes{}
	}
	m.state.Digest ^= m.hashes[key] ^ hash
	if hash == 0 {
		delete(m.hashes, key)
	} else {
		m.hashes[key] = hash
	}
	m.state.Records = uint64(len(m.hashes))
}

// Stage implements [Store].
func (m *MemoryStore) Stage() (Staging, error) { return memoryStaging{m, recordHashes{}}, nil }

type memoryStaging struct {
	store  *MemoryStore
	hashes recordHashes
}

func (s memoryStaging) Add(records []*wire.Record) error {
	for _, r := range records {
		s.hashes[keyHash(r)] = r.Hash()
	}
	return nil
}

func (s memoryStaging) Change(to *wire.Revision) error {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	for key, hash := range s.hashes {
		s.store.put(key, hash)
	}
	s.store.state = s.store.state.At(to)
	return nil
}

func (s memoryStaging) Replace(to *wire.Revision, digest uint64, _ []byte) error {
	maps.DeleteFunc(s.hashes, func(_, hash uint64) bool { return hash == 0 })
	state := State{Records: uint64(len(s.hashes))}.At(to)
	for _, hash := range s.hashes {
		state.Digest ^= hash
	}
	if state.Digest != digest {
		return ErrDigest
	}
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.store.state, s.store.hashes = state, s.hashes
	return nil
}

func (memoryStaging) Discard() {}

// MemoryOutbox is an [Outbox] with no cap, which forgets an event once it is
// acknowledged and so cannot rewind. Its zero value is ready.
type MemoryOutbox struct {
	mu      sync.Mutex
	streams []*memoryStream
}

type memoryStream struct {
	id      uuid.UUID
	acked   uint64
	waiting [][]byte
}

func (m *MemoryOutbox) find(id uuid.UUID) *memoryStream {
	for _, s := range m.streams {
		if s.id == id {
			return s
		}
	}
	m.streams = append(m.streams, &memoryStream{id: id})
	return m.streams[len(m.streams)-1]
}

// Append implements [Outbox]. It keeps the slice that it is given.
func (m *MemoryOutbox) Append(stream uuid.UUID, event []byte) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.find(stream)
	s.waiting = append(s.waiting, event)
	return s.acked + uint64(len(s.waiting)), nil
}

// Streams implements [Outbox].
func (m *MemoryOutbox) Streams() []uuid.UUID {
	m.mu.Lock()
	defer m.mu.Unlock()
	var ids []uuid.UUID
	for _, s := range m.streams {
		if len(s.waiting) > 0 {
			ids = append(ids, s.id)
		}
	}
	return ids
}

// Stream implements [Outbox].
func (m *MemoryOutbox) Stream(id uuid.UUID) Stream {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.find(id)
	return Stream{ID: id, Oldest: s.acked + 1, Acked: s.acked, Last: s.acked + uint64(len(s.waiting))}
}

// Read implements [Outbox].
func (m *MemoryOutbox) Read(stream uuid.UUID, first uint64, limit int) ([][]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.find(stream)
	if first <= s.acked || first > s.acked+uint64(len(s.waiting)) {
		return nil, nil
	}
	rest := s.waiting[first-s.acked-1:]
	return slices.Clone(rest[:min(limit, len(rest))]), nil
}

// Acknowledge implements [Outbox].
func (m *MemoryOutbox) Acknowledge(stream uuid.UUID, mark uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.find(stream)
	if mark > s.acked {
		done := min(mark-s.acked, uint64(len(s.waiting)))
		clear(s.waiting[:done])
		s.acked, s.waiting = s.acked+done, s.waiting[done:]
	}
}

// Backlog implements [Outbox].
func (m *MemoryOutbox) Backlog() (depth, lost uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		depth += uint64(len(s.waiting))
	}
	return depth, 0
}

// memoryResults remembers for the life of the process.
type memoryResults map[uuid.UUID]*wire.CommandResult

func (m memoryResults) Recall(command uuid.UUID) (*wire.CommandResult, error) {
	return m[command], nil
}

func (m memoryResults) Remember(result *wire.CommandResult, _ time.Time) error {
	m[wire.ID(result.GetId())] = result
	return nil
}
