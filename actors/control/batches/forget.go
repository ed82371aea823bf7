package batches

import (
	"context"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Forget empties the waiting items that name a user, which are then skipped.
func Forget(ctx context.Context, tx *control.Tx, user access.User) error {
	names := [][]byte{[]byte(user.ID.String())}
	if user.ExternalSubjectID != "" {
		subject, err := json.Marshal(user.ExternalSubjectID)
		if err != nil {
			return err
		}
		names = append(names, subject)
	}
	var rewritten []persistence.Chunk
	err := persistence.WaitingChunks(ctx, tx.Tx, user.Tenant, names, func(chunk persistence.Chunk) error {
		entries, err := decodeEntries(chunk.Items)
		if err != nil {
			return err
		}
		for i, e := range entries {
			if e.isFor(user.ID, user.ExternalSubjectID) {
				entries[i] = e.failed(access.ErrChangedLater)
			}
		}
		chunk.Items, err = json.Marshal(entries)
		rewritten = append(rewritten, chunk)
		return err
	})
	if err != nil {
		return err
	}
	for _, chunk := range rewritten {
		tx.RewriteChunk(chunk)
	}
	return nil
}
