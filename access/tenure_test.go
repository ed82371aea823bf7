package access

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func onDay(day int) time.Time { return time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC) }

func lent(user ID, booked, from, to int) Tenure {
	return Tenure{Right: NewID(), User: user, BookedAt: onDay(booked), Window: Window{From: onDay(from), To: onDay(to)}}
}

func TestWhoseARefusalOrANoteIs(t *testing.T) {
	first, next := NewID(), NewID()
	handedOn := History{lent(first, 2, 2, 5), lent(next, 8, 10, 15)}
	for _, c := range []struct {
		name    string
		history History
		day     int
		// erasedWith is whose erasure removes it. The others are whose export has it.
		erasedWith    []ID
		note, refusal ID
	}{
		{"before the first enrolment", handedOn, 1, []ID{first}, first, first},
		{"in the first stay", handedOn, 3, []ID{first}, first, first},
		{"after it, with no one booked", handedOn, 6, []ID{first}, first, first},
		{"between two bookings", handedOn, 9, []ID{first, next}, None, None},
		{"in the next stay", handedOn, 10, []ID{next}, next, next},
		{"after both", handedOn, 20, []ID{next}, next, None},
		{"before a backdated booking was made", History{lent(first, 2, 2, 5), lent(next, 8, 1, 15)}, 6, []ID{first}, first, first},
		{"in a stay that was booked afterwards", History{lent(first, 20, 2, 5), lent(next, 20, 10, 15)}, 11, []ID{next}, next, next},
		{"after a booking that was cancelled in time", History{lent(first, 2, 2, 5), lent(next, 3, 10, 7)}, 11, []ID{first}, first, None},
	} {
		for _, user := range []ID{first, next} {
			at := onDay(c.day)
			if got := c.history.Around(at).Has(user); got != slices.Contains(c.erasedWith, user) {
				t.Errorf("%s: erased with the first holder (%t) is %t", c.name, user == first, got)
			}
			if got := c.history.OwnsNote(user, at); got != (c.note == user) {
				t.Errorf("%s: the note goes to the first holder (%t) is %t", c.name, user == first, got)
			}
			if got := c.history.OwnsRefusal(user, at); got != (c.refusal == user) {
				t.Errorf("%s: the refusal goes to the first holder (%t) is %t", c.name, user == first, got)
			}
		}
	}
}

func TestWhatIsExportedIsErasedAndNothingIsLeftToNoOne(t *testing.T) {
	users := []ID{NewID(), NewID(), NewID()}
	day := rapid.IntRange(1, 12)
	tenure := rapid.Custom(func(t *rapid.T) Tenure {
		return lent(rapid.SampledFrom(users).Draw(t, "user"), day.Draw(t, "booked"), day.Draw(t, "from"), day.Draw(t, "to"))
	})
	rapid.Check(t, func(t *rapid.T) {
		history := History(rapid.SliceOfN(tenure, 1, 5).Draw(t, "history"))
		at := onDay(day.Draw(t, "at"))
		around, held := history.Around(at), history.HeldAt(at)
		if len(around) == 0 {
			t.Fatal("no erasure would remove it")
		}
		for _, user := range users {
			if (history.OwnsNote(user, at) || history.OwnsRefusal(user, at)) && !around.Has(user) {
				t.Fatal("it is exported, and not erased")
			}
			if len(held) > 0 && around.Has(user) != held.Has(user) {
				t.Fatal("it is not just the holders'")
			}
		}
	})
}
