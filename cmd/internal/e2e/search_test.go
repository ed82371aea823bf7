package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"wardn/cmd/internal/server"
)

func TestSearchFindsWhatItsCallerMayRead(t *testing.T) {
	w := newWorld(t)
	user := w.acme.post("/users", obj{"tenantId": acme, "fullName": "Équipe d'Entretien", "email": "night.shift@acme.example", "externalSubjectId": "E-77"}).is(201).id()
	book := func(name, kind, value string) string {
		return w.acme.provision(booking(name, kind, value, obj{"userId": user})).is(201).id()
	}
	replaced := book("stay-100", "badge", "00AB12")
	plate, pin, spacedPIN := book("stay-100", "licensePlate", "1-ABC-123"), book("stay-101", "pin", "482913"), book("other", "\tPIN ", "771204")
	inLisbon, _ := w.mint(w.operator, obj{"zoneIds": []string{lisbon}})

	finds := func(c *caller, query string, want ...string) {
		t.Helper()
		result := c.get("/search?q=" + strings.NewReplacer("%26tenantId%3D", "&tenantId=").Replace(url.QueryEscape(query))).is(200)
		var got []string
		for _, item := range slices.Concat(result.list("names"), result.list("accessRights")) {
			got = append(got, item.id())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", query, got, want)
		}
	}
	for query, want := range map[string][]string{
		"entret EQUI": {user}, "night.shift@": {user}, "e-77": {user}, "quipe": nil,
		"1abc 123": {plate}, "00ab12": {replaced}, "AB12": nil, "stay-10": {plate, pin}, "other": {spacedPIN},
		"482913": nil, "771204": nil, "main entr": {entrance}, "edge-01": {edge1},
		`'\:* & !"`: nil, "%%": nil, "--": nil,
	} {
		finds(w.acme, query, want...)
		finds(w.operator, query, want...)
		finds(w.northwind, query)
		finds(w.operator, query+"&tenantId="+northwind)
	}
	finds(inLisbon, "1abc123")
	finds(inLisbon, "stay-10")
	finds(inLisbon, "main entr")
	finds(inLisbon, "equipe")

	blind, _ := w.mint(w.operator, obj{"scopes": []string{"provision"}})
	blind.get("/search?q=1abc123").is(403)
	w.acme.get("/search?q=%20%20").blames("q")

	w.acme.delete("/users/" + user + "/personal-data").is(204)
	finds(w.acme, "equipe")
	finds(w.acme, "1abc123")
}

func TestNamesAreGivenOnlyWithinReach(t *testing.T) {
	w := newWorld(t)
	names := "/names?ids=" + strings.Join([]string{visitor, entrance, seattleDoor}, ",")
	w.acme.get(names).is(200).has("names.0.name", "Demo visitor", "names.1.name", "Main entrance", "names.1.zoneId", brussels, "names.2", nil)
	w.northwind.get(names).is(200).has("names.0.kind", "door", "names.0.id", seattleDoor, "names.1", nil)
	w.acme.get(names + ",edge-01").blames("ids")
	w.acme.get(names + strings.Repeat(","+entrance, 198)).blames("ids")
}

func TestSignInOptionsNameTheRealm(t *testing.T) {
	const issuer = "http://127.0.0.1:1/realms/wardn"
	w := newWorld(t, func(s *server.Settings) { s.OIDCIssuer = issuer })
	w.stranger.get("/auth/options").is(200).has("demo", true, "realm.issuer", issuer, "realm.clientId", "wardn-spa")
}
