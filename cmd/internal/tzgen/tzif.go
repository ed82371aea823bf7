package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

// header comes before each of the two data blocks of a TZif file. RFC 9636 gives the format.
type header struct {
	Magic   [4]byte
	Version byte
	_       [15]byte

	UTFlags, StandardFlags, LeapSeconds, Transitions, Types, Characters uint32
}

const typeBytes = 6

// tzif is the second block of a file, which has 64-bit times and is the only one that is read.
type tzif struct {
	header
	instants []int64
	// typeIndexes has the local time type that begins at each of the instants.
	typeIndexes []byte
	// rest is the types, their names, and the footer: the rule for after the last instant.
	rest []byte
}

var errMalformed = errors.New("it is not a whole TZif file of version 2 or later, without leap seconds")

func readHeader(data []byte) (header, []byte, error) {
	var h header
	size, err := binary.Decode(data, binary.BigEndian, &h)
	if err != nil || string(h.Magic[:]) != "TZif" || h.Version < '2' || h.LeapSeconds > 0 {
		return h, nil, errMalformed
	}
	return h, data[size:], nil
}

func parse(data []byte) (tzif, error) {
	first, data, err := readHeader(data)
	if err != nil {
		return tzif{}, err
	}
	firstBytes := 5*int64(first.Transitions) + typeBytes*int64(first.Types)
	firstBytes += int64(first.Characters) + int64(first.StandardFlags) + int64(first.UTFlags)
	if firstBytes > int64(len(data)) {
		return tzif{}, errMalformed
	}
	second, data, err := readHeader(data[firstBytes:])
	count := int64(second.Transitions)
	if err != nil || second.Version != first.Version || 9*count > int64(len(data)) {
		return tzif{}, errMalformed
	}
	file := tzif{header: second, typeIndexes: data[8*count : 9*count], rest: data[9*count:]}
	for instant := range slices.Chunk(data[:8*count], 8) {
		file.instants = append(file.instants, int64(binary.BigEndian.Uint64(instant)))
	}
	return file, nil
}

// encode writes the file with only its first transitions, and the smallest first block that is allowed.
func (f tzif) encode(transitions int) []byte {
	first := header{Magic: f.Magic, Version: f.Version, Types: 1, Characters: 1}
	second := f.header
	second.Transitions = uint32(transitions)
	parts := []any{first, make([]byte, typeBytes+1), second, f.instants[:transitions], f.typeIndexes[:transitions], f.rest}
	var out bytes.Buffer
	for _, part := range parts {
		_ = binary.Write(&out, binary.BigEndian, part) // Each part has a fixed size, and a buffer takes everything.
	}
	return out.Bytes()
}

// compact drops what only old programs need: the block with 32-bit times, and
// the last transitions as far as the footer gives the same. zic's own option
// for this, -b slim, gets some zones wrong in the version that Debian 12 has.
func compact(full []byte) ([]byte, error) {
	file, err := parse(full)
	if err != nil {
		return nil, err
	}
	want, err := time.LoadLocationFromTZData("", full)
	if err != nil {
		return nil, fmt.Errorf("read the rules: %w", err)
	}
	kept := len(file.instants)
	for ; kept > 1; kept-- {
		shorter, err := time.LoadLocationFromTZData("", file.encode(kept-1))
		if err != nil {
			return nil, fmt.Errorf("read the shortened rules: %w", err)
		}
		if !agree(shorter, want, file.instants[kept-2], file.instants[kept-1]) {
			break
		}
	}
	return file.encode(kept), nil
}

// agree reports whether two zones show the same from one transition to the next, both included.
func agree(a, b *time.Location, from, to int64) bool {
	same := func(second int64) bool {
		nameA, offsetA := time.Unix(second, 0).In(a).Zone()
		nameB, offsetB := time.Unix(second, 0).In(b).Zone()
		return nameA == nameB && offsetA == offsetB
	}
	// A footer repeats each year, so two years of it show any difference.
	const day, years = 24 * 60 * 60, 2
	for days := range int64(years * 366) {
		if at := from + days*day; at < to && !same(at) {
			return false
		}
	}
	return same(to-1) && same(to)
}
