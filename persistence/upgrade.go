package persistence

import (
	"context"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// UpgradeFindings holds what an operator should look at after an upgrade.
var UpgradeFindings = newTable[access.UpgradeFinding](tableSpec{
	name: "upgrade_findings", noun: "finding", owner: ofZone,
	columns: "id, tenant_id, zone_id, right_id, kind",
})

// TenantsToRespell returns the tenants whose rights are still, in part, as release 0.1.0 stored them.
func (db *DB) TenantsToRespell(ctx context.Context) ([]access.ID, error) {
	return collect(ctx, db, pgx.RowTo[access.ID], "SELECT tenant_id FROM respelling ORDER BY tenant_id")
}

// RespelledUpTo returns the last right of a tenant that has been upgraded, and whether any may be left.
func (tx *Tx) RespelledUpTo(ctx context.Context, tenant access.ID) (last access.ID, pending bool, err error) {
	found, err := collect(ctx, tx, pgx.RowTo[access.ID], "SELECT upgraded_to FROM respelling WHERE tenant_id = $1", tenant)
	if len(found) == 0 {
		return access.None, false, err
	}
	return found[0], true, nil
}

// NoteRespelled queues how far a tenant's rights have been upgraded.
func (tx *Tx) NoteRespelled(tenant, last access.ID) {
	tx.write("UPDATE respelling SET upgraded_to = $2 WHERE tenant_id = $1", tenant, last)
}

// EndRespelling queues that all of a tenant's rights have been upgraded.
func (tx *Tx) EndRespelling(tenant access.ID) {
	tx.write("DELETE FROM respelling WHERE tenant_id = $1", tenant)
}

// SaveRespelled queues the readings of stored rights.
func (tx *Tx) SaveRespelled(rights []*access.Right) {
	for _, right := range rights {
		tx.write("UPDATE rights SET respelled = $2 WHERE id = $1", right.ID, encodeJSON(right.Respelled))
	}
}

// StoredOverride returns the JSON of a right's override, in the form of whichever release wrote it.
func (tx *Tx) StoredOverride(ctx context.Context, right access.ID) ([]byte, error) {
	return single[[]byte](ctx, tx, "SELECT override FROM rights WHERE id = $1", right)
}

// DoorsByGroup returns the doors of a zone, as [access.Existing] holds them.
func (tx *Tx) DoorsByGroup(ctx context.Context, zone access.ID) (map[access.Reference][]access.ID, error) {
	existing := access.Existing{Doors: map[access.Reference][]access.ID{}, DoorGroups: map[access.Reference]bool{}}
	tx.expectDoors(existing, []access.ID{zone})
	return existing.Doors, tx.Flush(ctx)
}
