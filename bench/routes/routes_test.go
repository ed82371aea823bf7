package routes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"wardn/bench/rig"
)

const document = `{"paths": {"/api/v1/zones": {"post": {"responses": {}}, "get": {"responses": {}, "parameters": [
	{"in": "query", "name": "cursor"}, {"in": "query", "name": "limit"}, {"in": "query", "name": "tenantId"},
	{"in": "query", "name": "level", "schema": {"enum": ["a", "b", "c"]}}, {"in": "query", "name": "only", "schema": {"type": "boolean"}}]}}%s}}`

func TestARouteWithNoFigureFailsTheRun(t *testing.T) {
	_, _, err := parseDocument(fmt.Appendf(nil, document, `, "/api/v1/novelties": {"post": {"responses": {}}}`))
	if err == nil || !strings.Contains(err.Error(), "POST /novelties") {
		t.Errorf("a write with no recipe: %v", err)
	}
	if _, err := queries([]filter{{name: "colour"}}, nil); err == nil || !strings.Contains(err.Error(), "colour") {
		t.Errorf("a filter with no value: %v", err)
	}
}

func TestQueriesComeFromTheDocument(t *testing.T) {
	reads, writes, err := parseDocument(fmt.Appendf(nil, document, ""))
	if err != nil || len(reads) != 1 || len(writes) != 1 || !reads[0].paged {
		t.Fatalf("reads %v, writes %v: %v", reads, writes, err)
	}
	got, err := queries(reads[0].filters, map[string]string{"tenantId": "t"})
	want := []string{
		"", "tenantId=t", "level=a", "level=b", "level=c", "tenantId=t&level=a", "tenantId=t&level=c",
		"only=true", "tenantId=t&only=true", "level=a&only=true", "level=c&only=true",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("queries %q, want %q: %v", got, want, err)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add(fmt.Appendf(nil, document, ""))
	f.Fuzz(func(t *testing.T, text []byte) {
		if reads, writes, err := parseDocument(text); err == nil && (len(reads) == 0 || len(writes) == 0) {
			t.Error("an empty document was taken")
		}
	})
}

func TestLastPageIsFull(t *testing.T) {
	// The path gives the kind of list and its length, and a cursor is an offset.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number := func(name string) int {
			n, _ := strconv.Atoi(r.FormValue(name))
			return n
		}
		end := min(number("cursor")+number("limit"), number("length"))
		page := rig.Object{"items": make([]int, end-number("cursor"))}
		if r.URL.Path == "/feed" {
			page["cursor"] = strconv.Itoa(end)
		} else if end < number("length") {
			page["nextCursor"] = strconv.Itoa(end)
		}
		_, _ = w.Write(rig.Encode(page))
	}))
	defer server.Close()
	api, err := rig.NewAPI(server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"/list", "/feed"} {
		for _, length := range []int{0, 7, 50, 51, 500, 510, 1260} {
			cursor, items, err := list{api: api, path: fmt.Sprint(kind, "?length=", length)}.lastPage(t.Context(), "", 50)
			if offset, _ := strconv.Atoi(cursor); err != nil || items != min(length, 50) || offset != length-items {
				t.Errorf("%s of %d: %d items after %q: %v", kind, length, items, cursor, err)
			}
		}
	}
}
