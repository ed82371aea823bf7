package control

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"wardn/access"
	"wardn/persistence"
)

// A change can be overtaken before it reaches its tenant's lock: by another
// sender's, or by one on another node. So the last change to set each subject is
// remembered, and one that arrived before it is refused.

var errOvertaken = access.Conflict(access.CodeChangedLater,
	"a change to the same thing arrived after this one and has been made already, so this one was not made")

// tenantSubject identifies one subject among those of all tenants.
type tenantSubject struct {
	tenant access.ID
	name   SubjectName
}

// lastChanges has the last change to set each of some subjects.
type lastChanges map[tenantSubject]persistence.LastChange

// asLastChange returns what is remembered of a request.
func (r *Request) asLastChange() persistence.LastChange {
	change := persistence.LastChange{ArrivedAt: r.Arrival.At, Request: r.Fingerprint, ByPerson: r.Caller.IsPerson()}
	if r.wish != nil {
		change.AsOf = r.wish.AsOf
	}
	return change
}

// overtook reports whether a request has to be refused because of one of these changes.
func (last lastChanges) overtook(r *Request) bool {
	for _, name := range r.subjects.Sets {
		later, found := last[tenantSubject{r.Tenant, name}]
		if !found || !later.ArrivedAt.After(r.Arrival.At) {
			continue
		}
		own := r.asLastChange()
		// A duplicate undoes nothing, and a sender's own dates outrank the order of arrival.
		duplicate := own.Request != nil && bytes.Equal(own.Request, later.Request) && own.ByPerson == later.ByPerson
		newer := !later.AsOf.IsZero() && own.AsOf.After(later.AsOf)
		// Made in their order, a key's message would not have undone a person's revocation or denial either.
		takesAway := r.Urgent || r.wish != nil && !r.wish.Terms.Granted
		outlasts := name.kind == kindBooking && takesAway && own.ByPerson && !later.ByPerson
		if !duplicate && !newer && !outlasts {
			return true
		}
	}
	return false
}

// counts reports whether a request that has been run has had its say on its
// subjects. Cancelling a booking that does not exist yet is such a request.
func (r *Request) counts() bool {
	if r.err == nil {
		return !r.reply.Replayed
	}
	return r.wish != nil && r.wish.Verb == access.Cancel && access.IsFault(r.err, access.FaultNotFound)
}

// replacedBy returns the entries that some requests, which have been run, add to these or replace.
func (last lastChanges) replacedBy(requests []*Request) lastChanges {
	newer := lastChanges{}
	for _, r := range requests {
		for _, name := range r.subjects.Sets {
			subject := tenantSubject{r.Tenant, name}
			if r.counts() && !last[subject].ArrivedAt.After(r.Arrival.At) {
				newer[subject] = r.asLastChange()
			}
		}
	}
	return newer
}

func subjectsSetBy(requests []*Request) (subjects []tenantSubject) {
	for _, r := range requests {
		for _, name := range r.subjects.Sets {
			subjects = append(subjects, tenantSubject{r.Tenant, name})
		}
	}
	return subjects
}

// runInOrder runs the requests, and refuses those that have been overtaken. A
// cluster keeps the last changes in the database. A lone node keeps them in
// memory, since no request outlives its process; the caller adds b.made to that.
func (b *batch) runInOrder(ctx context.Context, requests []*Request) error {
	subjects := subjectsSetBy(requests)
	if b.env.Clustered && len(subjects) > 0 {
		return b.runInCluster(ctx, requests, subjects)
	}
	b.last = b.env.recent.find(subjects)
	if err := b.run(ctx, requests); err != nil {
		return err
	}
	b.made = b.last.replacedBy(requests)
	return nil
}

func (b *batch) runInCluster(ctx context.Context, requests []*Request, subjects []tenantSubject) error {
	// The database gets keyed hashes, since a subject's name can be a caller's own text.
	ids := make([]access.ID, len(subjects))
	for i, s := range subjects {
		ids[i] = access.ID(b.env.Master.Derive("subject", s.tenant[:], s.name.id[:], []byte(s.name.kind), []byte{0}, []byte(s.name.text)))
	}
	clock, err := b.tx.ReadClock(ctx)
	if err != nil {
		return fmt.Errorf("read the database's clock: %w", err)
	}
	stored, err := b.tx.LastChanges(ctx, clock, ids)
	if err != nil {
		return fmt.Errorf("read the last changes: %w", err)
	}
	b.last = lastChanges{}
	for i, subject := range subjects {
		if change, found := stored[ids[i]]; found {
			b.last[subject] = change
		}
	}

	if err := b.run(ctx, requests); err != nil {
		return err
	}

	made := b.last.replacedBy(requests)
	rows := make(map[access.ID]persistence.LastChange, len(made))
	for i, subject := range subjects {
		if change, found := made[subject]; found {
			rows[ids[i]] = change
		}
	}
	b.tx.SaveLastChanges(clock, rows)
	return nil
}

// recentPeriod is the least time for which a lone node remembers a change. It
// covers a request that has reached the machine, and has not been read yet.
const recentPeriod = 5 * time.Second

// recentChanges is a lone node's memory of the last changes. It forgets one once
// no request that arrived before it is under way. Its zero value is empty.
type recentChanges struct {
	mu sync.Mutex
	// newer has what was added from newerSince on, and older what came before.
	newer, older lastChanges
	newerSince   time.Time
}

func (m *recentChanges) find(subjects []tenantSubject) lastChanges {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := lastChanges{}
	for _, subject := range subjects {
		change, ok := m.newer[subject]
		if !ok {
			change, ok = m.older[subject]
		}
		if ok {
			found[subject] = change
		}
	}
	return found
}

func (m *recentChanges) add(changes lastChanges, arrivals *Arrivals, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	olderIsNeeded := now.Sub(m.newerSince) < recentPeriod || arrivals.anyBefore(m.newerSince)
	if m.newer == nil || !olderIsNeeded {
		m.older, m.newer, m.newerSince = m.newer, lastChanges{}, now
	}
	maps.Copy(m.newer, changes)
}
