package access

import "time"

// Verb is what a [Wish] asks for.
type Verb int

// The verbs.
const (
	// Provision creates or replaces the right of a booking.
	Provision Verb = iota
	// Create makes a right, and refuses to replace an active one.
	Create
	// ReplaceCredentials supersedes the target with other credentials.
	ReplaceCredentials
	// Revoke ends the target.
	Revoke
	// Reinstate lifts the target's [Override], and restores it if a person revoked it.
	Reinstate
	// Cancel revokes the right of the booking that the terms name.
	Cancel
	// Register asks only for the wish's Holder to exist.
	Register
)

// Wish is one requested change to rights.
type Wish struct {
	Verb    Verb
	Tenant  ID
	HashKey HashKey
	// ID is given to the new revision, if there is one.
	ID ID
	// Caller is the key or the person who asks.
	Caller   ID
	ByPerson bool
	// Terms is what to provision or create; for [ReplaceCredentials], only the credentials.
	Terms Terms
	// Keys, if set, is what [HashKey.Keys] gives for the credentials of Terms.
	Keys []ID
	// Target is the revision that the other verbs act on.
	Target *Right
	// Holder, if set, stands for Terms.User: the user who has its id, or else its
	// external subject id, or else a new one.
	Holder *User
	// CorrectsHolder lets the holder's details replace those of a user who is known.
	CorrectsHolder bool
	// AsOf, if set, is when the wish was true. A booking that has changed since is left alone.
	AsOf time.Time
	// InBatch is set for an item of a batch, and FromFile if that is an import.
	InBatch, FromFile bool
	// GuessedID is set when the external id was made up for a row of a file, and
	// no one has confirmed that the row is meant for the right that has it.
	GuessedID bool
	// HolderErased is whether the holder was erased after AsOf.
	HolderErased bool
	// SparePINs are what [Wish.DrawPINs] has drawn.
	SparePINs []Credential
}

// Check returns a [Fault] that lists everything wrong with a wish that names its zone.
func (w Wish) Check() error {
	var faults []FieldFault
	switch {
	case w.Verb == Cancel:
		return nil
	case w.Holder == nil && w.Terms.User == None:
		faults = append(faults, FieldFault{"userId", "is required, unless user is given"})
	case w.Holder != nil && w.Terms.User != None:
		faults = append(faults, FieldFault{"user", "may not be given beside userId"})
	case w.Holder != nil && w.Holder.ID == None && w.Holder.ExternalSubjectID == "":
		faults = append(faults, FieldFault{"user.externalSubjectId", "is required"})
	}
	if w.Verb != Register {
		faults = append(faults, FieldsOf("", w.Terms.Check())...)
	}
	return InvalidFields(faults)
}

// maxClockLead is how far a sender's clock may be ahead of the server's.
const maxClockLead = 5 * time.Minute

// CheckAsOf refuses an instant so far ahead that it would shut out every later message.
func CheckAsOf(asOf, now time.Time) error {
	if asOf.After(now.Add(maxClockLead)) {
		return Invalid("asOf", "is more than five minutes ahead of the server's clock; check your clock and the offset")
	}
	return nil
}

// CodeChangedLater is the code of a change that a later one has made pointless.
const CodeChangedLater = "changed_later"

// ErrChangedLater is the fate of a wish that is older than its booking's last change.
var ErrChangedLater = Conflict(CodeChangedLater, "the booking was made, changed or cancelled after asOf, and was left as it is")

// olderThan reports whether the wish says when it was true, and that is before an instant.
func (w Wish) olderThan(at time.Time) bool { return !w.AsOf.IsZero() && at.After(w.AsOf) }

// tiesWith reports whether a lone message is dated like a cancellation. With timestamps
// in whole seconds, that is true of a copy of the message that was cancelled.
func (w Wish) tiesWith(cancelled time.Time) bool {
	return !w.InBatch && !w.AsOf.IsZero() && w.AsOf.Equal(cancelled)
}

// lastWord returns the instant of a booking's last change, as far as it counts
// against the wish. A person's change does not make the system's own next message old.
func (w Wish) lastWord(head *Right) time.Time {
	if head.Override != nil && head.Override.Message != nil && !w.InBatch && !w.ByPerson {
		return head.Override.Message.At
	}
	return head.ChangedAt
}

func (w Wish) outdatedBy(head *Right) bool { return w.olderThan(w.lastWord(head)) }

// sender returns who the wish comes from, if it is taken as a booking system's.
func (w Wish) sender() Sender {
	switch {
	case w.FromFile:
		return SenderFile
	case w.ByPerson:
		return SenderPerson
	}
	return SenderKey
}

// overrides reports whether the wish is a person's change to a booking that
// something else sends. A person who sends their own booking again, or imports
// the file that it came from, is its booking system.
func (w Wish) overrides(head *Right) bool {
	return w.ByPerson && head.Status == RightActive && head.Sender != SenderPerson && head.Sender != w.sender()
}

// Reference is a zone, user or door group, with what it belongs to: a tenant,
// or for a group its zone.
type Reference struct {
	Owner, ID ID
}

// Existing is what is stored, as far as some wishes touch it.
type Existing struct {
	Zones, Users, DoorGroups, Schedules map[Reference]bool
	// Doors holds the doors of each group, and under [None] those of each zone,
	// in the zones where an [Override] may need them.
	Doors map[Reference][]ID
	// Heads holds the latest revision of each booking.
	Heads map[Booking]*Right
	// PINs holds the live grants that carry each PIN, and an empty entry for each denial or block.
	PINs map[ZoneKey][]Entry
	// Cancelled holds when a booking was cancelled that had no right yet.
	Cancelled map[Booking]time.Time
	// OldestBatch holds the earliest AsOf among each tenant's unfinished batches.
	OldestBatch map[ID]time.Time
	// Followers says where each zone's log and cabinets stand.
	Followers map[ID]Followers
	// Blocks holds the blocks under the wishes' credentials, and Suspended their users who are.
	Blocks    Blocks
	Suspended map[ID]bool
}

// Fate is what becomes of one wish.
type Fate struct {
	Right Right
	// Created is whether Right is a new revision.
	Created bool
	// Corrected is whether the details of a known user were changed.
	Corrected bool
	// Warnings say why the right does not do what was asked, although the wish succeeded.
	Warnings []Warning
	Delivery Delivery
	Err      error
}

// Warning is a stable code, with a sentence that names no person and no credential.
type Warning struct {
	Code, Detail string
}

// Outcome is what [Plan] found must be written.
type Outcome struct {
	// Fates has one entry for each wish, in order.
	Fates []Fate
	// Added are new revisions, and Altered are stored ones whose standing changed.
	Added, Altered []*Right
	// Withdrawn are stored revisions that leave their zone's state.
	Withdrawn []*Right
	// Cancelled are the bookings that were cancelled without having a right. An
	// older message may still be on its way with one.
	Cancelled []Booking
	// CancelledAt holds when each of those was.
	CancelledAt map[Booking]time.Time
	// BlockKeys extend blocks to spellings that the new revisions bring.
	BlockKeys []BlockKey
}
