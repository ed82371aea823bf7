package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"wardn/cmd/internal/server"
)

func init() {
	oneTimeFields = append(oneTimeFields, "secret")
	// The name is of loopback, which the walks' server refuses to dial.
	recipes["createWebhook"] = func(k *kitchen, o *order) {
		o.body["tenantId"], o.body["url"] = k.id("/tenants"), "http://localhost:9/"
	}
}

func allowLoopback(s *server.Settings) { s.WebhookAllowedNetworks = []string{"127.0.0.1"} }

// hang is the answer of a receiver that gives none.
const hang = -1

// receiver is a webhook and the loopback server behind it.
type receiver struct {
	t *testing.T
	// path is the webhook's in the API.
	path, url, secret string
	// status is what it answers.
	status   atomic.Int64
	received chan *reply
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, received: make(chan *reply, 10_000)}
	r.status.Store(http.StatusNoContent)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		message := &reply{t: t, header: request.Header, status: int(r.status.Load())}
		message.body, _ = io.ReadAll(request.Body)
		if json.Unmarshal(message.body, &message.value) != nil {
			return // The server stopped as it was sending.
		}
		if r.received <- message; message.status != hang {
			w.WriteHeader(message.status)
			return
		}
		select {
		case <-request.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(listener.Close)
	r.url = listener.URL + "/hooks?token=receivers-own"
	return r
}

// subscribe has a caller make a webhook with no tenantId. The world allows loopback.
func (w *world) subscribe(as *caller, events ...string) *receiver {
	w.t.Helper()
	return newReceiver(w.t).register(as, obj{"events": events})
}

func (r *receiver) register(as *caller, fields obj) *receiver {
	r.t.Helper()
	made := as.post("/webhooks", amended(fields, obj{"url": r.url})).is(201)
	r.path, r.secret = "/webhooks/"+made.id(), made.text("secret")
	return r
}

func signedWith(secret string, message *reply) bool {
	return orPanic(standard.NewWebhook(secret)).Verify(message.body, message.header) == nil
}

// next returns the next message, which must be of a type, and verify with the Standard Webhooks library.
func (r *receiver) next(kind string) *reply {
	r.t.Helper()
	select {
	case message := <-r.received:
		if !signedWith(r.secret, message) {
			r.t.Fatalf("%v does not verify", message)
		}
		return message.has("type", kind)
	case <-time.After(patience):
		r.t.Fatalf("no webhook of type %s arrived", kind)
		return nil
	}
}

// deliveryOf returns the id of a message's entry in the log.
func (w *world) deliveryOf(r *receiver, message *reply) string {
	w.t.Helper()
	entries := w.operator.all(r.path + "/deliveries")
	return entries[slices.IndexFunc(entries, func(entry *reply) bool { return entry.at("messageId") == messageID(message) })].id()
}

// logged waits until a message has a status in the log, and returns its entry.
func (w *world) logged(r *receiver, message, status string) (entry *reply) {
	w.t.Helper()
	w.await("the delivery is "+status, func() bool {
		entry = w.operator.get(r.path + "/deliveries/" + message).is(200)
		return entry.at("status") == status && (status != "pending" || entry.at("failure") != nil)
	})
	return entry
}

func messageID(message *reply) string { return message.header.Get("Webhook-Id") }

// quiet checks that a webhook has been sent, and has queued, nothing more. The
// turn that sends its ping also collects its news.
func (w *world) quiet(r *receiver) {
	w.t.Helper()
	ping := w.operator.post(r.path+"/deliveries", nil).is(201).id()
	r.next("ping")
	w.logged(r, ping, "succeeded")
	w.await("nothing is pending", func() bool { return w.operator.get(r.path+"/deliveries?status=pending").at("items.0") == nil })
	if len(r.received) > 0 {
		w.t.Fatalf("the receiver was also sent %v", <-r.received)
	}
}
