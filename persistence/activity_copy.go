package persistence

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// activityColumns are the columns of the activity table, in the order of [appendActivity].
const activityColumns = "position, occurred_at, received_at, id, tenant_id, zone_id, cabinet_id, door_id, reader_id, right_id, " +
	"user_id, credential_key, operation_id, named_by, class, clock_trusted, kind, reason, credential_type, credential_value, direction"

// These are from the binary format of COPY, in PostgreSQL's manual.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	copyNull    = "\xff\xff\xff\xff"
	// postgresEpoch is the start of 2000, in Unix microseconds.
	postgresEpoch = 946_684_800_000_000
)

// CopyActivity writes events with one COPY. It encodes them itself, since pgx
// would allocate for each value, and make one more round trip to learn its type.
func CopyActivity(ctx context.Context, conn *pgx.Conn, events []*access.Activity) error {
	_, err := conn.PgConn().CopyFrom(ctx, &activityRows{events: events, unread: []byte(copyHeader)},
		"COPY activity ("+activityColumns+") FROM STDIN BINARY")
	return err
}

// activityRows encodes events as they are read.
type activityRows struct {
	events      []*access.Activity
	row, unread []byte
}

func (r *activityRows) Read(p []byte) (n int, err error) {
	for {
		copied := copy(p[n:], r.unread)
		n, r.unread = n+copied, r.unread[copied:]
		switch {
		case len(r.unread) > 0:
			return n, nil
		case len(r.events) == 0:
			return n, io.EOF
		}
		if r.row, r.events = appendActivity(r.row[:0], r.events[0]), r.events[1:]; len(r.events) == 0 {
			r.row = append(r.row, copyTrailer...)
		}
		r.unread = r.row
	}
}

// appendActivity appends the number of columns, and then each with its length.
func appendActivity(row []byte, a *access.Activity) []byte {
	const columns = 21
	order := binary.BigEndian
	micros := func(at time.Time) int64 { return at.UnixMicro() - postgresEpoch }
	row = order.AppendUint16(row, columns)
	for _, number := range [...]int64{a.Position, micros(a.OccurredAt), micros(a.ReceivedAt)} {
		row = order.AppendUint64(order.AppendUint32(row, 8), uint64(number))
	}
	for _, id := range [...]*access.ID{&a.ID, &a.Tenant, &a.Zone, &a.Cabinet, &a.Door, &a.Reader, &a.Right, &a.User, &a.CredentialKey, &a.Operation, &a.NamedBy} {
		if *id == access.None {
			row = append(row, copyNull...)
		} else {
			row = append(order.AppendUint32(row, uint32(len(id))), id[:]...)
		}
	}
	row = order.AppendUint16(order.AppendUint32(row, 2), uint16(a.Class()))
	if row = append(order.AppendUint32(row, 1), 0); a.ClockTrusted {
		row[len(row)-1] = 1
	}
	for _, text := range [...]string{string(a.Kind), string(a.Reason), a.Credential.Type, a.Credential.Value, string(a.Direction)} {
		row = append(order.AppendUint32(row, uint32(len(text))), text...)
	}
	return row
}
