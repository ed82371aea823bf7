package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"mime"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"wardn/access"
)

const (
	csvMedia   = "text/csv"
	linesMedia = "application/x-ndjson"
	// exportPatience is how long a reader may take over one page of an export.
	exportPatience = 5 * time.Minute
)

// Exporting is the part of a query that every export has. Embedded before the
// query of a list, it hides that list's paging.
type Exporting struct {
	Format        string `json:"format,omitzero" enum:"csv,jsonl" doc:"csv by default. jsonl has one item of the list on each line."`
	Limit, Cursor none   `json:"-"`
}

// An export takes the very filters of its list. Only exported names can be embedded in a query.
type (
	// ActivityFilters are those of the activity log.
	ActivityFilters = activityQuery
	// RightFilters are those of the list of rights.
	RightFilters = rightQuery
	// AuditFilters are those of the audit trail.
	AuditFilters = auditQuery

	activityExport struct {
		Exporting
		ActivityFilters
	}
	rightExport struct {
		Exporting
		RightFilters
	}
	auditExport struct {
		Exporting
		AuditFilters
	}
)

func exportActivity(r *request, q *activityExport) error {
	return export(r, "activity", q.Format, listActivity, &q.ActivityFilters, &q.Paging)
}

func exportRights(r *request, q *rightExport) error {
	return export(r, "access-rights", q.Format, listRights, &q.RightFilters, &q.Paging)
}

func exportAudit(r *request, q *auditExport) error {
	return export(r, "audit", q.Format, listAudit, &q.AuditFilters, &q.Paging)
}

// export answers with every page of a list. paging is that of the query.
func export[Query, View any](r *request, name, format string, list func(*request, *Query) (pageView[View], error), query *Query, paging *Paging) error {
	body := &pagedBody{}
	format = cmp.Or(format, "csv")
	media, write := linesMedia, func(view View) { body.Write(append(encode(view), '\n')) }
	if format == "csv" {
		media, write = csvMedia+"; charset=utf-8", csvWriter[View](&body.Buffer)
	}
	page := func(r *request) (more bool, err error) {
		found, err := list(r, query)
		for _, view := range found.Items {
			write(view)
		}
		paging.Cursor = found.NextCursor
		return found.NextCursor != "", err
	}

	// The first page is read while a failure can still be a problem document.
	paging.Limit = r.s.MaxPageSize
	var err error
	if body.more, err = page(r); err != nil {
		return err
	}
	later, conn := r.detached(), r.http.Conn()
	body.next = func() (more bool, err error) {
		if more, err = later.resume(page); err != nil {
			later.s.log.Warn("export cut short", "route", later.route.action(), "trace", later.traceID, "err", err)
			return false, err
		}
		return more, conn.SetWriteDeadline(time.Now().Add(exportPatience))
	}
	r.http.SetContentType(media)
	r.http.Response.Header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + "." + format}))
	r.http.SetBodyStream(heldAnswer{body, r.holdBytes(body.Len())}, -1)
	return nil
}

// pagedBody holds one page at a time, and no connection to the database between
// two. When Read fails the server closes the connection without the last chunk,
// which every HTTP client reports as an error.
type pagedBody struct {
	bytes.Buffer
	more bool
	next func() (more bool, err error)
}

// errCutShort stands for any cause, since an io.EOF from the database would pass for the end.
var errCutShort = errors.New("the export was cut short")

func (b *pagedBody) Read(p []byte) (n int, err error) {
	for b.Len() == 0 && b.more {
		if b.more, err = b.next(); err != nil {
			return 0, errCutShort
		}
	}
	return b.Buffer.Read(p)
}

// detached returns as much of the request as a read needs once its handler has returned.
func (r *request) detached() *request {
	return &request{
		s: r.s, http: &fasthttp.RequestCtx{}, route: r.route, ctx: context.WithoutCancel(r.ctx), traceID: r.traceID,
		credential: r.credential, caller: r.caller, scope: r.scope,
	}
}

// resume runs one more step of a detached request, with a timeout of its own, if
// the caller still reaches all that it did.
func (r request) resume(step func(*request) (bool, error)) (bool, error) {
	r.ctx, r.cancel = context.WithTimeout(r.ctx, requestTimeout)
	defer r.cancel()
	caller, err := r.s.verifier.Verify(r.ctx, r.credential, func(check func() error) error { return check() })
	if err != nil {
		return false, err
	}
	if scope, holds := caller.Scope(r.route.permission); !holds || !scope.Bounds().Equal(r.scope.Bounds()) {
		return false, access.Forbidden("what the caller reaches has changed")
	}
	// An export that has begun cannot be refused, so it waits for its turn.
	own, more := r.s.shares.take(r.owner(), load{reads: 1}, false), false
	defer r.s.shares.give(r.owner(), load{reads: 1})
	err = r.inTurn(own, requestTimeout, func(r *request) (err error) {
		more, err = step(r)
		return err
	})
	return more, err
}

// csvWriter writes the header of a view, and returns what writes its rows.
func csvWriter[View any](out *bytes.Buffer) func(View) {
	header := columnsOf(reflect.TypeFor[View](), "")
	places := map[string]int{}
	for i, name := range header {
		places[name] = i
	}
	w := csv.NewWriter(out)
	write := func(cells []string) {
		_ = w.Write(cells) // A buffer takes everything.
		w.Flush()
	}
	write(header)

	cells := make([]string, len(header))
	var fill func(prefix string, object gjson.Result)
	fill = func(prefix string, object gjson.Result) {
		for name, value := range object.ForEach {
			switch i, isColumn := places[prefix+name.Str]; {
			case value.Type == gjson.Null:
			case !isColumn:
				fill(prefix+name.Str+".", value)
			case value.Type == gjson.String:
				cells[i] = asText(value.Str)
			default:
				cells[i] = value.Raw
			}
		}
	}
	return func(view View) {
		clear(cells)
		fill("", gjson.ParseBytes(encode(view)))
		write(cells)
	}
}

// columnsOf names a column for each property of a view, and of the objects in it.
func columnsOf(view reflect.Type, prefix string) (columns []string) {
	for _, field := range reflect.VisibleFields(view) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		switch {
		case name == "" || name == "-":
		case t.Kind() == reflect.Struct && !t.Implements(reflect.TypeFor[json.Marshaler]()):
			columns = append(columns, columnsOf(t, prefix+name+".")...)
		default:
			columns = append(columns, prefix+name)
		}
	}
	return columns
}

// reinterpreted matches the text that a spreadsheet would run as a formula, or
// would change by taking it for a number. It also matches an apostrophe, so that
// taking one off always gives the text back.
var reinterpreted = regexp.MustCompile(`^(\s*[-+=@]|['\t\r\n]|(0\d+|\d{12,}|\d+[eE]\+?\d+)$)`)

func asText(text string) string {
	// Most cells are ids and instants, which this passes by at a tenth of the expression's cost.
	suspect := strings.TrimLeft(text, "0123456789eE+") == "" || strings.IndexByte(" \t\n\f\r'-+=@", text[0]) >= 0
	if suspect && reinterpreted.MatchString(text) {
		return "'" + text
	}
	return text
}
