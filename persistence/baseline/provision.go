package baseline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"wardn/access"
)

const (
	selectHead = `
		SELECT id, generation, user_id, granted, valid_from, valid_to, credentials FROM rights
		WHERE external_id = $1 AND external_id <> '' AND zone_id = $2 ORDER BY generation DESC LIMIT 1`
	insertRight = `
		INSERT INTO rights (id, tenant_id, zone_id, user_id, granted, valid_from, valid_to, source_timezone, external_id, metadata,
			credentials, status, supersedes, generation, live, by_person, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, '', $8, '', $9, 'active', $10, $11, true, false, now())`
	supersedeRight = "UPDATE rights SET status = 'superseded', superseded_by = $2, live = false WHERE id = $1"
	insertAudit    = `
		INSERT INTO control_plane_audit_logs
			(id, tenant_id, zone_id, caller_kind, caller_id, caller_name, action, path, target_id, payload, status, address, trace_id, created_at)
		VALUES ($1, $2, $3, 'key', $2, 'baseline', 'POST /provisioning/access-rights', '/api/v1/provisioning/access-rights', $4, $5, $6,
			'127.0.0.1', md5($1::uuid::text), now())`
	advanceHead = "UPDATE zone_heads SET number = number + 1, digest = digest # $2 WHERE zone_id = $1"
	putRecords  = `
		INSERT INTO zone_records (zone_id, revision, kind, key, value, hash)
		SELECT $1, (SELECT number FROM zone_heads WHERE zone_id = $1), * FROM unnest($2::int8[], $3::bytea[], $4::bytea[], $5::int8[])
		ON CONFLICT (zone_id, kind, key) DO UPDATE SET revision = excluded.revision, value = excluded.value, hash = excluded.hash`
)

// Provisioner stores rights on one connection, with one transaction for each.
// Two that race for one booking collide on its unique index.
type Provisioner struct {
	conn    *pgx.Conn
	records func(right access.ID, terms Terms) []Record
}

// NewProvisioner connects. records gives a right's entries in its zone's state.
func NewProvisioner(ctx context.Context, url string, records func(right access.ID, terms Terms) []Record) (*Provisioner, error) {
	conn, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	// As in wardn, a plan that is made while the tables are empty has to last.
	if _, err := conn.Exec(ctx, "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off"); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return &Provisioner{conn, records}, nil
}

// Close disconnects.
func (p *Provisioner) Close() { p.conn.Close(context.Background()) }

// Request is one call of a booking system.
type Request struct {
	Tenant access.ID
	Terms
	// Payload is the JSON for the audit trail.
	Payload []byte
}

// Provision stores a right with one round trip a statement. It returns the
// booking's right, and whether that is new.
func (p *Provisioner) Provision(ctx context.Context, r Request) (right access.ID, created bool, err error) {
	err = pgx.BeginFunc(ctx, p.conn, func(tx pgx.Tx) (err error) {
		var writes pgx.Batch
		if right, created, err = p.plan(ctx, r, &writes); err != nil {
			return err
		}
		for _, write := range writes.QueuedQueries {
			if _, err := tx.Exec(ctx, write.SQL, write.Arguments...); err != nil {
				return err
			}
		}
		return nil
	})
	return right, created, err
}

// Pipeline is [Provisioner.Provision] in two round trips: the lookup, and then
// the whole transaction as one batch.
func (p *Provisioner) Pipeline(ctx context.Context, r Request) (right access.ID, created bool, err error) {
	var writes pgx.Batch
	if right, created, err = p.plan(ctx, r, &writes); err == nil {
		err = p.conn.SendBatch(ctx, &writes).Close()
	}
	return right, created, err
}

// plan looks the booking up, and queues what has to be written.
func (p *Provisioner) plan(ctx context.Context, r Request, writes *pgx.Batch) (right access.ID, created bool, err error) {
	head := access.Right{Terms: Terms{Zone: r.Zone}}
	tenant, zone := binary(r.Tenant), binary(r.Zone)
	err = p.conn.QueryRow(ctx, selectHead, r.ExternalID, zone).
		Scan((*[16]byte)(&head.ID), &head.Generation, (*[16]byte)(&head.User), &head.Granted, &head.From, &head.To, &head.Credentials)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return access.None, false, fmt.Errorf("look up a booking: %w", err)
	}
	audit := func(right access.ID, status int) {
		writes.Queue(insertAudit, binary(access.NewID()), tenant, zone, binary(right), r.Payload, status)
	}
	if head.ID != access.None && sameTerms(head.Terms, r.Terms) {
		audit(head.ID, http.StatusOK)
		return head.ID, false, nil
	}

	credentials, err := json.Marshal(r.Credentials)
	if err != nil {
		return access.None, false, err
	}
	right = access.NewID()
	var step zoneStep
	writes.Queue(insertRight, binary(right), tenant, zone, binary(r.User), r.Granted, r.From, r.To, r.ExternalID, credentials,
		binary(head.ID), head.Generation+1)
	step.add(p.records(right, r.Terms), true)
	if head.ID != access.None {
		writes.Queue(supersedeRight, binary(head.ID), binary(right))
		step.add(p.records(head.ID, head.Terms), false)
	}
	audit(right, http.StatusCreated)
	// The zone's head is the one contended row, so it is locked last.
	writes.Queue(advanceHead, zone, step.digest)
	writes.Queue(putRecords, zone, step.kinds, step.keys, step.values, step.hashes)
	return right, true, nil
}

func sameTerms(a, b Terms) bool {
	same := func(a, b time.Time) bool { return a.UnixMicro() == b.UnixMicro() }
	return a.User == b.User && a.Granted == b.Granted && same(a.From, b.From) && same(a.To, b.To) && slices.Equal(a.Credentials, b.Credentials)
}

// zoneStep is one revision of a zone's state, in columns.
type zoneStep struct {
	digest        int64
	kinds, hashes []int64
	keys, values  [][]byte
}

func (s *zoneStep) add(records []Record, live bool) {
	for _, r := range records {
		s.digest ^= int64(r.Hash)
		if !live {
			r.Value, r.Hash = nil, 0
		}
		s.kinds, s.hashes = append(s.kinds, int64(r.Kind)), append(s.hashes, int64(r.Hash))
		s.keys, s.values = append(s.keys, r.Key), append(s.values, r.Value)
	}
}
