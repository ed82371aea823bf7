package uplink

import (
	"testing"

	"wardn/transport/wire"
)

func revision(epoch uint32, number uint64) *wire.Revision {
	return &wire.Revision{Epoch: epoch, Number: number}
}

func TestStateNeverGoesBack(t *testing.T) {
	record := &wire.Record{Kind: 1, Key: []byte("key"), Value: []byte("value")}
	for name, c := range map[string]struct {
		from, to *wire.Revision
		applied  bool
	}{
		"next change":                  {revision(2, 5), revision(2, 6), true},
		"overlapping changes":          {revision(2, 3), revision(2, 9), true},
		"repeated change":              {revision(2, 4), revision(2, 5), false},
		"change after a gap":           {revision(2, 6), revision(2, 7), false},
		"change of another epoch":      {revision(3, 5), revision(3, 6), false},
		"change into another epoch":    {revision(2, 5), revision(3, 6), false},
		"snapshot that repairs":        {nil, revision(2, 5), true},
		"snapshot of a later epoch":    {nil, revision(3, 0), true},
		"snapshot of a lower number":   {nil, revision(2, 4), false},
		"snapshot of an earlier epoch": {nil, revision(1, 9), false},
	} {
		for _, chunks := range []uint32{1, 2} {
			store := &MemoryStore{state: State{Epoch: 2, Number: 5}}
			f := follower{store: store, hooks: &Hooks{}}
			want := store.State()
			if c.applied {
				want = State{Digest: record.Hash(), Records: 1}.At(c.to)
			}
			for i := range chunks {
				_, _ = f.take(&wire.Sync{Transfer: 1, Index: i, Last: i == chunks-1, From: c.from, To: c.to, Digest: record.Hash(), Records: []*wire.Record{record}})
			}
			if got := store.State(); got != want {
				t.Errorf("%s in %d chunks: state = %v, want %v", name, chunks, got, want)
			}
		}
	}
}

func FuzzFollower(f *testing.F) {
	f.Add(wire.Encode(&wire.Sync{Transfer: 1, From: revision(2, 5)}), wire.Encode(&wire.Sync{Transfer: 1, Index: 1, Last: true, To: revision(2, 6)}))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		store := &MemoryStore{state: State{Epoch: 2, Number: 5}}
		follower := follower{store: store, hooks: &Hooks{}}
		for _, payload := range [][]byte{first, second, first} {
			before, chunk := store.State(), &wire.Sync{}
			if chunk.UnmarshalVT(payload) != nil {
				continue
			}
			ack, err := follower.take(chunk)
			if after := store.State(); after.Revision().Before(before.Revision()) || (ack != nil || err != nil) && after != before {
				t.Fatalf("%v took %v to %v", chunk, before, after)
			}
		}
	})
}
