package wire_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

var example = uuid.MustParse("0b000000-0000-4000-8000-0000000000f1")

// Cabinets and databases in the field hold these values, so they can never change.
func TestStoredValuesAreStable(t *testing.T) {
	for record, want := range map[*wire.Record]uint64{
		{Kind: wire.KindRight, Key: []byte("key"), Value: []byte("value")}:                                  0xdbeb84a9c6729c65,
		{Kind: wire.KindReader, Key: bytes.Repeat([]byte("k"), 100), Value: bytes.Repeat([]byte("v"), 200)}: 0x589f22e26e093f83,
		{Kind: wire.KindRight, Key: []byte("key")}:                                                          0,
		nil: 0,
	} {
		if got := record.Hash(); got != want {
			t.Errorf("Hash(%v) = %#x, want %#x", record, got, want)
		}
	}
	for number, want := range map[uint64]string{
		1:         "0b000000-0000-4000-8000-0000000000f0",
		1<<32 + 2: "0b000000-0000-4000-8000-0001000000f3",
	} {
		if got := wire.EventID(example, number).String(); got != want {
			t.Errorf("EventID(%d) = %s, want %s", number, got, want)
		}
	}
	for got, want := range map[string]string{
		wire.Pin([]byte("key")): "LHDhK3oGRvkiefQnx7OOczTY5Tic_xZ6HcMOc_gmtoM",
		wire.UpTopic(example):   "wardn/v1/0b000000-0000-4000-8000-0000000000f1/up/frame",
		wire.DownTopic(example): "wardn/v1/0b000000-0000-4000-8000-0000000000f1/down/frame",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHashTellsKindKeyAndValueApart(t *testing.T) {
	seen := map[uint64]bool{}
	for _, record := range []*wire.Record{
		{Kind: wire.KindRight, Key: []byte("ab"), Value: []byte("c")},
		{Kind: wire.KindRight, Key: []byte("a"), Value: []byte("bc")},
		{Kind: wire.KindDoor, Key: []byte("a"), Value: []byte("bc")},
	} {
		if seen[record.Hash()] {
			t.Errorf("%v shares its hash", record)
		}
		seen[record.Hash()] = true
	}
}

func TestRevisionsAreOrderedByEpochFirst(t *testing.T) {
	ordered := []*wire.Revision{nil, {Number: 1}, {Epoch: 1}, {Epoch: 1, Number: 9}, {Epoch: 2, Number: 1}}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := a.Before(b); got != (i < j) {
				t.Errorf("(%v).Before(%v) = %t", a, b, got)
			}
		}
	}
}

func TestIDFields(t *testing.T) {
	if wire.ID(wire.IDBytes(example)) != example || wire.IDBytes(uuid.Nil) != nil {
		t.Error("an id does not survive its field")
	}
	for _, size := range []int{0, 15, 17} {
		if id := wire.ID(bytes.Repeat([]byte{1}, size)); id != uuid.Nil {
			t.Errorf("%d bytes were read as %s", size, id)
		}
	}
}

func TestOnlyTheExactUpTopicParses(t *testing.T) {
	name := example.String()
	if got, ok := wire.ParseUpTopic(wire.UpTopic(example)); !ok || got != example {
		t.Errorf("ParseUpTopic = %s, %t", got, ok)
	}
	for _, topic := range []string{
		"", name, wire.AllUpTopics, wire.DownTopic(example), wire.UpTopic(example) + "/", "wardn/v1/" + name,
		"wardn/v1/" + strings.ToUpper(name) + "/up/frame", "wardn/v1/urn:uuid:" + name + "/up/frame",
	} {
		if _, ok := wire.ParseUpTopic(topic); ok {
			t.Errorf("%q parsed", topic)
		}
	}
}

func FuzzParseUpTopic(f *testing.F) {
	f.Add(wire.UpTopic(example))
	f.Add(wire.DownTopic(example))
	f.Fuzz(func(t *testing.T, topic string) {
		if enrolment, ok := wire.ParseUpTopic(topic); ok && strings.Split(topic, "/")[2] != enrolment.String() {
			t.Errorf("%q parsed as %s", topic, enrolment)
		}
	})
}

type message interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// roundTrip checks that whatever decodes is encoded to something that means the same.
func roundTrip(t *testing.T, payload []byte, first, second message) {
	if first.UnmarshalVT(payload) != nil {
		return
	}
	encoded := wire.Encode(first)
	if err := second.UnmarshalVT(encoded); err != nil || !bytes.Equal(wire.Encode(second), encoded) {
		t.Errorf("%x does not survive encoding: %v", payload, err)
	}
}

func FuzzUp(f *testing.F) {
	f.Add(wire.Encode(&wire.Up{Body: &wire.Up_Events{Events: &wire.EventBatch{Stream: example[:], First: 1}}}))
	f.Add(wire.Encode(&wire.Up{Body: &wire.Up_Heartbeat{Heartbeat: &wire.Heartbeat{
		Revision: &wire.Revision{Epoch: 1, Number: 2},
		Status:   &wire.Status{LoadAverage: 0.5, Doors: []*wire.DoorStatus{{Id: example[:], Mode: "normal"}}},
	}}}))
	f.Fuzz(func(t *testing.T, payload []byte) { roundTrip(t, payload, new(wire.Up), new(wire.Up)) })
}

func FuzzDown(f *testing.F) {
	f.Add(wire.Encode(&wire.Down{Body: &wire.Down_Pulse{Pulse: &wire.Pulse{ServerTime: 1, Report: true}}}))
	f.Add(wire.Encode(&wire.Down{Body: &wire.Down_Sync{Sync: &wire.Sync{
		To: &wire.Revision{Epoch: 1}, Records: []*wire.Record{{Kind: wire.KindRight, Key: []byte("k"), Value: []byte("v")}},
	}}}))
	f.Fuzz(func(t *testing.T, payload []byte) { roundTrip(t, payload, new(wire.Down), new(wire.Down)) })
}
