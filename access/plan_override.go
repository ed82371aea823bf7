package access

import (
	"bytes"
	"slices"
)

// provisionByPerson puts a person's terms in the place of a system's.
func (p *planner) provisionByPerson(w Wish, head *Right) (*Right, error) {
	terms, err := p.generate(w, w.Terms, head)
	if err != nil {
		return nil, err
	}
	terms.Limits = head.Limits
	if head.says(terms) {
		return p.confirm(w, head), nil
	}
	override := head.editableOverride(w.HashKey)
	// An old export that a person sends does not bring back a badge that was lost since.
	if terms.Granted && override.removes(w.HashKey, terms.Credentials) {
		if w.HashKey.Message(w.Terms, p.now).repeats(override.Message) {
			return head, nil
		}
		return nil, errRemoved(head)
	}
	if w.outdatedBy(head) {
		return nil, ErrChangedLater
	}
	override.Note(w.HashKey, head.Terms, terms, p.doorsIn(terms.Zone))
	terms = p.restrict(w.HashKey, terms, override)
	return p.addOverridden(w, Right{Terms: terms, Sender: head.Sender}, override, head)
}

// addOverridden is [planner.add] for a revision that keeps an override, unless that is spent.
func (p *planner) addOverridden(w Wish, next Right, override *Override, head *Right) (*Right, error) {
	right, err := p.add(w, next, head)
	if err != nil {
		return nil, err
	}
	right.setOverride(override.unlessSpent(w.HashKey, right.Terms), override)
	return right, nil
}

func errRemoved(right *Right) error {
	return Conflict(CodeRevokedByOperator,
		"a person removed one of these credentials from this booking; a person must reinstate right %s first", right.ID)
}

// provisionOverridden merges a system's message with what people did to its booking.
func (p *planner) provisionOverridden(w Wish, head *Right, override *Override) (*Right, error) {
	if override.Erased {
		if w.Verb == Provision && head.From.Equal(w.Terms.From) && head.To.Equal(w.Terms.To) {
			return head, nil
		}
		return nil, Conflict(CodeRevokedByOperator, "the holder of this booking was erased; a person must reinstate right %s first", head.ID)
	}
	message := w.HashKey.Message(w.Terms, p.moment(w))
	if w.Verb == Provision && p.changesNothing(w, head, override, *message) {
		if override.Cancelled && !w.outdatedBy(head) {
			p.alter(head)
			head.Override = override.heardAt(message.At)
			head.Override.Cancelled = false
		}
		return p.confirm(w, head), nil
	}
	cancelledCopy := override.Cancelled && w.tiesWith(w.lastWord(head)) && message.repeats(override.Message)
	if w.outdatedBy(head) || cancelledCopy {
		return nil, ErrChangedLater
	}
	next := *override
	next.Message, next.Cancelled = message, false
	if override.Revoked && message.Granted {
		return p.keepRevoked(w, head, &next)
	}

	terms, err := p.generate(w, p.keepChanges(head, override.Message, message, w.Terms), head)
	if err != nil {
		return nil, err
	}
	switch active := head.Status == RightActive; {
	case override.Denied && active:
		terms = terms.covering(head.Terms)
	case override.Denied:
		terms.Granted = false
	case !terms.Granted && head.Granted && active:
		// What a person took from the grant is not taken from the system's denial.
		terms = terms.covering(w.Terms)
	}
	terms = p.restrict(w.HashKey, terms, &next)
	if head.Status != RightActive && len(terms.Credentials) == 0 {
		return nil, errRemoved(head)
	}
	if head.Status == RightActive && head.says(terms) {
		p.alter(head)
		head.Sender, head.ChangedAt = w.sender(), latest(head.ChangedAt, message.At)
		head.setOverride(next.unlessSpent(w.HashKey, terms), &next)
		return head, nil
	}
	return p.addOverridden(w, Right{Terms: terms, Sender: w.sender()}, &next, head)
}

// changesNothing reports whether a message repeats the last, and does not confirm a cancelled booking again.
func (p *planner) changesNothing(w Wish, head *Right, override *Override, message Message) bool {
	if override.Message == nil || override.Cancelled && (!override.Revoked || !message.Granted) {
		return false
	}
	// Deleting a user forgets their subject id, so the same holder comes back as another user.
	if w.Holder != nil && head.Status == RightRevoked && !p.Users[Reference{w.Tenant, head.User}] {
		message.User = override.Message.User
	}
	return message.repeats(override.Message)
}

