package store

import (
	"encoding/binary"
	"time"

	"github.com/google/uuid"
	bolt "go.etcd.io/bbolt"

	"wardn/transport/wire"
)

// A stored result begins with the Unix second until which it is kept.
const untilBytes = 8

// Recall implements [wardn/hardware/uplink.Results].
func (s *Store) Recall(command uuid.UUID) (result *wire.CommandResult, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		value := tx.Bucket(resultsBucket).Get(command[:])
		if value == nil {
			return nil
		}
		result = &wire.CommandResult{}
		return result.UnmarshalVT(value[untilBytes:])
	})
	return result, err
}

// Remember implements [wardn/hardware/uplink.Results].
func (s *Store) Remember(result *wire.CommandResult, until time.Time) error {
	value := append(binary.BigEndian.AppendUint64(nil, uint64(until.Unix())), wire.Encode(result)...)
	return s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(resultsBucket).Put(result.GetId(), value) })
}

// Tidy saves the outbox's marks, and removes the results and acknowledged
// events whose time has passed. The time must come from a trusted clock.
func (s *Store) Tidy(now time.Time) error {
	if err := s.Outbox.tidy(now); err != nil {
		return err
	}
	var old []uuid.UUID
	err := s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(resultsBucket).ForEach(func(key, value []byte) error {
			if int64(binary.BigEndian.Uint64(value)) < now.Unix() {
				old = append(old, wire.ID(key))
			}
			return nil
		})
	})
	if err != nil || len(old) == 0 {
		return err
	}
	return s.db.Update(func(tx *bolt.Tx) error {
		for _, id := range old {
			if err := tx.Bucket(resultsBucket).Delete(id[:]); err != nil {
				return err
			}
		}
		return nil
	})
}
