// Package upgrade finishes what a migration cannot, because it needs the master
// key: it brings the rights and blocks of release 0.1.0 to the readings of their
// credentials, and what people did to bookings to the form of an override.
//
// # Guarantees
//
//   - It only adds to what cabinets hold, so no grant is lost and no block is
//     weakened, whichever release a cabinet runs. A denial that matched no reader begins to bar.
//   - A right gets a new reading in the transaction that extends its blocks to it.
//   - It goes on where it stopped after a crash, and several nodes may run it at once.
package upgrade

import (
	"context"
	"fmt"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
	"wardn/transport/wire/zonestate"
)

// pageRights bounds one transaction.
const pageRights = 2000

// Run upgrades every tenant that is left. The server must not serve until it has returned.
func Run(ctx context.Context, env *control.Env) error {
	tenants, err := env.DB.TenantsToRespell(ctx)
	if err != nil {
		return fmt.Errorf("list the tenants to upgrade: %w", err)
	}
	if len(tenants) > 0 {
		env.Log.Info("upgrading the stored rights and blocks", "tenants", len(tenants))
	}
	for _, tenant := range tenants {
		for done := false; !done; {
			var findings []*access.UpgradeFinding
			_, err := env.DB.Transact(ctx, []access.ID{tenant}, func(stored *persistence.Tx) (err error) {
				p := page{tx: &control.Tx{Tx: stored, Env: env, Now: time.Now().UTC()}, tenant: tenant, hashKey: env.HashKey(tenant)}
				done, err = p.run(ctx)
				findings = p.findings
				return err
			})
			if err != nil {
				return fmt.Errorf("upgrade the rights of tenant %s: %w", tenant, err)
			}
			logFindings(env, findings)
		}
	}
	return nil
}

// logFindings names a few rights of each page. The list has them all.
func logFindings(env *control.Env, findings []*access.UpgradeFinding) {
	const mostNamed = 20
	byKind := map[access.FindingKind][]access.ID{}
	for _, finding := range findings {
		byKind[finding.Kind] = append(byKind[finding.Kind], finding.Right)
	}
	for kind, rights := range byKind {
		env.Log.Warn("the upgrade found rights to check; GET /api/v1/upgrade-findings lists them",
			"tenant", findings[0].Tenant, "kind", kind, "count", len(rights), "rights", rights[:min(len(rights), mostNamed)])
	}
}

// page is the work of one transaction.
type page struct {
	tx       *control.Tx
	tenant   access.ID
	hashKey  access.HashKey
	findings []*access.UpgradeFinding
}

func (p *page) run(ctx context.Context) (done bool, err error) {
	after, pending, err := p.tx.RespelledUpTo(ctx, p.tenant)
	if err != nil || !pending {
		return true, err
	}
	own := access.KeyScope{Tenant: p.tenant}
	if after == access.None {
		if err := p.publishBadgeFormats(ctx); err != nil {
			return false, err
		}
	}
	rights, err := persistence.Rights.List(ctx, p.tx.Tx, own, persistence.Page{After: after, Limit: pageRights})
	if err != nil {
		return false, fmt.Errorf("read rights: %w", err)
	}
	if len(rights) == 0 {
		p.tx.EndRespelling(p.tenant)
		return true, nil
	}
	if err := p.extendBlocks(ctx, rights); err != nil {
		return false, fmt.Errorf("extend blocks: %w", err)
	}
	if err := p.respell(ctx, rights); err != nil {
		return false, err
	}
	persistence.UpgradeFindings.InsertAll(p.tx.Tx, p.findings)
	p.tx.NoteRespelled(p.tenant, rights[len(rights)-1].ID)
	return false, nil
}

func (p *page) publishBadgeFormats(ctx context.Context) error {
	zones, err := persistence.Zones.IDs(ctx, p.tx.Tx, access.KeyScope{Tenant: p.tenant})
	if err != nil {
		return fmt.Errorf("list zones: %w", err)
	}
	for _, zone := range zones {
		if err := estate.PublishBadgeFormats(ctx, p.tx, zone); err != nil {
			return err
		}
	}
	return nil
}

// extendBlocks looks at every revision: a lost badge may be known only from a right that was revoked.
func (p *page) extendBlocks(ctx context.Context, rights []access.Right) error {
	var respelled []access.Credential
	for _, right := range rights {
		for _, c := range right.Credentials {
			if len(c.Forms()) > 1 {
				respelled = append(respelled, c)
			}
		}
	}
	blocks, err := p.tx.BlocksUnder(ctx, p.hashKey.Keys(respelled...))
	if err != nil {
		return err
	}
	return p.tx.StoreBlockKeys(ctx, blocks.Extend(p.hashKey, respelled))
}

// respell sends the live rights under their readings, and converts the overrides.
func (p *page) respell(ctx context.Context, rights []access.Right) error {
	zones := make([]access.ID, len(rights))
	for i, right := range rights {
		zones[i] = right.Zone
	}
	followers, err := persistence.Followers(ctx, p.tx.Tx, zones)
	if err != nil {
		return fmt.Errorf("read the zones' revisions: %w", err)
	}
	views := map[access.ID]*persistence.ZoneView{}
	var altered, respelled []*access.Right
	var records []access.Record
	for i := range rights {
		right := &rights[i]
		right.Respelled = access.Respelled(right.Credentials)
		if len(right.Respelled) > 0 {
			respelled = append(respelled, right)
		}
		republish := right.Live && slices.ContainsFunc(right.Credentials, func(c access.Credential) bool { return len(c.Forms()) > 1 })
		if republish {
			right.Revision = followers[right.Zone].Head + 1
			for _, record := range control.RightRecords(p.hashKey, right) {
				record.Fresh = false // The literal form may be one of the readings.
				records = append(records, record)
			}
		}
		if right.Override != nil {
			if right.Override, err = p.convertHold(ctx, right); err != nil {
				return fmt.Errorf("convert what a person did to right %s: %w", right.ID, err)
			}
		}
		if republish || right.Override != nil {
			altered = append(altered, right)
		}
		if views[right.Zone] == nil {
			views[right.Zone] = persistence.ViewZone(ctx, p.tx.Tx, right.Zone)
		}
		p.examine(right, zonestate.BadgeFormats(views[right.Zone]))
		if err := views[right.Zone].Err; err != nil {
			return fmt.Errorf("read a zone's badge formats: %w", err)
		}
	}
	p.tx.SaveRespelled(respelled)
	p.tx.SaveRights(nil, altered)
	p.tx.PutRecords(records)
	return nil
}

// examine notes what an operator should know of a right that can still be used.
func (p *page) examine(right *access.Right, formats access.BadgeFormats) {
	if !right.Live || !right.To.After(p.tx.Now) {
		return
	}
	var kinds []access.FindingKind
	for _, c := range right.Credentials {
		for _, reading := range c.Readings() {
			if reading.Normal != c.Literal() && !formats.RuleOut(reading.Formats, reading.OtherFormats) {
				kinds = append(kinds, access.FindingNowMatches)
			}
		}
		if right.Granted && c.IsPIN() && c.CheckNewPIN() != nil {
			kinds = append(kinds, access.FindingBadPIN)
		}
	}
	slices.Sort(kinds)
	for _, kind := range slices.Compact(kinds) {
		p.findings = append(p.findings, &access.UpgradeFinding{ID: access.NewID(), Tenant: p.tenant, Zone: right.Zone, Right: right.ID, Kind: kind})
	}
}
