package routes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"wardn/bench/rig"
	"wardn/transport/wire"
)

const (
	// spareToken names the tokens that may be revoked to stay under an account's limit.
	spareToken = "spare"
	fileBytes  = 64 << 10
)

// recipe says how to make one more request of a route, and makes what that needs.
type recipe func(*draft) order

// order is what a recipe returns.
type order struct {
	// ids fill the path's placeholders, in order.
	ids   []any
	query string
	body  rig.Object
	// file sends some bytes as the body.
	file bool
	// content is a file to send as the body.
	content string
	// as is the credential, if it is not the role's.
	as      *rig.Caller
	refusal int
	socket  bool
}

// draft prepares one request. After its first error it does nothing more.
type draft struct {
	*site
	ctx context.Context
	err error
}

func (s *site) draft(ctx context.Context) *draft { return &draft{site: s, ctx: ctx} }

// call turns an order for a route into a request.
func (o order) call(op operation, as rig.Caller) call {
	path := op.path
	for _, id := range o.ids {
		start, end := strings.IndexByte(path, '{'), strings.IndexByte(path, '}')
		path = path[:start] + fmt.Sprint(id) + path[end+1:]
	}
	c := call{refusal: o.refusal, socket: o.socket}
	c.Request = rig.Request{As: *cmp.Or(o.as, &as), Method: op.method, Path: strings.TrimSuffix(path+"?"+o.query, "?"), Body: rig.Encode(o.body)}
	if o.file {
		c.Body, c.ContentType = bytes.Repeat([]byte{1}, fileBytes), "application/octet-stream"
	}
	if o.content != "" {
		c.Body, c.ContentType = []byte(o.content), "application/octet-stream"
	}
	return c
}

// send makes a request of a route, as the administrator unless the order says otherwise.
func (d *draft) send(route string, o order) *rig.Answer {
	var answer rig.Answer
	if method, path, _ := strings.Cut(route, " "); d.err == nil {
		d.err = d.perform(o.call(operation{method: method, path: rig.Prefix + path}, d.Admin), &answer)
	}
	return &answer
}

// follow makes the request of another route's recipe.
func (d *draft) follow(route string) *rig.Answer {
	if recipes[route] == nil {
		d.err = cmp.Or(d.err, fmt.Errorf("bench/routes has no recipe for %s", route))
		return &rig.Answer{}
	}
	return d.send(route, recipes[route](d))
}

// make creates something by its route's recipe, and returns its id.
func (d *draft) make(route string) string { return d.follow(route).Get("id").Str }

// signUp makes an operator's account, and signs it in.
func (d *draft) signUp() (email string, token rig.Caller) {
	email = rig.Name() + "@bench.example"
	d.send("POST /accounts", order{body: rig.Object{"email": email, "password": d.Password, "role": "operator"}})
	return email, rig.Bearer(d.send("POST /auth/login", order{body: rig.Object{"email": email, "password": d.Password}}).Get("token").Str)
}

func (d *draft) operator() *rig.Caller { return new(d.callers[asOperator]) }

func (d *draft) revokeSpareTokens() {
	for _, token := range d.send("GET /me/tokens", order{as: d.operator()}).Get("items").Array() {
		if token.Get("name").Str == spareToken {
			d.send("DELETE /me/tokens/{id}", order{as: d.operator(), ids: []any{token.Get("id").Str}})
		}
	}
}

// signingRequest returns a request for a new key.
func (d *draft) signingRequest() string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	var der []byte
	if err == nil {
		der, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	}
	d.err = cmp.Or(d.err, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
}

// enrol enrols a new cabinet, and returns the answer and the request for its key.
func (d *draft) enrol() (*rig.Answer, any) {
	o := recipes["POST /enrolments"](d)
	return d.send("POST /enrolments", o), o.body["csr"]
}

// update returns a command to update, which holds the token for its download.
func (d *draft) update() *wire.Update {
	if d.follow("POST /devices/{id}/actions/ota"); d.err == nil {
		select {
		case update := <-d.updates:
			return update
		case <-time.After(socketPatience):
			d.err = errors.New("the command to update did not reach its cabinet")
		}
	}
	return &wire.Update{}
}

// writeVariants returns a variant for each caller that may use each route.
func writeVariants(ctx context.Context, sites pair[*site], ops []operation) (variants []*variant, err error) {
	for _, op := range ops {
		before := len(variants)
		for _, caller := range roles {
			if caller == asAdmin && len(variants) > before {
				break
			}
			var last order
			v := &variant{route: op, caller: caller, request: func(ctx context.Context, estate int) (call, error) {
				d := sites[estate].draft(ctx)
				if last = recipes[op.String()](d); d.err != nil {
					return call{}, fmt.Errorf("prepare: %v", d.err) //nolint:errorlint // A refusal here is not the route's.
				}
				return last.call(op, d.callers[caller]), nil
			}}
			// This try also warms both servers up, so its times are dropped.
			trial, answer := variant{route: op, caller: caller, request: v.request}, rig.Answer{}
			err := errors.Join(trial.time(ctx, sites[small], small, &answer), trial.time(ctx, sites[large], large, &answer))
			if errors.Is(err, errForbidden) && caller != asAdmin {
				continue
			}
			if err != nil {
				return nil, err
			}
			if variants = append(variants, v); last.refusal != 0 {
				v.name = "refused, since it works only once"
			}
			if last.as != nil {
				v.caller = asItsOwn
				break
			}
		}
	}
	return variants, nil
}
