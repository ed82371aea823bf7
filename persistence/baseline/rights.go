package baseline

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// CopyRights stores new rights and their zones' records with two COPYs in one
// transaction, and returns the time that took, without the time to make the rows.
func CopyRights(ctx context.Context, url string, tenant access.ID, rights []Terms, records func(access.ID, Terms) []Record) (time.Duration, error) {
	var rightRows, recordRows [][]any
	now := time.Now()
	for _, t := range rights {
		id := access.NewID()
		credentials, err := json.Marshal(t.Credentials)
		if err != nil {
			return 0, err
		}
		rightRows = append(rightRows, []any{
			binary(id), binary(tenant), binary(t.Zone), binary(t.User), t.Granted, t.From, t.To, "", t.ExternalID, "", credentials, "active", 1, true, false, now,
		})
		for _, r := range records(id, t) {
			recordRows = append(recordRows, []any{binary(r.Zone), int64(1), int64(r.Hash), int64(r.Kind), r.Key, r.Value})
		}
	}
	conn, err := connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)

	began := time.Now()
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"rights"}, []string{
			"id", "tenant_id", "zone_id", "user_id", "granted", "valid_from", "valid_to", "source_timezone", "external_id", "metadata",
			"credentials", "status", "generation", "live", "by_person", "created_at",
		}, pgx.CopyFromRows(rightRows))
		if err == nil {
			_, err = tx.CopyFrom(ctx, pgx.Identifier{"zone_records"}, []string{"zone_id", "revision", "hash", "kind", "key", "value"}, pgx.CopyFromRows(recordRows))
		}
		return err
	})
	return time.Since(began), err
}
