package main

import (
	"encoding/binary"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"wardn/access/tzdb"
)

// padded returns the rules of a zone with its transitions written out until 2037, as Debian has them.
func padded(t testing.TB, name string) []byte {
	t.Helper()
	file, err := parse(tzdb.Rules(name))
	if err != nil {
		t.Fatal(err)
	}
	location := tzdb.Location(name)
	typeOf := map[int]byte{}
	for i, instant := range file.instants {
		_, offset := time.Unix(instant, 0).In(location).Zone()
		typeOf[offset] = file.typeIndexes[i]
	}
	file.typeIndexes = slices.Clone(file.typeIndexes)
	at := time.Unix(file.instants[len(file.instants)-1], 0).In(location)
	for ; at.Year() < 2037; at = at.Add(time.Hour) {
		_, before := at.Zone()
		if _, after := at.Add(time.Hour).Zone(); after != before {
			file.instants = append(file.instants, at.Add(time.Hour).Unix())
			file.typeIndexes = append(file.typeIndexes, typeOf[after])
		}
	}
	return file.encode(len(file.instants))
}

func TestOnlyWhatTheFooterRepeatsIsDropped(t *testing.T) {
	for _, name := range []string{"Europe/Brussels", "America/Havana", "America/Ojinaga"} {
		full := padded(t, name)
		got, err := compact(full)
		if err != nil || len(got) >= len(full) || !slices.Equal(got, tzdb.Rules(name)) {
			t.Errorf("%s: %d bytes became %d, want %d: %v", name, len(full), len(got), len(tzdb.Rules(name)), err)
		}
	}
}

func TestAMissingLinkFailsTheArchive(t *testing.T) {
	folder := fstest.MapFS{
		"tzdata.zi": {Data: []byte("# version 2026f\nZ Etc/UTC 0 - UTC\nL Etc/UTC Zulu\n")},
		"Etc/UTC":   {Data: tzdb.Rules("UTC")},
	}
	if _, err := pack(folder); err == nil {
		t.Error("an archive was made without Zulu")
	}
	folder["Zulu"] = folder["Etc/UTC"]
	if _, err := pack(folder); err != nil {
		t.Error(err)
	}
}

func FuzzCompact(f *testing.F) {
	f.Add(tzdb.Rules("UTC"))
	f.Add(tzdb.Rules("Asia/Tokyo"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := compact(data)
		if err != nil {
			return
		}
		if len(got) < 2*binary.Size(header{}) {
			t.Fatalf("the result has only %d bytes", len(got))
		}
		if _, err := time.LoadLocationFromTZData("", got); err != nil {
			t.Errorf("the result cannot be read: %v", err)
		}
	})
}
