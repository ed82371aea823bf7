package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"wardn/cmd/internal/demo"
)

func TestAPISigningIn(t *testing.T) {
	w := newWorld(t)

	w.part("login and logout", func(t *testing.T, w *world) {
		first, account := w.newAccount(t, "operator")
		login := obj{"email": strings.ToUpper(account.text("email")), "password": accountPassword, "deviceName": "automation"}
		token := w.stranger.post("/auth/login", login).is(200).text("token")
		second := w.withToken(token)
		second.get("/me").is(200).has("id", account.id(), "email", account.at("email"), "role", "operator")
		tokens := second.get("/me/tokens").is(200).has("items.1.name", "automation", "items.1.token", nil, "items.2", nil)
		if strings.Contains(tokens.String()+w.log.String(), token) || w.count("SELECT count(*) FROM secrets WHERE hash = convert_to($1, 'UTF8')", token) > 0 {
			t.Error("the token is kept")
		}

		// A wrong password and an unknown account cannot be told apart.
		wrong := w.stranger.post("/auth/login", amended(login, obj{"password": "wrong"})).is(401)
		w.stranger.post("/auth/login", amended(login, obj{"email": "nobody@acme.example"})).fails(401, wrong.text("code")).has("detail", wrong.at("detail"))
		w.stranger.post("/auth/login", amended(login, obj{"password": accountPassword + strings.Repeat("x", 100)})).is(401)

		second.post("/auth/logout", nil).is(204)
		second.get("/me").is(401)
		first.get("/me/tokens").is(200).has("items.1", nil)
	})

	w.part("personal tokens", func(t *testing.T, w *world) {
		person, _ := w.newAccount(t, "member")
		issue := func(body obj) (*caller, string) {
			row := person.post("/me/tokens", body).is(201)
			return w.withToken(row.text("token")), row.id()
		}
		revoked, id := issue(obj{"name": "script"})
		revoked.get("/me").is(200)
		w.admin.delete("/me/tokens/" + id).is(404)
		person.delete("/me/tokens/" + id).is(204)
		revoked.get("/me").is(401)

		expired, id := issue(obj{"name": "brief", "expiresAt": today.Add(2 * time.Hour)})
		expired.get("/me").is(200)
		w.exec("UPDATE secrets SET expires_at = now() WHERE id = $1", id)
		expired.get("/me").is(401)
		person.get("/me/tokens").has("items.1", nil)
		person.post("/me/tokens", obj{"name": "late", "expiresAt": today.Add(-time.Hour)}).blames("expiresAt")
	})

	w.part("at most 50 are active", func(t *testing.T, w *world) {
		person, account := w.newAccount(t, "member")
		var requests errgroup.Group
		for range 55 {
			requests.Go(func() error {
				_, err := person.try("POST", "/me/tokens", obj{"name": "one of many"})
				return err
			})
		}
		if err := requests.Wait(); err != nil {
			t.Fatal(err)
		}
		tokens := idsIn(person.all("/me/tokens"))
		if len(tokens) != 50 {
			t.Fatalf("%d tokens are active", len(tokens))
		}
		person.post("/me/tokens", obj{"name": "one more"}).fails(409, "token_limit")
		w.stranger.post("/auth/login", obj{"email": account.at("email"), "password": accountPassword}).fails(409, "token_limit")
		person.delete("/me/tokens/" + tokens[49]).is(204)
		w.exec("UPDATE secrets SET expires_at = now() WHERE id = $1", tokens[48])
		w.loginAs(t, account)
		w.loginAs(t, account)
	})

	w.part("changing a password", func(t *testing.T, w *world) {
		person, account := w.newAccount(t, "member")
		other := w.loginAs(t, account)
		const next = "a new and longer password"
		person.post("/me/password", obj{"currentPassword": "wrong", "newPassword": next}).blames("currentPassword")
		person.post("/me/password", obj{"currentPassword": accountPassword, "newPassword": "short"}).blames("newPassword")
		person.post("/me/password", obj{"currentPassword": accountPassword, "newPassword": next}).is(204)
		person.get("/me").is(200)
		other.get("/me").is(401)
		w.stranger.post("/auth/login", obj{"email": account.at("email"), "password": accountPassword}).is(401)
		w.signIn(account.text("email"), next)
	})

	w.part("a cookie session", func(t *testing.T, w *world) {
		const foreign = "https://elsewhere.example"
		login := obj{"email": demo.OperatorEmail, "password": demo.OperatorPassword}
		open := func() (browser *caller, cookie *http.Cookie, csrf string) {
			session := w.stranger.with("Origin", w.demo.URL).post("/auth/session", login).is(200)
			cookie = orPanic(http.ParseSetCookie(session.header.Get("Set-Cookie")))
			if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || strings.Contains(string(session.body), cookie.Value) {
				t.Errorf("a script or another site can use %v", cookie)
			}
			return w.as("Cookie", cookie.Name+"="+cookie.Value, "Origin", w.demo.URL), cookie, session.text("csrfToken")
		}
		browser, cookie, csrf := open()
		second, _, secondCSRF := open()
		w.stranger.with("Origin", foreign).post("/auth/session", login).is(403)

		browser.get("/me").is(200).has("role", "operator", "csrfToken", csrf)
		browser.get("/accounts").is(403)
		browser.provision(freshBooking()).is(403)
		browser.with("X-CSRF-Token", secondCSRF).provision(freshBooking()).is(403)
		browser = browser.with("X-CSRF-Token", csrf)
		browser.provision(freshBooking()).is(201)
		for _, origin := range []string{foreign, "null", "http://127.0.0.1:1"} {
			browser.with("Origin", origin).provision(freshBooking()).is(403)
			browser.with("Origin", origin).get("/me").is(403)
			browser.with("Origin", origin).get("/ws/activity").is(403)
		}
		// Neither kind of secret passes for the other.
		w.withToken(cookie.Value).get("/me").is(401)
		w.as("Cookie", cookie.Name+"="+w.stranger.post("/auth/login", login).text("token")).get("/me").is(401)

		cleared := orPanic(http.ParseSetCookie(browser.post("/auth/logout", nil).is(204).header.Get("Set-Cookie")))
		if cleared.Value != "" {
			t.Errorf("logging out sets %v", cleared)
		}
		browser.get("/me").is(401)
		second.get("/me").is(200)
		w.operator.get("/me").is(200)
	})
}
