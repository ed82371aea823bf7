package access

import (
	"cmp"
	"slices"
	"time"
)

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
	// Reinstate lifts the target's [Hold], and restores it if a person revoked it.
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
	ID       ID
	ByPerson bool
	// Terms is what to provision or create; for [ReplaceCredentials], only the credentials.
	Terms Terms
	// Target is the revision that the other verbs act on.
	Target *Right
	// Holder, if set, stands for Terms.User: the user who has its external subject id, or else a new one.
	Holder *User
	// AsOf, if set, is when the wish was true. A booking that has changed since is left alone.
	AsOf time.Time
	// HolderErased is whether the holder was erased after AsOf.
	HolderErased bool
	// GuessedID is set when the external id was made up for a row of a file, which
	// may then have nothing to do with the right that has it.
	GuessedID bool
	// SparePINs are what [Wish.DrawPINs] has drawn.
	SparePINs []Credential
}

// Reference is a zone, user or door group, with what it belongs to: a tenant,
// or for a group its zone.
type Reference struct {
	Owner, ID ID
}

// PINKey names one PIN in one zone.
type PINKey struct {
	Zone ID
	Key  LookupKey
}

// PINs returns the keys of the PINs among some credentials.
func (k HashKey) PINs(zone ID, credentials []Credential) (keys []PINKey) {
	for _, c := range credentials {
		if c.IsPIN() {
			keys = append(keys, PINKey{zone, k.Lookup(c.Normal())})
		}
	}
	return keys
}

// Existing is what is stored, as far as some wishes touch it.
type Existing struct {
	Zones, Users, DoorGroups, Schedules map[Reference]bool
	// Heads holds the latest revision of each booking.
	Heads map[Booking]*Right
	// PINs holds the live grants that carry each PIN, and an empty entry for each denial or block.
	PINs map[PINKey][]Entry
	// Cancelled holds when a booking was cancelled that had no right yet.
	Cancelled map[Booking]time.Time
	// Followers says where each zone's log and cabinets stand.
	Followers map[ID]Followers
}

// Fate is what becomes of one wish.
type Fate struct {
	Right Right
	// Created is whether Right is a new revision.
	Created  bool
	Delivery Delivery
	Err      error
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
	// older batch may still be on its way with one.
	Cancelled []Booking
}

// Plan works out the fate of each wish. It takes over existing and the wishes'
// targets, and changes them to match.
func Plan(existing Existing, wishes []Wish, now time.Time) Outcome {
	p := planner{Existing: existing, now: now, touched: map[ID]*Right{}, added: map[ID]bool{}}
	p.Fates = make([]Fate, len(wishes))
	for i, wish := range wishes {
		before := len(p.Added)
		right, err := p.fulfil(wish)
		if p.Fates[i].Err = err; err == nil {
			p.Fates[i].Right, p.Fates[i].Created = *right, len(p.Added) > before
			p.Fates[i].Delivery = p.Followers[right.Zone].Delivery(right.Revision)
		}
	}
	return p.Outcome
}

type planner struct {
	Existing
	Outcome
	now time.Time
	// touched holds what is already in Added or Altered.
	touched map[ID]*Right
	added   map[ID]bool
}

func (p *planner) fulfil(w Wish) (*Right, error) {
	if w.Target != nil {
		w.Target = cmp.Or(p.touched[w.Target.ID], w.Target)
	}
	if w.HolderErased {
		return nil, ErrChangedLater
	}
	switch w.Verb {
	case ReplaceCredentials:
		return p.replaceCredentials(w)
	case Revoke:
		return p.revoke(w), nil
	case Reinstate:
		return p.reinstate(w)
	case Cancel:
		return p.cancel(w)
	case Register:
		return &Right{Terms: w.Terms}, nil
	default:
		return p.provision(w)
	}
}

