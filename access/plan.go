package access

import (
	"cmp"
	"slices"
	"time"
)

// Plan works out the fate of each wish, as if they had come one by one. It takes
// over existing and the wishes' targets, and changes them to match.
func Plan(existing Existing, wishes []Wish, now time.Time) Outcome {
	return newPlanner(existing, now).run(wishes)
}

type planner struct {
	Existing
	out Outcome
	now time.Time
	// touched holds what is already in Added or Altered.
	touched map[ID]*Right
	added   map[ID]bool
	// leaving and reliedOn are those of [PlanSet].
	leaving  map[ID]bool
	reliedOn map[ID][]ID
}

func newPlanner(existing Existing, now time.Time) *planner {
	return &planner{Existing: existing, now: now, touched: map[ID]*Right{}, added: map[ID]bool{}}
}

func (p *planner) run(wishes []Wish) Outcome {
	p.out.Fates = make([]Fate, len(wishes))
	p.out.CancelledAt = p.Cancelled
	for i, wish := range wishes {
		before := len(p.out.Added)
		right, err := p.fulfil(wish)
		if err != nil {
			p.out.Fates[i].Err = err
			continue
		}
		p.out.Fates[i] = Fate{
			Right:    *right,
			Created:  len(p.out.Added) > before,
			Warnings: p.warnings(wish, right),
			Delivery: p.Followers[right.Zone].Delivery(right.Revision),
		}
	}
	return p.out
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
	if head == nil {
		if cancelled := p.Cancelled[booking]; w.olderThan(cancelled) || w.tiesWith(cancelled) {
			return nil, ErrChangedLater
		}
		return p.replace(w, nil)
	}
	if w.Verb == Create && head.Status == RightActive {
		return nil, Conflict("external_id_in_use", "right %s already has this externalId in this zone; provision it to replace it", head.ID)
	}
	// An old item of a batch that says what is in force is unchanged, and not skipped.
	if w.outdatedBy(head) && !w.InBatch {
		return nil, ErrChangedLater
	}
	if w.GuessedID {
		if err := p.refuseAnotherRight(w, head); err != nil {
			return nil, err
		}
	}
	if w.overrides(head) {
		return p.provisionByPerson(w, head)
	}
	if override := head.overrideFacing(w); override != nil {
		return p.provisionOverridden(w, head, override)
	}
	return p.replace(w, head)
}

// refuseAnotherRight keeps a row from replacing a current right that may have come from another file.
func (p *planner) refuseAnotherRight(w Wish, head *Right) error {
	last := head.LastMessage(w.HashKey)
	if head.Status != RightActive || !head.To.After(p.now) || last == nil {
		return nil
	}
	var difference string
	switch tokens := w.HashKey.Tokens(w.Terms.Credentials); {
	case last.DoorGroup != w.Terms.DoorGroup:
		difference = "is for other doors"
	case last.Granted != w.Terms.Granted && (!last.From.Equal(w.Terms.From) || !last.To.Equal(w.Terms.To)):
		difference = "says the opposite, for other dates"
	case !TokensOverlap(tokens, slices.Concat(last.Credentials, w.HashKey.Tokens(head.Credentials))):
		difference = "has other credentials"
	default:
		return nil
	}
	return AnotherRight(head.ID, difference)
}

// AnotherRight is the fault of a row that may not be meant for the right which it would replace.
func AnotherRight(right ID, difference string) error {
	return Conflict("another_right",
		"the row would replace right %s, which %s; import with confirm=true to replace it, or give the row an externalId of its own to have both",
		right, difference)
}

// replace puts a message in force as it is. head is nil for a new booking.
func (p *planner) replace(w Wish, head *Right) (*Right, error) {
	terms, err := p.generate(w, w.Terms, head)
	if err != nil {
		return nil, err
	}
	if head != nil && head.Status == RightActive && head.says(terms) {
		return p.confirm(w, head), nil
	}
	if head != nil && w.outdatedBy(head) {
		return nil, ErrChangedLater
	}
	if head != nil && w.tiesWith(head.ChangedAt) && head.says(terms) {
		return nil, ErrChangedLater
	}
	return p.add(w, Right{Terms: terms, Sender: w.sender()}, head)
}

// confirm answers a message that changes nothing. Where an older message may
// still follow, the booking notes that it has been spoken of since.
func (p *planner) confirm(w Wish, head *Right) *Right {
	moment := p.moment(w)
	oldestBatch, batchWaits := p.OldestBatch[w.Tenant]
	olderMayFollow := !w.AsOf.IsZero() && !w.InBatch || batchWaits && oldestBatch.Before(moment)
	if olderMayFollow && moment.After(w.lastWord(head)) {
		p.alter(head)
		head.ChangedAt = latest(head.ChangedAt, moment)
		if !w.overrides(head) {
			head.Override = head.Override.heardAt(moment)
		}
	}
	// From now on a person's change to it is an override.
	if head.Sender != SenderKey && w.sender() == SenderKey {
		p.alter(head)
		head.Sender = SenderKey
	}
	return head
}

