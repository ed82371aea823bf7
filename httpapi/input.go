package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"wardn/access"
)

const (
	maxDepth = 32
	// maxFaults bounds the faults that one problem lists.
	maxFaults = 100
)

// none is the query or the body of a route that takes none.
type none struct{}

// grantingDefaults are the fields whose absence grants something, so that a
// null, which is as likely a bug as a wish, cannot stand for it.
var grantingDefaults = []string{"granted", "doorGroupId", "scheduleId", "scopes", "zoneIds"}

const notNull = "may not be null; leave it out to get its default"

// parse reads a route's input into in: its query or its body. The other must be empty.
func (r *request) parse(in any) error {
	query, err := r.parseQuery()
	if err != nil {
		return err
	}
	if r.route.method != "GET" {
		if err := r.readBody(); err != nil {
			return err
		}
	}
	var body map[string]any
	text := r.body
	if r.route.many {
		text, r.items, err = splitItems(text)
	}
	if err == nil && !r.route.upload {
		body, err = r.s.schemas.parseBody(r.route.bodySchema, text)
	}
	if err != nil {
		return err
	}
	for _, name := range r.route.selectors {
		if value, given := body[name]; given && value == nil {
			return access.Invalid(name, notNull)
		}
	}
	if r.input = body; r.route.takesQuery() {
		r.input, text = query, encode(query)
	}
	if len(r.input) == 0 {
		return nil
	}
	if err := decode(text, in); err != nil {
		return err
	}
	return r.checkFilters(query)
}

func (r *request) parseQuery() (map[string]any, error) {
	schema := r.route.querySchema
	if r.http.QueryArgs().Len() == 0 && len(schema.Required) == 0 {
		return nil, nil
	}
	query := map[string]any{}
	var faults []access.FieldFault
	for key, value := range r.http.QueryArgs().All() {
		name, text := string(key), string(value)
		if _, repeated := query[name]; repeated {
			faults = append(faults, access.FieldFault{Field: name, Message: "is given more than once"})
		}
		// What does not convert stays text, which the schema then refuses.
		query[name] = text
		switch property := schema.Properties[name]; {
		case property == nil:
		case property.Type == huma.TypeBoolean && (text == "true" || text == "false"):
			query[name] = text == "true"
		case property.Type == huma.TypeInteger:
			if n, err := strconv.ParseInt(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
				query[name] = float64(n)
			}
		case property.Format == "date-time":
			query[name] = strings.Replace(text, " ", "+", 1) // The sign of an offset that was not escaped.
		}
	}
	return query, r.s.schemas.validate(schema, query, faults)
}

func (s *schemas) parseBody(schema *huma.Schema, text []byte) (map[string]any, error) {
	var value any = map[string]any{}
	if len(bytes.TrimSpace(text)) > 0 {
		value = nil
		if err := json.Unmarshal(text, &value); err != nil {
			return nil, malformed(err)
		}
	}
	body, isObject := value.(map[string]any)
	if !isObject {
		return nil, access.Invalid("body", "must be a JSON object")
	}
	return body, s.validate(schema, body, nil)
}

// malformed names what is wrong with some JSON, and quotes none of it.
func malformed(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return access.Invalid("body", "holds a number that is too large")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return access.Invalid(fieldAt(syntax.JSONPointer), "is given more than once")
	case strings.Count(string(syntax.JSONPointer), "/") > maxDepth:
		return access.Invalid("body", "is nested deeper than the limit of %d", maxDepth)
	}
	return access.Invalid("body", "is not valid JSON in UTF-8: the fault is at byte %d", syntax.ByteOffset)
}

// fieldAt spells a JSON pointer as the validator spells fields.
func fieldAt(pointer jsontext.Pointer) string {
	field := ""
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			field += "[" + token + "]"
		} else {
			field += "." + token
		}
	}
	return strings.TrimPrefix(field, ".")
}

