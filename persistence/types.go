package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"wardn/access"
)

func registerTypes(_ context.Context, conn *pgx.Conn) error {
	types := conn.TypeMap()
	id := &pgtype.Type{Name: "uuid", OID: pgtype.UUIDOID, Codec: idCodec{}}
	types.RegisterType(id)
	types.RegisterType(&pgtype.Type{Name: "_uuid", OID: pgtype.UUIDArrayOID, Codec: &pgtype.ArrayCodec{ElementType: id}})
	types.RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
	return nil
}

// idCodec copies an [access.ID] as it is, where pgx would go through its text,
// and takes [access.None] and NULL for each other.
type idCodec struct{ pgtype.UUIDCodec }

func (c idCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(access.ID); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.UUIDCodec.PlanEncode(m, oid, format, value)
}

func (c idCodec) PlanScan(m *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ok := target.(*access.ID); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.UUIDCodec.PlanScan(m, oid, format, target)
}

func (idCodec) Encode(value any, buf []byte) ([]byte, error) {
	id := value.(access.ID)
	if id == access.None {
		return nil, nil
	}
	return append(buf, id[:]...), nil
}

func (idCodec) Scan(src []byte, target any) error {
	id := target.(*access.ID)
	*id = access.None
	copy(id[:], src)
	return nil
}

// firstIDAt returns the lowest id that can be made at an instant.
func firstIDAt(at time.Time) (id access.ID) {
	millis := min(max(at.UnixMilli(), 1), 1<<48-1)
	for i := range 6 {
		id[i] = byte(millis >> (40 - 8*i))
	}
	return id
}
