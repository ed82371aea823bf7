package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"wardn/transport/wire"
)

// verifyBatch bounds one transaction of [Zone.Verify], which a change may wait for.
const verifyBatch = 5000

// ErrDamaged means that zone state is not what was written. The zone then says
// that it holds none, which makes the server send a snapshot, and until that
// arrives answers from whatever can still be read.
var ErrDamaged = errors.New("zone state is damaged")

// contain turns the ways in which bbolt meets a damaged page into an error.
func contain(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return use()
}

// blamesContent tells a file that is not a database from one that cannot be
// opened just now, and must be left alone.
func blamesContent(err error) bool {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	return err != nil && !errors.Is(err, ErrInUse) && (!fromSystem || errno == syscall.EIO)
}

// checkLength finds a file that was cut short, before a missing page is touched.
func checkLength(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil // Opening creates the file, or says why it cannot.
	}
	db, err := openFile(path, true)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("%w: its file is cut short", ErrDamaged)
		}
		return nil
	})
}

// guard is contain, and remembers damage to db.
func (z *Zone) guard(db *bolt.DB, use func() error) error {
	err := contain(use)
	if errors.Is(err, ErrDamaged) {
		z.damaged.Store(db)
	}
	return err
}

// Discarded says why the zone's file was thrown away at opening, if it was.
func (z *Zone) Discarded() error { return z.discarded }

// Verify compares every record with the digest, and returns [ErrDamaged] if
// they differ. It gives up, and is not finished, if the state changes meanwhile.
func (z *Zone) Verify() (finished bool, err error) {
	db, before := z.current()
	var (
		digest, count uint64
		next          []byte
		moved         bool
	)
	for more := true; more && err == nil; {
		err = z.guard(db, func() error {
			return db.View(func(tx *bolt.Tx) error {
				defer forgetPages(tx)
				held, err := get[head](tx, headKey)
				records := tx.Bucket(recordsBucket)
				if moved = err == nil && held.State != before.State; moved || records == nil {
					more = false
					return nil
				}
				cursor := records.Cursor()
				key, value := cursor.Seek(next)
				for n := 0; key != nil && n < verifyBatch; n++ {
					digest ^= (&wire.Record{Kind: binary.BigEndian.Uint32(key), Key: key[kindBytes:], Value: value}).Hash()
					count++
					key, value = cursor.Next()
				}
				next, more = bytes.Clone(key), key != nil && count <= before.Records
				return nil
			})
		})
	}
	if now, _ := z.current(); now != db || moved {
		return false, nil
	}
	if err == nil && (digest != before.Digest || count != before.Records) {
		z.damaged.Store(db)
		err = fmt.Errorf("%w: its records do not match their digest", ErrDamaged)
	}
	return true, err
}

// forgetPages unmaps the pages that have been read, which stay in the kernel's
// cache. Otherwise one pass would make the whole file resident.
func forgetPages(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
