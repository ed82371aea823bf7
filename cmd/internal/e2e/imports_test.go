package e2e

import (
	"os"
	"strings"
	"testing"
)

func init() {
	recipes["importFile"] = func(_ *kitchen, o *order) {
		o.file = "email,badge,validTo\n" + unique("person@acme.example") + ",4711,2099-12-31\n"
	}
}

func TestImportPreviewsThenAppliesThenChangesNothing(t *testing.T) {
	w := newWorld(t)
	group := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Car park", "doorIds": []string{carPark}}).is(201).id()
	const path, changes = "/imports?zoneId=", "SELECT (SELECT count(*) FROM users) + (SELECT count(*) FROM rights) + (SELECT sum(number) FROM zone_heads)::int"
	for name, rows := range map[string]int{"people": 3, "rights": 5, "visits": 3} {
		file := string(orPanic(os.ReadFile("../../../docs/samples/" + name + ".csv")))
		before := w.count(changes)
		w.ran(w.acme.post(path+brussels+"&preview=true", file)).has("dryRun", true, "created", rows, "total", rows)
		if w.count(changes) != before {
			t.Errorf("the preview of %s changed something", name)
		}
		w.ran(w.acme.post(path+brussels, file)).has("created", rows)
		before = w.count(changes)
		w.ran(w.operator.post(path+brussels, "\ufeffOur list\r\n\r\n"+strings.ReplaceAll(file, "\n", "\r\n"))).has("unchanged", rows)
		if w.count(changes) != before {
			t.Errorf("importing %s again changed something", name)
		}
	}
	courier := w.acme.get("/users?externalSubjectId=E-1003").has("items.0.fullName", "Courier").text("items.0.id")
	w.acme.get("/access-rights?userId="+courier).has("items.0.doorGroupId", group, "items.0.validTo", "2027-11-05T23:00:00Z", "items.1.doorGroupId", nil, "items.2", nil)
}

func TestImportedRowsOpenDoorsOrSayWhyNot(t *testing.T) {
	w := newWorld(t)
	path := "/imports?validTo=2099-01-01T00:00:00Z&zoneId=" + brussels
	const file = "Name;E-mail;Badge;Until\nRen\xe9e Qwxz;qwxz@acme.example;007;\n\nB;b@acme.example;1,23E+11;\nC;c@acme.example;8;03/04/2097\n"
	results := func(batch *reply) *reply { return w.acme.get("/provisioning/batches/" + batch.id() + "/results") }
	for i, result := range results(w.ran(w.acme.post(path, file)).has("failed", 3)).has("items.0.label", "row 2", "items.2.label", "row 5").list("items") {
		if cause := []string{"encoding", "1.23E+11", "ambiguous"}[i]; !strings.Contains(result.text("detail"), cause) {
			t.Errorf("%v does not say %q", result, cause)
		}
	}

	path += "&encoding=windows-1252&dateOrder=dayFirst"
	w.ran(w.acme.post(path, file)).has("created", 2, "failed", 1)
	w.ran(w.acme.post(path, strings.Replace(file, "007", "009", 1))).has("replaced", 1, "unchanged", 1)
	w.synced(edge1)
	if lost, found := w.present(entranceReader, "badge", "007"), w.present(entranceReader, "badge", "009"); lost != "unknown_credential" || found != "granted" {
		t.Errorf("the old badge is %s, and the new one %s", lost, found)
	}

	user := w.acme.get("/users?externalSubjectId=qwxz@acme.example").has("items.0.fullName", "Renée Qwxz").text("items.0.id")
	w.acme.delete("/users/" + user + "/personal-data").is(204)
	w.ran(w.acme.post(path, file)).has("created", 0, "replaced", 0)
	const holding = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public' AND table_to_xml(quote_ident(tablename)::regclass, true, false, '')::text ILIKE '%qwxz%'"
	if n := w.count(holding); n > 0 {
		t.Errorf("%d tables still name an erased person", n)
	}

	w.acme.post(path, "email,badge,Hours\nd@acme.example,5,9-17\n").blames("body")
	w.acme.post(path+"&ignoreColumns=hours&preview=true", "email,badge,Hours\nd@acme.example,5,9-17\n").is(202)
	w.acme.post("/imports?encoding=morse&zoneId="+brussels, file).blames("encoding")
	reader, _ := w.mint(w.acme, obj{"scopes": []string{"read"}})
	reader.post(path, file).is(403)
	elsewhere, _ := w.mint(w.acme, obj{"zoneIds": []string{lisbon}})
	elsewhere.post(path, file).is(404)
}

func TestASecondFileDoesNotTakeAwayAnUnrelatedRight(t *testing.T) {
	w := newWorld(t)
	send := func(file string) *reply {
		t.Helper()
		return w.ran(w.acme.post("/imports?validTo=2099-01-01T00:00:00Z&zoneId="+brussels, file))
	}
	send("email,badge\na@acme.example,41\n").has("created", 1)
	send("email,plate\na@acme.example,1-ABC-999\n").has("failed", 1)
	const visit = "a@acme.example,42,2098-01-31"
	refused := w.acme.get("/provisioning/batches/"+send("email,badge,validTo\n"+visit+"\n").id()+"/results").has("items.0.code", "another_right")
	send("email,badge\na@acme.example,41\n").has("unchanged", 1)

	send("email,badge,validTo\na@acme.example,41,2097-01-31\n").has("replaced", 1)
	send("email,plate,externalId\na@acme.example,1-ABC-999,car\n").has("created", 1)
	send("email,badge,validTo,externalId\n"+visit+","+refused.text("items.0.externalId")+"\n").has("replaced", 1)
}
