package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	bolt "go.etcd.io/bbolt"

	"wardn/hardware/uplink"
)

const (
	// DefaultOutboxBytes holds about two million events.
	DefaultOutboxBytes = 256 << 20
	// keepAcknowledged is how far back a restored server can rewind.
	keepAcknowledged = 7 * 24 * time.Hour
	// eventOverhead is what bbolt spends on an event besides its bytes.
	eventOverhead = 32
	// pruneBatch bounds one transaction of removals, which a door may wait for.
	pruneBatch = 1000
)

// Outbox implements [uplink.Outbox]. When it is full, acknowledged events make
// room first, and after that new events are lost.
type Outbox struct {
	db *bolt.DB

	mu       sync.Mutex
	ledger   ledger
	capacity uint64
}

// ledger is saved whole with each write, so it always agrees with the events.
type ledger struct {
	Streams []stream `json:"Streams"`
	Bytes   uint64   `json:"Bytes"`
	Lost    uint64   `json:"Lost"`
}

type stream struct {
	uplink.Stream
	// Place orders streams, which their ids cannot under a wrong clock.
	Place uint64 `json:"Place"`
	// Dated is the last mark entered in marksBucket, which maps a time and a
	// place to the mark that the stream had reached by then.
	Dated uint64 `json:"Dated"`
}

func pair(a, b uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), a), b)
}

func (l *ledger) find(id uuid.UUID) *stream {
	for i := len(l.Streams) - 1; i >= 0; i-- {
		if l.Streams[i].ID == id {
			return &l.Streams[i]
		}
	}
	return nil
}

// drop removes the oldest event of a stream.
func (l *ledger) drop(events *bolt.Bucket, s *stream) error {
	key := pair(s.Place, s.Oldest)
	l.Bytes -= uint64(len(events.Get(key))) + eventOverhead
	s.Oldest++
	return events.Delete(key)
}

func openOutbox(db *bolt.DB) (*Outbox, error) {
	held, err := load[ledger](db, ledgerKey)
	return &Outbox{db: db, ledger: held, capacity: DefaultOutboxBytes}, err
}

// SetCapacity caps the bytes of events held.
func (o *Outbox) SetCapacity(capacity uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.capacity = capacity
}

// update changes a copy of the ledger, which takes effect if it commits. The
// caller holds the lock.
func (o *Outbox) update(change func(*bolt.Tx, *ledger) error) error {
	next := o.ledger
	next.Streams = slices.Clone(next.Streams)
	err := o.db.Update(func(tx *bolt.Tx) error {
		if err := change(tx, &next); err != nil {
			return err
		}
		return put(tx, ledgerKey, next)
	})
	if err == nil {
		o.ledger = next
	}
	return err
}

// Append implements [uplink.Outbox]. An event that the disk refuses is counted
// as lost too.
func (o *Outbox) Append(id uuid.UUID, event []byte) (number uint64, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := uint64(len(event)) + eventOverhead
	err = o.update(func(tx *bolt.Tx, l *ledger) error {
		events := tx.Bucket(eventsBucket)
		events.FillPercent = 1 // Keys only rise.
		for i := range l.Streams {
			for s := &l.Streams[i]; l.Bytes+size > o.capacity && s.Oldest <= s.Acked; {
				if err := l.drop(events, s); err != nil {
					return err
				}
			}
		}
		if l.Bytes+size > o.capacity {
			l.Lost++
			return nil
		}
		if l.find(id) == nil {
			place, err := events.NextSequence()
			if err != nil {
				return err
			}
			l.Streams = append(l.Streams, stream{Stream: uplink.Stream{ID: id, Oldest: 1}, Place: place})
		}
		s := l.find(id)
		s.Last++
		l.Bytes, number = l.Bytes+size, s.Last
		return events.Put(pair(s.Place, s.Last), event)
	})
	if err != nil {
		o.ledger.Lost++
		return 0, err
	}
	if number == 0 {
		return 0, uplink.ErrOutboxFull
	}
	return number, nil
}

// Streams implements [uplink.Outbox].
func (o *Outbox) Streams() []uuid.UUID {
	o.mu.Lock()
	defer o.mu.Unlock()
	var ids []uuid.UUID
	for _, s := range o.ledger.Streams {
		ids = append(ids, s.ID)
	}
	return ids
}

func (o *Outbox) stream(id uuid.UUID) stream {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s := o.ledger.find(id); s != nil {
		return *s
	}
	return stream{Stream: uplink.Stream{ID: id, Oldest: 1}}
}

// Stream implements [uplink.Outbox].
func (o *Outbox) Stream(id uuid.UUID) uplink.Stream { return o.stream(id).Stream }

// Read implements [uplink.Outbox].
func (o *Outbox) Read(id uuid.UUID, first uint64, limit int) (events [][]byte, err error) {
	place := o.stream(id).Place
	err = o.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(eventsBucket).Cursor()
		key, value := cursor.Seek(pair(place, first))
		for ; len(events) < limit && bytes.Equal(key, pair(place, first+uint64(len(events)))); key, value = cursor.Next() {
			events = append(events, bytes.Clone(value))
		}
		return nil
	})
	return events, err
}

// Acknowledge implements [uplink.Outbox]. The mark reaches the disk with the
// next write, which spares the flash a write for each event.
func (o *Outbox) Acknowledge(id uuid.UUID, mark uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s := o.ledger.find(id); s != nil {
		s.Acked = min(max(mark, s.Oldest-1), s.Last)
	}
}

// Backlog implements [uplink.Outbox].
func (o *Outbox) Backlog() (depth, lost uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.ledger.Streams {
		depth += s.Last - s.Acked
	}
	return depth, o.ledger.Lost
}

// errIdle rolls back a transaction that has nothing to write.
var errIdle = errors.New("nothing to do")

func (o *Outbox) tidy(now time.Time) error {
	for {
		o.mu.Lock()
		err := o.update(func(tx *bolt.Tx, l *ledger) error { return l.tidy(tx, now) })
		o.mu.Unlock()
		if errors.Is(err, errIdle) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// tidy does one bounded piece of work, or returns errIdle.
func (l *ledger) tidy(tx *bolt.Tx, now time.Time) error {
	marks, dated := tx.Bucket(marksBucket), false
	for i := range l.Streams {
		if s := &l.Streams[i]; s.Dated != s.Acked {
			s.Dated, dated = s.Acked, true
			if err := marks.Put(pair(uint64(now.Unix()), s.Place), binary.BigEndian.AppendUint64(nil, s.Acked)); err != nil {
				return err
			}
		}
	}
	if dated {
		return nil
	}
	key, mark := marks.Cursor().First()
	if key == nil || now.Sub(time.Unix(int64(binary.BigEndian.Uint64(key)), 0)) < keepAcknowledged {
		return errIdle
	}
	if i := slices.IndexFunc(l.Streams, func(s stream) bool { return s.Place == binary.BigEndian.Uint64(key[8:]) }); i >= 0 {
		s := &l.Streams[i]
		for n := 0; s.Oldest <= min(binary.BigEndian.Uint64(mark), s.Acked); n++ {
			if n == pruneBatch {
				return nil
			}
			if err := l.drop(tx.Bucket(eventsBucket), s); err != nil {
				return err
			}
		}
	}
	// The newest stream may still grow, and must not be numbered from 1 again.
	if n := len(l.Streams); n > 0 {
		newest := l.Streams[n-1].ID
		l.Streams = slices.DeleteFunc(l.Streams, func(s stream) bool { return s.Oldest > s.Last && s.ID != newest })
	}
	return marks.Delete(key)
}
