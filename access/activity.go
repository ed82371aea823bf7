package access

import "time"

// ActivityKind is what happened at a door.
type ActivityKind string

// The kinds of activity.
const (
	ActivityAccess     ActivityKind = "access"
	ActivityRemoteOpen ActivityKind = "remote_open"
	ActivityExitButton ActivityKind = "exit_button"
	ActivityDoorForced ActivityKind = "door_forced"
	ActivityDoorHeld   ActivityKind = "door_held"
)

// ActivityKinds lists every kind.
var ActivityKinds = []ActivityKind{
	ActivityAccess, ActivityRemoteOpen, ActivityExitButton, ActivityDoorForced, ActivityDoorHeld,
}

// Level is how much attention something deserves.
type Level string

// The levels.
const (
	LevelInfo    Level = "info"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// Class sorts activity so that a filter by level or by refusal, or both, is a
// set of whole classes. Its numbers are stored.
type Class int16

// The classes.
const (
	ClassPassage Class = 0
	ClassRefusal Class = 1
	ClassWarning Class = 2
	ClassAlarm   Class = 3
)

// Level returns the level of all activity of the class.
func (c Class) Level() Level {
	return [...]Level{LevelInfo, LevelWarning, LevelWarning, LevelError}[c]
}

// Classes returns the classes that a filter selects. An empty level means any.
func Classes(level Level, refusalsOnly bool) []Class {
	var classes []Class
	for c := ClassPassage; c <= ClassAlarm; c++ {
		if (level == "" || c.Level() == level) && (!refusalsOnly || c == ClassRefusal) {
			classes = append(classes, c)
		}
	}
	return classes
}

// Activity is one row of the activity log.
type Activity struct {
	ID ID
	// Position is the row's place in the order of arrival, across all tenants.
	Position               int64
	OccurredAt, ReceivedAt time.Time
	ClockTrusted           bool
	Tenant, Zone, Cabinet  ID
	ZoneTimezone           string
	Door, Reader           ID
	Kind                   ActivityKind
	// Reason is set for [ActivityAccess].
	Reason      Reason
	Right, User ID
	// Credential has a value only if no right of the tenant named it and it is not a PIN.
	Credential Credential
	// CredentialKey is the [LookupKey] of a value that the cabinet did not know, by which erasure finds it.
	CredentialKey ID
	// NamedBy is a right that names such a value all the same: one of another
	// zone, or one that has ended. User is then its holder, if it has only one.
	NamedBy ID
	// HolderTies says who may see that holder. It is not stored, and is set only for sockets.
	HolderTies *Ties
	// Operation is the command behind an [ActivityRemoteOpen].
	Operation ID
	// Direction is that of the reader at the time, or of the remote opening.
	Direction Direction
	// PassageKey is the Credential of the row's [Passage]. The log does not keep it.
	PassageKey ID
}

// Class returns the row's class.
func (a *Activity) Class() Class {
	switch {
	case a.Kind == ActivityDoorForced:
		return ClassAlarm
	case a.Kind == ActivityDoorHeld:
		return ClassWarning
	case a.Kind == ActivityAccess && !a.Reason.Opens():
		return ClassRefusal
	}
	return ClassPassage
}

// Conceal takes the value out of an event whose credential has a history.
func (a *Activity) Conceal(history History) {
	a.Credential.Value = ""
	if len(history) > 0 {
		a.NamedBy = history.Newest().Right
	}
}

// NamesHolder reports whether it was the server, and not the cabinet, that named
// the user. Such a user may be a stranger to the event's zone.
func (a *Activity) NamesHolder() bool { return a.NamedBy != None && a.User != None }

// HidesHolderFrom reports whether the event goes to a socket without its user.
func (a *Activity) HidesHolderFrom(b Bounds) bool {
	if !a.NamesHolder() {
		return false
	}
	var ties Ties
	if a.HolderTies != nil {
		ties = *a.HolderTies
	}
	return !b.Sees(a.Tenant, ties)
}

// Anonymise takes out all that ties the event to a person.
func (a *Activity) Anonymise() {
	a.User, a.Right = None, None
	a.CredentialKey, a.NamedBy = None, None
	a.Credential.Value = ""
}

// BestTime returns when the event happened or, if the cabinet's clock was not trusted, when it arrived.
func (a *Activity) BestTime() time.Time {
	if a.ClockTrusted {
		return a.OccurredAt
	}
	return a.ReceivedAt
}

// Loggable returns as much of a presented credential as an event may carry.
// The value of an unknown badge is kept so that it can be enrolled.
func (c Credential) Loggable(right ID) Credential {
	if right != None || c.IsPIN() {
		c.Value = ""
	}
	return c
}
