package e2e

import "testing"

func TestARowThatMayUndoSomethingNeedsAConfirmation(t *testing.T) {
	w := newWorld(t)
	first := func(w *world, query, file, outcome string) *reply {
		w.t.Helper()
		_, results := w.imports(w.acme, query, file)
		return results.has("items.0.outcome", outcome)
	}
	revoked := func(w *world, file string) {
		w.t.Helper()
		w.operator.delete("/access-rights/" + first(w, "", file, "created").text("items.0.accessRightId")).is(204)
	}
	suspend := func(w *world, user string) { w.operator.put("/users/"+user+"/suspension", nil).is(200) }

	w.part("a file without a column", func(_ *testing.T, w *world) {
		w.acme.post("/schedules", obj{"zoneId": brussels, "name": "Holidays", "periods": []obj{{"days": []string{"holiday"}, "from": "00:00", "to": "24:00"}}}).is(201)
		for column, files := range map[string][2]string{
			"granted":  {"Member id,Badge,granted\nD,7900001,no\n", "Member id,Badge\nD,7900001\n"},
			"schedule": {"Member id,Badge,schedule\nS,7900002,Holidays\n", "Member id,Badge\nS,7900002\n"},
			"badge":    {"Member id,Badge,PIN\nP,7900003,7714\n", "Member id,Plate,PIN\nP,1-XYZ-999,7714\n"},
		} {
			first(w, "", files[0], "created")
			first(w, "", files[1], "failed").has("items.0.code", "another_right").mentions("items.0.detail", column)
			first(w, "&confirm=true", files[1], "replaced")
		}
		first(w, "", "Member id,Badge,granted\nE,7900004,no\n", "created")
		first(w, "", "Member id,Badge,granted\nE,7900004,yes\n", "replaced")
	})

	w.part("a revoked fob under another identity", func(_ *testing.T, w *world) {
		for badge, files := range map[string][2]string{
			"883021": {"Member id,Badge\nN1,883021\n", "Member id,Badge,Booking id\nN1,883021,b1\n"},
			"883011": {"Member id,Badge\n0042,883011\n", "Member id,Badge\n42,883011\n"},
			"883001": {"Member id,Badge\nM,883001\n", "Member id,Badge\nm,883001\n"},
			"883031": {"Email,Name,Badge\nold@example.com,Moved,883031\n", "Email,Name,Badge\nnew@example.com,Moved,883031\n"},
			"883041": {"Name,Badge\nListed,883041\n", "Member id,Name,Badge\nL1,Listed,883041\n"},
		} {
			revoked(w, files[0])
			batch, _ := w.imports(w.acme, "", files[1])
			batch.has("created", 0, "replaced", 0)
			w.decides("unknown_credential", entranceReader, "badge", badge)
		}
		first(w, "&confirm=true", "Member id,Badge,Booking id\nN1,883021,b1\n", "created")
		first(w, "", "Member id,Badge,Booking id\nN1,883021,b1\n", "unchanged")
		first(w, "", "Member id,Name,Badge\nR1,Successor,883031\n", "created")

		revoked(w, "Member id,Name,Badge\nF1,Fob,5550005\n")
		limited, _ := w.mint(w.acme, obj{"zoneIds": []string{brussels}})
		batch, _ := w.imports(limited, "", "Name,Badge\nFob,5550005\n")
		batch.has("overruled", 1)

		revoked(w, "Member id,Badge,PIN\nP4,883061,7713\n")
		first(w, "", "Member id,Badge,PIN\nP4,883062,7713\n", "overruled").mentions("items.0.warning", "a row of its own")
	})

	w.part("a suspended user under another identity", func(_ *testing.T, w *world) {
		suspend(w, w.acme.post("/users", obj{"tenantId": acme, "externalSubjectId": "api1", "email": "member@example.com"}).is(201).id())
		for _, email := range []string{
			"member@example.com;", "<member@example.com>", "mailto:member@example.com?subject=hi", "member@example.com.", "'member@example.com'",
			"A Member <Member@example.com>", "(member@example.com)", "member@example.com<mailto:member@example.com>",
		} {
			first(w, "", "Email,Badge\n"+email+",7910001\n", "overruled").has("items.0.code", "user_suspended")
		}
		first(w, "", "Member id,Badge\nAPI1,7910002\n", "failed").has("items.0.code", "ambiguous_person")
		first(w, "&confirm=true", "Member id,Badge\nAPI1,7910002\n", "created")

		right := first(w, "", "Name,Badge\nCard Two,7910008\n", "created").text("items.0.accessRightId")
		suspend(w, w.acme.get("/access-rights/"+right).text("userId"))
		first(w, "", "Member id,Name,Badge\nCO2,Card Two,7910008\n", "overruled").has("items.0.code", "user_suspended")
		w.acme.get("/users?externalSubjectId=CO2").has("items.0.fullName", "Card Two")
	})

	w.part("a list of cards that gets ids", func(_ *testing.T, w *world) {
		first(w, "", "Name,Badge\nTwo Cards,7100002\nTwo Cards,7100003\n", "created")
		first(w, "", "Member id,Name,Badge\nE2,Cards Two,7100002\nE2,Cards Two,7100003\n", "failed").has("items.0.code", "ambiguous_person")

		right := first(w, "", "Card Number,To\n7300005,2090-01-01\n", "created").text("items.0.accessRightId")
		first(w, "&preview=true", "Member id,Name,Badge\nG1,Guest,7300005\n", "created").mentions("items.0.warning", right)
		suspend(w, w.acme.get("/access-rights/"+right).text("userId"))
		first(w, "", "Member id,Name,Badge\nG1,Guest,7300005\n", "failed").has("items.0.code", "ambiguous_person")
	})

	w.part("an erased person under another spelling", func(_ *testing.T, w *world) {
		for id, badges := range map[string][2]string{"ERA": {"7900005", "07900005"}, "ERB": {"07900006", "7900006"}} {
			first(w, "", "Member id,Badge\n"+id+","+badges[0]+"\n", "created")
			w.acme.delete("/users/" + w.acme.get("/users?externalSubjectId="+id).text("items.0.id") + "/personal-data").is(204)
			first(w, "", "Member id,Badge\n"+id+","+badges[1]+"\n", "overruled")
		}
	})

	w.part("an email that comes with another name", func(_ *testing.T, w *world) {
		first(w, "", "Email,Name,Badge\nfamily@example.com,Parent,884203\n", "created")
		first(w, "&preview=true", "Email,Name,Badge\nfamily@example.com,Child,884204\n", "created").mentions("items.0.warning", "renames")
	})
}
