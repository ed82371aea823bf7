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
	w.decides("granted", entranceReader, "badge", "7")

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

// imports sends a file to Brussels, and returns its batch and its results.
func (w *world) imports(by *caller, query, file string) (batch, results *reply) {
	w.t.Helper()
	batch = w.ran(by.post("/imports?validTo=2099-01-01T00:00:00Z&zoneId="+brussels+query, file))
	return batch, w.operator.get("/provisioning/batches/" + batch.id() + "/results").is(200)
}

func (r *reply) mentions(path, part string) *reply {
	r.t.Helper()
	if !strings.Contains(r.text(path), part) {
		r.t.Errorf("want %q at %s in %v", part, path, r)
	}
	return r
}

func TestARowIsKnownByItsPersonAndItsCredential(t *testing.T) {
	w := newWorld(t)
	group := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Car park", "doorIds": []string{carPark}}).is(201).id()
	outcomes := func(w *world, query, file string, counts ...any) *reply {
		w.t.Helper()
		batch, results := w.imports(w.operator, query, file)
		batch.has(counts...)
		return results
	}

	w.part("sorting a file revives no fob", func(_ *testing.T, w *world) {
		first := outcomes(w, "", "Member id,Badge\nM,883001\nM,883002\n", "created", 2).text("items.0.accessRightId")
		w.operator.delete("/access-rights/" + first).is(204)
		outcomes(w, "", "Member id,Badge\nM,883002\nM,883001\n", "unchanged", 1, "overruled", 1).has("items.1.code", "revoked_by_operator")
		outcomes(w, "", "Member id,Card,Doors,To\nM,0883001,,2098-01-01\nM,883001,Car park,\n", "overruled", 2)
		w.decides("unknown_credential", carParkReader, "badge", "883001")
		w.decides("granted", entranceReader, "badge", "883002")
	})

	w.part("other dates replace, and other doors need a confirmation", func(_ *testing.T, w *world) {
		outcomes(w, "", "email,badge\na@acme.example,41\n", "created", 1)
		right := outcomes(w, "", "email,badge,To\na@acme.example,041,2097-01-31\n", "replaced", 1).text("items.0.accessRightId")
		const parking = "email,badge,Doors\na@acme.example,41,Car park\n"
		outcomes(w, "&preview=true", parking, "failed", 1).has("items.0.code", "another_right").mentions("items.0.detail", right)
		outcomes(w, "", parking, "failed", 1)
		w.decides("granted", entranceReader, "badge", "41")
		replaced := outcomes(w, "&confirm=true", parking, "replaced", 1).text("items.0.accessRightId")
		w.acme.get("/access-rights/"+replaced).has("doorGroupId", group)
		outcomes(w, "", "email,badge\na@acme.example,42\n", "created", 1).mentions("items.0.warning", replaced)
	})

	w.part("two rights on one badge are told apart in any order", func(_ *testing.T, w *world) {
		const header, office, parking = "Member id,Badge,Doors,To\n", "T,51,,2090-01-01\n", "T,51,Car park,2095-01-01\n"
		outcomes(w, "", header+office+parking, "created", 2)
		outcomes(w, "", header+parking+office, "unchanged", 2)
		outcomes(w, "", header+"T,51,Car park,2096-01-01\n"+office, "replaced", 1, "unchanged", 1)
	})

	w.part("a person's change survives the file", func(_ *testing.T, w *world) {
		const file = "Member id,Badge\nL,61\n"
		right := outcomes(w, "", file, "created", 1).text("items.0.accessRightId")
		w.operator.post("/access-rights/"+right+"/credentials", carrying("badge", "62")).is(201)
		outcomes(w, "", file, "overruled", 1).has("items.0.code", "changed_by_operator")
		outcomes(w, "", "Member id,Badge,To\nL,61,2098-01-01\n", "overruled", 1)
		w.decides("unknown_credential", entranceReader, "badge", "61")
		outcomes(w, "", "Member id,Badge,To\nL,62,2098-01-01\n", "unchanged", 1)
	})

	w.part("a list of cards", func(_ *testing.T, w *world) {
		const list = "Card Number,From,To\n400000777,2020-01-01,2090-01-01\n021/04242,2020-01-01,2090-01-01\n"
		first := outcomes(w, "", list, "created", 2).text("items.0.accessRightId")
		w.decides("granted", entranceReader, "badge", "21/4242")
		w.operator.delete("/access-rights/" + first).is(204)
		outcomes(w, "", list, "overruled", 1, "unchanged", 1)
		w.decides("unknown_credential", entranceReader, "badge", "400000777")

		banned := w.acme.provision(booking("banned", "badge", "7001", obj{"userId": nil, "user": obj{"externalSubjectId": "B", "fullName": "Banned"}})).text("userId")
		w.operator.put("/users/"+banned+"/suspension", nil).is(200)
		outcomes(w, "", "Card Number,To\n7001,2090-01-01\n", "overruled", 1).has("items.0.code", "user_suspended")
		outcomes(w, "", "Name,Card Number\nOther,7001\n", "failed", 1).has("items.0.code", "ambiguous_person")
		w.decides("user_suspended", entranceReader, "badge", "7001")
	})

	w.part("a PIN of 0 is none", func(_ *testing.T, w *world) {
		outcomes(w, "", "Member id,Badge,PIN\nP1,71,0\nP2,72,0\nP3,73,12\n", "created", 2, "failed", 1).mentions("items.2.detail", "fewer than 4 digits")
		w.decides("unknown_credential", entranceReader, "pin", "0")
	})

	w.part("the preview warns of someone else's badge", func(_ *testing.T, w *world) {
		theirs := w.acme.provision(booking("theirs", "badge", "04:A2:3B:1C", obj{"zoneId": lisbon})).is(201).id()
		outcomes(w, "&preview=true", "Member id,Badge\nW1,04a23b1c\nW2,81\nW3,81\nW4,82\n", "created", 4).
			mentions("items.0.warning", theirs).mentions("items.1.warning", "row 4").mentions("items.2.warning", "row 3").has("items.3.warning", nil)
	})
}