func (p *planner) provision(w Wish) (*Right, error) {
	if !p.Zones[Reference{w.Tenant, w.Terms.Zone}] {
		return nil, NotFound("zone", w.Terms.Zone)
	}
	booking, _ := w.Terms.Booking()
	head := p.Heads[booking]
	sent := w.Terms.Credentials
	var err error
	if w.Terms, err = p.generate(w, head); err != nil {
		return nil, err
	}
	if head == nil {
		if !w.AsOf.IsZero() && p.Existing.Cancelled[booking].After(w.AsOf) {
			return nil, ErrChangedLater
		}
		return p.add(w, w.Terms, nil, nil)
	}
	if head.Status == RightActive {
		if w.Verb == Create {
			return nil, Conflict("external_id_in_use", "right %s already has this externalId in this zone; provision it to replace it", head.ID)
		}
		if head.says(w.Terms) {
			return head, nil
		}
	}
	if w.isStale(head) {
		return nil, ErrChangedLater
	}
	terms, hold := w.Terms, (*Hold)(nil)
	if held := head.Hold; held != nil {
		wanted := w.HashKey.Tokens(sent)
		removal := head.refuseRemoved(w.HashKey, terms.Credentials)
		// A person who sends what the booking system did means to go back to it.
		resent := sameTokens(wanted, held.Sent) && (!w.ByPerson || head.Status != RightActive || removal != nil)
		content := terms.essence()
		// Deleting a user forgets their subject id, so the same holder comes back as another user.
		if w.Holder != nil && head.Status == RightRevoked && !p.Users[Reference{w.Tenant, head.User}] {
			content.user = head.User
		}
		unchanged := resent && slices.Equal(held.SentTerms, content.digest()) || held.Sent != nil && head.says(terms)
		switch {
		case w.Verb == Provision && (unchanged || held.Erased && head.From.Equal(terms.From) && head.To.Equal(terms.To)):
			return head, nil
		case held.Erased:
			return nil, Conflict("revoked_by_operator", "the holder of this booking was erased; a person must reinstate right %s first", head.ID)
		case removal != nil:
			return nil, removal
		case resent && head.Status == RightActive && terms.User == head.User:
			// A stay that is extended keeps the badge that a person added to it.
			hold = &Hold{SentTerms: terms.essence().digest(), Sent: wanted, Removed: held.Removed}
			terms.Credentials, terms.Generated = head.Credentials, head.Generated
		default:
			hold = held.removalsOnly()
		}
	}
	if w.GuessedID && head.Status == RightActive && head.To.After(p.now) && !head.resembles(terms) {
		return nil, Conflict("another_right",
			"the row would replace right %s, and seems to be another; give it a new externalId to have both, or that right's to replace it", head.ID)
	}
	if w.ByPerson && head.Status == RightActive && (!head.ByPerson || head.Hold != nil) {
		hold = overrule(w.HashKey, head, terms.Credentials)
	}
	return p.add(w, terms, head, hold)
}

// ErrChangedLater is the fate of a wish that is older than its booking's last change.
var ErrChangedLater = Conflict("changed_later", "the booking was made, changed or cancelled after asOf, and was left as it is")

func (w Wish) isStale(head *Right) bool { return !w.AsOf.IsZero() && head.ChangedAt.After(w.AsOf) }

// moment is the instant that a wish speaks for.
func (p *planner) moment(w Wish) time.Time {
	if w.AsOf.IsZero() {
		return p.now
	}
	return w.AsOf
}

func (p *planner) cancel(w Wish) (*Right, error) {
	booking, _ := w.Terms.Booking()
	switch w.Target = p.Heads[booking]; {
	case !p.Zones[Reference{w.Tenant, booking.Zone}]:
		return nil, NotFound("zone", booking.Zone)
	case w.Target == nil:
		p.Outcome.Cancelled, p.Existing.Cancelled[booking] = append(p.Outcome.Cancelled, booking), p.now
		return nil, booking.NotFound()
	case w.isStale(w.Target):
		return nil, ErrChangedLater
	}
	return p.revoke(w), nil
}

