package users

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"wardn/access"
	"wardn/persistence"
)

// traces finds what is stored under a user's credentials and not under their
// id: refusals that name no one, and the notes of blocks. A credential may have
// had other holders, so each of those is judged by who had it at the time.
type traces struct {
	src  persistence.Source
	user access.User
	own  access.History
	// byKey has the user's credentials by each of their keys.
	byKey     map[access.ID][]access.Credential
	histories map[access.Credential]access.History
}

func newTraces(ctx context.Context, src persistence.Source, hashKey access.HashKey, user access.User) (*traces, error) {
	own, err := persistence.TenuresOfUser(ctx, src, user)
	if err != nil {
		return nil, err
	}
	t := &traces{
		src: src, user: user, own: own,
		byKey: map[access.ID][]access.Credential{}, histories: map[access.Credential]access.History{},
	}
	seen := map[access.Credential]bool{}
	for _, tenure := range own {
		for _, credential := range tenure.Credentials {
			if seen[credential] {
				continue
			}
			seen[credential] = true
			for _, key := range hashKey.Keys(credential) {
				t.byKey[key] = append(t.byKey[key], credential)
			}
		}
	}
	return t, nil
}

func (t *traces) keys() []access.ID { return slices.Collect(maps.Keys(t.byKey)) }

// history returns who has held one of the user's credentials, the user included.
func (t *traces) history(ctx context.Context, credential access.Credential) (history access.History, err error) {
	if history, read := t.histories[credential]; read {
		return history, nil
	}
	if credential.IsPIN() {
		history, err = persistence.TenuresOfPIN(ctx, t.src, t.user.Tenant, credential)
	} else {
		history, err = persistence.Tenures(ctx, t.src, t.user.Tenant, credential)
	}
	if err != nil {
		return nil, err
	}
	history = naming(slices.Concat(history, t.own), credential)
	t.histories[credential] = history
	return history, nil
}

func naming(tenures access.History, credential access.Credential) access.History {
	return slices.DeleteFunc(slices.Clone(tenures), func(t access.Tenure) bool {
		return !slices.ContainsFunc(t.Credentials, credential.Overlaps)
	})
}

// judge says whether something that happened to a credential at an instant counts as a user's.
type judge = func(history access.History, user access.ID, at time.Time) bool

// mayConcern is the judge of erasure, which removes what is in doubt. An export leaves that out.
func mayConcern(history access.History, user access.ID, at time.Time) bool {
	return history.Around(at).Has(user)
}

// events returns those of some events that name the user, or that name no one and count as theirs.
func (t *traces) events(ctx context.Context, events []access.Activity, counts judge) ([]access.Activity, error) {
	var theirs []access.Activity
	for _, event := range events {
		counted, err := t.eventCounts(ctx, event, counts)
		if err != nil {
			return nil, err
		}
		if counted {
			theirs = append(theirs, event)
		}
	}
	return theirs, nil
}

func (t *traces) eventCounts(ctx context.Context, event access.Activity, counts judge) (bool, error) {
	if event.User == t.user.ID {
		return true, nil
	}
	for _, credential := range t.byKey[event.CredentialKey] {
		// Plates that are grouped differently share a key.
		if event.Credential.Value != "" && !event.Credential.Overlaps(credential) {
			continue
		}
		history, err := t.history(ctx, credential)
		if err != nil {
			return false, err
		}
		if counts(history, t.user.ID, event.BestTime()) {
			return true, nil
		}
	}
	return false, nil
}

// exceptOthersRefusals leaves out the refusals that name one of the user's rights although
// someone else held the credential by then. A cabinet knows only its own zone's holders.
func (t *traces) exceptOthersRefusals(ctx context.Context, events []access.Activity) ([]access.Activity, error) {
	byRight := make(map[access.ID]access.Tenure, len(t.own))
	for _, tenure := range t.own {
		byRight[tenure.Right] = tenure
	}
	var kept []access.Activity
	for _, event := range events {
		others, err := t.isOthersRefusal(ctx, event, byRight[event.Right])
		if err != nil {
			return nil, err
		}
		if !others {
			kept = append(kept, event)
		}
	}
	return kept, nil
}

func (t *traces) isOthersRefusal(ctx context.Context, event access.Activity, named access.Tenure) (bool, error) {
	at := event.BestTime()
	if event.Reason.Opens() || len(access.History{named}.HeldAt(at)) > 0 {
		return false, nil
	}
	for _, credential := range named.Credentials {
		if credential.Normal().Type != event.Credential.Normal().Type {
			continue
		}
		history, err := t.history(ctx, credential)
		if err != nil {
			return false, err
		}
		if holders := history.HeldAt(at); len(holders) > 0 && !holders.Has(t.user.ID) {
			return true, nil
		}
	}
	return false, nil
}

// blocks returns the blocks of the user's credentials whose notes count as theirs.
func (t *traces) blocks(ctx context.Context, counts judge) ([]access.Block, error) {
	all, err := persistence.Blocks.All(ctx, t.src, access.KeyScope{Tenant: t.user.Tenant}, persistence.OfCredentials(t.keys()))
	if err != nil {
		return nil, fmt.Errorf("read the blocks of a user's credentials: %w", err)
	}
	var theirs []access.Block
	for _, block := range all {
		counted, err := t.noteCounts(ctx, block, counts)
		if err != nil {
			return nil, err
		}
		if counted {
			theirs = append(theirs, block)
		}
	}
	return theirs, nil
}

func (t *traces) noteCounts(ctx context.Context, block access.Block, counts judge) (bool, error) {
	keys, err := persistence.KeysOfBlocks(ctx, t.src, []access.ID{block.ID})
	if err != nil {
		return false, fmt.Errorf("read the keys of block %s: %w", block.ID, err)
	}
	for _, key := range keys {
		for _, credential := range t.byKey[key.Key] {
			// Plates that are grouped differently share a key.
			if !credential.Normal().Shape.Fits(access.Shape(key.Shape)) {
				continue
			}
			// Their own tenures often settle it, which spares a PIN the search for its other holders.
			if len(naming(t.own, credential).HeldAt(block.CreatedAt)) > 0 {
				return true, nil
			}
			history, err := t.history(ctx, credential)
			if err != nil {
				return false, err
			}
			if counts(history, t.user.ID, block.CreatedAt) {
				return true, nil
			}
		}
	}
	return false, nil
}
