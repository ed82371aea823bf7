package e2e

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"wardn/cmd/internal/demo"
)

// This file makes a valid request for any route from the OpenAPI document: ids
// come from the POST of their collection, and values from examples. The two
// tables hold what the document cannot say.

// recipes finish the requests that need more, by operationId.
var recipes = map[string]func(*kitchen, *order){}

// makers return the id of something that no POST on its collection creates.
var makers = map[string]func(*kitchen) string{}

// unwalkable routes cannot succeed in a demo, and are walked only for their refusals.
var unwalkable = map[string]string{
	"setUp":          "a demo has its administrator",
	"downloadUpdate": "only a cabinet is given the token",
	"openTunnel":     "it speaks MQTT",
}

func init() {
	ownAccount := func(k *kitchen, o *order) { o.as, _ = k.w.newAccount(k.t, "operator") }
	published := func(k *kitchen, o *order) {
		o.body["version"] = k.admin.get("/firmware/" + k.id("/firmware")).text("version")
	}
	maps.Copy(recipes, map[string]func(*kitchen, *order){
		"logout": ownAccount,
		"changePassword": func(k *kitchen, o *order) {
			ownAccount(k, o)
			o.body["currentPassword"] = accountPassword
		},
		"deleteTenant":   func(k *kitchen, o *order) { o.query.Set("confirm", k.admin.get("/tenants/"+o.ids["id"]).text("name")) },
		"updateFirmware": published,
		// A cabinet that has no board keeps its rollout running.
		"createRollout": func(k *kitchen, o *order) {
			published(k, o)
			delete(k.ids, "/devices")
			o.body["controllerIds"] = []string{k.id("/devices")}
		},
		"resumeRollout": func(k *kitchen, o *order) { k.admin.post("/rollouts/"+o.ids["id"]+"/pause", nil).is(200) },
		"reinstateAccessRight": func(k *kitchen, o *order) {
			o.ids["id"] = k.admin.provision(booking(unique("booking"), "card", unique("card"), obj{"zoneId": k.id("/zones"), "userId": k.id("/users")})).is(201).id()
			k.admin.delete("/access-rights/" + o.ids["id"]).is(204)
		},
		"enrol": func(k *kitchen, o *order) {
			delete(k.ids, "/devices")
			o.body["token"] = k.admin.post("/devices/"+k.id("/devices")+"/enrolment-tokens", nil).is(201).text("token")
		},
	})
	enrolled := func(k *kitchen) string {
		return k.order(k.creator("/enrolments")).send().is(201).text("enrolmentId")
	}
	maps.Copy(makers, map[string]func(*kitchen) string{
		"/enrolments":              enrolled,
		"/devices/{id}/enrolments": enrolled,
		"/updates":                 func(*kitchen) string { return uuid.NewString() },
		"/operations": func(k *kitchen) string {
			return k.w.finished(k.admin.post("/doors/"+k.id("/doors")+"/actions/open", nil)).id()
		},
		"/alerts": func(k *kitchen) string {
			alerts := "/alerts?controllerId=" + k.id("/devices")
			k.admin.put("/simulator/identification-devices/"+k.id("/identification-devices")+"/link", obj{"up": false}).is(204)
			k.w.await("an alert is raised", func() bool { return k.admin.get(alerts).at("items.0") != nil })
			k.admin.put("/simulator/identification-devices/"+k.id("/identification-devices")+"/link", obj{"up": true}).is(204)
			return k.admin.get(alerts).text("items.0.id")
		},
	})
}

const accountPassword = "correct horse battery staple"

var (
	serial     atomic.Int64
	signingCSR = sync.OnceValue(func() string {
		request := orPanic(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, orPanic(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}))
	})
	capitalLetter = regexp.MustCompile(`[A-Z]`)
)

func unique(text string) string { return fmt.Sprint(serial.Add(1), "-", text) }

// newAccount creates a local account, and returns it signed in.
func (w *world) newAccount(t *testing.T, role string) (signedIn *caller, account *reply) {
	t.Helper()
	account = w.admin.in(t).post("/accounts", obj{"email": unique("person@acme.example"), "password": accountPassword, "role": role}).is(201)
	return w.loginAs(t, account), account
}

func (w *world) loginAs(t *testing.T, account *reply) *caller {
	t.Helper()
	return w.withToken(w.stranger.in(t).post("/auth/login", obj{"email": account.at("email"), "password": accountPassword}).is(200).text("token")).in(t)
}

// newMember returns a member of Acme.
func (w *world) newMember(t *testing.T, assignment obj) (signedIn *caller, id string) {
	t.Helper()
	signedIn, account := w.newAccount(t, "member")
	w.admin.in(t).put("/accounts/"+account.id()+"/tenants/"+acme, assignment).is(200)
	return signedIn, account.id()
}

// mint has a caller create a key of Acme.
func (w *world) mint(by *caller, fields obj) (key *caller, row *reply) {
	by.t.Helper()
	body := obj{"name": unique("key")}
	maps.Copy(body, fields)
	row = by.post("/tenants/"+acme+"/api-keys", body).is(201)
	return w.withKey(row.text("plainKey")).in(by.t), row
}

// kitchen makes requests about one tenant's site.
type kitchen struct {
	*contract
	t     *testing.T
	w     *world
	admin *caller
	// ids has one member of each collection, such as "/devices/{id}/links".
	ids map[string]string
}

