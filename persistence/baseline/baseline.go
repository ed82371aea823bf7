// Package baseline is what wardn's speed is compared with: plain pgx programs
// that write the same rows into the same tables. It also fills a database with
// a large estate.
//
// # Guarantees
//
//   - Every write is as durable as wardn's, and passes the same indexes and
//     foreign keys. Statements are prepared, and ids travel in binary.
//   - It writes behind the server's back, so it is only for throw-away databases.
package baseline

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"wardn/access"
)

// The domain's types that describe a baseline's rows, for callers that do not
// import the domain.
type (
	// Activity is a row of the activity log.
	Activity = access.Activity
	// ActivityKind is what happened at a door.
	ActivityKind = access.ActivityKind
	// Reason says why a door opened or did not.
	Reason = access.Reason
	// Credential is something presented at a reader.
	Credential = access.Credential
	// HashKey is the secret behind a tenant's lookup keys.
	HashKey = access.HashKey
	// Terms is the content of a right.
	Terms = access.Terms
	// Record is one entry of a zone's state.
	Record = access.Record
)

func connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["synchronous_commit"] = "on"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect a baseline: %w", err)
	}
	return conn, nil
}

// binary spares pgx from encoding an id through its text.
func binary(id access.ID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: id != access.None} }
