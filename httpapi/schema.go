package httpapi

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"wardn/access"
)

func init() {
	huma.ValidateStrictCasing = true
	huma.DefaultArrayNullable = false
}

const schemaPrefix = "#/components/schemas/"

// schemas derives JSON Schema from the Go types that routes read and write.
// Both the validator and the OpenAPI document use it.
//
// A type whose name ends in "View" is an answer, in which a nil pointer is null.
// In any type, a field that is marked omitzero is optional.
type schemas struct {
	huma.Registry
	// item is the schema of one item of a batch.
	item *huma.Schema
}

type (
	idSchema   string
	jsonSchema string
)

func (idSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Format: "uuid", Examples: []any{"0b000000-0000-4000-8000-000000000001"}}
}

func (jsonSchema) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// genericName matches the name of page[wardn/httpapi.zoneView].
var genericName = regexp.MustCompile(`^(\w+?)(?:View)?\[.*\.(\w+?)(?:View)?\]$`)

func newSchemas() *schemas {
	capital := func(s string) string { return strings.ToUpper(s[:min(1, len(s))]) + s[min(1, len(s)):] }
	registry := huma.NewMapRegistry(schemaPrefix, func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if parts := genericName.FindStringSubmatch(t.Name()); parts != nil {
			return capital(parts[2]) + capital(parts[1])
		}
		return capital(cmp.Or(strings.TrimSuffix(t.Name(), "View"), hint))
	})
	registry.RegisterTypeAlias(reflect.TypeFor[access.ID](), reflect.TypeFor[idSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[jsonSchema]())
	return &schemas{registry, registry.Schema(reflect.TypeFor[newAccessRight](), false, "")}
}

// inline returns the schema of a type without giving it a name.
func (s *schemas) inline(t reflect.Type) *huma.Schema { return huma.SchemaFromType(s.Registry, t) }

// named returns a reference to the schema of a type.
func (s *schemas) named(t reflect.Type) *huma.Schema { return s.Schema(t, true, "") }

// finishViews says what huma cannot derive about answers: which of their fields
// can be null, and that a later release may add some.
func (s *schemas) finishViews() {
	for name, schema := range s.Map() {
		t := s.TypeFromRef(schemaPrefix + name)
		if !strings.Contains(t.Name(), "View") {
			continue
		}
		schema.AdditionalProperties = nil
		for _, field := range reflect.VisibleFields(t) {
			key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			property := schema.Properties[key]
			switch {
			case property == nil:
			case field.Type.Kind() != reflect.Pointer || options != "":
				property.Nullable = false
			case property.Ref != "":
				*property = huma.Schema{Description: property.Description, AnyOf: []*huma.Schema{{Ref: property.Ref}, {Type: huma.TypeNull}}}
			default:
				if property.Nullable = true; property.Enum != nil && !slices.Contains(property.Enum, nil) {
					property.Enum = append(property.Enum, nil)
				}
			}
		}
	}
}
