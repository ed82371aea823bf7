package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

const (
	zoneFile   = "zone.db"
	stagedFile = "zone.staged"
	headKey    = "head"
	kindBytes  = 4
	// sortedFill packs the pages of a snapshot that arrives in key order, and
	// leaves each room for a few later rights.
	sortedFill = 0.9
)

var (
	recordsBucket = []byte("records")
	// removedBucket holds the keys that a staged transfer removes.
	removedBucket = []byte("removed")
)

// Zone holds zone state, and implements [uplink.Store]. It knows no kinds. A
// snapshot is built in a file of its own and renamed over the one in force, so
// reading goes on throughout.
type Zone struct {
	dir string

	// mu is held to write only while db or head is exchanged.
	mu   sync.RWMutex
	db   *bolt.DB
	head head

	// damaged is the last db that was found to be so.
	damaged   atomic.Pointer[bolt.DB]
	discarded error
}

// head is saved in the same transaction as the records that it describes.
type head struct {
	uplink.State
	HashKey []byte `json:"HashKey"`
	// Check covers the rest. The server would take a revision that has been
	// damaged for one that its database has lost, and leave the cabinet as it is.
	Check uint32 `json:"Check"`
}

func (h head) checksum() uint32 {
	var text []byte
	for _, number := range []uint64{uint64(h.Epoch), h.Number, h.Stamp, h.Digest, h.Records} {
		text = binary.BigEndian.AppendUint64(text, number)
	}
	return crc32.ChecksumIEEE(append(text, h.HashKey...))
}

func openZone(dir string) (*Zone, error) {
	if err := os.RemoveAll(filepath.Join(dir, stagedFile)); err != nil {
		return nil, err
	}
	z, path := &Zone{dir: dir}, filepath.Join(dir, zoneFile)
	err := z.open(path)
	if blamesContent(err) {
		// The server has all of it, so an empty zone is better than no cabinet.
		if z.discarded, err = err, os.Remove(path); err == nil {
			err = z.open(path)
		}
	}
	return z, err
}

func (z *Zone) open(path string) error {
	z.db, z.head = nil, head{}
	err := contain(func() (err error) {
		if err := checkLength(path); err != nil {
			return err
		}
		if z.db, err = openFile(path, false); err == nil {
			z.head, err = load[head](z.db, headKey)
		}
		if err == nil && z.head.Epoch != 0 && z.head.Check != z.head.checksum() {
			err = fmt.Errorf("%w: its revision does not match its checksum", ErrDamaged)
		}
		return err
	})
	if err == nil {
		err = syncDir(z.dir)
	}
	if err != nil && z.db != nil {
		z.db.Close()
	}
	return err
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (z *Zone) current() (*bolt.DB, head) {
	z.mu.RLock()
	defer z.mu.RUnlock()
	return z.db, z.head
}

func (z *Zone) close() error {
	db, _ := z.current()
	return db.Close()
}

func (z *Zone) wipe() error {
	staged, err := z.Stage()
	if err != nil {
		return err
	}
	defer staged.Discard()
	return staged.Replace(nil, 0, nil)
}

// State implements [uplink.Store].
func (z *Zone) State() uplink.State {
	db, held := z.current()
	if z.damaged.Load() == db {
		return uplink.State{}
	}
	return held.State
}

// View is zone state at one revision. Its slices last only as long as it does.
type View struct {
	// HashKey is the key of the credential hashes.
	HashKey []byte
	records *bolt.Bucket
}

// Read runs a short function on a view that no change disturbs.
func (z *Zone) Read(read func(View)) error {
	z.mu.RLock()
	defer z.mu.RUnlock()
	return z.guard(z.db, func() error {
		return z.db.View(func(tx *bolt.Tx) error {
			read(View{z.head.HashKey, tx.Bucket(recordsBucket)})
			return nil
		})
	})
}

// Get returns a record's value, or nil.
func (v View) Get(kind uint32, key []byte) []byte {
	if v.records == nil {
		return nil
	}
	return v.records.Get(storedKey(kind, key))
}

// Scan visits the records of a kind whose keys begin with prefix.
func (v View) Scan(kind uint32, prefix []byte, visit func(key, value []byte)) {
	if v.records == nil {
		return
	}
	prefix = storedKey(kind, prefix)
	cursor := v.records.Cursor()
	for key, value := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
		visit(key[kindBytes:], value)
	}
}