// says reports whether the right has the same content as the terms.
func (r *Right) says(t Terms) bool {
	return r.essence() == t.essence() && SameCredentials(r.Credentials, t.Credentials)
}

// resembles reports whether the terms keep one of the right's credentials, or
// only swap one for another of its type.
func (r *Right) resembles(t Terms) bool {
	if len(without(r.Credentials, t.Credentials)) < len(r.Credentials) {
		return true
	}
	return r.essence() == t.essence() && slices.ContainsFunc(r.Credentials, func(old Credential) bool {
		return slices.ContainsFunc(t.Credentials, func(c Credential) bool { return fold(c.Type) == fold(old.Type) })
	})
}

func (p *planner) replaceCredentials(w Wish) (*Right, error) {
	old := w.Target
	if old.Status != RightActive {
		return nil, Conflict("already_"+string(old.Status), "right %s is already %s", old.ID, old.Status)
	}
	terms, hold := old.Terms, old.Hold.removalsOnly()
	terms.Credentials, terms.Generated = w.Terms.Credentials, w.Terms.Generated
	w.Terms = terms
	terms, err := p.generate(w, nil)
	if err != nil {
		return nil, err
	}
	if w.ByPerson {
		hold = overrule(w.HashKey, old, terms.Credentials)
	} else if err := old.refuseRemoved(w.HashKey, terms.Credentials); err != nil {
		return nil, err
	}
	return p.add(w, terms, old, hold)
}

// refuseRemoved returns a [Fault] if a person has taken one of some credentials from the right's booking.
func (r *Right) refuseRemoved(key HashKey, credentials []Credential) error {
	if r.Hold == nil || len(except(key.Tokens(credentials), r.Hold.Removed)) == len(credentials) {
		return nil
	}
	return Conflict("revoked_by_operator", "a person removed one of these credentials from this booking; a person must reinstate right %s first", r.ID)
}

func (p *planner) revoke(w Wish) *Right {
	right := w.Target
	if right.Status == RightActive {
		p.alter(right)
		right.Status, right.RevokedAt, right.ChangedAt, right.ByPerson = RightRevoked, &p.now, p.moment(w), w.ByPerson
		if !w.ByPerson {
			right.Hold = right.Hold.removalsOnly()
		}
		p.withdraw(right)
	} else if w.AsOf.IsZero() {
		// Cancelling again counts as a change, so that no older batch revives it.
		p.alter(right)
		right.ChangedAt = p.now
	}
	// A person's word also counts on what the booking system has cancelled already.
	if booking, _ := right.Booking(); w.ByPerson && right.User != None && p.Heads[booking] != nil && p.Heads[booking].ID == right.ID {
		p.alter(right)
		right.Hold = overrule(w.HashKey, right, nil)
	}
	return right
}

func (p *planner) reinstate(w Wish) (*Right, error) {
	right := w.Target
	if right.Status == RightRevoked && right.ByPerson && p.Users[Reference{w.Tenant, right.User}] {
		w.ByPerson = false // The booking is its system's again.
		return p.add(w, right.Terms, right, nil)
	}
	if right.Hold == nil {
		if right.Status == RightActive {
			return right, nil
		}
		return nil, Conflict("nothing_to_reinstate", "right %s was not ended by a person, or its user is gone; provision it again", right.ID)
	}
	p.alter(right)
	right.Hold = nil
	return right, nil
}

// overrule returns the hold for a person's giving a booking other credentials, or none.
func overrule(key HashKey, old *Right, credentials []Credential) *Hold {
	if _, booked := old.Booking(); !booked {
		return nil
	}
	had := key.Tokens(old.Credentials)
	hold := Hold{SentTerms: old.essence().digest(), Sent: key.Tokens(old.asSent())}
	if before := old.Hold; before != nil {
		had = append(except(before.Removed, had), had...)
		if before.Sent != nil {
			hold.SentTerms, hold.Sent = before.SentTerms, before.Sent
		}
	}
	hold.Removed = except(had, key.Tokens(credentials))
	return &hold
}

