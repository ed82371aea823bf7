package persistence

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Table reads and writes the rows of one type of the domain.
type Table[T any] struct {
	tableSpec
	// fields has the index of each field of T, in the order of the columns.
	fields                       [][]int
	insert, insertAll, updateSQL string
	isJSON                       []bool
}

type tableSpec struct {
	name, noun string
	owner      ownership
	// columns lists one column for each field of the type, in order, with
	// embedded structs flattened. A column of type json is marked "::json".
	columns string
	// soft tables mark a row as deleted, since history refers to it.
	soft        bool
	newestFirst bool
	// refine sees every selection last.
	refine Filter
}

var (
	ofInstallation = ownership{}
	ofTenant       = ownership{tenant: "tenant_id"}
	ofZone         = ownership{tenant: "tenant_id", zone: "zone_id"}
)

func newTable[T any](spec tableSpec) *Table[T] {
	t := &Table[T]{tableSpec: spec}
	t.columns = strings.ReplaceAll(spec.columns, "::json", "")
	columns := strings.Split(spec.columns, ",")
	var values, arrays []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if field.Anonymous {
			continue
		}
		n := len(t.fields)
		t.fields, t.isJSON = append(t.fields, field.Index), append(t.isJSON, strings.HasSuffix(columns[n], "::json"))
		values = append(values, fmt.Sprintf("$%d", n+1))
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", n+1, sqlType(field.Type, t.isJSON[n])))
	}
	if len(t.fields) != len(columns) {
		panic("the columns of " + t.name + " do not match its type")
	}
	into := "INSERT INTO " + t.name + " (" + t.columns + ") "
	t.insert = into + "VALUES (" + strings.Join(values, ", ") + ")"
	t.insertAll = into + "SELECT * FROM unnest(" + strings.Join(arrays, ", ") + ")"
	t.updateSQL = "UPDATE " + t.name + " SET (" + t.columns + ") = (" + strings.Join(values, ", ") + ") WHERE id = $1"
	return t
}

func sqlType(t reflect.Type, isJSON bool) string {
	switch {
	case isJSON:
		return "json"
	case t == reflect.TypeFor[time.Time](), t == reflect.TypeFor[*time.Time]():
		return "timestamptz"
	}
	return map[reflect.Kind]string{
		reflect.Array: "uuid", reflect.String: "text", reflect.Bool: "bool", reflect.Int: "int8", reflect.Int64: "int8", reflect.Slice: "bytea",
	}[t.Kind()]
}

// Page asks for the rows that follow one, in the table's order.
type Page struct {
	// After is [access.None] for the first page.
	After access.ID
	// Limit is 0 for all rows.
	Limit int
}

func (t *Table[T]) selection(scope access.Scope, filters []Filter) *selection {
	var s selection
	for _, filter := range filters {
		filter(&s)
	}
	s.confine(t.owner, scope)
	if t.soft {
		s.and("deleted_at IS NULL")
	}
	if t.refine != nil {
		t.refine(&s)
	}
	return &s
}

// List returns a page of the rows in scope, in the order of their ids.
func (t *Table[T]) List(ctx context.Context, src Source, scope access.Scope, page Page, filters ...Filter) ([]T, error) {
	s := t.selection(scope, filters)
	sql := t.paged(s, page, t.columns, t.name)
	return collect(ctx, src, pgx.RowToStructByPos[T], sql, s.args...)
}

func (t *Table[T]) paged(s *selection, page Page, columns, from string) string {
	order, follows := "id", "id > ?"
	if t.newestFirst {
		order, follows = "id DESC", "id < ?"
	}
	if page.After != access.None {
		s.and(follows, page.After)
	}
	return s.sql(columns, from, order, page.Limit)
}

// All returns every row in scope.
func (t *Table[T]) All(ctx context.Context, src Source, scope access.Scope, filters ...Filter) ([]T, error) {
	return t.List(ctx, src, scope, Page{}, filters...)
}

// IDs returns the id of every row in scope, in order.
func (t *Table[T]) IDs(ctx context.Context, src Source, scope access.Scope, filters ...Filter) ([]access.ID, error) {
	s := t.selection(scope, filters)
	sql := t.paged(s, Page{}, "id", t.name)
	return collect(ctx, src, pgx.RowTo[access.ID], sql, s.args...)
}

