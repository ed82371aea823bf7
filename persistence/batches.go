package persistence

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Batches holds the progress of each batch.
var Batches = newTable[access.Batch](tableSpec{
	name: "batches", noun: "batch", owner: ofZone,
	columns: "id, tenant_id, zone_id, requested_by, by_person, dry_run, as_of, needs_force, total, counts::json, finished_at, created_at",
})

// AddChunk queues some items of a batch, which begin at a position.
func (tx *Tx) AddChunk(batch access.ID, first int, items []byte) {
	tx.write("INSERT INTO batch_chunks VALUES ($1, $2, $3)", batch, first, items)
}

// TakeChunk removes and returns the items of a batch that begin at a position, or nil.
func (tx *Tx) TakeChunk(ctx context.Context, batch access.ID, first int) ([]byte, error) {
	tx.writes++
	return single[[]byte](ctx, tx, `
		WITH taken AS (DELETE FROM batch_chunks WHERE batch_id = $1 AND first = $2 RETURNING items) SELECT (SELECT items FROM taken)`, batch, first)
}

// Chunk is some items that wait, with what their batch says of them.
type Chunk struct {
	Batch  access.ID
	DryRun bool
	AsOf   time.Time
	First  int
	Items  []byte
}

// WaitingChunks visits those chunks of a tenant's batches that contain one of
// some texts. visit may not use the source.
func WaitingChunks(ctx context.Context, src Source, tenant access.ID, texts [][]byte, visit func(Chunk) error) error {
	const sql = `
		SELECT b.id, b.dry_run, b.as_of, c.first, c.items FROM batches b, LATERAL (
			SELECT first, items FROM batch_chunks
			WHERE batch_id = b.id AND EXISTS (SELECT FROM unnest($2::bytea[]) AS wanted(part) WHERE position(wanted.part IN items) > 0) OFFSET 0) c
		WHERE b.id = ANY(ARRAY(SELECT DISTINCT batch_id FROM batch_chunks)) AND (b.tenant_id = $1) IS TRUE`
	return src.query(ctx, sql, []any{tenant, texts}, func(rows pgx.Rows) error {
		var c Chunk
		_, err := pgx.ForEachRow(rows, []any{&c.Batch, &c.DryRun, &c.AsOf, &c.First, &c.Items}, func() error { return visit(c) })
		return err
	})
}

// RewriteChunk queues other items for a chunk that waits.
func (tx *Tx) RewriteChunk(c Chunk) {
	tx.write("UPDATE batch_chunks SET items = $3 WHERE batch_id = $1 AND first = $2", c.Batch, c.First, c.Items)
}

// DiscardChunks removes the items of a batch that does not exist.
func (db *DB) DiscardChunks(ctx context.Context, batch access.ID) error {
	_, err := db.exec(ctx, "DELETE FROM batch_chunks WHERE batch_id = $1 AND NOT EXISTS (SELECT FROM batches WHERE id = $1)", batch)
	return err
}

// AddResults queues the results of one chunk, and the progress of its batch and operation.
func (tx *Tx) AddResults(batch access.Batch, results []access.ItemResult) {
	var outcomes []access.ItemOutcome
	for _, result := range results {
		if !slices.Contains(outcomes, result.Outcome) {
			outcomes = append(outcomes, result.Outcome)
		}
	}
	if n := len(results); n > 0 {
		tx.write("INSERT INTO batch_results VALUES ($1, $2, $3, $4)", batch.ID, results[n-1].Position, outcomes, encodeJSON(results))
	}
	Batches.Update(tx, batch)
	status := access.OperationRunning
	if batch.FinishedAt != nil {
		status = access.OperationSucceeded
	}
	tx.write("UPDATE operations SET status = $2, finished_at = $3 WHERE id = $1", batch.ID, status, batch.FinishedAt)
}

// storedResults is the results of one chunk, and the position of the last.
type storedResults struct {
	Last    int
	Results []byte
}

// Results returns a page of a batch's results from a position on, of one outcome or of any.
func (db *DB) Results(ctx context.Context, batch access.Batch, from int, outcome access.ItemOutcome, limit int) (page []access.ItemResult, err error) {
	for len(page) < limit {
		chunks, err := collect(ctx, db, pgx.RowToStructByPos[storedResults],
			"SELECT last, results FROM batch_results WHERE batch_id = $1 AND last >= $2 AND ($3 = '' OR $3 = ANY(outcomes)) ORDER BY last LIMIT 1", batch.ID, from, outcome)
		if len(chunks) == 0 {
			return page, err
		}
		var results []access.ItemResult
		if err := json.Unmarshal(chunks[0].Results, &results); err != nil {
			return nil, err
		}
		next := chunks[0].Last + 1
		for i, result := range results {
			result.Position = next - len(results) + i
			if result.Position >= from && (outcome == "" || result.Outcome == outcome) {
				page = append(page, result)
			}
		}
		from = next
	}
	return page[:limit], nil
}
