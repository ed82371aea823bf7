package control

import (
	"context"
	"fmt"
	"slices"

	"wardn/access"
	"wardn/persistence"
)

// Subjects is what a change is about, as far as its order matters. Two changes
// are related if one sets or writes a subject that the other names at all. A
// change that names none is related to every other.
type Subjects struct {
	// Sets has the subjects whose whole state the change decides, so that only
	// the last such change counts. One that has been overtaken is refused.
	Sets []SubjectName
	// Writes has the other subjects that it changes, and Reads those that it depends on.
	Writes, Reads []SubjectName
}

// SubjectName identifies one subject within a tenant.
type SubjectName struct {
	kind string
	id   access.ID
	text string
}

const (
	kindLockdown = "lockdown"
	kindBooking  = "booking"
)

// waitingBatches stands for all the batches that a tenant has accepted and not finished.
var waitingBatches = SubjectName{kind: "batches"}

func rowName(id access.ID) SubjectName { return SubjectName{kind: "row", id: id} }

func bookingName(booking access.Booking) SubjectName {
	return SubjectName{kind: kindBooking, id: booking.Zone, text: booking.ExternalID}
}

func externalUserName(user access.User) SubjectName {
	return SubjectName{kind: "external user", text: user.ExternalSubjectID}
}

func credentialName(key access.ID) SubjectName { return SubjectName{kind: "credential", id: key} }

func (s Subjects) isEmpty() bool { return len(s.Sets)+len(s.Writes)+len(s.Reads) == 0 }

// SubjectSet holds the subjects of several changes. Its zero value holds none.
type SubjectSet struct {
	// written has every subject that was added, and whether any change sets or writes it.
	written    map[SubjectName]bool
	everything bool
}

// Add adds the subjects of one change.
func (set *SubjectSet) Add(s Subjects) {
	if set.written == nil {
		set.written = map[SubjectName]bool{}
	}
	if s.isEmpty() {
		set.everything = true
	}
	for _, name := range s.Reads {
		if !set.names(name) {
			set.written[name] = false
		}
	}
	for _, name := range slices.Concat(s.Sets, s.Writes) {
		set.written[name] = true
	}
}

// Relates reports whether a change is related to any that was added.
func (set *SubjectSet) Relates(s Subjects) bool {
	if set.written == nil {
		return false
	}
	if set.everything || s.isEmpty() {
		return true
	}
	return slices.ContainsFunc(s.Sets, set.names) ||
		slices.ContainsFunc(s.Writes, set.names) ||
		slices.ContainsFunc(s.Reads, set.writes)
}

func (set *SubjectSet) names(name SubjectName) bool {
	_, found := set.written[name]
	return found
}

func (set *SubjectSet) writes(name SubjectName) bool { return set.written[name] }

// FindSubjects works out the subjects of a change, outside any transaction. The
// request has its caller, scope and tenant.
type FindSubjects func(ctx context.Context, env *Env, r *Request) (Subjects, error)

func known(subjects Subjects) FindSubjects {
	return func(context.Context, *Env, *Request) (Subjects, error) { return subjects, nil }
}

// Row is the subjects of a change to one row.
func Row(id access.ID) FindSubjects {
	return known(Subjects{Writes: []SubjectName{rowName(id)}})
}

// Setting is the subjects of a change that decides one thing about a row, such
// as a door's mode. The name tells it from the row's other settings.
func Setting(name string, id access.ID) FindSubjects {
	return known(Subjects{Sets: []SubjectName{{kind: name, id: id}}, Writes: []SubjectName{rowName(id)}})
}

// Lockdown is the subjects of the start or the end of a zone's lockdown. It
// leaves out the zone's row, which every booking there reads.
func Lockdown(zone access.ID) FindSubjects {
	return known(Subjects{Sets: []SubjectName{{kind: kindLockdown, id: zone}}})
}

// Membership is the subjects of a change to an account's part in a tenant. It
// writes the tenant's row, as minting a key does, since it can revoke keys.
func Membership(account, tenant access.ID) FindSubjects {
	return known(Subjects{Sets: []SubjectName{{kind: "membership", id: account}}, Writes: []SubjectName{rowName(tenant)}})
}

// NewBatch is the subjects of accepting a batch.
func NewBatch() FindSubjects { return known(Subjects{Writes: []SubjectName{waitingBatches}}) }

// NewUser is the subjects of creating a user.
func NewUser(user access.User) FindSubjects {
	subjects := Subjects{Writes: []SubjectName{rowName(user.ID)}}
	if user.ExternalSubjectID != "" {
		subjects.Writes = append(subjects.Writes, externalUserName(user))
	}
	return known(subjects)
}

