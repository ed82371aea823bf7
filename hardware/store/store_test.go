package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

func check(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	check(t, save(s.db, formatKey, format+1))
	check(t, s.Close())
	check(t, os.WriteFile(filepath.Join(dir, stagedFile), []byte("theirs"), 0o600))
	contents := func() (all []byte) {
		for _, name := range []string{mainFile, zoneFile, stagedFile} {
			text, err := os.ReadFile(filepath.Join(dir, name))
			check(t, err)
			all = append(all, text...)
		}
		return all
	}
	before := contents()
	if _, err := Open(dir); !errors.Is(err, ErrNewerFormat) || !bytes.Equal(before, contents()) {
		t.Errorf("Open = %v, or it changed a file", err)
	}
}

func TestFormatRisesOnlyWhenAsked(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	check(t, errors.Join(save(s.db, formatKey, format-1), s.Close()))
	s = open(t, dir)
	for _, want := range []int{format - 1, format} {
		if found, err := load[int](s.db, formatKey); err != nil || found != want {
			t.Errorf("format = %d, %v, want %d", found, err, want)
		}
		check(t, s.RaiseFormat())
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, dir)
	if _, err := Open(dir); !errors.Is(err, ErrInUse) {
		t.Errorf("second Open = %v", err)
	}
	check(t, s.Close())
	check(t, os.WriteFile(filepath.Join(dir, mainFile), bytes.Repeat([]byte("junk"), 9000), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), mainFile) {
		t.Errorf("Open of a damaged file = %v", err)
	}
}

func TestEnrolmentKeyFollowsTheToken(t *testing.T) {
	s := open(t, t.TempDir())
	var keys [][]byte
	for _, token := range []string{"one", "one", "two"} {
		key, err := s.EnrolmentKey(token)
		check(t, err)
		keys = append(keys, key)
	}
	if !bytes.Equal(keys[0], keys[1]) || bytes.Equal(keys[1], keys[2]) {
		t.Error("want one key for each token")
	}
}

func fill(t *testing.T, s *Store, stream uuid.UUID, events int) {
	t.Helper()
	for range events {
		_, err := s.Outbox.Append(stream, []byte("event"))
		check(t, err)
	}
}

func TestFullOutboxCountsWhatItLoses(t *testing.T) {
	dir, id := t.TempDir(), uuid.New()
	s := open(t, dir)
	s.Outbox.SetCapacity(3 * (eventOverhead + 5))
	fill(t, s, id, 3)
	s.Outbox.Acknowledge(id, 1)
	fill(t, s, id, 1)
	if _, err := s.Outbox.Append(id, []byte("event")); !errors.Is(err, uplink.ErrOutboxFull) {
		t.Fatalf("Append = %v", err)
	}
	check(t, s.Close())

	s = open(t, dir)
	s.Outbox.Acknowledge(id, 0)
	events, err := s.Outbox.Read(id, 2, 10)
	check(t, err)
	depth, lost := s.Outbox.Backlog()
	if got := s.Outbox.Stream(id); got != (uplink.Stream{ID: id, Oldest: 2, Acked: 1, Last: 4}) || len(events) != 3 || depth != 3 || lost != 1 {
		t.Errorf("%+v with %d events, depth %d, lost %d", got, len(events), depth, lost)
	}
}

func TestAcknowledgedEventsAreKeptAWeek(t *testing.T) {
	s, now := open(t, t.TempDir()), time.Now()
	// The ids run against the order of the starts, as after a clock went back.
	done, waiting, current := uuid.UUID{3}, uuid.UUID{2}, uuid.UUID{1}
	for _, id := range []uuid.UUID{done, waiting, current} {
		fill(t, s, id, 2)
		s.Outbox.Acknowledge(id, 2)
	}
	s.Outbox.Acknowledge(waiting, 1)
	command := uuid.New()
	check(t, s.Remember(&wire.CommandResult{Id: command[:]}, now.Add(keepAcknowledged-time.Hour)))
	for _, step := range []struct {
		after   time.Duration
		streams []uuid.UUID
		oldest  uint64
	}{
		{0, []uuid.UUID{done, waiting, current}, 1},
		{keepAcknowledged - 2*time.Hour, []uuid.UUID{done, waiting, current}, 1},
		{keepAcknowledged, []uuid.UUID{waiting, current}, 2},
	} {
		check(t, s.Tidy(now.Add(step.after)))
		result, err := s.Recall(command)
		check(t, err)
		if !slices.Equal(s.Outbox.Streams(), step.streams) || s.Outbox.Stream(waiting).Oldest != step.oldest || (result != nil) != (step.oldest == 1) {
			t.Fatalf("after %v: %+v, result %v", step.after, s.Outbox.ledger, result)
		}
	}
	if number, err := s.Outbox.Append(current, []byte("event")); number != 3 || s.Outbox.ledger.Bytes != 2*(eventOverhead+5) {
		t.Errorf("Append = %d, %v, with %d bytes held", number, err, s.Outbox.ledger.Bytes)
	}
}
