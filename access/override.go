package access

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
	"time"
)

// Override is what people have done to a booking that a booking system sends.
//
// A person's restriction holds until a person hands the booking back, so each
// kind of restriction has a field here. Any other change holds until the system
// changes that same field. Those need no record of their own: the right in force
// has them, and Message shows which fields the system has changed since.
//
// It is stored as JSON, holds no credential, and is never changed in place once
// a right has it.
type Override struct {
	// Message is the system's last one. It is nil if the system has sent none.
	Message *Message `json:"message,omitempty"`
	// Cancelled is whether the system has cancelled the booking since that message.
	Cancelled bool `json:"cancelled,omitzero"`

	Revoked bool `json:"revoked,omitzero"`
	// Erased is set when the booking's user was erased.
	Erased      bool      `json:"erased,omitzero"`
	Denied      bool      `json:"denied,omitzero"`
	NoEmergency bool      `json:"noEmergency,omitzero"`
	NotBefore   time.Time `json:"notBefore,omitzero"`
	NotAfter    time.Time `json:"notAfter,omitzero"`
	// Schedule has to cover the time, whatever schedule the system names.
	Schedule      ID   `json:"schedule,omitzero"`
	WithheldDoors []ID `json:"withheldDoors,omitempty"`
	// Removed are credentials that may not come back through provisioning.
	Removed []Token `json:"removed,omitempty"`
}

// Message is the terms that a booking system sent, with hashes in place of
// what is personal. It is stored as JSON.
type Message struct {
	// At is the moment that it speaks for.
	At          time.Time `json:"at"`
	User        ID        `json:"user"`
	DoorGroup   ID        `json:"doorGroup,omitzero"`
	Schedule    ID        `json:"schedule,omitzero"`
	Granted     bool      `json:"granted"`
	Emergency   bool      `json:"emergency,omitzero"`
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
	Timezone    string    `json:"timezone,omitzero"`
	Metadata    []byte    `json:"metadataHash"`
	Credentials []Token   `json:"credentials"`
}

// Message returns some terms as a booking system's message.
func (k HashKey) Message(t Terms, at time.Time) *Message {
	metadata := sha256.Sum256([]byte(t.Metadata))
	return &Message{
		At:          at,
		User:        t.User,
		DoorGroup:   t.DoorGroup,
		Schedule:    t.Schedule,
		Granted:     t.Granted,
		Emergency:   t.Emergency,
		From:        t.From,
		To:          t.To,
		Timezone:    t.SourceTimezone,
		Metadata:    metadata[:],
		Credentials: k.Tokens(t.asSent()),
	}
}

// repeats reports whether two messages say the same, whenever they were sent.
func (m *Message) repeats(other *Message) bool {
	return other != nil && m.User == other.User && m.DoorGroup == other.DoorGroup && m.Schedule == other.Schedule &&
		m.Granted == other.Granted && m.Emergency == other.Emergency && m.From.Equal(other.From) && m.To.Equal(other.To) &&
		m.Timezone == other.Timezone && bytes.Equal(m.Metadata, other.Metadata) && SameTokens(m.Credentials, other.Credentials)
}

// LastMessage returns what the booking's system last sent, or nil if that is not known.
func (r *Right) LastMessage(key HashKey) *Message {
	if r.Override != nil {
		return r.Override.Message
	}
	return key.Message(r.Terms, r.ChangedAt)
}

// setOverride gives the right what is left of an override. If that is nothing,
// people's changes no longer date the booking, and its system's last message does.
func (r *Right) setOverride(left, whole *Override) {
	r.Override = left
	if left == nil && whole != nil && whole.Message != nil {
		r.ChangedAt = whole.Message.At
	}
}

// editableOverride returns a copy of the right's override, or a new one.
func (r *Right) editableOverride(key HashKey) *Override {
	if r.Override != nil {
		return new(*r.Override)
	}
	return &Override{Message: r.LastMessage(key)}
}

// overrideFacing returns the override that a system's wish meets, or nil. A
// denial that a person made before any system sent the booking is one too.
func (r *Right) overrideFacing(w Wish) *Override {
	if r.Sender != SenderPerson || w.sender() == SenderPerson || r.Granted || r.Status != RightActive {
		return r.Override
	}
	override := r.editableOverride(w.HashKey)
	override.Message, override.Denied = nil, true
	return override
}

// heardAt returns a copy whose message was repeated at a later moment.
func (o *Override) heardAt(moment time.Time) *Override {
	if o == nil {
		return nil
	}
	heard := *o
	if o.Message != nil {
		heard.Message = new(*o.Message)
		heard.Message.At = latest(o.Message.At, moment)
	}
	return &heard
}

// afterCancellation returns what is left once the system has cancelled the booking: the restrictions.
func (o *Override) afterCancellation(moment time.Time) *Override {
	if o == nil || !o.restricts() {
		return nil
	}
	left := o.heardAt(moment)
	left.Cancelled = true
	return left
}

func (o *Override) restricts() bool {
	return o.Revoked || o.Erased || o.Denied || o.NoEmergency || !o.NotBefore.IsZero() || !o.NotAfter.IsZero() ||
		o.Schedule != None || len(o.WithheldDoors) > 0 || len(o.Removed) > 0
}

// unlessSpent returns nil once nothing that a person did is left in some terms or could act later.
func (o *Override) unlessSpent(key HashKey, terms Terms) *Override {
	if !o.restricts() && key.Message(terms, time.Time{}).repeats(o.Message) {
		return nil
	}
	return o
}

