package uplink

import (
	"errors"
	"fmt"

	"wardn/transport/wire"
)

// errStale marks a transfer that does not lead on from the state held, which is
// ordinary on a link that repeats and reorders.
var errStale = errors.New("the transfer does not follow the revision held")

// follower takes transfers of zone state into the store. It outlives a
// connection, so a long snapshot can resume.
type follower struct {
	store Store
	hooks *Hooks
	open  *transfer
	// ended is the last transfer of several chunks that was applied or refused.
	ended uint64
	// closed is the id of the last closures that were applied.
	closed uint64
}

type transfer struct {
	id      uint64
	next    uint32
	from    *wire.Revision
	staging Staging
	// records is kept only for [Hooks.Applied].
	records []*wire.Record
}

// take returns the answer to a chunk, or nil if its transfer is over, in which
// case the error says why it was not applied.
func (f *follower) take(chunk *wire.Sync) (*wire.SyncAck, error) {
	single := chunk.GetIndex() == 0 && chunk.GetLast()
	known := !single && f.open != nil && f.open.id == chunk.GetTransfer()
	switch {
	case single && !follows(f.store.State(), chunk.GetFrom(), chunk.GetTo()):
		return nil, errStale
	case single && chunk.GetFrom() != nil:
		// This leaves an open transfer alone, so a revocation can pass a snapshot.
		if err := f.store.Change(chunk.GetRecords(), chunk.GetTo()); err != nil {
			return nil, err
		}
		f.applied(false, chunk.GetRecords())
		return nil, nil
	case known && chunk.GetIndex() != f.open.next:
		return &wire.SyncAck{Transfer: f.open.id, Next: f.open.next}, nil
	case known:
	case chunk.GetIndex() == 0:
		f.discard()
		staging, err := f.store.Stage()
		if err != nil {
			return nil, fmt.Errorf("begin a transfer: %w", err)
		}
		f.open = &transfer{id: chunk.GetTransfer(), staging: staging}
	case chunk.GetTransfer() == f.ended:
		return nil, errStale
	default:
		return &wire.SyncAck{Transfer: chunk.GetTransfer()}, nil
	}
	return f.add(chunk)
}

func (f *follower) add(chunk *wire.Sync) (*wire.SyncAck, error) {
	t := f.open
	t.next++
	if chunk.GetFrom() != nil {
		t.from = chunk.GetFrom()
	}
	if f.hooks.Applied != nil {
		t.records = append(t.records, chunk.GetRecords()...)
	}
	err := t.staging.Add(chunk.GetRecords())
	if err == nil && !chunk.GetLast() {
		return &wire.SyncAck{Transfer: t.id, Next: t.next}, nil
	}
	f.ended = t.id
	defer f.discard()
	switch {
	case err != nil:
	case !follows(f.store.State(), t.from, chunk.GetTo()):
		err = errStale
	case t.from != nil:
		err = t.staging.Change(chunk.GetTo())
	default:
		err = t.staging.Replace(chunk.GetTo(), chunk.GetDigest(), chunk.GetHashKey())
	}
	if err == nil {
		f.applied(t.from == nil, t.records)
	}
	return nil, err
}

// close applies closures that are meant for the state held, unless later ones have come.
func (f *follower) close(closures *wire.Closures) error {
	held := f.store.State()
	if held.Epoch == 0 || held.At(closures.GetHeld()) != held || closures.GetId() < f.closed {
		return errStale
	}
	if err := f.store.Change(closures.GetRecords(), held.Revision()); err != nil {
		return err
	}
	f.closed = closures.GetId()
	f.applied(false, closures.GetRecords())
	return nil
}

func (f *follower) applied(snapshot bool, records []*wire.Record) {
	if f.hooks.Applied != nil {
		f.hooks.Applied(f.store.State(), snapshot, records)
	}
	if f.hooks.Synced != nil {
		f.hooks.Synced()
	}
}

func (f *follower) discard() {
	if f.open != nil {
		f.open.staging.Discard()
		f.open = nil
	}
}

// follows reports whether a transfer may be applied to the state held. A
// snapshot has no from, and may repeat the revision in order to repair it.
func follows(held State, from, to *wire.Revision) bool {
	switch {
	case to.GetEpoch() == 0:
		return false
	case from == nil:
		return !to.Before(held.Revision())
	case from.GetNumber() == held.Number && from.GetStamp() != held.Stamp:
		return false
	}
	return from.GetEpoch() == held.Epoch && to.GetEpoch() == held.Epoch &&
		from.GetNumber() <= held.Number && held.Number < to.GetNumber()
}
