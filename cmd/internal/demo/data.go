package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/actors/control/estate"
	"wardn/actors/control/rights"
	"wardn/actors/control/users"
	"wardn/persistence"
)

// The demo's credentials, which everyone knows.
const (
	AcmeKey          = "wapi_dev_acme_0000000000000001"
	NorthwindKey     = "wapi_dev_northwind_00000000001"
	AdminEmail       = "admin@wardn.local"
	AdminPassword    = "wardn-demo-admin"
	OperatorEmail    = "operator@wardn.local"
	OperatorPassword = "wardn-demo-operator"
)

// The first byte of each kind of id.
const (
	Tenant  = 0x0a
	Zone    = 0x0b
	Cabinet = 0x0c
	Door    = 0x0d
	Reader  = 0x0e
	User    = 0x0f
)

// ID returns the nth id of a kind, such as 0b000000-0000-4000-8000-000000000001.
func ID(kind byte, n int) access.ID {
	return uuid.MustParse(fmt.Sprintf("%02x000000-0000-4000-8000-%012d", kind, n))
}

// site is a zone with one cabinet, which has the zone's number.
type site struct {
	tenant         int
	name, timezone string
	doors          []string
}

var (
	tenants = []struct{ name, key string }{{"Acme", AcmeKey}, {"Northwind", NorthwindKey}}
	sites   = []site{
		{1, "Brussels office", "Europe/Brussels", []string{"Main entrance", "Car park barrier", "Server room"}},
		{1, "Lisbon warehouse", "Europe/Lisbon", []string{"Loading bay"}},
		{2, "Seattle office", "America/Los_Angeles", []string{"Front door"}},
	}
)

// badge is what the staff member of a site carries.
func badge(site int) access.Credential {
	return access.Credential{Type: "badge", Value: fmt.Sprintf("STAFF-%04d", site)}
}

// step is one change of the demo data.
type step func(context.Context, *control.Tx) error

func stepOf[R any](change control.Change[R]) step {
	return func(ctx context.Context, tx *control.Tx) error {
		_, err := change.Apply(ctx, tx)
		return err
	}
}

// seed loads the demo data, in one transaction, into a database that never had it.
func (d *Demo) seed(ctx context.Context) error {
	if seeded, err := persistence.Accounts.Find(ctx, d.Env.DB, access.Everywhere); seeded != nil || err != nil {
		return err
	}
	secrets := []string{AdminPassword, OperatorPassword, AcmeKey, NorthwindKey}
	hashes := map[string][]byte{}
	for _, secret := range secrets {
		var err error
		if hashes[secret], err = d.Hasher.Hash(ctx, secret); err != nil {
			return err
		}
	}
	steps := slices.Concat(callerSteps(hashes), siteSteps())
	_, err := control.Do(ctx, d.Env, "load the demo data", control.Change[control.Nothing]{
		Apply: func(ctx context.Context, tx *control.Tx) (none control.Nothing, err error) {
			for _, step := range steps {
				if err := step(ctx, tx); err != nil {
					return none, err
				}
			}
			tx.Subject = control.Subject{}
			return none, nil
		},
	})
	return err
}

func callerSteps(hashes map[string][]byte) []step {
	account := func(email, password string, role access.Role) step {
		return stepOf(callers.CreateAccount(access.Account{ID: access.NewID(), Email: email, Role: role, PasswordHash: hashes[password]}))
	}
	steps := []step{account(AdminEmail, AdminPassword, access.RoleAdmin), account(OperatorEmail, OperatorPassword, access.RoleOperator)}
	for i, tenant := range tenants {
		id := ID(Tenant, i+1)
		steps = append(steps, stepOf(estate.CreateTenant(access.Tenant{ID: id, Name: tenant.name})), func(_ context.Context, tx *control.Tx) error {
			persistence.Keys.Insert(tx.Tx, access.APIKey{
				ID: access.NewID(), Grant: access.Grant{Tenant: id}, Name: "demo", Prefix: tenant.key[:access.KeyPrefixLength], Hash: hashes[tenant.key], CreatedAt: tx.Now,
			})
			return nil
		})
	}
	return steps
}

func siteSteps() []step {
	steps := []step{stepOf(users.Create(access.User{ID: ID(User, 1), Tenant: ID(Tenant, 1), FullName: "Demo visitor"}))}
	doors := 0
	for i, site := range sites {
		n := i + 1
		tenant, zone, cabinet, staff := ID(Tenant, site.tenant), ID(Zone, n), ID(Cabinet, n), ID(User, n+1)
		steps = append(steps,
			stepOf(estate.CreateZone(access.Zone{ID: zone, Tenant: tenant, Name: site.name, Timezone: site.timezone})),
			stepOf(estate.CreateCabinet(access.Cabinet{ID: cabinet, Zone: zone, Name: fmt.Sprintf("edge-%02d", n)})),
			stepOf(users.Create(access.User{ID: staff, Tenant: tenant, FullName: "Staff, " + site.name})))
		for _, name := range site.doors {
			doors++
			door := access.NewDoor(cabinet, name)
			door.ID = ID(Door, doors)
			steps = append(steps, stepOf(estate.CreateDoor(door)),
				stepOf(estate.CreateReader(access.Reader{ID: ID(Reader, doors), Door: door.ID, Name: name + " reader", Type: "card"})))
		}
		steps = append(steps, func(ctx context.Context, tx *control.Tx) error {
			today := tx.Now.Truncate(24 * time.Hour)
			wish := rights.Provision(access.Terms{
				Zone: zone, User: staff, Granted: true, Window: access.Window{From: today, To: today.AddDate(10, 0, 0)}, Credentials: []access.Credential{badge(n)},
			}).Wish
			wish.Tenant = tenant
			fates, err := tx.Fulfil(ctx, []access.Wish{*wish})
			if err != nil {
				return err
			}
			return fates[0].Err
		})
	}
	return steps
}
