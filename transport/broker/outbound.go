package broker

import (
	"encoding/binary"
	"sync"

	"github.com/mochi-mqtt/server/v2/packets"
)

const (
	// maxBehindBytes bounds what waits for one cabinet. Each payload is charged
	// payloadCharge more, so that a flood of tiny ones is bounded too.
	maxBehindBytes = 16 << 20
	payloadCharge  = 256
	// writeBytes is where a write stops gathering payloads: the size of a TLS record.
	writeBytes = 16 << 10
)

// queue holds the payloads on their way to one cabinet. Its writer exists only
// while there are some, so an idle connection has no goroutine or buffer for it.
type queue struct {
	mu      sync.Mutex
	waiting [][]byte
	behind  int // Includes what the writer has taken and not finished.
	writing bool
}

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// enqueue reports whether the payload will be written. It never blocks.
func (s *session) enqueue(payload []byte) bool {
	if !s.subscribed.Load() {
		return false
	}
	q := &s.outbound
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.behind+len(payload)+payloadCharge > maxBehindBytes {
		return false
	}
	q.behind += len(payload) + payloadCharge
	q.waiting = append(q.waiting, payload)
	if !q.writing {
		q.writing = true
		go s.drain()
	}
	return true
}

// take settles the bytes that were written, and returns the next payloads. When
// there are none, the writer must stop.
func (q *queue) take(written int) [][]byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.waiting
	q.waiting, q.behind, q.writing = nil, q.behind-written, len(batch) > 0
	return batch
}

// drain writes until the queue is empty. Each write holds whole packets, and a
// tls.Conn does not interleave writes, so the reader's answers fall in between.
func (s *session) drain() {
	buffer := writeBuffers.Get().(*[]byte)
	defer writeBuffers.Put(buffer)
	for batch := s.outbound.take(0); len(batch) > 0; {
		written := 0
		for i, payload := range batch {
			written += len(payload) + payloadCharge
			*buffer = appendPublish(*buffer, s.downTopic, payload)
			if len(*buffer) < writeBytes && i < len(batch)-1 {
				continue
			}
			_, err := s.Write(*buffer)
			*buffer = (*buffer)[:0]
			if err != nil {
				s.cut()
				return
			}
		}
		batch = s.outbound.take(written)
	}
}

// appendPublish appends an MQTT 5 PUBLISH with QoS 0 and no properties.
func appendPublish(to []byte, topic string, payload []byte) []byte {
	to = append(to, packets.Publish<<4)
	to = binary.AppendUvarint(to, uint64(2+len(topic)+1+len(payload)))
	to = binary.BigEndian.AppendUint16(to, uint16(len(topic)))
	to = append(append(to, topic...), 0)
	return append(to, payload...)
}
