package httpapi

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"wardn/access"
)

const introduction = `Booking systems push access rights here, and operators run their doors and cabinets.

- Present an API key, which reaches one tenant, or a person's token.
- What belongs to another tenant is 404, as if it did not exist.
- Every failure is an RFC 9457 problem with a stable code and the trace id.
- Unknown properties and query parameters are refused. null stands for absence in an optional field, except where absence grants something.
- Every request that is not a GET is audited, and takes an Idempotency-Key.`

// Describe returns the OpenAPI document of wardn serve, without a server.
func Describe() []byte { return (&Server{}).describe() }

// describe makes the document from the table that is served.
func (s *Server) describe() []byte {
	types := newSchemas()
	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "wardn", Version: "1", Description: introduction, License: &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"}},
		Servers: []*huma.Server{{URL: "/"}},
		Components: &huma.Components{Schemas: types.Registry, Responses: problemResponses(types), SecuritySchemes: map[string]*huma.SecurityScheme{
			"apiKey":  {Type: "apiKey", In: "header", Name: "X-API-Key", Description: "A tenant's API key."},
			"bearer":  {Type: "http", Scheme: "bearer", Description: "A Keycloak access token, or a local account's token."},
			"session": {Type: "apiKey", In: "cookie", Name: sessionCookie, Description: "A cookie session. A change also needs X-CSRF-Token."},
		}},
	}
	for _, r := range s.routes() {
		r.compile(types)
		if len(doc.Tags) == 0 || doc.Tags[len(doc.Tags)-1].Name != r.tag {
			doc.Tags = append(doc.Tags, &huma.Tag{Name: r.tag})
		}
		doc.AddOperation(r.operation(types))
	}
	types.nameEnums()
	types.finishInputs()
	types.finishViews()
	for _, schema := range types.Map() {
		describePatterns(schema)
	}
	text, err := doc.MarshalJSON()
	if err == nil {
		err = (*jsontext.Value)(&text).Indent(jsontext.WithIndent("  "))
	}
	if err != nil {
		panic(err) // The document is made of the program's own types.
	}
	return append(text, '\n')
}

var problemMeanings = map[int]string{
	400: "The input failed validation, or a cursor is malformed.",
	401: "There is no credential, or it does not verify.",
	403: "The caller's role or scopes do not allow this.",
	404: "It does not exist, or belongs to another tenant.",
	409: "The present state does not allow this, or the Idempotency-Key is in use.",
	410: "What was asked for is no longer kept.",
	413: "The body is larger than its limit.",
	416: "The range is not within the file.",
	429: "A rate limit has been reached.",
	500: "A bug in wardn.",
	503: "The database, the storage or the cabinet did not answer, or wardn is overloaded.",
}

