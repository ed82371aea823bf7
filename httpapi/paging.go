package httpapi

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Paging is the part of a query that every list has.
type Paging struct {
	Limit  int    `json:"limit,omitzero" minimum:"1" doc:"How many items to return: 50 by default. More than the maximum, 500 by default, is capped."`
	Cursor string `json:"cursor,omitzero" doc:"The nextCursor of the page before."`
}

// Placing is the query of a list that filters by where things are.
type Placing struct {
	TenantID access.ID `json:"tenantId,omitzero"`
	ZoneID   access.ID `json:"zoneId,omitzero"`
	Paging
}

func (q Placing) filters(narrower ...persistence.Filter) []persistence.Filter {
	return append(narrower, persistence.InZone(q.ZoneID), persistence.InTenant(q.TenantID))
}

type pageView[V any] struct {
	Items      []V           `json:"items"`
	NextCursor string        `json:"nextCursor,omitzero" doc:"Absent on the last page."`
	Links      pageLinksView `json:"links"`
	Total      *int          `json:"total,omitzero" doc:"How many items match in all pages, for the lists that count."`
}

type pageLinksView struct {
	Next string `json:"next,omitzero" doc:"The path and query of the next page."`
}

func (s *Server) pageSize(limit int) int { return min(cmp.Or(limit, s.DefaultPageSize), s.MaxPageSize) }

// paged reads one page. A position in a list is 16 bytes, and zero before its start.
func paged[T, V any](r *request, p Paging, fetch func(after [16]byte, limit int) ([]T, error), position func(*T) [16]byte, show func(T) V) (page pageView[V], err error) {
	after, err := r.s.cursors.open(r.route.name, p.Cursor)
	if err != nil {
		return page, err
	}
	limit := r.s.pageSize(p.Limit)
	rows, err := fetch(after, limit+1)
	if len(rows) > limit {
		rows = rows[:limit]
		page.NextCursor = r.s.cursors.seal(r.route.name, position(&rows[limit-1]))
		var query fasthttp.Args
		r.http.QueryArgs().CopyTo(&query)
		query.Set("cursor", page.NextCursor)
		page.Links.Next = string(r.http.URI().PathOriginal()) + "?" + query.String()
	}
	page.Items = each(rows, show)
	return page, err
}

// counted adds the total, which a page that is the whole list shows by itself.
func (page pageView[V]) counted(p Paging, count func() (int, error)) (_ pageView[V], err error) {
	page.Total = new(len(page.Items))
	if p.Cursor != "" || page.NextCursor != "" {
		*page.Total, err = count()
	}
	return page, err
}

// list reads one page of a table, in the caller's scope.
func list[T, V any](r *request, table *persistence.Table[T], p Paging, show func(T) V, filters ...persistence.Filter) (pageView[V], error) {
	return paged(r, p, func(after [16]byte, limit int) ([]T, error) {
		return table.List(r.ctx, r.s.Env.DB, r.scope, persistence.Page{After: after, Limit: limit}, filters...)
	}, func(row *T) [16]byte { return table.ID(row) }, show)
}

// listAll is the handler of a list that has no filters.
func listAll[T, V any](table *persistence.Table[T], show func(T) V) func(*request, *Paging) (pageView[V], error) {
	return func(r *request, p *Paging) (pageView[V], error) { return list(r, table, *p, show) }
}

// listUnder is the handler of a list of what belongs to the row in the path.
func listUnder[P, T, V any](parent *persistence.Table[P], table *persistence.Table[T], of func(access.ID) persistence.Filter, show func(T) V) func(*request, *Paging) (pageView[V], error) {
	return func(r *request, p *Paging) (pageView[V], error) {
		if _, err := parent.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id")); err != nil {
			return pageView[V]{}, err
		}
		return list(r, table, *p, show, of(r.id("id")))
	}
}

// getOne is the handler that shows the row in the path.
func getOne[T, V any](table *persistence.Table[T], show func(T) V) func(*request, *none) (V, error) {
	return func(r *request, _ *none) (V, error) {
		row, err := table.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
		return show(row), err
	}
}

// getUnder is the handler that shows a row that belongs to the one in the path.
func getUnder[T, V any](table *persistence.Table[T], of func(access.ID) persistence.Filter, show func(T) V) func(*request, *none) (V, error) {
	return func(r *request, _ *none) (V, error) {
		row, err := rowUnder(r, table, of)
		return show(row), err
	}
}

func rowUnder[T any](r *request, table *persistence.Table[T], of func(access.ID) persistence.Filter) (row T, err error) {
	id := r.id(r.route.parameters[1])
	if r.id("id") == access.None { // A filter would take it for "any".
		return row, access.NotFound("resource", id)
	}
	return table.Get(r.ctx, r.s.Env.DB, r.scope, id, of(r.id("id")))
}

// filterTargets finds what each query parameter that holds an id refers to.
var filterTargets = map[string]func(context.Context, persistence.Source, access.Scope, access.ID) (access.Place, error){
	"tenantId": persistence.Tenants.Locate, "zoneId": persistence.Zones.Locate, "controllerId": persistence.Cabinets.Locate,
	"doorId": persistence.Doors.Locate, "userId": persistence.Users.Locate,
}

// checkFilters answers 404 for a filter by something that the caller cannot see,
// where an empty list would hide a wrong id.
func (r *request) checkFilters(query map[string]any) error {
	for name, value := range query {
		if locate := filterTargets[name]; locate != nil {
			if _, err := locate(r.ctx, r.s.Env.DB, r.scope, uuid.MustParse(value.(string))); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursors seals positions. They count the events of all tenants, which a caller
// may not learn, and a cursor of one list must not pass for another's.
type cursors struct{ cipher.Block }

const cursorCheck = 8

func newCursors(master control.MasterKey) cursors {
	block, err := aes.NewCipher(master.Derive("cursors"))
	if err != nil {
		panic(err) // The key's size is fixed.
	}
	return cursors{block}
}

func (c cursors) seal(list string, position [16]byte) string {
	var sealed [32]byte
	c.Encrypt(sealed[:16], position[:])
	c.check(sealed[16:], sealed[:16], list)
	return base64.RawURLEncoding.EncodeToString(sealed[:16+cursorCheck])
}

func (c cursors) check(sum, block []byte, list string) {
	copy(sum, block)
	for i := range len(list) {
		sum[i%16] ^= list[i]
	}
	c.Encrypt(sum, sum)
}

// open returns the zero position for no cursor.
func (c cursors) open(list, cursor string) (position [16]byte, err error) {
	if cursor == "" {
		return position, nil
	}
	var sum [16]byte
	sealed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err == nil && len(sealed) == 16+cursorCheck {
		if c.check(sum[:], sealed[:16], list); subtle.ConstantTimeCompare(sum[:cursorCheck], sealed[16:]) == 1 {
			c.Decrypt(position[:], sealed[:16])
			return position, nil
		}
	}
	return position, access.Invalid("cursor", "is malformed, or is not a cursor of this list")
}

func pack(a, b int64) (position [16]byte) {
	binary.BigEndian.PutUint64(position[:], uint64(a))
	binary.BigEndian.PutUint64(position[8:], uint64(b))
	return position
}

func unpack(position [16]byte) (a, b int64) {
	return int64(binary.BigEndian.Uint64(position[:])), int64(binary.BigEndian.Uint64(position[8:]))
}