func storedKey(kind uint32, key []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, kindBytes+len(key)), kind), key...)
}

// editor changes records in one transaction, and keeps their head true.
type editor struct {
	head
	records *bolt.Bucket
}

// edit commits what change does, and returns the head after it.
func edit(db *bolt.DB, before head, change func(*editor) error) (head, error) {
	e := &editor{head: before}
	err := db.Update(func(tx *bolt.Tx) (err error) {
		if _, err = tx.CreateBucketIfNotExists(metaBucket); err != nil {
			return err
		}
		if e.records, err = tx.CreateBucketIfNotExists(recordsBucket); err != nil {
			return err
		}
		if err = change(e); err != nil {
			return err
		}
		e.Check = e.checksum()
		return put(tx, headKey, e.head)
	})
	if err != nil {
		return before, err
	}
	return e.head, nil
}

// set stores a value under a stored key, or removes the key for an empty one.
func (e *editor) set(key, value []byte) error {
	record := wire.Record{Kind: binary.BigEndian.Uint32(key), Key: key[kindBytes:], Value: e.records.Get(key)}
	if record.Value != nil {
		e.Digest ^= record.Hash()
		e.Records--
	}
	if record.Value = value; len(value) == 0 {
		return e.records.Delete(key)
	}
	e.Digest ^= record.Hash()
	e.Records++
	return e.records.Put(key, value)
}

// Change implements [uplink.Store].
func (z *Zone) Change(records []*wire.Record, to *wire.Revision) error {
	return z.change(to, func(e *editor) error {
		for _, r := range records {
			if err := e.set(storedKey(r.GetKind(), r.GetKey()), r.GetValue()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (z *Zone) change(to *wire.Revision, change func(*editor) error) error {
	db, held := z.current()
	held.State = held.At(to)
	err := z.guard(db, func() (err error) {
		held, err = edit(db, held, change)
		return err
	})
	if err != nil {
		return err
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	z.head = held
	return nil
}

// Stage implements [uplink.Store].
func (z *Zone) Stage() (uplink.Staging, error) {
	path := filepath.Join(z.dir, stagedFile)
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	db, err := openFile(path, false)
	if err != nil {
		return nil, err
	}
	return &staging{zone: z, path: path, db: db}, nil
}

type staging struct {
	zone *Zone
	path string
	// db is nil once it has become the zone's.
	db   *bolt.DB
	head head
}

func (s *staging) Add(records []*wire.Record) (err error) {
	s.head, err = edit(s.db, s.head, func(e *editor) error {
		removed, err := e.records.Tx().CreateBucketIfNotExists(removedBucket)
		if err != nil {
			return err
		}
		if slices.IsSortedFunc(records, keyOrder) {
			e.records.FillPercent = sortedFill
		}
		for _, r := range records {
			key := storedKey(r.GetKind(), r.GetKey())
			if err = e.set(key, r.GetValue()); err == nil && len(r.GetValue()) == 0 {
				err = removed.Put(key, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func keyOrder(a, b *wire.Record) int {
	if a.GetKind() != b.GetKind() {
		return int(a.GetKind()) - int(b.GetKind())
	}
	return bytes.Compare(a.GetKey(), b.GetKey())
}

// Change applies removals first: a key in both buckets was put back afterwards.
func (s *staging) Change(to *wire.Revision) error {
	return s.db.View(func(tx *bolt.Tx) error {
		return s.zone.change(to, func(e *editor) error {
			for _, name := range [][]byte{removedBucket, recordsBucket} {
				if bucket := tx.Bucket(name); bucket != nil {
					if err := bucket.ForEach(e.set); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
}

func (s *staging) Replace(to *wire.Revision, digest uint64, hashKey []byte) error {
	if s.head.Digest != digest {
		return uplink.ErrDigest
	}
	next, err := edit(s.db, head{State: s.head.At(to), HashKey: hashKey}, func(*editor) error { return nil })
	if err != nil {
		return err
	}
	z := s.zone
	if err := os.Rename(s.path, filepath.Join(z.dir, zoneFile)); err != nil {
		return err
	}
	z.mu.Lock()
	old := z.db
	z.db, z.head, s.db = s.db, next, nil
	z.mu.Unlock()
	return errors.Join(syncDir(z.dir), old.Close())
}

// Discard ignores errors, since the next Stage or Open removes what is left.
func (s *staging) Discard() {
	if s.db != nil {
		s.db.Close()
		os.Remove(s.path)
	}
}