// removes reports whether a person has taken away one of some credentials.
func (o *Override) removes(key HashKey, credentials []Credential) bool {
	return len(o.Removed) > 0 && TokensOverlap(key.Tokens(credentials), o.Removed)
}

// Note records the restrictions in a person's change of a right, and lifts those
// that the change undoes. doors gives the doors of a group, or of the zone for [None].
func (o *Override) Note(key HashKey, before, after Terms, doors func(group ID) []ID) {
	o.noteCredentials(key, before, after)
	if !after.Granted {
		sameReach := after.DoorGroup == before.DoorGroup && after.Schedule == before.Schedule
		longer := after.From.Before(before.From) || after.To.After(before.To)
		o.Denied = o.Denied || before.Granted || longer || !sameReach
		return
	}
	sent := o.Message
	if sent == nil {
		sent = key.Message(after, time.Time{})
	}
	if !before.Granted { // The reach of a denial says nothing of what is taken from the grant.
		before.Window = Window{From: sent.From, To: sent.To}
		before.DoorGroup, before.Schedule, before.Emergency = sent.DoorGroup, sent.Schedule, sent.Emergency
	}
	o.Denied, o.Revoked = false, false
	o.NoEmergency = !after.Emergency && (o.NoEmergency || before.Emergency)
	o.noteWindow(before.Window, after.Window, sent)

	switch after.Schedule {
	case before.Schedule:
	case sent.Schedule:
		o.Schedule = None
	default:
		o.Schedule = after.Schedule
	}
	switch after.DoorGroup {
	case before.DoorGroup:
	case sent.DoorGroup:
		o.WithheldDoors = nil
	default:
		had := slices.Concat(o.WithheldDoors, exceptIDs(doors(before.DoorGroup), o.WithheldDoors))
		o.WithheldDoors = exceptIDs(had, doors(after.DoorGroup))
	}
}

// noteWindow takes a return to the system's own time as no restriction.
func (o *Override) noteWindow(before, after Window, sent *Message) {
	switch {
	case after.To.Before(sent.To), after.To.Before(before.To) && !after.To.Equal(sent.To):
		o.NotAfter = after.To
	case after.To.After(o.NotAfter):
		o.NotAfter = time.Time{}
	}
	switch {
	case after.From.After(sent.From), after.From.After(before.From) && !after.From.Equal(sent.From):
		o.NotBefore = after.From
	case after.From.Before(o.NotBefore):
		o.NotBefore = time.Time{}
	}
}

// noteCredentials records what was taken from a grant, or that a denial bars more.
func (o *Override) noteCredentials(key HashKey, before, after Terms) {
	if !after.Granted {
		o.Denied = o.Denied || len(without(after.Credentials, before.Credentials)) > 0
		return
	}
	had := slices.Concat(o.Removed, exceptTokens(key.Tokens(before.Credentials), o.Removed))
	o.Removed = exceptTokens(had, key.Tokens(after.Credentials))
}

func exceptIDs(ids, others []ID) []ID {
	excluded := make(map[ID]bool, len(others))
	for _, id := range others {
		excluded[id] = true
	}
	var rest []ID
	for _, id := range ids {
		if !excluded[id] {
			rest = append(rest, id)
		}
	}
	return rest
}

// The codes for a booking that a person has overridden.
const (
	CodeRevokedByOperator = "revoked_by_operator"
	CodeChangedByOperator = "changed_by_operator"
)

// warnings tells the sender of a wish how the right in force differs from it.
func (o *Override) warnings(w Wish, right *Right) []Warning {
	const handBack = "; a person can hand the booking back by reinstating it"
	inForce, asked := w.HashKey.Message(right.Terms, time.Time{}), w.HashKey.Message(w.Terms, time.Time{})
	switch {
	case o.Erased:
		return []Warning{{CodeRevokedByOperator, "the holder of this booking was erased" + handBack}}
	case right.Status != RightActive:
		return []Warning{{CodeRevokedByOperator, "a person revoked this booking" + handBack}}
	case inForce.Granted != asked.Granted && o.Denied:
		return []Warning{{CodeChangedByOperator, "a person turned this booking into a denial" + handBack}}
	case inForce.repeats(asked) && right.Limits == nil:
		return nil
	}
	return []Warning{{CodeChangedByOperator, "a person changed this booking's " + differences(inForce, asked, right.Limits) + handBack}}
}

// differences names the fields of the API in which two messages differ.
func differences(a, b *Message, limits *Limits) string {
	if limits == nil {
		limits = &Limits{}
	}
	var names []string
	for _, field := range []struct {
		name    string
		differs bool
	}{
		{"userId", a.User != b.User},
		{"granted", a.Granted != b.Granted},
		{"validFrom", !a.From.Equal(b.From)},
		{"validTo", !a.To.Equal(b.To)},
		{"doorGroupId", a.DoorGroup != b.DoorGroup || len(limits.WithheldDoors) > 0},
		{"scheduleId", a.Schedule != b.Schedule || limits.Schedule != None},
		{"credentials", !SameTokens(a.Credentials, b.Credentials)},
		{"emergency", a.Emergency != b.Emergency},
		{"sourceTimezone", a.Timezone != b.Timezone},
		{"metadata", !bytes.Equal(a.Metadata, b.Metadata)},
	} {
		if field.differs {
			names = append(names, field.name)
		}
	}
	return strings.Join(names, ", ")
}
