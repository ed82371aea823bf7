package access

import (
	"bytes"
	"slices"
	"time"
)

// DoorMode is what an operator has set a door to.
type DoorMode string

// The door modes.
const (
	// ModeNormal opens for a valid right.
	ModeNormal DoorMode = "normal"
	// ModeUnlocked stays released.
	ModeUnlocked DoorMode = "unlocked"
	// ModeLocked opens for nothing but the exit button.
	ModeLocked DoorMode = "locked"
)

// Reason says why a door opened or did not.
type Reason string

// The reasons that [Decide] gives.
const (
	ReasonGranted           Reason = "granted"
	ReasonDoorUnlocked      Reason = "door_unlocked"
	ReasonUnknownCredential Reason = "unknown_credential"
	ReasonExplicitDenial    Reason = "explicit_denial"
	ReasonNotYetValid       Reason = "not_yet_valid"
	ReasonExpired           Reason = "expired"
	ReasonWrongDoor         Reason = "wrong_door"
	ReasonDoorLocked        Reason = "door_locked"
	// ReasonUnknownRestriction is for a grant with a restriction that is not understood.
	ReasonUnknownRestriction Reason = "unknown_restriction"
)

// ReasonTooManyAttempts is a cabinet's answer to any PIN at a keypad that it has
// locked. The PIN is not looked up.
const ReasonTooManyAttempts Reason = "too_many_attempts"

// Reasons lists every reason. Where several rights name a credential, the one
// whose reason comes first here decides.
var Reasons = []Reason{
	ReasonDoorLocked, ReasonDoorUnlocked, ReasonTooManyAttempts, ReasonExplicitDenial, ReasonGranted,
	ReasonUnknownRestriction, ReasonNotYetValid, ReasonExpired, ReasonWrongDoor, ReasonUnknownCredential,
}

// Opens reports whether the reason lets someone through.
func (r Reason) Opens() bool { return r == ReasonGranted || r == ReasonDoorUnlocked }

// Window is a span of time that includes its start and excludes its end.
type Window struct {
	From, To time.Time
}

// Overlaps reports whether some instant is in both windows.
func (w Window) Overlaps(other Window) bool {
	return w.From.Before(other.To) && other.From.Before(w.To)
}

// Gate is what deciding needs to know of a door.
type Gate struct {
	Mode   DoorMode
	Groups []ID
}

// Request is one credential presented at one instant.
type Request struct {
	At    time.Time
	Shape Shape
}

// Entry is a right as it is found under one credential's [LookupKey].
type Entry struct {
	Right, User ID
	Granted     bool
	Window      Window
	// DoorGroup is [None] for every door of the zone.
	DoorGroup ID
	Shapes    []Shape
	// UnknownRestriction is set when the right carries a restriction that this
	// release does not understand. A grant then opens nothing, and a denial denies.
	UnknownRestriction bool
}

// Decision is the answer to a [Request]. Right and User are [None] only when no
// right names the credential.
type Decision struct {
	Reason      Reason
	Right, User ID
}

// Decide answers a request from the rights found under its credential's key.
func Decide(door Gate, req Request, found []Entry) Decision {
	best := Decision{Reason: ReasonUnknownCredential}
	for _, entry := range found {
		if len(entry.Shapes) > 0 && !slices.ContainsFunc(entry.Shapes, req.Shape.Fits) {
			continue
		}
		if next := (Decision{entry.verdict(door, req.At), entry.Right, entry.User}); next.beats(best) {
			best = next
		}
	}
	switch door.Mode {
	case ModeNormal:
	case ModeUnlocked:
		best.Reason = ReasonDoorUnlocked
	default: // A mode that this release does not know must not open a door.
		best.Reason = ReasonDoorLocked
	}
	return best
}

func (e Entry) verdict(door Gate, at time.Time) Reason {
	switch {
	case e.DoorGroup != None && !slices.Contains(door.Groups, e.DoorGroup):
		return ReasonWrongDoor
	case at.Before(e.Window.From):
		return ReasonNotYetValid
	case !at.Before(e.Window.To):
		return ReasonExpired
	case e.Granted && e.UnknownRestriction:
		return ReasonUnknownRestriction
	case e.Granted:
		return ReasonGranted
	}
	return ReasonExplicitDenial
}

// beats breaks a tie in favour of the newer right, so that the order in which
// rights are found never shows.
func (d Decision) beats(other Decision) bool {
	if d.Reason == other.Reason {
		return bytes.Compare(d.Right[:], other.Right[:]) > 0
	}
	return slices.Index(Reasons, d.Reason) < slices.Index(Reasons, other.Reason)
}
