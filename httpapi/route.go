package httpapi

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/valyala/fasthttp"

	"wardn/access"
)

const apiRoot = "/api/v1"

// route is one entry of the table.
type route struct {
	method, path string
	// name is the operation's id, which generated clients call it by.
	name, tag, summary, description string
	// atRoot routes are not under /api/v1.
	atRoot bool

	who        audience
	permission access.Permission
	budget     budget
	// cuts is set where success can take away what an open socket may see.
	cuts bool

	// in is the type of the query or the body, and out that of the answer.
	in, out reflect.Type
	// upload routes take a file as their body.
	upload bool
	// many routes take a large list of items, each of which is checked by itself.
	many bool
	// await is set for a route that can wait for the delivery of its change.
	await awaiter
	// media is the type of an answer that is not JSON.
	media string
	// status is that of success, and others are the statuses particular to the route.
	status int
	others []int
	// private names the fields, beside the usual ones, that the audit trail may not hold.
	private []string
	// selectors are the fields whose absence selects everything, so that they may not be null.
	selectors []string

	serve func(*request) error

	parameters              []string
	querySchema, bodySchema *huma.Schema
}

// The options of a route.

func (r *route) needs(p access.Permission) *route  { r.permission = p; return r }
func (r *route) only(who audience) *route          { r.who = who; return r }
func (r *route) within(b budget) *route            { r.budget = b; return r }
func (r *route) about(text string) *route          { r.description = text; return r }
func (r *route) answers(statuses ...int) *route    { r.others = statuses; return r }
func (r *route) hides(fields ...string) *route     { r.private = fields; return r }
func (r *route) selectsBy(fields ...string) *route { r.selectors = fields; return r }
func (r *route) cutsSockets() *route               { r.cuts = true; return r }
func (r *route) takesFile() *route                 { r.upload, r.budget = true, bulk; return r }
func (r *route) takesMany() *route                 { r.many, r.budget = true, bulk; return r }
func (r *route) canWait(await awaiter) *route      { r.await = await; return r }
func (r *route) outsideAPI() *route                { r.atRoot = true; return r }

// revokes marks a route that takes access away. It has a budget of its own, and passes unrelated changes.
func (r *route) revokes() *route { return r.within(revocations) }

func (r *route) socket() bool { return r.status == fasthttp.StatusSwitchingProtocols }

func (r *route) takesQuery() bool {
	return r.method == fasthttp.MethodGet || r.method == fasthttp.MethodDelete || r.upload
}

func (r *route) bodyLimit() int {
	switch {
	case r.upload || r.many:
		return maxUpload
	case r.who == anyone:
		return smallBody
	}
	return maxBody
}

func (r *route) fullPath() string {
	if r.atRoot {
		return r.path
	}
	return apiRoot + r.path
}

// action is how the audit trail, traces and metrics name the route.
func (r *route) action() string { return r.method + " " + r.path }

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (r *route) compile(s *schemas) {
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		r.parameters = append(r.parameters, match[1])
	}
	r.querySchema, r.bodySchema = s.inline(reflect.TypeFor[none]()), s.inline(r.in)
	if r.takesQuery() {
		r.querySchema, r.bodySchema = r.bodySchema, r.querySchema
	} else if r.await != nil {
		r.querySchema = s.inline(reflect.TypeFor[Waiting]())
	}
}

// newRoute takes a line such as "GET /zones/{id} getZone".
func newRoute[In, Out any](line, summary string, status int, serve func(*request, *In) error) *route {
	words := strings.Fields(line)
	return &route{
		method: words[0], path: words[1], name: words[2], summary: summary, status: status,
		permission: access.MayRead, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
		serve: func(r *request) error {
			var in In
			if err := r.parse(&in); err != nil {
				return err
			}
			return serve(r, &in)
		},
	}
}

// read declares a GET that answers JSON. By default it needs the permission to read.
func read[Query, View any](line, summary string, handle func(*request, *Query) (View, error)) *route {
	return newRoute[Query, View]("GET "+line, summary, fasthttp.StatusOK, func(r *request, query *Query) error {
		view, err := handle(r, query)
		if err == nil {
			r.send(access.Answer{Status: fasthttp.StatusOK, Body: encode(view)})
		}
		return err
	})
}

// stream declares a GET whose handler writes an answer of another media type.
func stream[Query any](line, summary, media string, handle func(*request, *Query) error) *route {
	r := newRoute[Query, none]("GET "+line, summary, fasthttp.StatusOK, handle)
	r.media = media
	return r
}

func (r *request) send(answer access.Answer) {
	r.http.SetStatusCode(answer.Status)
	if answer.Location != "" {
		r.http.Response.Header.Set("Location", answer.Location)
	}
	if len(answer.Body) > 0 {
		r.http.SetContentType("application/json")
		r.setBody(answer.Body)
	}
}

// group gives routes the tag that the reference lists them under.
func group(tag string, routes ...*route) []*route {
	for _, r := range routes {
		r.tag = tag
	}
	return routes
}
