package access

import (
	"slices"
	"time"
)

// Tenure is one revision of a right, as far as it tells who had its credentials, and when.
type Tenure struct {
	Right, Zone, User ID
	Credentials       []Credential
	// Window ends early if the revision was revoked or superseded.
	Window
	// BookedAt is when the revision was stored. Its window may start earlier.
	BookedAt time.Time
}

// Names reports whether a reader that gives a credential has read one of the tenure's.
func (t Tenure) Names(presented Credential) bool {
	read := presented.AsRead()
	for _, credential := range t.Credentials {
		for _, form := range credential.Forms() {
			if slices.ContainsFunc(read, form.Matches) {
				return true
			}
		}
	}
	return false
}

func (t Tenure) bookedBy(at time.Time) bool { return !t.BookedAt.After(at) }

// cancelled reports whether the revision ended before it began.
func (t Tenure) cancelled() bool { return !t.To.After(t.From) }

// History is the tenures of one credential, in any order. A visitor's badge has many users.
type History []Tenure

func (h History) where(keep func(Tenure) bool) History {
	var kept History
	for _, tenure := range h {
		if keep(tenure) {
			kept = append(kept, tenure)
		}
	}
	return kept
}

// HeldAt returns the tenures that were in force at an instant.
func (h History) HeldAt(at time.Time) History {
	return h.where(func(t Tenure) bool { return t.bookedBy(at) && t.contains(at) })
}

// Has reports whether one of the tenures is a user's.
func (h History) Has(user ID) bool {
	return slices.ContainsFunc(h, func(t Tenure) bool { return t.User == user })
}

// OnlyUser returns the user whose tenures these all are, or [None].
func (h History) OnlyUser() ID {
	if len(h) == 0 || slices.ContainsFunc(h, func(t Tenure) bool { return t.User != h[0].User }) {
		return None
	}
	return h[0].User
}

// Newest returns the tenure that was booked last. There must be one.
func (h History) Newest() Tenure {
	return slices.MaxFunc(h, func(a, b Tenure) int { return a.BookedAt.Compare(b.BookedAt) })
}

// Around returns the tenures of those whom a refusal or a block at an instant may
// be about. It is empty only if the history is. The first of these that exist count:
//
//  1. Those who held the credential.
//  2. Whoever had held it last, and whoever was booked to hold it next.
//  3. Those who were given it afterwards, for a window that covers the instant.
//  4. Its first holder, since a badge is often shown in order to be enrolled.
func (h History) Around(at time.Time) History {
	if held := h.HeldAt(at); len(held) > 0 {
		return held
	}
	used := h.where(func(t Tenure) bool { return !t.cancelled() })
	if len(used) == 0 {
		return h
	}
	booked := used.where(func(t Tenure) bool { return t.bookedBy(at) })
	last := booked.where(func(t Tenure) bool { return !t.To.After(at) }).lastToEnd()
	next := booked.where(func(t Tenure) bool { return t.From.After(at) }).firstToStart()
	if len(booked) > 0 {
		return slices.Concat(last, next)
	}
	if backdated := used.where(func(t Tenure) bool { return t.contains(at) }); len(backdated) > 0 {
		return backdated.firstToStart()
	}
	return used.firstToStart()
}

func (h History) lastToEnd() History {
	if len(h) == 0 {
		return nil
	}
	end := slices.MaxFunc(h, func(a, b Tenure) int { return a.To.Compare(b.To) }).To
	return h.where(func(t Tenure) bool { return t.To.Equal(end) })
}

func (h History) firstToStart() History {
	if len(h) == 0 {
		return nil
	}
	first := slices.MinFunc(h, func(a, b Tenure) int { return a.start().Compare(b.start()) })
	return h.where(func(t Tenure) bool { return t.start().Equal(first.start()) })
}

// start is when the credential was handed over: not before it was booked,
// unless the whole window was over by then.
func (t Tenure) start() time.Time {
	if t.contains(t.BookedAt) {
		return t.BookedAt
	}
	return t.From
}

// OwnsNote reports whether a note that was written on the credential at an
// instant may be shown to a user. One that may as well be about another may not.
func (h History) OwnsNote(user ID, at time.Time) bool {
	return h.HeldAt(at).Has(user) || h.Around(at).OnlyUser() == user
}

// OwnsRefusal reports whether a refusal of the credential at an instant may be
// shown to a user. Outside their tenure, any earlier holder may have kept it.
func (h History) OwnsRefusal(user ID, at time.Time) bool {
	if h.HeldAt(at).Has(user) {
		return true
	}
	others := h.where(func(t Tenure) bool { return t.User != user && t.bookedBy(at) })
	return len(others) == 0 && h.Around(at).OnlyUser() == user
}
