package e2e

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"wardn/cmd/internal/server"
)

func smallPages(s *server.Settings) { s.DefaultPageSize, s.MaxPageSize = 4, 4 }

// download returns the body of an answer as it arrives.
func (c *caller) download(path string) io.Reader {
	c.t.Helper()
	request := orPanic(http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.url()+"/api/v1"+path, nil))
	request.Header = c.header()
	response, err := httpClient.Do(request)
	if err != nil || response.StatusCode != http.StatusOK {
		c.t.Fatalf("GET %s: %v, %v", path, response, err)
	}
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestAnExportIsItsWholeList(t *testing.T) {
	w := newWorld(t, smallPages)
	for i := range 9 {
		w.acme.provision(booking(fmt.Sprintf("=cmd,\"%d\"\n", i), "badge", "007", obj{"metadata": obj{"n": i}})).is(201)
		w.present(entranceReader, "badge", fmt.Sprint("00", 10+i))
	}
	w.present(lisbonReader, "badge", "L")
	w.present(seattleReader, "badge", "S")
	w.synced(edge1)
	w.await("the events are stored", func() bool { return w.count("SELECT count(*) FROM activity") == 11 })
	inLisbon, _ := w.mint(w.acme, obj{"zoneIds": []string{lisbon}})

	table := func(as *caller, list string) [][]string {
		return orPanic(csv.NewReader(bytes.NewReader(as.get("/exports" + list).is(200).body)).ReadAll())
	}
	for _, as := range []*caller{w.acme, inLisbon, w.operator} {
		for _, list := range []string{"/activity-logs?deniedOnly=true", "/access-rights?activeOnly=true", "/audit-logs?tenantId=" + acme, "/activity-logs?level=error"} {
			items, rows, lines := as.all(list), table(as, list), json.NewDecoder(as.download("/exports"+list+"&format=jsonl"))
			if len(rows) != len(items)+1 {
				t.Fatalf("%s has %d items, and its export %d rows", list, len(items), len(rows))
			}
			for i, item := range items {
				var line any
				if err := lines.Decode(&line); err != nil || !reflect.DeepEqual(line, item.value) || rows[i+1][0] != item.id() {
					t.Fatalf("%s has %v, and its exports %v and %v: %v", list, item, rows[i+1], line, err)
				}
			}
			if lines.More() {
				t.Errorf("the export of %s has more lines than the list has items", list)
			}
		}
	}

	for _, c := range []struct{ list, column, want string }{
		{"/access-rights?userId=" + visitor, "externalId", "'=cmd,\"0\"\n"},
		{"/access-rights?userId=" + visitor, "credentials", `[{"type":"badge","value":"007"}]`},
		{"/access-rights?userId=" + visitor, "metadata", `{"n":0}`},
		{"/access-rights?userId=" + visitor, "doorGroupId", ""},
		{"/activity-logs?zoneId=" + brussels, "credential.value", "'0018"},
		{"/activity-logs?zoneId=" + brussels, "granted", "false"},
	} {
		if rows := table(w.acme, c.list); rows[1][slices.Index(rows[0], c.column)] != c.want {
			t.Errorf("%s of %s is not %q in %q", c.column, c.list, c.want, rows[:2])
		}
	}
	w.acme.get("/exports/access-rights?limit=1&cursor=x").blames("limit", "cursor")
	reader, _ := w.mint(w.acme, obj{"scopes": []string{"read"}})
	reader.get("/exports/audit-logs").is(403)
}

func TestAnExportThatIsCutShortDoesNotEndWell(t *testing.T) {
	w := newWorld(t, smallPages)
	w.ran(w.acme.post("/provisioning/batches", obj{"items": bookings("b-", 200)})).has("created", 200)
	cutShort := func(why string, body io.Reader) {
		if n, err := io.Copy(io.Discard, body); n == 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s, the export gave %d bytes and %v", why, n, err)
		}
	}

	// It is far more than the sockets hold, so most of it is read after the revocation.
	w.exec(`UPDATE rights SET metadata = '"' || repeat('x', 500000) || '"' WHERE external_id <> ''`)
	key, row := w.mint(w.acme, obj{})
	body := key.download("/exports/access-rights")
	w.acme.delete("/tenants/" + acme + "/api-keys/" + row.id()).is(204)
	cutShort("with its key revoked", body)

	w.exec(`UPDATE rights SET metadata = '', credentials = CASE external_id WHEN 'b-100' THEN '1' ELSE credentials END`)
	cutShort("with a page that cannot be read", w.acme.download("/exports/access-rights?format=jsonl"))
}