// Find returns the first row in scope, or nil.
func (t *Table[T]) Find(ctx context.Context, src Source, scope access.Scope, filters ...Filter) (*T, error) {
	found, err := t.List(ctx, src, scope, Page{Limit: 1}, filters...)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// Get returns one row in scope, or [access.NotFound].
func (t *Table[T]) Get(ctx context.Context, src Source, scope access.Scope, id access.ID, filters ...Filter) (row T, err error) {
	found, err := t.Find(ctx, src, scope, append([]Filter{WithID(id)}, filters...)...)
	switch {
	case err != nil:
		return row, err
	case found == nil:
		return row, access.NotFound(t.noun, id)
	}
	return *found, nil
}

// MaxCount is where counting stops, so that it costs no more on a large table.
const MaxCount = 1000

// Count counts the rows in scope, up to [MaxCount].
func (t *Table[T]) Count(ctx context.Context, src Source, scope access.Scope, filters ...Filter) (int, error) {
	return t.selection(scope, filters).count(ctx, src, t.name, MaxCount)
}

func (s *selection) count(ctx context.Context, src Source, from string, limit int) (int, error) {
	sql := s.sql("1", from, "", limit)
	return single[int](ctx, src, "SELECT count(*) FROM ("+sql+") counted", s.args...)
}

// Locate returns where a row in scope belongs, or [access.NotFound]. It also
// finds a row that is marked as deleted.
func (t *Table[T]) Locate(ctx context.Context, src Source, scope access.Scope, id access.ID) (access.Place, error) {
	var s selection
	WithID(id)(&s)
	s.confine(t.owner, scope)
	sql := s.sql(cmp.Or(t.owner.tenant, "NULL::uuid")+", "+cmp.Or(t.owner.zone, "NULL::uuid"), t.name, "", 0)
	found, err := collect(ctx, src, pgx.RowToStructByPos[access.Place], sql, s.args...)
	if len(found) == 0 {
		return access.Place{}, cmp.Or(err, access.NotFound(t.noun, id))
	}
	return found[0], nil
}

// WithDeleted returns a view of the table that includes rows marked as deleted.
func (t *Table[T]) WithDeleted() *Table[T] {
	view := *t
	view.soft = false
	return &view
}

// ID returns a row's id.
func (t *Table[T]) ID(row *T) access.ID { return t.idIn(row, "id") }

// Place returns where a row belongs.
func (t *Table[T]) Place(row *T) access.Place {
	return access.Place{Tenant: t.idIn(row, t.owner.tenant), Zone: t.idIn(row, t.owner.zone)}
}

func (t *Table[T]) idIn(row *T, column string) access.ID {
	for i, name := range strings.Split(t.columns, ",") {
		if strings.TrimSpace(name) == column {
			return reflect.ValueOf(row).Elem().FieldByIndex(t.fields[i]).Interface().(access.ID)
		}
	}
	return access.None
}

// value returns what is stored for one field.
func (t *Table[T]) value(row *T, column int) reflect.Value {
	field := reflect.ValueOf(row).Elem().FieldByIndex(t.fields[column])
	if !t.isJSON[column] || field.Type() == reflect.TypeFor[[]byte]() {
		return field
	}
	if field.Kind() == reflect.Pointer && field.IsNil() {
		return reflect.ValueOf([]byte(nil))
	}
	return reflect.ValueOf(encodeJSON(field.Interface()))
}

func encodeJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only checked text and plain structs come here.
	}
	return text
}

func (t *Table[T]) values(row *T) []any {
	values := make([]any, len(t.fields))
	for i := range values {
		values[i] = t.value(row, i).Interface()
	}
	return values
}

// Insert queues a new row.
func (t *Table[T]) Insert(tx *Tx, row T) { tx.write(t.insert, t.values(&row)...) }

// InsertAll queues new rows, as one statement. The table has no array column.
func (t *Table[T]) InsertAll(tx *Tx, rows []*T) { t.insertAllOr(tx, rows, "") }

func (t *Table[T]) insertAllOr(tx *Tx, rows []*T, onConflict string) {
	switch len(rows) {
	case 0:
		return
	case 1:
		tx.write(t.insert+onConflict, t.values(rows[0])...)
		return
	}
	arrays := make([]any, len(t.fields))
	for column := range arrays {
		var array reflect.Value
		for i, row := range rows {
			value := t.value(row, column)
			if i == 0 {
				array = reflect.MakeSlice(reflect.SliceOf(value.Type()), len(rows), len(rows))
			}
			array.Index(i).Set(value)
		}
		arrays[column] = array.Interface()
	}
	tx.write(t.insertAll+onConflict, arrays...)
}

// Update queues the new content of a row that was read in this transaction.
func (t *Table[T]) Update(tx *Tx, row T) { tx.write(t.updateSQL, t.values(&row)...) }

// Delete queues the removal of a row that was read in this transaction.
func (t *Table[T]) Delete(tx *Tx, id access.ID) {
	if t.soft {
		tx.write("UPDATE "+t.name+" SET deleted_at = now() WHERE id = $1", id)
		return
	}
	tx.write("DELETE FROM "+t.name+" WHERE id = $1", id)
}
