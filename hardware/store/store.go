// Package store is a cabinet's disk: two bbolt files in one folder. Zone state
// has its own, so that a long snapshot never holds up an event.
//
// # Guarantees
//
//   - A write that returns has reached the disk, and a power cut leaves each
//     write whole or absent. The exception is [Outbox.Acknowledge].
//   - Memory does not grow with the zone or the outbox, and a change writes only
//     the pages that it touches.
//   - A store belongs to one cabinet and is open in one process at a time.
//   - A store that a newer release wrote is refused, and left as it is. Its
//     format rises only at [Store.RaiseFormat], so an update can be rolled back.
//   - Damaged zone state never stops a cabinet: see [ErrDamaged].
package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"wardn/hardware/uplink"
	"wardn/transport/client"
)

const (
	// format covers both files. It rises when an older release could misread them.
	format = 1

	mainFile = "cabinet.db"
	// lockWait lets a process that is stopping finish.
	lockWait = time.Second
)

// The errors that a person has to act on.
var (
	ErrNewerFormat  = errors.New("the store was written by a newer release")
	ErrInUse        = errors.New("the store is in use by another process")
	ErrNotEnrolled  = errors.New("the cabinet is not enrolled")
	ErrOtherCabinet = errors.New("the store belongs to another cabinet")
)

var (
	metaBucket    = []byte("meta")
	resultsBucket = []byte("results")
	eventsBucket  = []byte("events")
	marksBucket   = []byte("marks")
	// cabinetBuckets are those that a wipe empties.
	cabinetBuckets = [][]byte{resultsBucket, eventsBucket, marksBucket}
)

// The keys of the main file's metaBucket.
const (
	formatKey    = "format"
	identityKey  = "identity"
	enrollingKey = "enrolling"
	clockKey     = "clock"
	startedByKey = "startedBy"
	ledgerKey    = "ledger"
	wiringKey    = "wiring"
	publisherKey = "publisher"
)

// Store is an open data folder. It is safe for concurrent use.
type Store struct {
	Zone   *Zone
	Outbox *Outbox
	db     *bolt.DB
}

// Exists is false for a folder that is known to hold no store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, mainFile))
	return !errors.Is(err, os.ErrNotExist)
}

// CheckEnrolled returns [ErrNotEnrolled], or why it cannot tell. It writes nothing.
func CheckEnrolled(dir string) error {
	if !Exists(dir) {
		return ErrNotEnrolled
	}
	db, err := openFile(filepath.Join(dir, mainFile), true)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := checkReadable(db); err != nil {
		return err
	}
	_, err = (&Store{db: db}).Identity()
	return err
}

// Open opens the store in a folder, and creates either if it is missing.
func Open(dir string) (*Store, error) {
	s := &Store{}
	if err := s.open(dir); err != nil {
		if s.db != nil {
			s.db.Close()
		}
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	return s, nil
}

func (s *Store) open(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, mainFile)
	if err := checkFormat(path); err != nil {
		return err
	}
	if s.db, err = openFile(path, false); err != nil {
		return err
	}
	err = s.db.Update(func(tx *bolt.Tx) error {
		// A store that is laid out is not written to, so the doors start on a full disk too.
		outcome := errIdle
		for _, name := range append([][]byte{metaBucket}, cabinetBuckets...) {
			if tx.Bucket(name) == nil {
				if _, outcome = tx.CreateBucket(name); outcome != nil {
					return outcome
				}
			}
		}
		if tx.Bucket(metaBucket).Get([]byte(formatKey)) != nil {
			return outcome
		}
		return put(tx, formatKey, format)
	})
	if err != nil && !errors.Is(err, errIdle) {
		return err
	}
	if s.Outbox, err = openOutbox(s.db); err != nil {
		return err
	}
	s.Zone, err = openZone(dir)
	return err
}

// checkFormat looks without writing, since opening to write can change a file.
func checkFormat(path string) error {
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	db, err := openFile(path, true)
	if err != nil {
		return err
	}
	defer db.Close()
	return checkReadable(db)
}

func checkReadable(db *bolt.DB) error {
	found, err := load[int](db, formatKey)
	if found > format {
		return fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewerFormat, found, format)
	}
	return err
}

func openFile(path string, readOnly bool) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: readOnly, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return db, nil
}

// Close closes the files. It writes nothing, so it is also how a power cut looks.
func (s *Store) Close() error { return errors.Join(s.Zone.close(), s.db.Close()) }

// Identity returns who the cabinet is, or [ErrNotEnrolled].
func (s *Store) Identity() (client.Identity, error) {
	id, err := load[client.Identity](s.db, identityKey)
	if err == nil && id.Cabinet == uuid.Nil {
		err = ErrNotEnrolled
	}
	return id, err
}