func (w *world) kitchen(t *testing.T, tenant string) *kitchen {
	k := &kitchen{contractAt(t, w.demo.URL), t, w, w.admin.in(t), map[string]string{
		"/tenants": acme, "/zones": brussels, "/devices": edge1, "/doors": entrance, "/identification-devices": entranceReader,
	}}
	if tenant == northwind {
		k.ids = map[string]string{"/tenants": northwind, "/zones": seattle, "/devices": edge3, "/doors": seattleDoor, "/identification-devices": seattleReader}
	}
	return k
}

func (k *kitchen) creator(collection string) *endpoint { return k.Paths["/api/v1"+collection]["post"] }

func (k *kitchen) id(collection string) string {
	if k.ids[collection] == "" {
		if maker := makers[collection]; maker != nil {
			k.ids[collection] = maker(k)
		} else if create := k.creator(collection); create != nil {
			k.ids[collection] = k.order(create).send().is(create.success()).id()
		} else {
			k.t.Fatalf("nothing creates one of %s: add it to makers", collection)
		}
	}
	return k.ids[collection]
}

// collectionNamed returns "/door-groups" for doorGroupId or doorGroupIds.
func collectionNamed(field string) string {
	noun := strings.TrimSuffix(strings.TrimSuffix(field, "s"), "Id")
	switch noun {
	case "controller":
		return "/devices"
	case "reader":
		return "/identification-devices"
	}
	return "/" + strings.ToLower(capitalLetter.ReplaceAllString(noun, "-$0")) + "s"
}

// collectionOf returns the collection that a parameter of the path picks from.
func (e *endpoint) collectionOf(parameter string) string {
	if parameter == "tenantId" {
		return "/tenants"
	}
	before, _, _ := strings.Cut(e.path, "/{"+parameter+"}")
	return strings.TrimPrefix(strings.TrimPrefix(before, "/api/v1"), "/simulator")
}

func (e *endpoint) accepts(scheme string) bool {
	return slices.ContainsFunc(e.Security, func(s map[string]any) bool { return s[scheme] != nil })
}

func (e *endpoint) public() bool { return !e.accepts("bearer") }

// success returns the status of a first success.
func (e *endpoint) success() int {
	for _, status := range []int{101, 201, 202, 204} {
		if _, listed := e.Responses[fmt.Sprint(status)]; listed {
			return status
		}
	}
	return 200
}

// order is a request that can still be changed.
type order struct {
	*endpoint
	as     *caller
	ids    map[string]string
	query  url.Values
	schema *shape
	body   obj
	file   string
}

// order returns a request with only what the route requires, which an administrator may make.
func (k *kitchen) order(e *endpoint) *order {
	o := &order{endpoint: e, as: k.admin, ids: map[string]string{}, query: url.Values{}}
	if e.public() {
		o.as = k.w.stranger.in(k.t)
	}
	// A child is made before its parent is named, since its maker may choose the parent.
	for _, p := range slices.Backward(e.Parameters) {
		switch {
		case p.In == "path":
			if e.method == "DELETE" && strings.HasSuffix(e.path, "{"+p.Name+"}") {
				delete(k.ids, e.collectionOf(p.Name))
			}
			o.ids[p.Name] = k.id(e.collectionOf(p.Name))
		case p.In == "query" && p.Required:
			o.query.Set(p.Name, fmt.Sprint(k.sample(e, p.Name, p.Schema)))
		}
	}
	if o.schema = k.resolve(e.RequestBody.Content[jsonMedia].Schema); o.schema != nil {
		o.body = k.sample(e, "", o.schema).(obj)
	}
	if put := k.Paths[e.path]["put"]; put != nil && e.method == "DELETE" {
		k.order(put).send().is(put.success())
	}
	if recipe := recipes[e.OperationID]; recipe != nil {
		recipe(k, o)
	}
	return o
}

func (k *kitchen) sample(e *endpoint, name string, s *shape) any {
	s = k.resolve(s)
	kind := fmt.Sprint(s.Type)
	switch {
	case s.Format == "uuid":
		return k.id(collectionNamed(name))
	case len(s.Enum) > 0:
		return s.Enum[0]
	case len(s.Examples) > 0 && e.success() == 201 && slices.Contains([]string{"name", "email", "version"}, name):
		return unique(s.Examples[0].(string))
	case len(s.Examples) > 0:
		return s.Examples[0]
	case strings.Contains(kind, "object"):
		value := obj{}
		for _, field := range s.Required {
			value[field] = k.sample(e, field, s.Properties[field])
		}
		return value
	case s.Items != nil:
		return []any{k.sample(e, name, s.Items)}
	case strings.Contains(kind, "boolean"):
		return true
	case strings.Contains(kind, "integer"):
		return max(s.Minimum, 1)
	case name == "csr":
		return signingCSR()
	}
	return unique(demo.OperatorPassword) // Long enough for any text, a password too.
}

func (o *order) url() string {
	path := pathParameter.ReplaceAllStringFunc(o.path, func(name string) string { return o.ids[strings.Trim(name, "{}")] })
	return strings.TrimSuffix(path+"?"+o.query.Encode(), "?")
}

// but returns a copy with a change.
func (o *order) but(change func(*order)) *order {
	changed := &order{o.endpoint, o.as, maps.Clone(o.ids), maps.Clone(o.query), o.schema, maps.Clone(o.body), o.file}
	change(changed)
	return changed
}

func (o *order) send(headers ...string) *reply {
	o.as.t.Helper()
	as := o.as.with(headers...)
	if o.body != nil {
		return as.do(o.method, o.url(), o.body)
	}
	for media := range o.RequestBody.Content {
		return as.with("Content-Type", media).do(o.method, o.url(), cmp.Or(o.file, "the content of a file"))
	}
	return as.do(o.method, o.url(), nil)
}
