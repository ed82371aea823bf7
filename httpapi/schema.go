package httpapi

import (
	"cmp"
	"fmt"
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
		return strings.Replace(capital(cmp.Or(strings.TrimSuffix(t.Name(), "View"), hint)), "API", "Api", 1)
	})
	registry.RegisterTypeAlias(reflect.TypeFor[access.ID](), reflect.TypeFor[idSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[jsonSchema]())
	return &schemas{registry, registry.Schema(reflect.TypeFor[newAccessRight](), false, "")}
}

// inline returns the schema of a type without giving it a name.
func (s *schemas) inline(t reflect.Type) *huma.Schema { return huma.SchemaFromType(s.Registry, t) }

// named returns a reference to the schema of a type.
func (s *schemas) named(t reflect.Type) *huma.Schema { return s.Schema(t, true, "") }

func (s *schemas) isView(name string) bool {
	t := s.TypeFromRef(schemaPrefix + name)
	return t != nil && strings.Contains(t.Name(), "View")
}

// sharedEnums names each set of values that several bodies have, by one of its
// uses. Left inline, each use would be a type of its own in a generated client.
var sharedEnums = map[string]struct{ schema, field string }{
	"ActiveLevel": {"WiringInput", "active"}, "Direction": {"Activity", "direction"}, "DirectionSetting": {"NewIdentificationDevice", "direction"},
	"DoorMode": {"Door", "mode"}, "EventType": {"NewWebhook", "events"}, "Level": {"Activity", "level"},
	"OperationStatus": {"Operation", "status"}, "Role": {"Account", "role"}, "Scope": {"NewAssignment", "scopes"},
}

// nameEnums moves the [sharedEnums] into schemas of their own.
func (s *schemas) nameEnums() {
	values := func(property *huma.Schema) []any {
		return slices.DeleteFunc(slices.Clone(cmp.Or(property.Items, property).Enum), func(value any) bool { return value == nil })
	}
	for name, use := range sharedEnums {
		enum := values(s.Map()[use.schema].Properties[use.field])
		for _, schema := range s.Map() {
			for _, property := range schema.Properties {
				if element := cmp.Or(property.Items, property); slices.Equal(values(property), enum) {
					*element = huma.Schema{Ref: schemaPrefix + name, Description: element.Description}
				}
			}
		}
		s.Map()[name] = &huma.Schema{Type: huma.TypeString, Enum: enum}
	}
}

// finishInputs shows an optional field as one to leave out. The server also
// takes null, but a generated client would send it for every field that is not
// set, and would make a field that has a default a required one.
func (s *schemas) finishInputs() {
	for name, schema := range s.Map() {
		for key, property := range schema.Properties {
			if s.isView(name) || slices.Contains(schema.Required, key) {
				continue
			}
			if property.Default != nil {
				property.Description = strings.TrimSpace(fmt.Sprintf("%s The default is %s.", property.Description, encode(property.Default)))
			}
			property.Nullable, property.Default = false, nil
			property.Enum = slices.DeleteFunc(property.Enum, func(value any) bool { return value == nil })
		}
	}
}

// finishViews says what huma cannot derive about answers: which of their fields
// can be null, and that a later release may add some.
func (s *schemas) finishViews() {
	for name, schema := range s.Map() {
		if !s.isView(name) {
			continue
		}
		schema.AdditionalProperties = nil
		for _, field := range reflect.VisibleFields(s.TypeFromRef(schemaPrefix + name)) {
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

// describePatterns moves the words for each pattern in a schema into its
// description. huma has a keyword of its own for them, which OpenAPI does not allow.
func describePatterns(schema *huma.Schema) {
	if schema == nil {
		return
	}
	if schema.PatternDescription != "" {
		schema.Description = strings.TrimSpace(fmt.Sprintf("%s It must be %s.", schema.Description, schema.PatternDescription))
		schema.PatternDescription = ""
	}
	describePatterns(schema.Items)
	for _, property := range schema.Properties {
		describePatterns(property)
	}
}