// SaveIdentity keeps an identity, or returns [ErrOtherCabinet].
func (s *Store) SaveIdentity(id client.Identity) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		held, err := get[client.Identity](tx, identityKey)
		if err != nil {
			return err
		}
		if held.Cabinet != uuid.Nil && held.Cabinet != id.Cabinet {
			return fmt.Errorf("%w (%s)", ErrOtherCabinet, held.Cabinet)
		}
		return put(tx, identityKey, id)
	})
}

// Wipe erases the cabinet's rights, events and identity, while nothing else
// uses the store. The identity goes last, so no other cabinet inherits a thing.
func (s *Store) Wipe() error {
	if err := s.Zone.wipe(); err != nil {
		return err
	}
	s.Outbox.ledger = ledger{}
	return s.db.Update(func(tx *bolt.Tx) error {
		for _, name := range cabinetBuckets {
			if err := tx.DeleteBucket(name); err != nil {
				return err
			}
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		for _, key := range []string{ledgerKey, startedByKey, wiringKey, publisherKey, identityKey} {
			if err := tx.Bucket(metaBucket).Delete([]byte(key)); err != nil {
				return err
			}
		}
		return nil
	})
}

// EnrolmentKey returns the private key to enrol with, the same each time for
// one token. An enrolment whose answer was lost can therefore be repeated.
func (s *Store) EnrolmentKey(token string) ([]byte, error) {
	type enrolling struct {
		TokenHash []byte `json:"TokenHash"`
		KeyPEM    []byte `json:"KeyPEM"`
	}
	hash := sha256.Sum256([]byte(token))
	held, err := load[enrolling](s.db, enrollingKey)
	if err != nil || bytes.Equal(held.TokenHash, hash[:]) {
		return held.KeyPEM, err
	}
	key, err := client.NewKey()
	if err != nil {
		return nil, err
	}
	return key, save(s.db, enrollingKey, enrolling{hash[:], key})
}

// SavedTime returns the last reading that was saved, which is zero for none.
func (s *Store) SavedTime() (uplink.Reading, error) {
	micros, err := load[[2]int64](s.db, clockKey)
	if micros[0] == 0 {
		return uplink.Reading{}, err
	}
	return uplink.Reading{Time: time.UnixMicro(micros[0]), System: time.UnixMicro(micros[1])}, nil
}

// SaveTime keeps a reading of the clock.
func (s *Store) SaveTime(r uplink.Reading) error {
	return save(s.db, clockKey, [2]int64{r.Time.UnixMicro(), r.System.UnixMicro()})
}

// SaveStartedBy keeps the command that is about to cause a new start.
func (s *Store) SaveStartedBy(command uuid.UUID) error { return save(s.db, startedByKey, command) }

// TakeStartedBy returns the command that caused this start, once.
func (s *Store) TakeStartedBy() (uuid.UUID, error) {
	command, err := load[uuid.UUID](s.db, startedByKey)
	if command != uuid.Nil {
		_ = s.SaveStartedBy(uuid.Nil) // On a full disk the next start names it again, which does no harm.
	}
	return command, err
}

// RaiseFormat gives the store this release's format, which older releases refuse.
// Until then a release writes nothing that the stored format does not allow.
func (s *Store) RaiseFormat() error {
	if found, err := load[int](s.db, formatKey); err != nil || found == format {
		return err
	}
	return save(s.db, formatKey, format)
}

// Wiring returns the last wiring record that was put in force, or nil.
func (s *Store) Wiring() ([]byte, error) { return load[[]byte](s.db, wiringKey) }

// SaveWiring keeps a wiring record apart from zone state, for when a later one
// is refused or the zone is damaged.
func (s *Store) SaveWiring(record []byte) error { return save(s.db, wiringKey, record) }

// PublisherKey returns the Ed25519 key that must have signed firmware, or nil.
func (s *Store) PublisherKey() ([]byte, error) { return load[[]byte](s.db, publisherKey) }

// SavePublisherKey keeps that key.
func (s *Store) SavePublisherKey(key []byte) error { return save(s.db, publisherKey, key) }

// get returns a zero value for a key that is missing.
func get[T any](tx *bolt.Tx, key string) (value T, err error) {
	if meta := tx.Bucket(metaBucket); meta != nil {
		if text := meta.Get([]byte(key)); text != nil {
			if err := json.Unmarshal(text, &value); err != nil {
				return value, fmt.Errorf("read the stored %s: %w", key, err)
			}
		}
	}
	return value, nil
}

func put(tx *bolt.Tx, key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put([]byte(key), text)
}

func load[T any](db *bolt.DB, key string) (value T, err error) {
	err = db.View(func(tx *bolt.Tx) error {
		value, err = get[T](tx, key)
		return err
	})
	return value, err
}

func save(db *bolt.DB, key string, value any) error {
	return db.Update(func(tx *bolt.Tx) error { return put(tx, key, value) })
}
