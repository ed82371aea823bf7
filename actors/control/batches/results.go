package batches

import (
	"context"
	"fmt"
	"strings"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
)

// failure returns the result of an item that did nothing, by the code of its fault.
func failure(code, detail string) access.ItemResult {
	result := access.ItemResult{Outcome: access.ItemFailed, Code: code, Detail: detail}
	switch code {
	case access.CodeChangedLater:
		result.Outcome = access.ItemSkipped
	case access.CodeRevokedByOperator:
		result.Outcome = access.ItemOverruled
	}
	return result
}

func judge(verb storedVerb, fate access.Fate, dryRun bool) access.ItemResult {
	if fate.Err != nil {
		return failure(describe(fate.Err))
	}
	var result access.ItemResult
	if !dryRun || !fate.Created {
		result.Right = fate.Right.ID
	}
	switch {
	case verb == verbCancel:
		result.Outcome = access.ItemRevoked
	case len(fate.Warnings) > 0:
		details := make([]string, len(fate.Warnings))
		for i, warning := range fate.Warnings {
			details[i] = warning.Detail
		}
		result.Outcome, result.Code, result.Detail = access.ItemOverruled, fate.Warnings[0].Code, strings.Join(details, "; ")
	case !fate.Created && fate.Corrected:
		result.Outcome = access.ItemUpdated
	case !fate.Created:
		result.Outcome = access.ItemUnchanged
	case fate.Right.Supersedes != access.None:
		result.Outcome = access.ItemReplaced
	default:
		result.Outcome = access.ItemCreated
	}
	return result
}

// warnOfDenials keeps a grant from being reported as unchanged while another
// right denies one of its credentials at its doors.
func warnOfDenials(ctx context.Context, tx *control.Tx, tenant access.ID, fates []access.Fate) error {
	hashKey := tx.Env.HashKey(tenant)
	var keys []access.ZoneKey
	var owners []*access.Fate
	for i := range fates {
		right := &fates[i].Right
		if fates[i].Created || right.Status != access.RightActive || !right.Granted || !right.To.After(tx.Now) {
			continue
		}
		for _, key := range hashKey.Keys(right.Credentials...) {
			keys = append(keys, access.ZoneKey{Zone: right.Zone, Key: access.LookupKey(key)})
			owners = append(owners, &fates[i])
		}
	}
	records, err := persistence.RightRecords(ctx, tx.Tx, wire.KindRight, keys)
	if err != nil {
		return fmt.Errorf("look for denials: %w", err)
	}
	denials := map[access.ZoneKey][]denial{}
	for key, under := range records {
		for _, record := range under {
			value := &wire.Right{}
			if value.UnmarshalVT(record.Value) == nil && !value.Granted && !value.Block {
				denials[key] = append(denials[key], denial{record.Right, value})
			}
		}
	}
	for i, fate := range owners {
		for _, d := range denials[keys[i]] {
			if len(fate.Warnings) == 0 && d.bars(&fate.Right, tx.Now.UnixMicro()) {
				detail := fmt.Sprintf("right %s denies one of its credentials", d.right)
				fate.Warnings = []access.Warning{{Code: string(access.ReasonExplicitDenial), Detail: detail}}
			}
		}
	}
	return nil
}

type denial struct {
	right access.ID
	*wire.Right
}

// bars reports whether the denial is in force at all of a grant's doors, when that can next be used.
func (d denial) bars(grant *access.Right, now int64) bool {
	next := max(now, grant.From.UnixMicro())
	group := wire.ID(d.DoorGroup)
	return d.ValidFrom <= next && next < d.ValidTo && len(d.Restrictions) == 0 && (group == access.None || group == grant.DoorGroup)
}