// UserAndRights is the subjects of a change that removes a user and revokes their rights.
func UserAndRights(id access.ID) FindSubjects {
	return func(ctx context.Context, env *Env, r *Request) (Subjects, error) {
		user, err := persistence.Users.WithDeleted().Get(ctx, env.DB, r.Scope, id)
		if err != nil {
			return Subjects{}, err
		}
		rights, err := persistence.Rights.All(ctx, env.DB, r.Scope, persistence.OfUser(id), persistence.StillHeld())
		if err != nil {
			return Subjects{}, err
		}
		subjects := Subjects{Writes: []SubjectName{rowName(id)}, Reads: []SubjectName{waitingBatches}}
		if user.ExternalSubjectID != "" {
			subjects.Writes = append(subjects.Writes, externalUserName(user))
		}
		for _, right := range rights {
			if booking, booked := right.Booking(); booked {
				subjects.Writes = append(subjects.Writes, bookingName(booking))
			}
		}
		return subjects, nil
	}
}

// StoredRight is the subjects of a change that names a right by the id of any of its revisions.
func StoredRight(id access.ID) FindSubjects {
	return func(ctx context.Context, env *Env, r *Request) (Subjects, error) {
		right, err := persistence.Rights.Get(ctx, env.DB, r.Scope, id)
		if err != nil {
			return Subjects{}, err
		}
		subjects := termsSubjects(right.Terms, env.HashKey(right.Tenant).Keys(right.Credentials...))
		if _, booked := right.Booking(); !booked {
			// The revisions of such a right share only their user and zone.
			subjects.Sets = []SubjectName{{kind: "right", id: id}}
			subjects.Writes = []SubjectName{{kind: "rights without a booking", id: right.User}}
		}
		return subjects, nil
	}
}

// wishSubjects leaves the keys that it works out in the wish, which spares the commit that work.
func wishSubjects(env *Env, tenant access.ID, wish *access.Wish) Subjects {
	wish.Keys = env.HashKey(tenant).Keys(wish.Terms.Credentials...)
	subjects := termsSubjects(wish.Terms, wish.Keys)
	if wish.Holder != nil {
		subjects.Reads = append(subjects.Reads, externalUserName(*wish.Holder), rowName(wish.Holder.ID))
	}
	return subjects
}

func termsSubjects(terms access.Terms, keys []access.ID) Subjects {
	subjects := Subjects{Reads: make([]SubjectName, 0, 4+len(keys))}
	if booking, booked := terms.Booking(); booked {
		subjects.Sets = []SubjectName{bookingName(booking)}
	}
	for _, id := range [...]access.ID{terms.Zone, terms.User, terms.DoorGroup, terms.Schedule} {
		if id != access.None {
			subjects.Reads = append(subjects.Reads, rowName(id))
		}
	}
	subjects.Reads = append(subjects.Reads, credentialNames(keys)...)
	return subjects
}

// NewSuspension is the subjects of suspending a user. Each source's suspension
// is a subject of its own, so that nothing a key does can overtake a person's.
func NewSuspension(user access.ID) FindSubjects {
	return func(_ context.Context, _ *Env, r *Request) (Subjects, error) {
		return suspensionSubjects(user, r.Caller.SuspensionSource()), nil
	}
}

// LiftedSuspension is the subjects of lifting a user's suspension from one
// source or, for none, from all that the caller may lift.
func LiftedSuspension(user access.ID, source access.SuspensionSource) FindSubjects {
	return func(_ context.Context, _ *Env, r *Request) (Subjects, error) {
		switch {
		case source != "":
			return suspensionSubjects(user, source), nil
		case r.Caller.IsPerson():
			return suspensionSubjects(user, access.SuspendedByPeople, access.SuspendedByKeys), nil
		}
		return suspensionSubjects(user, r.Caller.SuspensionSource()), nil
	}
}

func suspensionSubjects(user access.ID, sources ...access.SuspensionSource) Subjects {
	subjects := Subjects{Writes: []SubjectName{rowName(user)}}
	for _, source := range sources {
		subjects.Sets = append(subjects.Sets, SubjectName{kind: "suspension", id: user, text: string(source)})
	}
	return subjects
}

// NewBlock is the subjects of blocking a credential: each of its readings.
func NewBlock(credential access.Credential) FindSubjects {
	return func(_ context.Context, env *Env, r *Request) (Subjects, error) {
		return Subjects{Sets: credentialNames(env.HashKey(r.Tenant).Keys(credential))}, nil
	}
}

// StoredBlock is the subjects of lifting a block.
func StoredBlock(id access.ID) FindSubjects {
	return func(ctx context.Context, env *Env, _ *Request) (Subjects, error) {
		keys, err := persistence.KeysOfBlocks(ctx, env.DB, []access.ID{id})
		if err != nil {
			return Subjects{}, fmt.Errorf("read the keys of a block: %w", err)
		}
		subjects := Subjects{Writes: []SubjectName{rowName(id)}}
		for _, key := range keys {
			subjects.Sets = append(subjects.Sets, credentialName(key.Key))
		}
		return subjects, nil
	}
}

func credentialNames(keys []access.ID) (names []SubjectName) {
	for _, key := range keys {
		names = append(names, credentialName(key))
	}
	return names
}
