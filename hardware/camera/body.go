package camera

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"wardn/access"
	"wardn/hardware/card"
)

// The parsers' own errors quote the body, and so perhaps a plate. These stand for them.
var (
	errMediaType = errors.New("the content type is not JSON or a form")
	errJSON      = errors.New("the body is not valid JSON in UTF-8")
	errForm      = errors.New("the body is not a valid form")
	errNoField   = errors.New("the body has no text in the field")
)

// plateIn finds the plate in a request's body.
func plateIn(contentType string, body []byte, field string) (access.Credential, error) {
	text, err := "", errMediaType
	switch media, params, _ := mime.ParseMediaType(contentType); media {
	case "application/json":
		text, err = inJSON(body, field)
	case "application/x-www-form-urlencoded":
		text, err = inForm(body, field)
	case "multipart/form-data":
		text, err = inParts(multipart.NewReader(bytes.NewReader(body), params["boundary"]), field)
	}
	if errors.Is(err, errNoField) {
		err = fmt.Errorf("%w %q", err, field)
	}
	if err != nil {
		return access.Credential{}, err
	}
	return card.Plate(text)
}

func inJSON(body json.RawMessage, field string) (string, error) {
	if !utf8.Valid(body) || !json.Valid(body) {
		return "", errJSON
	}
	for step := range strings.SplitSeq(field, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if json.Unmarshal(body, &object) == nil {
			body = object[step]
		} else if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(body, &array) == nil && 0 <= i && i < len(array) {
			body = array[i]
		} else {
			return "", errNoField
		}
	}
	var text string
	if json.Unmarshal(body, &text) != nil {
		return "", errNoField
	}
	return text, nil
}

func inForm(body []byte, field string) (string, error) {
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return "", errForm
	}
	if !form.Has(field) {
		return "", errNoField
	}
	return form.Get(field), nil
}

// inParts takes the part with the field's name, or the field from a part that
// is JSON, which is how cameras send a reading beside its picture.
func inParts(parts *multipart.Reader, field string) (string, error) {
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return "", errNoField
		}
		if err != nil {
			return "", errForm
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return "", errForm
		}
		if text, err := inJSON(content, field); err == nil {
			return text, nil
		}
		if part.FormName() == field && part.FileName() == "" {
			return string(content), nil
		}
	}
}
