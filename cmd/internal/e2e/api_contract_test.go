package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pb33f/libopenapi/datamodel"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"wardn/httpapi"
)

func init() { everyReply = checkContract }

// contract is an OpenAPI document, with an outside validator for its schemas.
type contract struct {
	Paths      map[string]map[string]*endpoint
	Components struct {
		Schemas   map[string]*shape
		Responses map[string]outcome
	}
	// endpoints has literal paths before the templates that would also match them.
	endpoints []*endpoint

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

type (
	endpoint struct {
		OperationID, Summary string
		Security             []map[string]any
		Parameters           []struct {
			Name, In string
			Required bool
			Schema   *shape
		}
		RequestBody struct{ Content mediaTypes }
		Responses   map[string]outcome

		method, path string
		pattern      *regexp.Regexp
	}
	outcome struct {
		Ref     string `json:"$ref"`
		Content mediaTypes
	}
	mediaTypes = map[string]struct{ Schema *shape }
	// shape is the part of a JSON Schema that making a request needs.
	shape struct {
		Ref            string `json:"$ref"`
		Type           any
		Format         string
		Enum, Examples []any
		Minimum        float64
		Required       []string
		Properties     map[string]*shape
		Items          *shape
	}
)

const (
	contractURL = "file:///openapi.json"
	jsonMedia   = "application/json"
)

var (
	pathParameter = regexp.MustCompile(`\{\w+\}`)
	traceIDFormat = regexp.MustCompile(`^[0-9a-f]{32}$`)
	localInstant  = regexp.MustCompile(`"(\w+At|validFrom|validTo)":"[\d-]+T[\d:.]+[+-]`)

	serveContract = sync.OnceValue(func() *contract { return readContract(httpapi.Describe()) })
	demoContract  struct {
		sync.Mutex
		*contract
	}
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readContract(text []byte) *contract {
	c := &contract{compiler: jsonschema.NewCompiler()}
	orPanic(0, json.Unmarshal(text, c))
	for path, methods := range c.Paths {
		for method, e := range methods {
			e.method, e.path = strings.ToUpper(method), path
			e.pattern = regexp.MustCompile("^" + pathParameter.ReplaceAllString(path, "[^/]+") + "$")
			c.endpoints = append(c.endpoints, e)
		}
	}
	slices.SortFunc(c.endpoints, func(a, b *endpoint) int { return strings.Compare(a.path+" "+a.method, b.path+" "+b.method) })

	// Clients must expect more properties, but this server may send none that it does not document.
	document := orPanic(jsonschema.UnmarshalJSON(bytes.NewReader(text))).(obj)
	for _, schema := range document["components"].(obj)["schemas"].(obj) {
		if schema := schema.(obj); schema["properties"] != nil {
			schema["additionalProperties"] = false
		}
	}
	c.compiler.AssertFormat()
	orPanic(0, c.compiler.AddResource(contractURL, document))
	return c
}

// contractAt returns the document that a demo serves, which adds the simulator's routes.
func contractAt(t *testing.T, url string) *contract {
	demoContract.Lock()
	defer demoContract.Unlock()
	if demoContract.contract == nil {
		response, err := httpClient.Get(url + "/openapi.json")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		demoContract.contract = readContract(orPanic(io.ReadAll(response.Body)))
	}
	return demoContract.contract
}

func (c *contract) find(method, path string) *endpoint {
	for _, e := range c.endpoints {
		if e.method == method && e.pattern.MatchString(path) {
			return e
		}
	}
	return nil
}

func lastSegment(path string) string { return path[strings.LastIndex(path, "/")+1:] }

func (c *contract) resolve(s *shape) *shape {
	if s != nil && s.Ref != "" {
		return c.Components.Schemas[lastSegment(s.Ref)]
	}
	return s
}

func (c *contract) compile(pointer string) (*jsonschema.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.compiler.Compile(contractURL + pointer)
}

func (c *contract) validate(pointer string, value any) error {
	schema, err := c.compile(pointer)
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// checkContract holds an answer to the document, and to what all answers promise.
func checkContract(r *reply) {
	r.t.Helper()
	if err := breachOf(r); err != nil {
		r.t.Errorf("%v, in %.600s", err, r)
	}
}

func breachOf(r *reply) error {
	url, c := r.request.URL, serveContract()
	if strings.Contains(url.Path, "/simulator/") && r.status < 400 {
		c = contractAt(r.t, "http://"+url.Host)
	}
	media, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	trace := r.header.Get("X-Trace-Id")
	seconds, _ := strconv.Atoi(r.header.Get("Retry-After"))
	switch {
	case !traceIDFormat.MatchString(trace):
		return fmt.Errorf("X-Trace-Id is %q", trace)
	case r.status >= 400 && (media != "application/problem+json" || r.at("traceId") != trace || r.at("status") != float64(r.status)):
		return fmt.Errorf("the failure is not a problem with its status and the trace id %s, but %s", trace, media)
	case r.status == http.StatusTooManyRequests && seconds < 1:
		return fmt.Errorf("Retry-After is %q", r.header.Get("Retry-After"))
	case r.status == http.StatusCreated && r.header.Get("Location") == "":
		return fmt.Errorf("there is no Location")
	case r.value != nil && localInstant.Match(r.body):
		return fmt.Errorf("an instant is not in UTC")
	}

	e := c.find(r.request.Method, url.Path)
	if e == nil {
		if r.status >= 400 {
			return c.validate("#/components/schemas/Problem", r.value)
		} else if strings.HasPrefix(url.Path, "/api/") {
			return fmt.Errorf("the route is not documented")
		}
		return nil
	}
	promised, listed := e.Responses[strconv.Itoa(r.status)]
	if promised.Ref != "" {
		promised = c.Components.Responses[lastSegment(promised.Ref)]
	}
	content, offered := promised.Content[media]
	switch {
	case !listed:
		return fmt.Errorf("the status is not documented")
	case len(promised.Content) == 0 && len(r.body) == 0:
		return nil
	case !offered:
		return fmt.Errorf("%q is not documented", media)
	case !strings.HasSuffix(media, "json"):
		return nil
	}
	return c.validate(content.Schema.Ref, r.value)
}

func TestAPIDocumentIsValidOpenAPI(t *testing.T) {
	w := newWorld(t)
	served := w.stranger.get("/openapi.json").is(200).has("openapi", "3.1.0")
	c := contractAt(t, w.demo.URL)

	compiler := jsonschema.NewCompiler()
	orPanic(0, compiler.AddResource("file:///oas.json", orPanic(jsonschema.UnmarshalJSON(strings.NewReader(datamodel.OpenAPI31SchemaData)))))
	if err := compiler.MustCompile("file:///oas.json").Validate(served.value); err != nil {
		t.Error(err)
	}
	for name, schema := range c.Components.Schemas {
		// Compiling checks the schema itself, and that its references lead somewhere.
		if _, err := c.compile("#/components/schemas/" + name); err != nil {
			t.Error(err)
		}
		for field, property := range schema.Properties {
			for _, example := range property.Examples {
				if err := c.validate("#/components/schemas/"+name+"/properties/"+field, example); err != nil {
					t.Errorf("the example of %s.%s: %v", name, field, err)
				}
			}
		}
	}
	named := map[string]bool{}
	for _, e := range c.endpoints {
		if named[e.OperationID] || e.OperationID == "" || e.Summary == "" {
			t.Errorf("%s %s needs a summary and an operationId of its own", e.method, e.path)
		}
		named[e.OperationID] = true
		if inServe := serveContract().Paths[e.path] != nil; inServe == strings.Contains(e.path, "/simulator/") {
			t.Errorf("%s: the demo should add the simulator's routes, and no other", e.path)
		}
		if !regexp.MustCompile(`^/(api/v1/|ws/|health$|health/ready$)`).MatchString(e.path) {
			t.Errorf("%s is not under /api/v1", e.path)
		}
	}
	for name, schema := range c.Components.Schemas {
		for field := range schema.Properties {
			if !regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`).MatchString(field) {
				t.Errorf("%s.%s is not in camelCase", name, field)
			}
		}
	}

	t.Run("the reference needs no other host", func(t *testing.T) {
		page := string(w.stranger.in(t).get("/docs").is(200).body)
		assets := regexp.MustCompile(`(?:src|href)=["']([^"']+)`).FindAllStringSubmatch(page, -1)
		if len(assets) < 2 || !strings.Contains(page, "/openapi.json") {
			t.Fatalf("the page loads no reference:\n%s", page)
		}
		for _, asset := range assets {
			if !strings.HasPrefix(asset[1], "/docs/") {
				t.Errorf("the page loads %s", asset[1])
			} else if len(w.stranger.in(t).get(asset[1]).is(200).body) == 0 {
				t.Errorf("%s is empty", asset[1])
			}
		}
		if outside := regexp.MustCompile(`https?://[\w.]+`).FindString(page); outside != "" {
			t.Errorf("the page names %s", outside)
		}
		w.stranger.in(t).get("/docs/nothing.js").is(404)
	})

	t.Run("an answer that departs from it is caught", func(t *testing.T) {
		zone := w.acme.in(t).get("/zones/" + brussels)
		for _, change := range []obj{{"name": nil}, {"createdAt": "yesterday"}, {"undocumented": 1.0}} {
			tampered := *zone
			if tampered.value = amended(zone.value.(obj), change); breachOf(&tampered) == nil {
				t.Errorf("%v passes", change)
			}
		}
	})
}

func TestAPIDocumentInDocsIsCurrent(t *testing.T) {
	exported, err := os.ReadFile("../../../docs/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(bytes.TrimSpace(exported), bytes.TrimSpace(httpapi.Describe())) {
		t.Error("docs/openapi.json is stale: run go run ./cmd/wardn openapi > docs/openapi.json")
	}
}
