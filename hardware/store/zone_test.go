package store

import (
	"errors"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

// model is zone state of one kind, kept the obvious way.
type model map[string]string

func (m model) with(records []*wire.Record) model {
	m = maps.Clone(m)
	for _, r := range records {
		if m[string(r.Key)] = string(r.Value); len(r.Value) == 0 {
			delete(m, string(r.Key))
		}
	}
	return m
}

func (m model) digest() (sum uint64) {
	for key, value := range m {
		sum ^= (&wire.Record{Kind: 1, Key: []byte(key), Value: []byte(value)}).Hash()
	}
	return sum
}

var someRecords = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *wire.Record {
	return &wire.Record{
		Kind:  1,
		Key:   []byte(rapid.SampledFrom([]string{"", "a", "ab", "b"}).Draw(t, "key")),
		Value: []byte(rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "value")),
	}
}), 0, 5)

func TestBothStoresFollowTheModel(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	disk, memory, held := open(t, dir), &uplink.MemoryStore{}, model{}
	defer func() { disk.Close() }()
	revision := &wire.Revision{}
	rapid.Check(t, func(t *rapid.T) {
		first, second := someRecords.Draw(t, "first"), someRecords.Draw(t, "second")
		action := rapid.SampledFrom([]string{"change", "staged change", "snapshot", "bad snapshot", "abandoned"}).Draw(t, "action")
		to, whole := &wire.Revision{Epoch: 1, Number: revision.Number + 1}, model{}.with(first).with(second)
		for _, s := range []uplink.Store{disk.Zone, memory} {
			staged, err := s.Stage()
			check(t, err)
			check(t, errors.Join(staged.Add(first), staged.Add(second)))
			switch action {
			case "change":
				check(t, s.Change(append(first, second...), to))
			case "staged change":
				check(t, staged.Change(to))
			case "snapshot":
				check(t, staged.Replace(to, whole.digest(), nil))
			case "bad snapshot":
				if err := staged.Replace(to, whole.digest()+1, nil); !errors.Is(err, uplink.ErrDigest) {
					t.Fatalf("Replace = %v", err)
				}
			}
			staged.Discard()
		}
		switch action {
		case "change", "staged change":
			held, revision = held.with(first).with(second), to
		case "snapshot":
			held, revision = whole, to
		}
		if rapid.Bool().Draw(t, "reopen") {
			check(t, disk.Close())
			var err error
			disk, err = Open(dir)
			check(t, err)
		}

		found, want := model{}, uplink.State{Digest: held.digest(), Records: uint64(len(held))}.At(revision)
		check(t, disk.Zone.Read(func(v View) { v.Scan(1, nil, func(key, value []byte) { found[string(key)] = string(value) }) }))
		if !maps.Equal(found, held) || disk.Zone.State() != want || memory.State() != want {
			t.Fatalf("disk %v %v, memory %v, want %v %v", found, disk.Zone.State(), memory.State(), held, want)
		}
	})
}

func TestFailedChangeLeavesNothing(t *testing.T) {
	zone := open(t, t.TempDir()).Zone
	good, tooLong := &wire.Record{Kind: 1, Key: []byte("a"), Value: []byte("x")}, &wire.Record{Key: make([]byte, 1<<16), Value: []byte("x")}
	if err := zone.Change([]*wire.Record{good, tooLong}, &wire.Revision{Epoch: 1}); err == nil || zone.State() != (uplink.State{}) {
		t.Errorf("Change = %v, with state %v", err, zone.State())
	}
	check(t, zone.Read(func(v View) {
		if v.Get(1, good.Key) != nil {
			t.Error("half of the change was kept")
		}
	}))
}

func TestReadsSeeOneSnapshotOrTheOther(t *testing.T) {
	zone := open(t, t.TempDir()).Zone
	done := make(chan error, 1)
	go func() {
		var err error
		for i := byte(1); i <= 10 && err == nil; i++ {
			record := &wire.Record{Kind: 1, Value: []byte{i}}
			var staged uplink.Staging
			if staged, err = zone.Stage(); err == nil {
				err = errors.Join(staged.Add([]*wire.Record{record}), staged.Replace(nil, record.Hash(), record.Value))
				staged.Discard()
			}
		}
		done <- err
	}()
	for len(done) == 0 {
		check(t, zone.Read(func(v View) {
			if value := v.Get(1, nil); string(value) != string(v.HashKey) {
				t.Errorf("record %v under hash key %v", value, v.HashKey)
			}
		}))
	}
	check(t, <-done)
}
