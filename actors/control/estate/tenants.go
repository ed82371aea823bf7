// Package estate holds the changes to tenants, zones, their hardware and their rules.
//
// # Guarantees
//
// Whatever a cabinet needs to know of a door, a reader, a group, a schedule, a
// lockdown, a block or a suspension enters its zone's state in the transaction
// that changes it.
package estate

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/fleet"
	"wardn/persistence"
)

// CreateTenant adds a customer.
func CreateTenant(tenant access.Tenant) control.Change[access.Tenant] {
	return control.Change[access.Tenant]{Apply: func(_ context.Context, tx *control.Tx) (access.Tenant, error) {
		tenant.CreatedAt = tx.Now
		return control.Insert(tx, persistence.Tenants, tenant), nil
	}}
}

// EditTenant changes a tenant's name or description.
func EditTenant(id access.ID, edit func(*access.Tenant)) control.Change[access.Tenant] {
	return control.On(persistence.Tenants, id, func(_ context.Context, tx *control.Tx, tenant access.Tenant) (access.Tenant, error) {
		if err := control.RequireWholeTenant(tx.Scope, id); err != nil {
			return tenant, err
		}
		edit(&tenant)
		persistence.Tenants.Update(tx.Tx, tenant)
		return tenant, nil
	})
}

// DeleteTenant removes a customer with all its data but the audit trail, if
// name is its name.
func DeleteTenant(id access.ID, name string) control.Change[control.Nothing] {
	return control.On(persistence.Tenants, id, func(ctx context.Context, tx *control.Tx, tenant access.Tenant) (none control.Nothing, err error) {
		if name != tenant.Name {
			return none, access.Invalid("confirm", "must be the tenant's name")
		}
		own, job := access.KeyScope{Tenant: id}, purgeTenant{persistence.Remains{Tenant: id}}
		if job.Zones, err = persistence.Zones.WithDeleted().IDs(ctx, tx.Tx, own); err != nil {
			return none, err
		}
		if job.Cabinets, err = persistence.Cabinets.WithDeleted().IDs(ctx, tx.Tx, own); err != nil {
			return none, err
		}
		if err := fleet.Decommission(ctx, tx, persistence.InTenant(id)); err != nil {
			return none, err
		}
		tx.DeleteTenant(id)
		// The delay lets events that are being stored right now land first.
		return none, tx.Enqueue(ctx, job, tx.Now.Add(2*time.Second))
	})
}

type purgeTenant struct{ persistence.Remains }

func (purgeTenant) Kind() string { return "purge_tenant" }

// AddWorkers registers the package's durable jobs.
func AddWorkers(workers *river.Workers, env *control.Env) {
	control.AddWorker(workers, control.LongJob, func(ctx context.Context, job purgeTenant) error {
		return env.DB.PurgeRemains(ctx, job.Remains)
	})
}