func (s *schemas) validate(schema *huma.Schema, input map[string]any, faults []access.FieldFault) error {
	if nesting(input) > maxDepth {
		return access.Invalid("body", "is nested deeper than the limit of %d", maxDepth)
	}
	faults = slices.Concat(faults, inspect(input), lacking(schema, input))
	var result huma.ValidateResult
	huma.Validate(s.Registry, schema, huma.NewPathBuffer(make([]byte, 0, 64), 0), huma.ModeWriteToServer, input, &result)
	for _, err := range result.Errors {
		detail, _ := errors.AsType[*huma.ErrorDetail](err)
		// The validator knows one spelling of an instant.
		if text, _ := detail.Value.(string); detail.Message != validation.MsgExpectedRFC3339DateTime || parseInstant(text, new(time.Time)) != nil {
			faults = append(faults, reword(detail))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	slices.SortStableFunc(faults, func(a, b access.FieldFault) int { return strings.Compare(a.Field, b.Field) })
	return access.InvalidFields(faults[:min(len(faults), maxFaults)])
}

// lacking finds the two fields of a right that are required unless another stands in for them.
func lacking(schema *huma.Schema, input map[string]any) (faults []access.FieldFault) {
	if schema.Properties["user"] != nil && input["user"] == nil && input["userId"] == nil {
		faults = append(faults, access.FieldFault{Field: "userId", Message: "is required, unless user is given"})
	}
	credentials, _ := input["credentials"].([]any)
	for i, item := range credentials[:min(len(credentials), access.MaxCredentials)] {
		if c, ok := item.(map[string]any); ok && c["value"] == nil && c["fromEvent"] == nil && c["generate"] != true {
			faults = append(faults, access.FieldFault{Field: fmt.Sprintf("credentials[%d].value", i), Message: "is required"})
		}
	}
	return faults
}

// inspect finds what no schema can say is wrong.
func inspect(value any) (faults []access.FieldFault) {
	within := func(name string, found []access.FieldFault) {
		for _, fault := range found[:min(len(found), maxFaults-len(faults))] {
			if fault.Field != "" && fault.Field[0] != '[' {
				fault.Field = "." + fault.Field
			}
			faults = append(faults, access.FieldFault{Field: name + fault.Field, Message: fault.Message})
		}
	}
	switch value := value.(type) {
	case string:
		if !access.IsText(value) {
			return []access.FieldFault{{Message: "holds a NUL character, or is not UTF-8"}}
		}
	case []any:
		for i, item := range value {
			if found := inspect(item); found != nil {
				within("["+strconv.Itoa(i)+"]", found)
			}
		}
	case map[string]any:
		for key, item := range value {
			if item == nil && slices.Contains(grantingDefaults, key) {
				within(key, []access.FieldFault{{Message: notNull}})
			} else if key != "metadata" { // That is the caller's own, and is stored as JSON.
				within(key, inspect(item))
			}
		}
	}
	return faults
}

func nesting(value any) (deepest int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			deepest = max(deepest, nesting(item))
		}
	case map[string]any:
		for _, item := range value {
			deepest = max(deepest, nesting(item))
		}
	default:
		return 0
	}
	return deepest + 1
}

// reword makes the validator's message a sentence about its field.
func reword(detail *huma.ErrorDetail) access.FieldFault {
	fault := access.FieldFault{Field: detail.Location, Message: detail.Message}
	var name string
	if _, err := fmt.Sscanf(fault.Message, "expected required property %s to be present", &name); err == nil {
		return access.FieldFault{Field: strings.TrimPrefix(fault.Field+"."+name, "."), Message: "is required"}
	}
	for _, wording := range wordings {
		if rest, ok := strings.CutPrefix(fault.Message, wording.prefix); ok {
			if fault.Message = wording.sentence; strings.HasSuffix(fault.Message, " ") {
				fault.Message += rest
			}
			break
		}
	}
	fault.Field = fault.Field[:min(len(fault.Field), 200)]
	return fault
}

const instantRule = "must be an instant with an offset, such as 2027-01-31T07:00:00Z"

// wordings replaces the start of a message. One that ends in a space keeps the rest.
var wordings = []struct{ prefix, sentence string }{
	{"unexpected property", "is not known here"},
	{"expected string to be RFC 4122", "must be a UUID"},
	{"expected string to be RFC 3339", instantRule},
	{"expected string to be ", "must be "},
	{"expected value to be ", "must be "},
	{"expected array length >= ", "must have at least this many items: "},
	{"expected array length <= ", "has more items than the limit of "},
	{"expected length >= ", "must have at least this many characters: "},
	{"expected length <= ", "has more characters than the limit of "},
	{"expected number ", "must be "},
	{"expected ", "must be of type "},
}

// decoding gives ids and instants the form that the rest of wardn relies on.
var decoding = json.WithUnmarshalers(json.JoinUnmarshalers(
	fromText(func(text string, id *access.ID) error {
		// The nil UUID would read as "no door group", which is every door.
		if err := id.UnmarshalText([]byte(text)); err != nil || *id == access.None {
			return access.NotFound("resource", *id)
		}
		return nil
	}),
	fromText(parseInstant),
))

// instantLayouts are the spellings of ISO 8601 that clients' libraries write.
// Go reads a fraction after the seconds without being told.
var instantLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00", "2006-01-02T15:04Z0700", "20060102T150405Z0700",
}

func parseInstant(text string, into *time.Time) error {
	for _, layout := range instantLayouts {
		if at, err := time.Parse(layout, text); err == nil && at.UTC().Year() >= 1000 && at.UTC().Year() <= 9999 {
			*into = at.UTC().Truncate(time.Microsecond)
			return nil
		}
	}
	return errors.New(instantRule + ", in the years 1000 to 9999")
}

// parseID takes only the usual spelling of a UUID.
func parseID(text string) (id access.ID, ok bool) {
	ok = len(text) == 36 && id.UnmarshalText([]byte(text)) == nil
	return id, ok
}

func fromText[T any](parse func(string, *T) error) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, into *T) error {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == 'n' {
			return err
		}
		return parse(token.String(), into)
	})
}

// decode reads JSON that has passed validation.
func decode(text []byte, into any) error {
	err := json.Unmarshal(text, into, decoding)
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case access.IsFault(semantic.Err, access.FaultNotFound):
		return semantic.Err
	case semantic.Err != nil && strings.HasPrefix(semantic.Err.Error(), instantRule):
		return access.Invalid(fieldAt(semantic.JSONPointer), "%v", semantic.Err)
	}
	return access.Invalid(fieldAt(semantic.JSONPointer), "is not spelled as its type requires")
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only views and parsed input come here.
	}
	return text
}
