package rig

import (
	"context"
	crand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"wardn/bench/measure"
)

const (
	// MaxZoneCabinets bounds the cabinets of one zone.
	MaxZoneCabinets = 12
	doorsPerCabinet = 2
	usersPerCabinet = 4
	setupClients    = 32
)

var timezones = []string{"Europe/Brussels", "America/Chicago", "Asia/Tokyo", "UTC"}

// Estate is the tenants that a scenario works in. Its ids are zero until it is built.
type Estate struct {
	Tenants  []*Tenant
	Zones    []*Zone
	Cabinets []*Cabinet
}

// Tenant is a tenant, with a key that has no rate limit to speak of.
type Tenant struct {
	ID       uuid.UUID
	PlainKey string
	Key      Caller
	Users    []uuid.UUID
}

// Zone is a zone. Index is its place in the estate.
type Zone struct {
	ID       uuid.UUID
	Index    int
	Tenant   *Tenant
	Cabinets []*Cabinet
}

// Door is a door with its reader.
type Door struct{ ID, Reader uuid.UUID }

// Plan lays out an estate. Every tenant gets a zone, and the rest go mostly to
// the first few. Most zones have one to three cabinets, and some have many.
func Plan(seed uint64, tenants, cabinets int) *Estate {
	random := rand.New(rand.NewPCG(seed, 0))
	e := &Estate{}
	for range min(tenants, cabinets) {
		e.Tenants = append(e.Tenants, &Tenant{})
	}
	for len(e.Cabinets) < cabinets {
		zone := &Zone{Index: len(e.Zones)}
		skew, unserved := random.Float64(), max(len(e.Tenants)-zone.Index-1, 0)
		if zone.Tenant = e.Tenants[int(skew*skew*float64(len(e.Tenants)))]; zone.Index < len(e.Tenants) {
			zone.Tenant = e.Tenants[zone.Index]
		}
		for range min(1+int(3*random.ExpFloat64()), MaxZoneCabinets, cabinets-len(e.Cabinets)-unserved) {
			cabinet := &Cabinet{Index: len(e.Cabinets), Zone: zone}
			zone.Cabinets, e.Cabinets = append(zone.Cabinets, cabinet), append(e.Cabinets, cabinet)
			zone.Tenant.Users = append(zone.Tenant.Users, make([]uuid.UUID, usersPerCabinet)...)
		}
		e.Zones = append(e.Zones, zone)
	}
	return e
}

// OneUserEach leaves each tenant one user, for a scenario that is not about them.
func (e *Estate) OneUserEach() *Estate {
	for _, t := range e.Tenants {
		t.Users = t.Users[:1]
	}
	return e
}

// Name returns a name that nothing on any server has yet.
func Name() string { return "bench-" + strings.ToLower(crand.Text()[:16]) }

// BuildTenants creates an estate's tenants, keys, users and zones. A tenant that
// has an id already is kept.
func (s *Server) BuildTenants(ctx context.Context, e *Estate) error {
	err := Parallel(ctx, e.Tenants, func(ctx context.Context, t *Tenant) error {
		if t.ID == uuid.Nil {
			name := Name()
			if err := s.create(ctx, s.Admin, &t.ID, "/tenants", Object{"name": name}); err != nil {
				return err
			}
			s.mu.Lock()
			s.tenants[t.ID] = name
			s.mu.Unlock()
		}
		answer, err := s.Send(ctx, s.Admin, "POST", "/tenants/"+t.ID.String()+"/api-keys", Object{"name": "wardn-bench", "rateLimit": NoLimit})
		if err != nil {
			return err
		}
		t.PlainKey = answer.Get("plainKey").Str
		t.Key = Key(t.PlainKey)
		// The first use of a key costs a slow hash, which no scenario is about.
		_, err = s.Send(ctx, t.Key, "GET", "/zones?limit=1", nil)
		return err
	})
	if err != nil {
		return err
	}
	type user struct {
		id     *uuid.UUID
		tenant *Tenant
	}
	var users []user
	for _, t := range e.Tenants {
		for i := range t.Users {
			users = append(users, user{&t.Users[i], t})
		}
	}
	err = Parallel(ctx, users, func(ctx context.Context, u user) error {
		return s.create(ctx, u.tenant.Key, u.id, "/users", Object{"tenantId": u.tenant.ID, "fullName": Name()})
	})
	if err != nil {
		return err
	}
	return Parallel(ctx, e.Zones, func(ctx context.Context, z *Zone) error {
		return s.create(ctx, z.Tenant.Key, &z.ID, "/zones", Object{
			"tenantId": z.Tenant.ID, "name": fmt.Sprint("Zone ", z.Index), "timezone": timezones[z.Index%len(timezones)],
		})
	})
}

// Build creates a whole estate, and enrols its cabinets.
func (s *Server) Build(ctx context.Context, e *Estate, progress *measure.Progress) error {
	progress.Say("Creating tenants (%v), zones (%v) and cabinets (%v)", len(e.Tenants), len(e.Zones), len(e.Cabinets))
	if err := s.BuildTenants(ctx, e); err != nil {
		return err
	}
	var enrolled atomic.Int64
	defer progress.Watch("cabinets enrolled", enrolled.Load)()
	return Parallel(ctx, e.Cabinets, func(ctx context.Context, c *Cabinet) error {
		defer enrolled.Add(1)
		key := c.Zone.Tenant.Key
		if err := s.create(ctx, key, &c.ID, "/devices", Object{"zoneId": c.Zone.ID, "name": Name()}); err != nil {
			return err
		}
		for i := range c.Doors {
			door, name := &c.Doors[i], fmt.Sprint("Door ", i)
			if err := s.create(ctx, key, &door.ID, "/doors", Object{"controllerId": c.ID, "name": name}); err != nil {
				return err
			}
			if err := s.create(ctx, key, &door.Reader, "/identification-devices", Object{"doorId": door.ID, "name": name}); err != nil {
				return err
			}
		}
		return s.enrol(ctx, c)
	})
}

func (s *Server) create(ctx context.Context, as Caller, id *uuid.UUID, path string, body Object) error {
	answer, err := s.Send(ctx, as, "POST", path, body)
	*id = answer.ID()
	return err
}

// Parallel does some work for each item, a few at a time, until one fails.
func Parallel[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(setupClients)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, item)
		})
	}
	return group.Wait()
}
