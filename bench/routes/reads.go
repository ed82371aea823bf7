package routes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"wardn/bench/rig"
)

// pageSize is the API's default.
const pageSize = 50

// queries returns the queries of a read: with no filter, with each value of each
// filter, and with each pair of filters, at the first and last of their values.
func queries(filters []filter, values map[string]string) ([]string, error) {
	var required []string
	var settings [][]string
	for _, f := range filters {
		choices := f.choices
		if choices == nil {
			if values[f.name] == "" {
				return nil, fmt.Errorf("bench/routes has no value for the filter %s", f.name)
			}
			choices = []string{values[f.name]}
		}
		var each []string
		for _, choice := range choices {
			each = append(each, f.name+"="+url.QueryEscape(choice))
		}
		if f.required {
			required = append(required, each[0])
		} else {
			settings = append(settings, each)
		}
	}
	query := func(some ...string) string { return strings.Join(slices.Concat(required, some), "&") }
	ends := func(each []string) []string { return slices.Compact([]string{each[0], each[len(each)-1]}) }
	all := []string{query()}
	for i, each := range settings {
		for _, setting := range each {
			all = append(all, query(setting))
		}
		for _, others := range settings[:i] {
			for _, first := range ends(others) {
				for _, second := range ends(each) {
					all = append(all, query(first, second))
				}
			}
		}
	}
	return all, nil
}

// readVariants returns a variant for each caller, query and end of a read.
func readVariants(ctx context.Context, sites pair[*site], op operation, paths pair[string]) (variants []*variant, err error) {
	var all pair[[]string]
	for i, s := range sites {
		if all[i], err = queries(op.filters, s.filterValues()); err != nil {
			return nil, err
		}
	}
	for _, caller := range roles {
		if caller == asAdmin && len(variants) > 0 {
			break
		}
		for q := range all[small] {
			var gets pair[call]
			for i, s := range sites {
				gets[i].Request = rig.Request{As: s.callers[caller], Method: http.MethodGet, Path: strings.TrimSuffix(paths[i]+"?"+all[i][q], "?")}
			}
			found, err := pagesOf(ctx, sites, op, gets)
			if errors.Is(err, errForbidden) && q == 0 {
				break
			}
			if err != nil {
				return nil, err
			}
			for page, calls := range found {
				name := describe(all[small][q], op)
				if len(found) > 1 {
					name = strings.TrimPrefix(name+[]string{", first page", ", last page"}[page], ", ")
				}
				variants = append(variants, &variant{route: op, caller: caller, name: name,
					request: func(_ context.Context, estate int) (call, error) { return calls[estate], nil }})
			}
		}
	}
	if len(variants) == 0 {
		return nil, errForbidden
	}
	return variants, nil
}

// describe names a query's filters, with the values that the document gave.
func describe(query string, op operation) string {
	settings := strings.Split(query, "&")
	for i, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		if slices.ContainsFunc(op.filters, func(f filter) bool { return f.name == name && len(f.choices) < 2 }) {
			settings[i] = name
		}
	}
	return strings.Join(settings, " & ")
}

// pagesOf returns the calls for a read's first page and, if it has more, its last.
func pagesOf(ctx context.Context, sites pair[*site], op operation, gets pair[call]) ([]pair[call], error) {
	var answer rig.Answer
	for i, s := range sites {
		if err := s.perform(gets[i], &answer); err != nil {
			return nil, err
		}
	}
	if !op.paged {
		return []pair[call]{gets}, nil
	}
	first, last := gets, gets
	limit, hint := pageSize, ""
	for i, s := range sites {
		list := list{s.API, gets[i].As, gets[i].Path}
		page, err := list.page(ctx, "", limit)
		if err != nil {
			return nil, err
		}
		if i == small {
			limit = max(len(page.Items), 1)
		}
		first[i].Path, first[i].items = rig.PagePath(list.path, "", limit), new(len(page.Items))

		// The small estate's last page is near the large one's, which spares
		// reading millions of rows to get there.
		cursor, items, err := list.lastPage(ctx, hint, limit)
		if hint != "" && (err != nil || items < limit) {
			cursor, items, err = list.lastPage(ctx, "", limit)
		}
		if err != nil {
			return nil, err
		}
		last[i].Path, last[i].items, hint = rig.PagePath(list.path, cursor, limit), &items, cursor
	}
	if last[large].Path == first[large].Path {
		return []pair[call]{first}, nil
	}
	return []pair[call]{first, last}, nil
}

// list is a paged read.
type list struct {
	api  *rig.API
	as   rig.Caller
	path string
}

func (l list) page(ctx context.Context, cursor string, limit int) (rig.Page, error) {
	return l.api.Page(ctx, l.as, l.path, cursor, limit)
}

// lastPage walks on from a cursor, and returns the one after which a list has
// limit items left. If it has fewer from the start, that is the cursor returned.
func (l list) lastPage(ctx context.Context, from string, limit int) (cursor string, items int, err error) {
	// cursor trails the walk by a page or two, and items counts what follows it.
	cursor = from
	for at := from; ; {
		page, err := l.page(ctx, at, rig.MaxPage)
		if err != nil {
			return "", 0, err
		}
		if items += len(page.Items); len(page.Items) >= limit {
			cursor, items = at, len(page.Items)
		}
		if at = page.Next; at == "" {
			break
		}
	}
	for items > limit {
		page, err := l.page(ctx, cursor, min(items-limit, rig.MaxPage))
		if err != nil || page.Next == "" {
			return "", 0, cmp.Or(err, fmt.Errorf("%s ended sooner than a moment before", l.path))
		}
		cursor, items = page.Next, items-len(page.Items)
	}
	return cursor, items, nil
}
