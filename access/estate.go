package access

import "time"

// Tenant is a customer.
type Tenant struct {
	ID                ID
	Name, Description string
	CreatedAt         time.Time
}

// Zone is a site.
type Zone struct {
	ID, Tenant                                  ID
	Name, Description, ExternalSiteID, Timezone string
	CreatedAt                                   time.Time
}

// Cabinet is the controller in the wall. Its zone never changes.
type Cabinet struct {
	ID, Tenant, Zone  ID
	Name, Description string
	CreatedAt         time.Time
}

// Door is driven by one cabinet, which never changes.
type Door struct {
	ID, Tenant, Zone, Cabinet  ID
	Name, Description          string
	Mode                       DoorMode
	StrikeSeconds, HeldSeconds int
	// UnlockSchedule is [None] for a door that no schedule unlocks.
	UnlockSchedule ID
	CreatedAt      time.Time
}

// NewDoor returns a door with the usual settings.
func NewDoor(cabinet ID, name string) Door {
	return Door{ID: NewID(), Cabinet: cabinet, Name: name, Mode: ModeNormal, StrikeSeconds: 5, HeldSeconds: 30}
}

// Reader is where credentials are presented for a door.
type Reader struct {
	ID, Tenant, Zone, Door ID
	Name, Type             string
	Direction              Direction
	// Overstay lets out those whose time is up. Only an exit reader has it.
	Overstay  bool
	CreatedAt time.Time
}

// DoorGroup is a set of doors of one zone that a right can be limited to.
type DoorGroup struct {
	ID, Tenant, Zone  ID
	Name, Description string
	Doors             []ID
	CreatedAt         time.Time
}

// User is someone who walks through doors.
type User struct {
	ID, Tenant                                      ID
	Email, FullName, Description, ExternalSubjectID string
	// CreatedBy is the key or the account that added the user, if that is known.
	CreatedBy ID
	CreatedAt time.Time
}

// Link points at a page about a cabinet, such as its router's.
type Link struct {
	ID, Tenant, Zone, Cabinet ID
	Label, URL                string
	CreatedAt                 time.Time
}

// File describes content that is kept in file storage, under its owner's id.
type File struct {
	Size   int64
	SHA256 []byte
}

// Document is a wiring diagram or a guide for a cabinet.
type Document struct {
	ID, Tenant, Zone, Cabinet ID
	Title, Filename           string
	File
	CreatedAt time.Time
}

// Firmware is a published release of the cabinet's program.
type Firmware struct {
	ID             ID
	Version, Notes string
	File
	// Signature is the publisher's, if it gave one. Only cabinets check it.
	Signature []byte
	CreatedAt time.Time
}
