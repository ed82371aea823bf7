package routes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"wardn/bench/rig"
)

// operation is one route of the OpenAPI document.
type operation struct {
	// path is whole, with its placeholders.
	method, path string
	// filters are the query's parameters, but for those that page.
	filters []filter
	paged   bool
}

func (op operation) String() string { return op.method + " " + strings.TrimPrefix(op.path, rig.Prefix) }

type filter struct {
	name     string
	required bool
	// choices are the values that the document itself gives, if it does.
	choices []string
}

func readDocument(ctx context.Context, api *rig.API) (reads, writes []operation, err error) {
	var answer rig.Answer
	if err := api.Insist(ctx, rig.Request{Method: http.MethodGet, Path: "/openapi.json"}, &answer); err != nil {
		return nil, nil, err
	}
	return parseDocument(answer.Body)
}

// parseDocument fails if a write has no recipe. A read that has one is treated as a write.
func parseDocument(document []byte) (reads, writes []operation, err error) {
	var missing []string
	for path, item := range gjson.GetBytes(document, "paths").ForEach {
		for method, described := range item.ForEach {
			if !described.Get("responses").Exists() {
				continue
			}
			op := operation{method: strings.ToUpper(method.Str), path: path.Str}
			for _, parameter := range slices.Concat(item.Get("parameters").Array(), described.Get("parameters").Array()) {
				op.add(parameter)
			}
			switch {
			case recipes[op.String()] != nil:
				writes = append(writes, op)
			case op.method == http.MethodGet:
				reads = append(reads, op)
			default:
				missing = append(missing, op.String())
			}
		}
	}
	if len(missing) > 0 {
		return nil, nil, fmt.Errorf("bench/routes has no recipe for %s", strings.Join(missing, ", "))
	}
	if len(reads) == 0 || len(writes) == 0 {
		return nil, nil, errors.New("the OpenAPI document lacks reads or writes")
	}
	return reads, writes, nil
}

func (op *operation) add(parameter gjson.Result) {
	f := filter{name: parameter.Get("name").Str, required: parameter.Get("required").Bool()}
	if parameter.Get("in").Str != "query" || f.name == "limit" {
		return
	}
	if f.name == "cursor" {
		op.paged = true
		return
	}
	for _, choice := range parameter.Get("schema.enum").Array() {
		f.choices = append(f.choices, choice.String())
	}
	if parameter.Get("schema.type").Str == "boolean" {
		f.choices = []string{"true"}
	}
	op.filters = append(op.filters, f)
}
