package uplink

import (
	"errors"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

var (
	// ErrDigest is returned for a snapshot that is not what the server hashed.
	ErrDigest = errors.New("the snapshot does not match its digest")
	// ErrOutboxFull is returned for an event that was counted as lost.
	ErrOutboxFull = errors.New("the outbox is full")
)

// State sums up the zone state that a cabinet holds. Epoch 0 means none.
type State struct {
	Epoch   uint32 `json:"Epoch"`
	Number  uint64 `json:"Number"`
	Stamp   uint64 `json:"Stamp"`
	Digest  uint64 `json:"Digest"`
	Records uint64 `json:"Records"`
}

// Revision returns the point in the zone's log that the state has reached.
func (s State) Revision() *wire.Revision {
	return &wire.Revision{Epoch: s.Epoch, Number: s.Number, Stamp: s.Stamp}
}

// At returns the state with another revision.
func (s State) At(revision *wire.Revision) State {
	s.Epoch, s.Number, s.Stamp = revision.GetEpoch(), revision.GetNumber(), revision.GetStamp()
	return s
}

// Store holds zone state. A [Link] writes to it from one goroutine, and has
// already checked the revisions that it passes. Every change is whole or absent.
type Store interface {
	State() State
	// Change applies records in order and moves to a revision.
	Change(records []*wire.Record, to *wire.Revision) error
	// Stage begins a transfer. The one before has been discarded.
	Stage() (Staging, error)
}

// Staging gathers a transfer beside the state in force, which it leaves alone
// until Change or Replace. Only Discard may follow either of those.
type Staging interface {
	Add(records []*wire.Record) error
	// Change applies what was gathered to the state in force.
	Change(to *wire.Revision) error
	// Replace makes what was gathered the whole state, or returns [ErrDigest].
	Replace(to *wire.Revision, digest uint64, hashKey []byte) error
	Discard()
}

// Stream describes the events of one start of a cabinet.
type Stream struct {
	ID uuid.UUID `json:"ID"`
	// Oldest is the lowest number still held, or Last+1 if there is none.
	Oldest uint64 `json:"Oldest"`
	// Acked is the server's mark, and Last the highest number given out.
	Acked uint64 `json:"Acked"`
	Last  uint64 `json:"Last"`
}

// Outbox holds encoded events. It is safe for concurrent use.
type Outbox interface {
	// Append stores an event and returns its number, or [ErrOutboxFull].
	Append(stream uuid.UUID, event []byte) (uint64, error)
	// Streams lists the ids of the streams held, in the order they began.
	Streams() []uuid.UUID
	// Stream describes a stream, which is empty if it is not known.
	Stream(id uuid.UUID) Stream
	// Read returns up to limit consecutive events, which must not be changed.
	Read(stream uuid.UUID, first uint64, limit int) ([][]byte, error)
	// Acknowledge moves a stream's mark, back as well as forward, as far as the
	// events held allow. Forgetting a mark only causes a resend.
	Acknowledge(stream uuid.UUID, mark uint64)
	// Backlog counts the events that wait for the server, and those ever lost.
	Backlog() (depth, lost uint64)
}

// Results remembers how commands ended. A [Link] uses it from one goroutine.
type Results interface {
	// Recall returns nil for a command that it has not seen.
	Recall(command uuid.UUID) (*wire.CommandResult, error)
	// Remember keeps a result at least until the given time.
	Remember(result *wire.CommandResult, until time.Time) error
}
