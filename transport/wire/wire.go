// Package wire holds the messages that a cabinet and the server exchange, their
// topics, and the digest of zone state.
//
// # Guarantees
//
//   - It performs no I/O and imports nothing else of wardn.
//   - [Record.Hash] and [EventID] give the same result in every release and on
//     every platform, since both sides store what they compute.
package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Limits that both sides keep.
const (
	// MaxUpBytes and MaxDownBytes bound one MQTT payload.
	MaxUpBytes   = 256 << 10
	MaxDownBytes = 1 << 20
	// MaxBatchEvents bounds the events of one [EventBatch].
	MaxBatchEvents = 500
	// WindowBatches and WindowEvents bound what a cabinet may have sent and not
	// had acknowledged. The server ignores more, and the cabinet sends it again.
	WindowBatches = 16
	WindowEvents  = 1000
	// HeartbeatInterval is the longest that a connected cabinet stays silent.
	HeartbeatInterval = 30 * time.Second
	// MaxDebug caps how long the debug console stays on.
	MaxDebug = time.Hour
)

// The kinds of [Record].
const (
	KindRight  uint32 = 1
	KindDoor   uint32 = 2
	KindReader uint32 = 3
	// KindWiring has a cabinet's id as its key, and its wiring in JSON as its value.
	KindWiring   uint32 = 4
	KindSchedule uint32 = 5
	// KindSuspension has a user's id as its key, and the byte 1 as its value.
	KindSuspension uint32 = 6
	// KindClosure comes only in [Closures]. Under a door's id it locks that door,
	// and under the nil id it locks the zone down. Its value is the byte 1. The
	// byte 0 under the nil id ends the lockdown that the door records tell of.
	KindClosure uint32 = 7
	// KindBadgeFormats has the nil id as its key. Its value is one byte: the
	// formats of the zone's card readers, numbered as in a [Right].
	KindBadgeFormats uint32 = 8
)

// The kinds of [Restriction].
const (
	// RestrictionSchedule has a schedule's id as its value.
	RestrictionSchedule uint32 = 1
	// RestrictionWithheldDoor has the id of a door that the right does not reach.
	RestrictionWithheldDoor uint32 = 2
)

// EventNote is the kind of an [Event] that goes to the technical journal.
const EventNote = "note"

// The alarms that a note can tell of.
const (
	AlarmFire           = "fire_alarm"
	AlarmKeypadLocked   = "keypad_locked"
	AlarmReaderTampered = "reader_tampered"
)

// RefusedRolledBack is the refusal of an update whose version was started and
// then given up. It comes from a later start than the one that took the command.
const RefusedRolledBack = "rolled_back"

const (
	topicRoot  = "wardn/v1/"
	upSuffix   = "/up/frame"
	downSuffix = "/down/frame"

	// AllUpTopics is the filter that matches every cabinet's [UpTopic].
	AllUpTopics = topicRoot + "+" + upSuffix
)

// UpTopic is where the cabinet of an enrolment publishes.
func UpTopic(enrolment uuid.UUID) string { return topicRoot + enrolment.String() + upSuffix }

// DownTopic is where the cabinet of an enrolment listens.
func DownTopic(enrolment uuid.UUID) string { return topicRoot + enrolment.String() + downSuffix }

// ParseUpTopic returns the enrolment whose [UpTopic] this is exactly.
func ParseUpTopic(topic string) (uuid.UUID, bool) {
	name := strings.TrimSuffix(strings.TrimPrefix(topic, topicRoot), upSuffix)
	enrolment, err := uuid.Parse(name)
	return enrolment, err == nil && UpTopic(enrolment) == topic
}

// Hash is the record's share of a digest, which is the XOR of the hashes of all
// records and so does not depend on their order. A removal's hash is 0.
func (r *Record) Hash() uint64 {
	if len(r.GetValue()) == 0 {
		return 0
	}
	var scratch [160]byte
	text := binary.BigEndian.AppendUint32(scratch[:0], r.Kind)
	text = binary.BigEndian.AppendUint32(text, uint32(len(r.Key)))
	sum := sha256.Sum256(append(append(text, r.Key...), r.Value...))
	return binary.BigEndian.Uint64(sum[:])
}

// Before reports whether r comes earlier in a zone's log than other.
func (r *Revision) Before(other *Revision) bool {
	if r.GetEpoch() != other.GetEpoch() {
		return r.GetEpoch() < other.GetEpoch()
	}
	return r.GetNumber() < other.GetNumber()
}

// EventID is the id of an event in the activity log. It depends only on the
// event's place in its stream, so an event that is sent again keeps its id.
func EventID(stream uuid.UUID, number uint64) uuid.UUID {
	binary.BigEndian.PutUint64(stream[8:], binary.BigEndian.Uint64(stream[8:])^number)
	return stream
}

// ID reads an id field. Anything but 16 bytes is no id.
func ID(field []byte) uuid.UUID {
	if len(field) != len(uuid.Nil) {
		return uuid.Nil
	}
	return uuid.UUID(field)
}

// IDBytes writes an id field.
func IDBytes(id uuid.UUID) []byte {
	if id == uuid.Nil {
		return nil
	}
	return id[:]
}

// Encode returns a message's bytes.
func Encode(message interface{ MarshalVT() ([]byte, error) }) []byte {
	encoded, err := message.MarshalVT()
	if err != nil {
		// The generated encoder has no failing path for these messages.
		panic(err)
	}
	return encoded
}