// removalsOnly is what is left of a hold once the booking system has moved on.
func (h *Hold) removalsOnly() *Hold {
	if h == nil || len(h.Removed) == 0 {
		return nil
	}
	return &Hold{Removed: h.Removed}
}

// add makes the revision that follows previous, which is nil for a first one.
func (p *planner) add(w Wish, terms Terms, previous *Right, hold *Hold) (*Right, error) {
	if !p.Users[Reference{w.Tenant, terms.User}] {
		return nil, NotFound("user", terms.User)
	}
	if terms.DoorGroup != None && !p.DoorGroups[Reference{terms.Zone, terms.DoorGroup}] {
		return nil, NewFault(FaultNotFound, "not_found", "no door group %s in zone %s", terms.DoorGroup, terms.Zone)
	}
	if terms.Schedule != None && !p.Schedules[Reference{terms.Zone, terms.Schedule}] {
		return nil, NewFault(FaultNotFound, "not_found", "no schedule %s in zone %s", terms.Schedule, terms.Zone)
	}
	var pins []PINKey
	if terms.Granted {
		pins = w.HashKey.PINs(terms.Zone, terms.Credentials)
	}
	if slices.ContainsFunc(pins, func(pin PINKey) bool { return p.taken(pin, terms, previous) }) {
		return nil, Conflict("credential_in_use", "another user holds this PIN in this zone at an overlapping time")
	}

	right := &Right{
		ID: w.ID, Tenant: w.Tenant, Terms: terms, Respelled: Respelled(terms.Credentials), Status: RightActive, Generation: 1,
		Live: true, ByPerson: w.ByPerson, Hold: hold, Revision: p.Followers[terms.Zone].Head + 1, ChangedAt: p.moment(w), CreatedAt: p.now,
	}
	if previous != nil {
		right.Generation = previous.Generation + 1
		// What its own system cancelled is over. Otherwise that system may hold
		// only the first id, which has to lead here.
		if previous.Status == RightActive || previous.ByPerson {
			p.alter(previous)
			previous.SupersededBy, right.Supersedes = right.ID, previous.ID
		}
		if previous.Status == RightActive {
			previous.Status = RightSuperseded
			p.withdraw(previous)
		}
		if previous.Hold != nil {
			p.alter(previous)
			previous.Hold = nil
		}
	}
	p.Added, p.touched[right.ID], p.added[right.ID] = append(p.Added, right), right, true
	if booking, booked := terms.Booking(); booked {
		p.Heads[booking] = right
	}
	for _, pin := range pins {
		p.PINs[pin] = append(p.PINs[pin], Entry{Right: right.ID, User: terms.User, Window: terms.Window})
	}
	return right, nil
}

func (p *planner) taken(pin PINKey, terms Terms, replaced *Right) bool {
	return slices.ContainsFunc(p.PINs[pin], func(e Entry) bool {
		if now := p.touched[e.Right]; now != nil && !now.Live || replaced != nil && replaced.ID == e.Right {
			return false
		}
		return e.User != terms.User && e.Window.Overlaps(terms.Window)
	})
}

// alter notes that a revision is about to change.
func (p *planner) alter(right *Right) {
	if p.touched[right.ID] != nil {
		return
	}
	p.Altered, p.touched[right.ID] = append(p.Altered, right), right
	if booking, _ := right.Booking(); p.Heads[booking] != nil && p.Heads[booking].ID == right.ID {
		p.Heads[booking] = right
	}
}

func (p *planner) withdraw(right *Right) {
	if right.Live && !p.added[right.ID] {
		p.Withdrawn, right.Revision = append(p.Withdrawn, right), p.Followers[right.Zone].Head+1
	}
	// One that no cabinet was ever told of makes no revision, unless it replaced one that was.
	if p.added[right.ID] && right.Status == RightRevoked && right.Supersedes == None {
		right.Revision = 0
	}
	right.Live = false
}