func TestARowFindsItsPerson(t *testing.T) {
	w := newWorld(t)
	add := func(details obj) string {
		return w.acme.post("/users", amended(details, obj{"tenantId": acme})).is(201).id()
	}

	w.part("by an email that only they have", func(_ *testing.T, w *world) {
		member := add(obj{"email": "Member@example.com", "fullName": "Membr", "description": "Kept"})
		w.operator.put("/users/"+member+"/suspension", nil).is(200)
		batch, _ := w.imports(w.acme, "", "Email,Name,Badge\nmember@example.com,Member,91\n")
		batch.has("overruled", 1)
		w.decides("user_suspended", entranceReader, "badge", "91")
		w.imports(w.acme, "", "Member id,Email,Badge\nM-1,member@example.com,91\n")
		w.acme.get("/users/"+member).has("fullName", "Member", "description", "Kept", "externalSubjectId", "M-1")
		w.acme.get("/access-rights?userId="+member).has("items.0.status", "active", "items.1", nil)
	})

	w.part("but not by one that a family shares", func(_ *testing.T, w *world) {
		const family = "Member id,Email,Badge\nF1,family@example.com,92\nF2,family@example.com,93\n"
		batch, _ := w.imports(w.acme, "", family)
		batch.has("created", 2)
		_, results := w.imports(w.acme, "", "Email,Badge\nfamily@example.com,94\n")
		results.has("items.0.code", "ambiguous_person")
		batch, _ = w.imports(w.acme, "", family+"F3,family@example.com,95\n")
		batch.has("unchanged", 2, "failed", 1)
		batch, _ = w.imports(w.acme, "&sharedEmails=true", family+"F3,family@example.com,95\n")
		batch.has("unchanged", 2, "created", 1)
	})

	w.part("corrected details are applied", func(_ *testing.T, w *world) {
		w.imports(w.acme, "", "Member id,Name,Email,Badge\nC,Jon,c@example.com,96\n")
		batch, _ := w.imports(w.acme, "", "Member id,Name,Badge\nC,John,96\n")
		batch.has("updated", 1)
		w.acme.get("/users?externalSubjectId=C").has("items.0.fullName", "John", "items.0.email", "c@example.com")
		stay := func(details obj) obj { return booking("stay", "badge", "97", obj{"userId": nil, "user": details}) }
		w.acme.provision(stay(obj{"externalSubjectId": "C"})).is(201)
		w.acme.provision(stay(obj{"externalSubjectId": "C", "email": "new@example.com"})).is(200)
		w.acme.get("/users?externalSubjectId=C").has("items.0.fullName", "John", "items.0.email", "new@example.com")

		limited, _ := w.mint(w.acme, obj{"zoneIds": []string{brussels}})
		limited.provision(stay(obj{"externalSubjectId": "C", "fullName": "Renamed"})).is(200)
		batch, _ = w.imports(limited, "", "Email,Name,Badge\nnew@example.com,Renamed,98\n")
		batch.has("created", 1)
		w.acme.get("/users?externalSubjectId=C").has("items.0.fullName", "John")
	})
}
