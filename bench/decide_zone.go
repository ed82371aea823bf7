package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protodelim"

	"wardn/hardware/store"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

// snapshotChunk is how many records the server sends in one message.
const snapshotChunk = 2000

// site is one cabinet's zone, whose every right is computed from its number.
type site struct {
	seed                  uint64
	credentials           int
	cabinet, door, reader uuid.UUID
	digest                uint64
}

func newSite(seed uint64, credentials int) *site {
	return &site{seed: seed, credentials: credentials, cabinet: uuid.New(), door: uuid.New(), reader: uuid.New()}
}

func (s *site) credential(n int) baseline.Credential { return credential(mix(s.seed)>>24 + uint64(n)) }

// right returns a right, and the reason that a door gives for its credential. Of
// 100, 3 are denials and 5 have ended.
func (s *site) right(n int) (id uuid.UUID, terms baseline.Terms, reason baseline.Reason) {
	d := dice(mix(s.seed, uint64(n)))
	binary.BigEndian.PutUint64(id[:], uint64(d))
	binary.BigEndian.PutUint64(id[8:], uint64(n)+1)
	terms = baseline.Terms{User: id, Granted: true, Credentials: []baseline.Credential{s.credential(n)}}
	terms.From, terms.To, reason = validFrom.AddDate(-1, 0, 0), validTo, "granted"
	if share := d.roll(100); share < 3 {
		terms.Granted, reason = false, "explicit_denial"
	} else if share < 8 {
		terms.To, reason = validFrom, "expired"
	}
	return id, terms, reason
}

func (s *site) record(n int) *wire.Record {
	id, terms, _ := s.right(n)
	r := rightRecords(id, terms)[0]
	return &wire.Record{Kind: r.Kind, Key: r.Key, Value: r.Value}
}

// writeSnapshot writes the zone's state to a file as the server would send it:
// in chunks, in the order of its keys. A resync then costs the generator no memory.
func (s *site) writeSnapshot(ctx context.Context, path string) error {
	type place struct {
		lookup [16]byte
		n      int
	}
	order := make([]place, s.credentials)
	for n := range order {
		order[n] = place{hashKey.Lookup(s.credential(n).Normal()), n}
	}
	slices.SortFunc(order, func(a, b place) int { return bytes.Compare(a.lookup[:], b.lookup[:]) })

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	write := func(records []*wire.Record) error {
		for _, record := range records {
			s.digest ^= record.Hash()
		}
		_, err := protodelim.MarshalTo(file, &wire.Sync{Records: records})
		return errors.Join(err, ctx.Err())
	}
	for chunk := range slices.Chunk(order, snapshotChunk) {
		records := make([]*wire.Record, len(chunk))
		for i, p := range chunk {
			records[i] = s.record(p.n)
		}
		if err := write(records); err != nil {
			return err
		}
	}
	err = write([]*wire.Record{
		{Kind: wire.KindDoor, Key: s.door[:], Value: wire.Encode(&wire.Door{Cabinet: s.cabinet[:], Mode: "normal"})},
		{Kind: wire.KindReader, Key: s.reader[:], Value: wire.Encode(&wire.Reader{Door: s.door[:]})},
	})
	// Otherwise the kernel writes this file out while the store's own writes are timed.
	return errors.Join(err, file.Sync())
}

// resync replaces a zone's state with the snapshot in a file.
func (s *site) resync(ctx context.Context, zone *store.Zone, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	staging, err := zone.Stage()
	if err != nil {
		return err
	}
	defer staging.Discard()
	for chunks := bufio.NewReader(file); ctx.Err() == nil; {
		var chunk wire.Sync
		err := protodelim.UnmarshalFrom(chunks, &chunk)
		if errors.Is(err, io.EOF) {
			return staging.Replace(nextRevision(zone), s.digest, hashKey)
		}
		if err == nil {
			err = staging.Add(chunk.Records)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func nextRevision(zone *store.Zone) *wire.Revision {
	return &wire.Revision{Epoch: 1, Number: zone.State().Number + 1}
}
