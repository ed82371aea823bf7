package access

import "time"

// Lockdown is the last time that a zone's lockdown began or ended.
type Lockdown struct {
	Zone, Tenant ID
	Active       bool
	// Epoch and Number are the revision that told the zone's cabinets.
	Epoch, Number int64
	ChangedAt     time.Time
}

// ConfirmedBy reports whether a cabinet has confirmed the change. Numbers go on rising in a new epoch.
func (l Lockdown) ConfirmedBy(cabinet CabinetState) bool { return cabinet.Reached >= l.Number }

// Direction is which way a reader lets people through. It is empty for a reader
// that is not on the edge of its zone.
type Direction string

// The directions.
const (
	DirectionIn  Direction = "in"
	DirectionOut Direction = "out"
)

// Occupant is a user who went into a zone and has not left it. See [EndStays].
type Occupant struct {
	User, Tenant, Zone, Door, Right ID
	Since                           time.Time
}

// Moves reports whether the row takes a known user into or out of its zone.
func (a *Activity) Moves() bool {
	opened := a.Kind == ActivityRemoteOpen || a.Reason.Opens()
	return opened && a.Direction != "" && a.User != None
}
