package imports

import (
	"context"
	"fmt"
	"slices"

	"wardn/access"
	"wardn/persistence"
)

// credentialKey is one reading of a credential, whatever the grouping of a plate.
type credentialKey struct{ kind, value string }

// sharableKeys leaves out PINs, which the plan keeps apart, and whose holders no one may learn.
func sharableKeys(credentials []access.Credential) (keys []credentialKey) {
	for _, c := range credentials {
		if c.IsPIN() {
			continue
		}
		for _, reading := range c.Readings() {
			keys = append(keys, credentialKey{reading.Type, reading.Value})
		}
	}
	return keys
}

// lookupSize bounds the values of one query. PostgreSQL checks each right that it finds against all of them.
const lookupSize = 64

// readNamedRights reads the rights in scope that name the rows' credentials, and are current or were revoked by a person.
func (f *file) readNamedRights(ctx context.Context) error {
	var credentials []access.Credential
	listed := map[access.Credential]bool{}
	for _, r := range f.rows {
		if r.Terms == nil {
			continue
		}
		for _, c := range r.Terms.Credentials {
			if !c.IsPIN() && !listed[c] {
				listed[c] = true
				credentials = append(credentials, c)
			}
		}
	}
	f.named = map[credentialKey][]*access.Right{}
	for some := range slices.Chunk(credentials, lookupSize) {
		rights, err := persistence.RightsNaming(ctx, f.env.DB, f.scope, f.zone.Tenant, some, f.now)
		if err != nil {
			return err
		}
		for i := range rights {
			for _, key := range sharableKeys(rights[i].Credentials) {
				f.named[key] = append(f.named[key], &rights[i])
			}
		}
	}
	return nil
}

// rightsNaming visits the rights that share a credential with a row, until visit returns false.
func (f *file) rightsNaming(r *row, visit func(*access.Right) bool) {
	for _, key := range sharableKeys(r.Terms.Credentials) {
		for _, right := range f.named[key] {
			if !visit(right) {
				return
			}
		}
	}
}

// warnOfOtherHolders warns of a credential that is someone else's, in the tenant
// or in the file, or that a person revoked on a right that is not the row's.
func (f *file) warnOfOtherHolders() {
	// Two rows of different people are enough to warn all the others.
	listed := map[credentialKey][]*row{}
	for _, r := range f.rows {
		if r.Err != nil || r.Terms == nil || !r.Terms.Granted {
			continue
		}
		for _, key := range sharableKeys(r.Terms.Credentials) {
			if len(listed[key]) == 0 || len(listed[key]) == 1 && listed[key][0].person != r.person {
				listed[key] = append(listed[key], r)
			}
		}
	}
	warnings := map[holding]string{}
	for _, r := range f.rows {
		if r.Err != nil || r.Terms == nil || !r.Terms.Granted {
			continue
		}
		for _, key := range sharableKeys(r.Terms.Credentials) {
			warning, known := warnings[holding{r.person, key}]
			if !known {
				warning = f.warningFor(r, key, listed[key])
				warnings[holding{r.person, key}] = warning
			}
			r.warn(warning)
		}
	}
}

type holding struct {
	person     *person
	credential credentialKey
}

func (f *file) warningFor(r *row, key credentialKey, listed []*row) string {
	revoked := ""
	for _, right := range f.named[key] {
		switch {
		case right.Status == access.RightActive && right.Granted && right.User != r.person.details.ID:
			return fmt.Sprintf("a credential of this row already belongs to someone else, by right %s", right.ID)
		case right.Status == access.RightRevoked && (right.Zone != f.zone.ID || right.ExternalID != r.Terms.ExternalID):
			revoked = fmt.Sprintf("a person revoked right %s, which has a credential of this row", right.ID)
		}
	}
	for _, other := range listed {
		if other.person != r.person {
			return fmt.Sprintf("a credential of this row also belongs to someone else, in row %d", other.Number)
		}
	}
	return revoked
}

func (r *row) warn(warning string) {
	if warning != "" && !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}
