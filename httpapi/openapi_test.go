package httpapi

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// schemaKeywords are those of JSON Schema 2020-12 and of OpenAPI 3.1 that hold no further schema.
var schemaKeywords = strings.Fields(`
	$ref type format title description default examples enum const deprecated readOnly writeOnly
	minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern contentMediaType contentEncoding
	minItems maxItems uniqueItems required dependentRequired minProperties maxProperties discriminator`)

func checkKeywords(t *testing.T, path string, schema any) (checked int) {
	object, _ := schema.(map[string]any) // A schema may also be true or false.
	for keyword, value := range object {
		switch keyword {
		case "items", "additionalProperties", "not":
			checked += checkKeywords(t, path+"/"+keyword, value)
		case "properties":
			for name, property := range value.(map[string]any) {
				checked += checkKeywords(t, path+"/"+name, property)
			}
		case "allOf", "anyOf", "oneOf":
			for _, part := range value.([]any) {
				checked += checkKeywords(t, path+"/"+keyword, part)
			}
		default:
			if !slices.Contains(schemaKeywords, keyword) && !strings.HasPrefix(keyword, "x-") {
				t.Errorf("%s has %s, which is not a keyword of OpenAPI", path, keyword)
			}
		}
	}
	return checked + 1
}

// checkSchemas finds the schemas in a part of the document.
func checkSchemas(t *testing.T, path string, node any) (checked int) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			checked += checkSchemas(t, path, item)
		}
	case map[string]any:
		for key, value := range node {
			if key == "schema" || path == "/components/schemas" {
				checked += checkKeywords(t, path+"/"+key, value)
			} else {
				checked += checkSchemas(t, path+"/"+key, value)
			}
		}
	}
	return checked
}

func TestTheDocumentHasOnlyKeywordsOfOpenAPI(t *testing.T) {
	var document any
	if err := json.Unmarshal(Describe(), &document); err != nil {
		t.Fatal(err)
	}
	if checked := checkSchemas(t, "", document); checked < 1000 {
		t.Errorf("only %d schemas were found", checked)
	}
}
