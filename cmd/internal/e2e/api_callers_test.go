package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"wardn/cmd/internal/server"
	"wardn/httpapi/oidc/oidctest"
)

func TestAPIKeys(t *testing.T) {
	w := newWorld(t)
	keys := "/tenants/" + acme + "/api-keys"

	w.part("the plaintext is in one answer and nowhere else", func(t *testing.T, w *world) {
		key, row := w.mint(w.operator, nil)
		plain := row.text("plainKey")
		if !regexp.MustCompile(`^wapi_live_[\w-]{32}$`).MatchString(plain) {
			t.Errorf("%s is not wapi_live_ and 24 bytes in base64url", plain)
		}
		key.get("/me").is(200).has("kind", "apiKey", "id", row.id(), "tenants.0.tenantId", acme)
		var hash []byte
		orPanic(0, w.sql.QueryRow(t.Context(), "SELECT hash FROM api_keys WHERE prefix = $1", plain[:16]).Scan(&hash))
		if err := bcrypt.CompareHashAndPassword(hash, []byte(plain)); err != nil {
			t.Error(err)
		}
		for _, text := range []string{w.operator.get(keys).String(), w.operator.get(keys + "/" + row.id()).String(), w.operator.get("/audit-logs").String(), w.log.String()} {
			if strings.Contains(text, plain[16:]) || strings.Contains(text, "$2a$") {
				t.Errorf("a secret is in %s", text)
			}
		}
		// The prefix narrows, and never decides, also once the key is cached.
		for _, wrong := range []string{plain[:16], plain[:16] + strings.Repeat("A", 26), plain + "A", plain + strings.Repeat("A", 100), "w", "wapi_live_é\xff\xfe\xfd\xfc" + plain[16:]} {
			w.withKey(wrong).get("/zones").is(401)
		}
		w.withToken(plain).get("/zones").is(401)
		w.stranger.get("/zones?apiKey=" + plain).is(401)
	})

	w.part("revocation and expiry bite on the next request", func(_ *testing.T, w *world) {
		key, row := w.mint(w.operator, nil)
		key.get("/zones").is(200)
		w.operator.delete("/tenants/" + northwind + "/api-keys/" + row.id()).is(404)
		w.operator.delete(keys + "/" + row.id()).is(204)
		key.get("/zones").is(401)

		key, row = w.mint(w.operator, obj{"expiresAt": today.Add(2 * time.Hour)})
		key.get("/me").is(200).has("expiresAt", row.at("expiresAt"))
		w.exec("UPDATE api_keys SET expires_at = now() WHERE id = $1", row.id())
		key.get("/zones").is(401)
		w.operator.post(keys, obj{"name": "late", "expiresAt": today.Add(-time.Hour)}).blames("expiresAt")
	})

	w.part("a minted key cannot outlive, exceed or survive its maker", func(t *testing.T, w *world) {
		end := today.Add(48 * time.Hour)
		maker, row := w.mint(w.operator, obj{"expiresAt": end, "scopes": []string{"manage", "read"}, "zoneIds": []string{brussels}})
		for _, more := range []obj{{"scopes": []string{"doors"}}, {"zoneIds": []string{lisbon}}, {"rateLimit": 100000}} {
			if r := maker.post(keys, amended(more, obj{"name": "more"})); r.status != 403 && r.status != 404 {
				t.Errorf("%v was not refused: %v", more, r)
			}
		}
		if r := maker.post(keys, obj{"name": "longer", "expiresAt": end.Add(time.Hour)}); r.status == 201 {
			r.has("expiresAt", end)
		}
		child, childRow := w.mint(maker, nil)
		childRow.has("expiresAt", end, "scopes", row.at("scopes"), "zoneIds", row.at("zoneIds"))
		grandchild, _ := w.mint(child, obj{"scopes": []string{"read"}})
		grandchild.lists("/zones", brussels)
		w.operator.delete(keys + "/" + row.id()).is(204)
		child.get("/zones").is(401)
		grandchild.get("/zones").is(401)
	})

	w.part("scopes", func(t *testing.T, w *world) {
		uses := map[string][]func(*caller) *reply{
			"read": {
				func(c *caller) *reply { return c.get("/zones") },
				func(c *caller) *reply { return c.get("/access-rights") },
				func(c *caller) *reply { return c.get("/activity-logs") },
			},
			"provision": {
				func(c *caller) *reply { return c.provision(freshBooking()) },
				func(c *caller) *reply { return c.post("/users", obj{"tenantId": acme}) },
			},
			"doors": {
				func(c *caller) *reply { return c.post("/doors/"+entrance+"/actions/open", nil) },
				func(c *caller) *reply { return c.patch("/doors/"+carPark, obj{"mode": "normal"}) },
			},
			"install": {
				func(c *caller) *reply { return c.post("/devices", obj{"zoneId": brussels, "name": unique("edge")}) },
				func(c *caller) *reply { return c.patch("/doors/"+carPark, obj{"name": "Barrier"}) },
			},
			"manage": {
				func(c *caller) *reply { return c.post(keys, obj{"name": "minted"}) },
				func(c *caller) *reply { return c.get("/audit-logs") },
			},
		}
		for held := range uses {
			key, _ := w.mint(w.operator, obj{"scopes": []string{held}})
			member, _ := w.newMember(t, obj{"scopes": []string{held}})
			for needed, requests := range uses {
				for _, request := range requests {
					for _, r := range []*reply{request(key), request(member)} {
						if needed == held && r.status >= 300 || needed != held && r.status != 403 {
							t.Errorf("with the scope %s: %v", held, r)
						}
					}
				}
			}
		}
		installer, _ := w.mint(w.operator, obj{"scopes": []string{"install"}})
		installer.patch("/doors/"+carPark, obj{"name": "Barrier", "mode": "unlocked"}).is(403)
		w.operator.post(keys, obj{"name": "nothing", "scopes": []string{}}).blames("scopes")
		w.operator.post(keys, obj{"name": "nowhere", "zoneIds": []string{}}).blames("zoneIds")
		w.operator.post(keys, obj{"name": "abroad", "zoneIds": []string{seattle}}).is(404)
	})

	w.part("zoneIds", func(t *testing.T, w *world) {
		inLisbon := w.acme.provision(freshBooking(obj{"zoneId": lisbon, "userId": acmeStaff})).is(201).id()
		w.present(lisbonReader, "card", "a passer-by")
		w.finished(w.acme.post("/devices/"+edge2+"/actions/full-resync", nil))
		w.await("the passage is stored", func() bool { return w.acme.get("/activity-logs?zoneId="+lisbon).at("items.0") != nil })
		key, _ := w.mint(w.operator, obj{"zoneIds": []string{brussels}})
		member, _ := w.newMember(t, obj{"zoneIds": []string{brussels}})
		_, whole := w.mint(w.operator, nil)
		for _, c := range []*caller{key, member} {
			c.provision(freshBooking()).is(201)
			for _, list := range []string{
				"zones", "doors", "devices", "devices/fleet", "identification-devices", "access-rights", "activity-logs", "activity-logs/feed", "operations", "audit-logs",
				"users/" + acmeStaff + "/personal-data",
			} {
				if r := c.get("/" + list); r.status != 403 && strings.Contains(string(r.is(200).body), `"zoneId":"`+lisbon) {
					t.Errorf("Lisbon is in %v", r)
				}
			}
			c.lists("/zones", brussels)
			c.get("/doors?zoneId=" + lisbon).is(404)
			c.get("/devices/" + edge2).is(404)
			c.provision(freshBooking(obj{"zoneId": lisbon})).is(404)
			c.delete("/access-rights/" + inLisbon).is(404)
			// Each of these would reach beyond the zone.
			for _, r := range []*reply{
				c.delete("/users/" + acmeStaff), c.delete("/users/" + acmeStaff + "/personal-data"), c.delete(keys + "/" + whole.id()),
				c.post("/zones", obj{"tenantId": acme, "name": "New"}), c.patch("/tenants/"+acme, obj{"name": "Mine"}), c.patch("/users/"+acmeStaff, obj{"fullName": "Mine"}),
			} {
				if r.status != 403 && r.status != 404 {
					t.Errorf("a caller confined to Brussels got %v", r)
				}
			}
		}
	})
}