// moment is the instant that a wish speaks for.
func (p *planner) moment(w Wish) time.Time {
	if w.AsOf.IsZero() {
		return p.now
	}
	return w.AsOf
}

func (p *planner) cancel(w Wish) (*Right, error) {
	booking, _ := w.Terms.Booking()
	if !p.Zones[Reference{w.Tenant, booking.Zone}] {
		return nil, NotFound("zone", booking.Zone)
	}
	head := p.Heads[booking]
	if head == nil {
		p.out.Cancelled = append(p.out.Cancelled, booking)
		p.Cancelled[booking] = latest(p.Cancelled[booking], p.moment(w))
		return nil, booking.NotFound()
	}
	if w.outdatedBy(head) {
		return nil, ErrChangedLater
	}
	w.Target = head
	// What a set leaves out is its booking system's word, whoever's token it came with.
	w.ByPerson = w.ByPerson && (!w.InBatch || w.overrides(head))
	return p.revoke(w), nil
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (p *planner) replaceCredentials(w Wish) (*Right, error) {
	old := w.Target
	if old.Status != RightActive {
		return nil, Conflict("already_"+string(old.Status), "right %s is already %s", old.ID, old.Status)
	}
	asked := old.Terms
	asked.Credentials, asked.Generated = w.Terms.Credentials, w.Terms.Generated
	terms, err := p.generate(w, asked, nil)
	if err != nil {
		return nil, err
	}
	next := Right{Terms: terms, Sender: old.Sender}
	_, booked := old.Booking()
	switch {
	case w.ByPerson && booked:
		next.Override = old.editableOverride(w.HashKey)
		next.Override.noteCredentials(w.HashKey, old.Terms, terms)
	case old.Override != nil:
		if old.Override.removes(w.HashKey, terms.Credentials) {
			return nil, errRemoved(old)
		}
		next.Override = old.Override.heardAt(p.now)
		if next.Override.Message != nil {
			next.Override.Message.Credentials = w.HashKey.Tokens(asked.Credentials)
		}
		if next.Override.Denied {
			next.Terms = terms.covering(old.Terms)
		}
	}
	return p.add(w, next, old)
}

func (p *planner) revoke(w Wish) *Right {
	right := w.Target
	p.alter(right)
	wasActive := right.Status == RightActive
	booking, _ := right.Booking()
	isHead := p.Heads[booking] != nil && p.Heads[booking].ID == right.ID
	switch {
	case w.ByPerson && isHead && right.User != None:
		// A person's word also counts on what the booking system has cancelled already.
		cancelled := !wasActive && right.Override == nil
		override := right.editableOverride(w.HashKey)
		override.Cancelled = override.Cancelled || cancelled
		override.Revoked = override.Revoked || override.Denied || right.Granted
		right.Override = override
	case !w.ByPerson:
		right.setOverride(right.Override.afterCancellation(p.moment(w)), right.Override)
	}
	// Cancelling again counts as a change, so that no older message revives it.
	right.ChangedAt = latest(right.ChangedAt, p.moment(w))
	if wasActive {
		right.ByPerson = w.ByPerson
		p.end(right)
	}
	return right
}

// end revokes an active right that [planner.alter] has noted.
func (p *planner) end(right *Right) {
	right.Status, right.RevokedAt = RightRevoked, &p.now
	p.withdraw(right)
}

func (p *planner) reinstate(w Wish) (*Right, error) {
	right := w.Target
	cancelled := right.Override != nil && right.Override.Cancelled
	if right.Status == RightRevoked && right.ByPerson && !cancelled && p.Users[Reference{w.Tenant, right.User}] {
		w.ByPerson = false // The booking is its system's again.
		return p.add(w, Right{Terms: right.Terms, Sender: right.Sender}, right)
	}
	if right.Override == nil && right.Status != RightActive {
		return nil, Conflict("nothing_to_reinstate", "right %s was not ended by a person, or its user is gone; provision it again", right.ID)
	}
	p.alter(right)
	right.setOverride(nil, right.Override)
	if right.Sender == SenderPerson && !right.Granted {
		right.Sender = SenderKey // Or the denial would still hold against a key.
	}
	return right, nil
}

// add makes the revision that follows previous, which is nil for a first one.
// next has its terms, its sender and its override.
func (p *planner) add(w Wish, next Right, previous *Right) (*Right, error) {
	if err := p.checkReferences(w.Tenant, next.Terms); err != nil {
		return nil, err
	}
	pins, err := p.claimPINs(w.HashKey, next.Terms, previous)
	if err != nil {
		return nil, err
	}

	right := &next
	right.ID, right.Tenant = w.ID, w.Tenant
	right.Respelled = Respelled(right.Credentials)
	right.Status, right.ByPerson = RightActive, w.ByPerson
	// Cabinets of 0.1.0 let out any ended grant that they hold, so they are not sent one that is past its overstay.
	right.Live = p.now.Sub(right.To) < MaxOverstay
	right.Generation = 1
	right.Revision = p.Followers[right.Zone].Head + 1
	right.ChangedAt, right.CreatedAt = p.moment(w), p.now
	if previous != nil {
		p.succeed(previous, right)
	}
	if !right.Live || len(right.Credentials) == 0 {
		right.Revision = p.lastHeardOf(previous)
	}
	p.out.Added = append(p.out.Added, right)
	p.touched[right.ID], p.added[right.ID] = right, true
	if booking, booked := right.Booking(); booked {
		p.Heads[booking] = right
	}
	for _, pin := range pins {
		p.PINs[pin] = append(p.PINs[pin], Entry{Right: right.ID, User: right.User, Window: right.Window})
	}
	p.out.BlockKeys = append(p.out.BlockKeys, p.Blocks.Extend(w.HashKey, right.Credentials)...)
	// What the booking had already may have opened beside a block of 0.1.0, and goes on doing so.
	brought := right.Credentials
	if previous != nil && previous.Live && len(p.Blocks) > 0 {
		brought = without(brought, previous.Credentials)
	}
	if right.To.After(p.now) {
		p.out.BlockKeys = append(p.out.BlockKeys, p.Blocks.Spread(w.HashKey, brought)...)
	}
	return right, nil
}

// lastHeardOf returns the revision that tells cabinets of the end of a right, or 0 if they never knew it.
func (p *planner) lastHeardOf(previous *Right) int64 {
	if previous == nil || p.added[previous.ID] && previous.Supersedes == None {
		return 0
	}
	return previous.Revision
}

func (p *planner) checkReferences(tenant ID, terms Terms) error {
	if !p.Users[Reference{tenant, terms.User}] {
		return NotFound("user", terms.User)
	}
	if terms.DoorGroup != None && !p.DoorGroups[Reference{terms.Zone, terms.DoorGroup}] {
		return NewFault(FaultNotFound, "not_found", "no door group %s in zone %s", terms.DoorGroup, terms.Zone)
	}
	for _, schedule := range terms.Schedules() {
		if !p.Schedules[Reference{terms.Zone, schedule}] {
			return NewFault(FaultNotFound, "not_found", "no schedule %s in zone %s", schedule, terms.Zone)
		}
	}
	return nil
}

// succeed puts a new revision in the place of the one before.
func (p *planner) succeed(previous, right *Right) {
	right.Generation = previous.Generation + 1
	right.ChangedAt = latest(right.ChangedAt, previous.ChangedAt)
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
	if previous.Override != nil {
		p.alter(previous)
		previous.Override = nil
	}
}

// alter notes that a revision is about to change.
func (p *planner) alter(right *Right) {
	if p.touched[right.ID] != nil {
		return
	}
	p.out.Altered = append(p.out.Altered, right)
	p.touched[right.ID] = right
	booking, _ := right.Booking()
	if head := p.Heads[booking]; head != nil && head.ID == right.ID {
		p.Heads[booking] = right
	}
}

func (p *planner) withdraw(right *Right) {
	if right.Live && !p.added[right.ID] && len(right.Credentials) > 0 {
		p.out.Withdrawn = append(p.out.Withdrawn, right)
		right.Revision = p.Followers[right.Zone].Head + 1
	}
	// One that no cabinet was ever told of makes no revision, unless it replaced one that was.
	if p.added[right.ID] && right.Status == RightRevoked && right.Supersedes == None {
		right.Revision = 0
	}
	right.Live = false
}

// warnings says what keeps the user of a wish from what it asked for.
func (p *planner) warnings(w Wish, right *Right) []Warning {
	if w.Verb == Revoke || w.Verb == Cancel {
		return nil
	}
	var warnings []Warning
	if right.Override != nil && (w.Verb == Provision || w.Verb == Create) {
		warnings = right.Override.warnings(w, right)
	}
	grants := right.Status == RightActive && right.Granted
	if (grants || w.Verb == Register) && p.Suspended[right.User] {
		warnings = append(warnings, Warning{string(ReasonUserSuspended), "the user is suspended, and opens no door"})
	}
	blocked := func(c Credential) bool { return p.Blocks.Cover(w.HashKey, c) }
	if grants && slices.ContainsFunc(right.Credentials, blocked) {
		warnings = append(warnings, Warning{string(ReasonCredentialBlocked), "one of the right's credentials is blocked, and opens no door"})
	}
	return warnings
}
