package access

import (
	"fmt"
	"slices"
	"time"
)

// MaxMetadata bounds a right's metadata, in bytes of JSON.
const MaxMetadata = 16 << 10

// Terms is the content of a right.
type Terms struct {
	Zone, User ID
	// DoorGroup is [None] for every door of the zone.
	DoorGroup ID
	// Schedule is [None] for any time in the window.
	Schedule ID
	Granted  bool
	// Emergency rights pass a lockdown.
	Emergency bool
	Window
	SourceTimezone string
	ExternalID     string
	// Metadata is JSON in one canonical spelling, or empty.
	Metadata    string
	Credentials []Credential
	// Generated has a bit for each credential whose value is wardn's to choose.
	Generated int64
	// Limits is nil unless a person's restriction needs more than the fields above.
	Limits *Limits
}

// Limits narrows a right beyond its door group and its schedule. It is stored as JSON.
type Limits struct {
	// WithheldDoors are doors of the right's group that it does not reach.
	WithheldDoors []ID `json:"withheldDoors,omitempty"`
	// Schedule has to cover the time too.
	Schedule ID `json:"schedule,omitzero"`
}

// Schedules returns the schedules that all have to cover the time.
func (t Terms) Schedules() []ID {
	var schedules []ID
	if t.Schedule != None {
		schedules = append(schedules, t.Schedule)
	}
	if t.Limits != nil && t.Limits.Schedule != None {
		schedules = append(schedules, t.Limits.Schedule)
	}
	return schedules
}

// WithheldDoors returns the doors of the group that the terms do not reach.
func (t Terms) WithheldDoors() []ID {
	if t.Limits == nil {
		return nil
	}
	return t.Limits.WithheldDoors
}

// Check returns a [Fault] that lists everything wrong with the terms.
func (t Terms) Check() error {
	faults := FieldsOf("", t.CheckCredentials())
	if !t.To.After(t.From) {
		faults = append(faults, FieldFault{"validTo", "must be after validFrom"})
	}
	if t.SourceTimezone != "" {
		faults = append(faults, FieldsOf("", CheckTimezone("sourceTimezone", t.SourceTimezone))...)
	}
	if len(t.Metadata) > MaxMetadata {
		faults = append(faults, FieldFault{"metadata", fmt.Sprintf("is larger than the limit of %d KiB", MaxMetadata>>10)})
	}
	return InvalidFields(faults)
}

// CheckCredentials returns a [Fault] if the credentials cannot be those of a right.
func (t Terms) CheckCredentials() error {
	credentials := t.Credentials
	if len(credentials) == 0 || len(credentials) > MaxCredentials {
		return Invalid("credentials", "must hold from 1 to %d credentials", MaxCredentials)
	}
	var faults []FieldFault
	for i, c := range credentials {
		err := c.Check()
		if t.generates(i) && !c.canBeGenerated() {
			err = Invalid("generate", "is only for the types pin and qrCode")
		}
		if err != nil {
			faults = append(faults, FieldsOf(fmt.Sprintf("credentials[%d].", i), err)...)
		}
	}
	return InvalidFields(faults)
}

// essence is the terms apart from their credentials, in a form that compares.
type essence struct {
	user, doorGroup, schedule ID
	granted, emergency        bool
	from, to                  int64
	timezone, metadata        string
}

func (t Terms) essence() essence {
	return essence{t.User, t.DoorGroup, t.Schedule, t.Granted, t.Emergency, t.From.UnixMicro(), t.To.UnixMicro(), t.SourceTimezone, t.Metadata}
}

// says reports whether the right has the same content as the terms.
func (r *Right) says(t Terms) bool {
	return r.essence() == t.essence() && SameCredentials(r.Credentials, t.Credentials) &&
		slices.Equal(r.Schedules(), t.Schedules()) && slices.Equal(r.WithheldDoors(), t.WithheldDoors())
}

// Sender is what sends a booking, and so stands as its booking system. Its values are stored.
type Sender string

// The senders.
const (
	SenderKey  Sender = "key"
	SenderFile Sender = "file"
	// SenderPerson is for a booking that a person made, and that nothing else has sent.
	SenderPerson Sender = "person"
)

// RightStatus is whether a revision is the one in force.
type RightStatus string

// The statuses.
const (
	RightActive     RightStatus = "active"
	RightSuperseded RightStatus = "superseded"
	RightRevoked    RightStatus = "revoked"
)

// Right is one revision. Its terms never change, except by erasure.
type Right struct {
	ID, Tenant ID
	Terms
	// Respelled is what [Respelled] gives for the credentials.
	Respelled                []Credential
	Status                   RightStatus
	Supersedes, SupersededBy ID
	// Generation counts the revisions of one [Booking], from 1.
	Generation int
	// Live is whether the right is in its zone's state: active, and not long ended.
	Live     bool
	ByPerson bool
	Sender   Sender
	// Override is set only on the latest revision of a booking.
	Override *Override
	// Revision is the one of its zone's log that last told the cabinets of it.
	Revision int64
	// ChangedAt is the moment that its last change speaks for: a batch's is earlier than its commit.
	ChangedAt time.Time
	RevokedAt *time.Time
	CreatedAt time.Time
}

// Booking is the name under which a booking system knows a right.
type Booking struct {
	Zone       ID
	ExternalID string
}

// NotFound says that there is no such booking.
func (b Booking) NotFound() error {
	return NewFault(FaultNotFound, "not_found", "no booking with this externalId in zone %s", b.Zone)
}

// Booking returns the booking of the terms. Without an external id there is none.
func (t Terms) Booking() (Booking, bool) { return Booking{t.Zone, t.ExternalID}, t.ExternalID != "" }