func TestAPIRoles(t *testing.T) {
	realm := oidctest.Start(t)
	w := newWorld(t, func(s *server.Settings) { s.OIDCIssuer = realm.URL })
	member, _ := w.newMember(t, obj{})
	realmOperator, realmAdmin := w.withToken(realm.Token("olga", false, time.Hour)), w.withToken(realm.Token("ada", true, time.Hour))

	w.part("reach", func(_ *testing.T, w *world) {
		for _, c := range []*caller{w.operator, w.admin, realmOperator, realmAdmin} {
			c.in(w.t).lists("/tenants", acme, northwind)
			c.in(w.t).lists("/zones", brussels, lisbon, seattle)
			c.in(w.t).lists("/zones?tenantId="+northwind, seattle)
		}
		for _, c := range []*caller{w.acme, member} {
			c.in(w.t).lists("/tenants", acme)
			c.in(w.t).lists("/zones", brussels, lisbon)
		}
		w.northwind.lists("/zones", seattle)
	})

	w.part("a realm token must verify", func(_ *testing.T, w *world) {
		realmOperator.in(w.t).get("/me").is(200).has("kind", "realm", "name", "olga", "role", "operator")
		realmAdmin.in(w.t).get("/me").is(200).has("role", "admin")
		for _, wrong := range []obj{{"exp": time.Now().Add(-time.Hour).Unix()}, {"exp": 0}, {"iss": realm.URL + "2"}, {"azp": "another-client"}, {"typ": "ID"}} {
			w.withToken(realm.Key.Sign(amended(realm.Claims("olga", true, time.Hour), wrong))).get("/zones").is(401)
		}
		plain, admin := strings.Split(realm.Token("olga", false, time.Hour), "."), strings.Split(realm.Token("olga", true, time.Hour), ".")
		w.withToken(plain[0] + "." + admin[1] + "." + plain[2]).get("/zones").is(401)

		created := realmOperator.in(w.t).provision(freshBooking()).is(201)
		w.admin.get("/audit-logs?limit=1").has("items.0.actorType", "realm", "items.0.actorName", "olga", "items.0.targetId", created.id())
	})

	w.part("the realm's keys rotate without a restart", func(_ *testing.T, w *world) {
		next := oidctest.NewKey()
		realm.Publish(realm.Key.Public(), next.Public())
		rotated := w.withToken(next.Sign(realm.Claims("olga", false, time.Hour)))
		w.await("the new key is fetched", func() bool { return rotated.get("/me").status == 200 })
	})

	// Each request has a fault in its input, so it does nothing, and only a role can make it 403.
	forAdministrators := func(e *endpoint) bool {
		return strings.HasPrefix(e.path, "/api/v1/accounts") || slices.Contains([]string{"updateFirmware", "publishFirmware", "deleteTenant", "releaseZone"}, e.OperationID) ||
			strings.HasPrefix(e.path, "/api/v1/rollouts")
	}
	forOperators := []string{"createTenant", "runRetention", "watchDebug"}
	w.walk(func(t *testing.T, k *kitchen, e *endpoint) {
		if e.public() {
			return
		}
		o := k.order(e)
		o.query.Set("typo", "1")
		closed := func(c *caller) bool { return o.but(func(o *order) { o.as = c.in(t) }).send().status == 403 }
		ofLocalAccount := strings.HasPrefix(e.path, "/api/v1/me/") || e.OperationID == "logout"
		if closed(w.admin) || closed(realmAdmin) != ofLocalAccount {
			t.Error("an administrator may do everything")
		}
		if closed(w.operator) != forAdministrators(e) || closed(realmOperator) != (forAdministrators(e) || ofLocalAccount) {
			t.Error("an operator may do everything but OTA, publishing firmware, deleting a tenant, releasing a zone and managing accounts")
		}
		if closed(w.acme) == e.accepts("apiKey") || e.accepts("apiKey") && closed(member) {
			t.Error("keys and members may call the routes that the document offers to keys")
		}
		if (forAdministrators(e) || slices.Contains(forOperators, e.OperationID)) && (!closed(w.acme) || !closed(member)) {
			t.Error("this is not for a key or a member")
		}
	})
}