func textHeader(description string) *huma.Param {
	return &huma.Param{Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
}

func problemName(status int) string {
	return strings.ReplaceAll(fasthttp.StatusMessage(status), " ", "")
}

func problemResponses(types *schemas) map[string]*huma.Response {
	responses := map[string]*huma.Response{}
	for status, meaning := range problemMeanings {
		response := newResponse(meaning, "application/problem+json", types.named(reflect.TypeFor[problemView]()))
		clear(response.Headers) // The body has the trace id, and a generator makes a type of each answer's headers.
		if status == fasthttp.StatusTooManyRequests || status == fasthttp.StatusServiceUnavailable {
			response.Headers["Retry-After"] = textHeader("Seconds to wait.")
		}
		responses[problemName(status)] = response
	}
	return responses
}

// newResponse takes no media type, or several with spaces between them.
func newResponse(description, media string, schema *huma.Schema) *huma.Response {
	response := &huma.Response{Description: description, Headers: map[string]*huma.Param{"X-Trace-Id": textHeader("The id of the request's trace.")}}
	response.Content = map[string]*huma.MediaType{}
	for _, one := range strings.Fields(media) {
		response.Content[one] = &huma.MediaType{Schema: schema}
	}
	return response
}

func (r *route) operation(types *schemas) *huma.Operation {
	op := &huma.Operation{
		Method: r.method, Path: r.fullPath(), OperationID: r.name, Tags: []string{r.tag}, Summary: r.summary,
		Description: strings.TrimSpace(r.description + "\n\n" + r.audienceNote()), Responses: map[string]*huma.Response{},
		Security: []map[string][]string{{"bearer": {}}, {"session": {}}},
	}
	switch r.who {
	case anyone:
		op.Security = []map[string][]string{{}}
	case verified:
		op.Security = append([]map[string][]string{{"apiKey": {}}}, op.Security...)
	default:
	}

	id := types.named(reflect.TypeFor[access.ID]())
	for _, name := range r.parameters {
		op.Parameters = append(op.Parameters, &huma.Param{Name: name, In: "path", Required: true, Schema: id})
	}
	for _, name := range slices.Sorted(maps.Keys(r.querySchema.Properties)) {
		property := r.querySchema.Properties[name]
		describePatterns(property)
		if property.Format == "uuid" {
			property.Examples = nil // The reference would fill in every filter.
		}
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: name, In: "query", Required: slices.Contains(r.querySchema.Required, name), Description: property.Description, Schema: property,
		})
	}

	statuses := append([]int{r.status, 400, 429, 500, 503}, r.others...)
	if r.who != anyone {
		statuses = append(statuses, 401, 403)
	}
	if len(r.parameters)+len(r.querySchema.Properties)+len(r.bodySchema.Properties) > 0 {
		statuses = append(statuses, 404)
	}
	if r.media == fileMedia {
		statuses = append(statuses, 206, 416)
	}
	if r.method != fasthttp.MethodGet {
		statuses = append(statuses, 404, 409, 410, 413)
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: "Idempotency-Key", In: "header", Schema: &huma.Schema{Type: huma.TypeString, Format: "uuid"},
			Description: "For 24 hours, the same request with the same key gets the recorded answer and changes nothing.",
		})
		op.RequestBody = r.requestBody(types)
	}
	for _, status := range statuses {
		op.Responses[strconv.Itoa(status)] = r.response(types, status)
	}
	return op
}

func (r *route) audienceNote() string {
	note := [...]string{
		anyone: "It takes no key or token.", persons: "Only for a person.", localAccounts: "Only for a local account.",
		operators: "Only for an operator or an administrator.", administrators: "Only for an administrator.",
	}[r.who]
	if r.permission != access.MayAnything && (r.who == verified || r.who == persons) {
		note += " Scope: `" + string(r.permission) + "`."
	}
	return strings.TrimSpace(cmp.Or(note, "For any caller."))
}

func (r *route) requestBody(types *schemas) *huma.RequestBody {
	switch {
	case r.upload:
		return &huma.RequestBody{Required: true, Description: "The file, up to 64 MiB.", Content: map[string]*huma.MediaType{fileMedia: {Schema: fileSchema}}}
	case len(r.bodySchema.Properties) > 0:
		return &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"application/json": {Schema: types.named(r.in)}}}
	}
	return nil
}

var fileSchema = &huma.Schema{Type: huma.TypeString, Format: "binary"}

func (r *route) response(types *schemas, status int) *huma.Response {
	if _, isProblem := problemMeanings[status]; isProblem {
		return &huma.Response{Ref: "#/components/responses/" + problemName(status)}
	}
	response := newResponse(fasthttp.StatusMessage(status)+".", r.media, fileSchema)
	if r.out != reflect.TypeFor[none]() && status != fasthttp.StatusNoContent {
		response = newResponse(response.Description, "application/json", types.named(r.out))
	}
	if status == fasthttp.StatusCreated || status == fasthttp.StatusAccepted {
		response.Headers["Location"] = textHeader("The path of what was made.")
	}
	if r.method != fasthttp.MethodGet {
		response.Headers["Idempotency-Replayed"] = textHeader("true on a recorded answer.")
	}
	return response
}