// keepRevoked answers a grant for a booking that a person revoked. The system
// may have made it a denial since, which its grant then ends.
func (p *planner) keepRevoked(w Wish, head *Right, next *Override) (*Right, error) {
	if head.Status != RightActive || next.Denied {
		return nil, Conflict(CodeRevokedByOperator, "a person revoked this booking; a person must reinstate right %s first", head.ID)
	}
	p.alter(head)
	head.Override, head.ByPerson, head.ChangedAt = next, false, latest(head.ChangedAt, p.moment(w))
	p.end(head)
	return head, nil
}

// keepChanges returns the terms of a new message, with the value in force in
// each field that the system has not changed since its last one.
func (p *planner) keepChanges(head *Right, last, message *Message, terms Terms) Terms {
	if last == nil || head.Status != RightActive {
		return terms
	}
	if message.User != last.User && message.User != head.User {
		return terms // A new user inherits nothing that was added for another.
	}
	terms.User = head.User
	groupRemains := head.DoorGroup == None || p.DoorGroups[Reference{head.Zone, head.DoorGroup}]
	if message.DoorGroup == last.DoorGroup && groupRemains {
		terms.DoorGroup = head.DoorGroup
	}
	scheduleRemains := head.Schedule == None || p.Schedules[Reference{head.Zone, head.Schedule}]
	if message.Schedule == last.Schedule && scheduleRemains {
		terms.Schedule = head.Schedule
	}
	if message.Granted == last.Granted {
		terms.Granted = head.Granted
	}
	if message.Emergency == last.Emergency {
		terms.Emergency = head.Emergency
	}
	if message.From.Equal(last.From) {
		terms.From = head.From
	}
	if message.To.Equal(last.To) {
		terms.To = head.To
	}
	if message.Timezone == last.Timezone {
		terms.SourceTimezone = head.SourceTimezone
	}
	if bytes.Equal(message.Metadata, last.Metadata) {
		terms.Metadata = head.Metadata
	}
	if SameTokens(message.Credentials, last.Credentials) {
		terms.Credentials, terms.Generated = head.Credentials, head.Generated
	}
	terms.From = earliest(terms.From, terms.To)
	return terms
}

// covering returns the terms as a denial that bars at least what another does.
func (t Terms) covering(denial Terms) Terms {
	t.Granted = false
	t.From, t.To = earliest(t.From, denial.From), latest(t.To, denial.To)
	t.DoorGroup, t.Schedule = denial.DoorGroup, denial.Schedule
	if t.User != denial.User {
		return t // A right holds no other user's credentials, which erasing them would miss.
	}
	for i, c := range denial.Credentials {
		known := c.Value == toBeGenerated || slices.ContainsFunc(t.Credentials, c.Overlaps)
		if known || len(t.Credentials) == MaxCredentials {
			continue
		}
		t = t.with(c, denial.generates(i))
	}
	return t
}

// restrict takes from a grant what people have taken away. That may leave it
// no time or no credential.
func (p *planner) restrict(key HashKey, terms Terms, o *Override) Terms {
	terms.Limits = nil
	if !terms.Granted {
		return terms
	}
	terms.Emergency = terms.Emergency && !o.NoEmergency
	if !o.NotAfter.IsZero() {
		terms.To = earliest(terms.To, o.NotAfter)
	}
	terms.From = earliest(latest(terms.From, o.NotBefore), terms.To)

	all := terms
	terms.Credentials, terms.Generated = nil, 0
	for i, c := range all.Credentials {
		if !o.removes(key, []Credential{c}) {
			terms = terms.with(c, all.generates(i))
		}
	}

	var limits Limits
	switch {
	case o.Schedule == terms.Schedule, !p.Schedules[Reference{terms.Zone, o.Schedule}]:
	case terms.Schedule == None:
		terms.Schedule = o.Schedule
	default:
		limits.Schedule = o.Schedule
	}
	// A group that a person chose holds as it is, whatever doors it has been given since.
	if len(o.WithheldDoors) > 0 && o.Message != nil && terms.DoorGroup == o.Message.DoorGroup {
		doors := p.doorsIn(terms.Zone)(terms.DoorGroup)
		allowed := exceptIDs(doors, o.WithheldDoors)
		limits.WithheldDoors = exceptIDs(doors, allowed)
	}
	if limits.Schedule != None || len(limits.WithheldDoors) > 0 {
		terms.Limits = &limits
	}
	return terms
}

func (p *planner) doorsIn(zone ID) func(group ID) []ID {
	return func(group ID) []ID { return p.Doors[Reference{zone, group}] }
}
