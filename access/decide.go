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
	// ModeLockdown is what a zone's lockdown makes of a door that is not locked.
	// It opens for emergency rights, and on the way out.
	ModeLockdown DoorMode = "lockdown"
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
	ReasonOutsideSchedule   Reason = "outside_schedule"
	ReasonLockdown          Reason = "lockdown"
	ReasonCredentialBlocked Reason = "credential_blocked"
	ReasonUserSuspended     Reason = "user_suspended"
	// ReasonOverstay lets out someone whose time is up.
	ReasonOverstay Reason = "overstay"
	// ReasonUnknownRestriction is for a grant with a restriction that is not understood.
	ReasonUnknownRestriction Reason = "unknown_restriction"
)

// MaxOverstay is how long after its end a grant can still let its holder out.
const MaxOverstay = 7 * 24 * time.Hour

// ReasonTooManyAttempts is a cabinet's answer to any PIN at a keypad that it has
// locked. The PIN is not looked up.
const ReasonTooManyAttempts Reason = "too_many_attempts"

// Reasons lists every reason. Where several rights name a credential, the one
// whose reason comes first here decides.
var Reasons = []Reason{
	ReasonDoorLocked, ReasonDoorUnlocked, ReasonTooManyAttempts, ReasonCredentialBlocked, ReasonExplicitDenial, ReasonGranted, ReasonOverstay,
	ReasonLockdown, ReasonUserSuspended, ReasonUnknownRestriction, ReasonOutsideSchedule, ReasonNotYetValid, ReasonExpired, ReasonWrongDoor, ReasonUnknownCredential,
}

// Opens reports whether the reason lets someone through.
func (r Reason) Opens() bool {
	return r == ReasonGranted || r == ReasonDoorUnlocked || r == ReasonOverstay
}

// Window is a span of time that includes its start and excludes its end.
type Window struct {
	From, To time.Time
}

// Overlaps reports whether some instant is in both windows.
func (w Window) Overlaps(other Window) bool {
	return latest(w.From, other.From).Before(earliest(w.To, other.To))
}

func (w Window) contains(at time.Time) bool { return !at.Before(w.From) && at.Before(w.To) }

// Gate is what deciding needs to know of a door.
type Gate struct {
	Door   ID
	Mode   DoorMode
	Groups []ID
	// Unlock, if set, is when a door in [ModeNormal] is unlocked.
	Unlock *Timetable
	// Exit is set at a reader that leads out, and Overstay if it also lets out a
	// grant that is outside its schedule, or ended less than [MaxOverstay] ago.
	Exit, Overstay bool
}

// ModeAt returns the mode in force. No door unlocks by a clock that is not
// trusted, and a mode that this release does not know is locked.
func (g Gate) ModeAt(at time.Time, trusted bool) DoorMode {
	switch {
	case g.Mode == ModeNormal && trusted && g.Unlock != nil && g.Unlock.Covers(at):
		return ModeUnlocked
	case g.Mode == ModeLockdown && g.Exit:
		return ModeNormal
	case g.Mode == ModeNormal, g.Mode == ModeUnlocked, g.Mode == ModeLockdown:
		return g.Mode
	}
	return ModeLocked
}

// Request is one credential presented at one instant.
type Request struct {
	At time.Time
	// ClockUntrusted is set when At is only the cabinet's best guess.
	ClockUntrusted bool
}

// Entry is a right as it is found under one credential's [LookupKey].
type Entry struct {
	Right, User ID
	Granted     bool
	Window      Window
	// DoorGroup is [None] for every door of the zone.
	DoorGroup ID
	// WithheldDoors are doors that the right does not reach, although its group has them.
	WithheldDoors []ID
	// UnknownRestriction is set when the right carries a restriction that this
	// release does not understand. A grant then opens nothing, and a denial denies.
	UnknownRestriction bool
	// Schedules limit the right to the times in its window that all of them cover.
	Schedules []*Timetable
	// Emergency passes a lockdown. Suspended is set while the right's user is.
	Emergency, Suspended bool
	// Block marks an entry that is no right, and bars the credential everywhere.
	Block bool
}

// Decision is the answer to a [Request]. Right and User are [None] only when no
// right names the credential.
type Decision struct {
	Reason      Reason
	Right, User ID
}

// Decide answers a request from the rights found under its credential's key.
func Decide(door Gate, req Request, found []Entry) Decision {
	best, blocked := Decision{Reason: ReasonUnknownCredential}, false
	door.Mode = door.ModeAt(req.At, !req.ClockUntrusted)
	var few [4]ID
	holders := few[:0]
	for _, entry := range found {
		if !entry.Block && entry.Granted && entry.Window.contains(req.At) {
			holders = append(holders, entry.User)
		}
	}
	for _, entry := range found {
		if entry.Block {
			blocked = true
			continue
		}
		next := Decision{Reason: entry.verdict(door, req.At), Right: entry.Right, User: entry.User}
		if next.beats(best) && (next.Reason.Opens() || !entry.passedOn(req.At, holders)) {
			best = next
		}
	}
	switch {
	case door.Mode == ModeLocked:
		best.Reason = ReasonDoorLocked
	case door.Mode == ModeUnlocked:
		best.Reason = ReasonDoorUnlocked
	case blocked:
		best.Reason = ReasonCredentialBlocked
	case door.Mode == ModeLockdown && !best.Reason.Opens():
		best.Reason = ReasonLockdown
	}
	return best
}

// passedOn reports whether a right is not in force, and only other users hold its
// credential. A refusal is then about them, as with a visitor's badge that is used again.
func (e Entry) passedOn(at time.Time, holders []ID) bool {
	return len(holders) > 0 && !e.Window.contains(at) && !slices.Contains(holders, e.User)
}

func (e Entry) verdict(door Gate, at time.Time) Reason {
	var lapse Reason
	switch {
	case e.Granted && e.Suspended:
		return ReasonUserSuspended
	case e.DoorGroup != None && !slices.Contains(door.Groups, e.DoorGroup), slices.Contains(e.WithheldDoors, door.Door):
		return ReasonWrongDoor
	case at.Before(e.Window.From):
		return ReasonNotYetValid
	case !at.Before(e.Window.To):
		lapse = ReasonExpired
	case e.Granted && e.UnknownRestriction:
		return ReasonUnknownRestriction
	case !e.UnknownRestriction && slices.ContainsFunc(e.Schedules, func(t *Timetable) bool { return !t.Covers(at) }):
		lapse = ReasonOutsideSchedule
	case !e.Granted:
		return ReasonExplicitDenial
	case door.Mode == ModeLockdown && !e.Emergency:
		return ReasonLockdown
	default:
		return ReasonGranted
	}
	if door.Exit && door.Overstay && e.Granted && !e.UnknownRestriction && at.Sub(e.Window.To) < MaxOverstay {
		return ReasonOverstay
	}
	return lapse
}

// beats breaks a tie in favour of the newer right, so that the order in which
// rights are found never shows.
func (d Decision) beats(other Decision) bool {
	if d.Reason == other.Reason {
		return bytes.Compare(d.Right[:], other.Right[:]) > 0
	}
	return slices.Index(Reasons, d.Reason) < slices.Index(Reasons, other.Reason)
}