func TestAPIMembers(t *testing.T) {
	w := newWorld(t)

	w.part("a member has what is assigned, from the next request on", func(t *testing.T, w *world) {
		member, account := w.newAccount(t, "member")
		assignments := "/accounts/" + account.id() + "/tenants/"
		member.get("/me").is(200).has("role", "member", "tenants", []any{})
		if r := member.get("/zones"); r.status != 403 {
			r.has("items", []any{})
		}
		w.admin.put(assignments+acme, obj{}).is(200)
		w.admin.put(assignments+northwind, obj{"scopes": []string{"read"}}).is(200)
		member.lists("/zones", brussels, lisbon, seattle)
		member.provision(freshBooking()).is(201)
		// The scopes of one tenant are not lent to the other.
		if r := member.provision(freshBooking(obj{"zoneId": seattle, "userId": seattleStaff})); r.status != 403 && r.status != 404 {
			t.Errorf("a reader provisioned: %v", r)
		}
		member.post("/tenants/"+northwind+"/api-keys", obj{"name": "lent"}).is(404)
		w.admin.put(assignments+acme, obj{"zoneIds": []string{lisbon}}).is(200)
		member.lists("/zones", lisbon, seattle)
		w.admin.put(assignments+acme, obj{"zoneIds": []string{seattle}}).is(404)
		w.admin.delete(assignments + acme).is(204)
		member.lists("/zones", seattle)
		w.admin.get(strings.TrimSuffix(assignments, "/")).has("items.0.tenantId", northwind, "items.1", nil)
	})

	w.part("a member sees only its own operations, while it is assigned", func(t *testing.T, w *world) {
		member, id := w.newMember(t, obj{})
		w.admin.put("/accounts/"+id+"/tenants/"+northwind, obj{}).is(200)
		open := "/doors/" + entrance + "/actions/open"
		own, others := w.finished(member.post(open, nil)).id(), w.finished(w.acme.post(open, nil)).id()
		member.lists("/operations", own)
		member.get("/operations/" + own).is(200)
		member.get("/operations/" + others).is(404)
		w.admin.lists("/operations", others, own)
		w.admin.delete("/accounts/" + id + "/tenants/" + acme).is(204)
		member.lists("/operations")
		member.get("/operations/" + own).is(404)
	})

	w.part("a member's key has no more than the member", func(t *testing.T, w *world) {
		member, id := w.newMember(t, obj{"scopes": []string{"manage", "read"}, "zoneIds": []string{lisbon}})
		key, _ := w.mint(member, nil)
		key.lists("/zones", lisbon)
		key.provision(freshBooking(obj{"zoneId": lisbon})).is(403)
		member.post("/tenants/"+acme+"/api-keys", obj{"name": "fast", "rateLimit": 100000}).is(403)
		w.admin.delete("/accounts/" + id + "/tenants/" + acme).is(204)
		key.get("/zones").is(401)

		member, id = w.newMember(t, obj{})
		key, _ = w.mint(member, nil)
		w.admin.put("/accounts/"+id+"/tenants/"+acme, obj{"scopes": []string{"read"}}).is(200)
		key.provision(freshBooking()).is(401)
	})

	w.part("accounts", func(t *testing.T, w *world) {
		person, account := w.newAccount(t, "operator")
		path, login := "/accounts/"+account.id(), obj{"email": account.at("email"), "password": accountPassword}
		w.admin.post("/accounts", obj{"email": strings.ToUpper(account.text("email")), "password": accountPassword}).is(409)
		w.admin.post("/accounts", obj{"email": "least@acme.example", "password": accountPassword}).is(201).has("role", "member")
		for _, password := range []string{"short", strings.Repeat("p", 73)} {
			w.admin.post("/accounts", obj{"email": "weak@acme.example", "password": password}).blames("password")
		}
		w.admin.patch(path, obj{"role": "member"}).is(200)
		person.post("/tenants", obj{"name": "Demoted"}).is(403)
		w.admin.patch(path, obj{"disabled": true}).is(200)
		person.get("/me").is(401)
		w.stranger.post("/auth/login", login).is(401)
		w.admin.patch(path, obj{"disabled": false}).is(200)
		person = w.loginAs(t, account)
		w.admin.patch(path, obj{"password": "reset by an administrator"}).is(200)
		person.get("/me").is(401)
		person = w.signIn(account.text("email"), "reset by an administrator")
		w.admin.delete(path).is(204)
		person.get("/me").is(401)

		self := "/accounts/" + w.admin.get("/me").id()
		w.admin.delete(self).is(409)
		w.admin.patch(self, obj{"role": "operator"}).is(409)
		w.admin.patch(self, obj{"disabled": true}).is(409)
	})
}
