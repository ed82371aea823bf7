package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/actors/control/fleet"
)

func TestWebhooksTellOfActivityAlertsAndOperations(t *testing.T) {
	w := newWorld(t, allowLoopback)
	w.present(entranceReader, "badge", "before")
	w.await("the passage is stored", func() bool { return len(w.acme.all("/activity-logs")) == 1 })
	everything := []string{"activity", "alert.raised", "alert.cleared", "operation.ended", "delivery.confirmed"}
	inLisbon, _ := w.mint(w.acme, obj{"zoneIds": []string{lisbon}})
	member, _ := w.newMember(t, obj{})
	activity, whole := w.subscribe(w.acme, "activity"), w.subscribe(w.operator, "activity")
	alerts, operations := w.subscribe(w.acme, "alert.raised", "alert.cleared"), w.subscribe(w.acme, "operation.ended")
	otherTenant, otherZone := w.subscribe(w.northwind, everything...), w.subscribe(inLisbon, everything...)
	members := newReceiver(t).register(member, obj{"tenantId": acme, "events": []string{"operation.ended"}})

	w.present(entranceReader, "badge", "STAFF-0001")
	passage := activity.next("activity").has("data.reason", "granted")
	row := w.acme.get("/activity-logs")
	passage.has("data", row.at("items.0"), "timestamp", row.at("items.0.occurredAt"))
	whole.next("activity").has("data", row.at("items.0"))
	w.logged(activity, w.deliveryOf(activity, passage), "succeeded").has("attempts", 1, "responseStatus", 204, "subjectId", row.at("items.0.id"), "nextAttemptAt", nil)

	link := "/simulator/identification-devices/" + entranceReader + "/link"
	w.operator.put(link, obj{"up": false}).is(204)
	alert := "/alerts/" + alerts.next("alert.raised").has("data.kind", "silent_reader", "data.state", "open").text("data.id")
	w.operator.put(link, obj{"up": true}).is(204)
	alerts.next("alert.cleared").has("data", w.acme.get(alert).value, "timestamp", w.acme.get(alert).at("clearedAt"))

	for _, by := range []*caller{w.acme, member} {
		ended := w.finished(by.post("/devices/"+edge1+"/actions/log-level", obj{"level": "info"}))
		if operations.next("operation.ended").has("data", ended.value); by == member {
			members.next("operation.ended").has("data.id", ended.id())
		}
	}
	if log := member.all(members.path + "/deliveries"); len(log) != 1 {
		t.Errorf("a member's log tells of others' operations: %v", log)
	}
	w.acme.provision(booking("stay", "badge", "B")).is(201)
	w.synced(edge1)
	for _, r := range []*receiver{activity, alerts, operations, members, otherTenant, otherZone} {
		w.quiet(r)
	}
	w.present(seattleReader, "badge", "elsewhere")
	whole.next("activity").has("data.tenantId", northwind)
	otherTenant.next("activity")

	// A key of one zone does not see, or redirect, a webhook of the whole tenant.
	inLisbon.get("/webhooks").has("items.0.zoneIds", []string{lisbon}, "items.1", nil)
	inLisbon.patch(activity.path, obj{"url": otherZone.url}).is(404)
	inLisbon.get(activity.path + "/deliveries").is(404)
	inLisbon.get(activity.path + "/deliveries/" + w.deliveryOf(activity, passage)).is(404)
	w.acme.get(whole.path).is(404)
	member.post("/webhooks", obj{"url": members.url, "events": everything}).blames("tenantId")
	blind, _ := w.mint(w.acme, obj{"scopes": []string{"manage"}})
	blind.post("/webhooks", obj{"url": members.url, "events": everything}).is(403)
	blind.patch(activity.path, obj{"url": members.url}).is(403)
}

func TestWebhooksTellTheFleetOfAnOutageOnce(t *testing.T) {
	w := newWorld(t, allowLoopback)
	whole, own := w.subscribe(w.operator, "alert.raised"), w.subscribe(w.acme, "alert.raised")
	var cabinets []string
	for i := range access.MassOutage {
		cabinets = append(cabinets, w.operator.post("/devices", obj{"zoneId": []string{brussels, seattle}[i%2], "name": fmt.Sprint("away-", i)}).is(201).id())
	}
	w.exec("UPDATE cabinet_states SET last_seen_at = now() - interval '1 hour' WHERE cabinet_id = ANY($1)", cabinets)
	orPanic(0, fleet.WatchAbsences(t.Context(), w.demo.Env, time.Minute, time.Now()))
	whole.next("alert.raised").has("data.kind", "mass_outage", "data.tenantId", nil, "data.devices", access.MassOutage)
	own.next("alert.raised").has("data.tenantId", acme, "data.devices", access.MassOutage/2)
	w.quiet(whole)
	w.quiet(own)
}

func TestWebhooksTellOfARightOnceEveryCabinetHasIt(t *testing.T) {
	w := newWorld(t, allowLoopback)
	r := w.subscribe(w.acme, "delivery.confirmed")
	stay := booking("stay", "", "", obj{"credentials": []obj{{"type": "badge", "value": "B"}, {"type": "qrCode", "value": "Q"}}})
	right := w.acme.provision(stay).is(201).id()
	r.next("delivery.confirmed").has("data", obj{"accessRightId": right, "tenantId": acme, "zoneId": brussels, "externalId": "stay", "status": "active"})
	if reason := w.present(entranceReader, "badge", "B"); reason != "granted" {
		t.Errorf("a confirmed right gives %s", reason)
	}

	// A second cabinet holds the news back, for its own zone only.
	spare := w.operator.post("/devices", obj{"zoneId": brussels, "name": "spare"}).is(201).id()
	stay["validTo"] = today.AddDate(0, 0, 2)
	extended := w.acme.provision(stay).is(201).id()
	w.synced(edge1)
	w.acme.provision(booking("elsewhere", "badge", "B", obj{"zoneId": lisbon})).is(201)
	r.next("delivery.confirmed").has("data.externalId", "elsewhere")
	w.quiet(r)
	w.operator.delete("/devices/" + spare + "/board").is(204)
	confirmed := r.next("delivery.confirmed").has("data.accessRightId", extended, "data.status", "active")
	w.logged(r, messageID(confirmed), "succeeded")

	// A revocation that the cabinet has not seen is not told, not by a replay either.
	w.cut(edge1)
	w.acme.delete("/access-rights/" + right).is(204)
	w.acme.post(r.path+"/deliveries/"+messageID(confirmed)+"/replay", nil).is(200)
	r.next("delivery.confirmed").has("data.status", "active")
	w.quiet(r)
	w.reconnect(edge1)
	r.next("delivery.confirmed").has("data.accessRightId", extended, "data.status", "revoked")
	w.quiet(r)
}

func TestWebhookSecretsRotateAndAreNotStored(t *testing.T) {
	w := newWorld(t, allowLoopback)
	keyed := func() *caller { return w.acme.with("Idempotency-Key", uuid.NewString()) }
	r := newReceiver(t).register(keyed(), obj{"events": []string{"activity"}})
	secrets := []string{r.secret}
	rotate := func(body any) *reply {
		r.secret = keyed().post(r.path+"/rotate-secret", body).is(200).text("secret")
		secrets = append(secrets, r.secret)
		w.acme.post(r.path+"/deliveries", nil).is(201)
		return r.next("ping")
	}
	if ping := rotate(nil); secrets[0] == secrets[1] || !signedWith(secrets[0], ping) {
		t.Error("the old secret does not sign beside a new one")
	}
	if ping := rotate(obj{"overlapSeconds": 0}); signedWith(secrets[0], ping) || signedWith(secrets[1], ping) {
		t.Error("a secret signs after its overlap")
	}
	w.acme.get(r.path).is(200).has("secret", nil)
	for _, secret := range secrets {
		text := strings.TrimPrefix(secret, "whsec_")
		for _, spelling := range []string{text, fmt.Sprintf("%x", orPanic(base64.StdEncoding.DecodeString(text)))} {
			if tables := w.tablesHolding(spelling); tables != nil || strings.Contains(w.log.String(), spelling) {
				t.Errorf("a secret is in the log, or in %v", tables)
			}
		}
	}
	if n := w.count("SELECT count(*) FROM control_plane_audit_logs WHERE payload::text LIKE '%receivers-own%'"); n > 0 {
		t.Error("the trail holds the receiver's URL")
	}
}

func TestWebhooksStopWhenTheirOwnerLosesAccess(t *testing.T) {
	w := newWorld(t, allowLoopback)
	fields := obj{"tenantId": acme, "events": []string{"activity"}}
	var stopped []*receiver
	for _, owner := range []func() (*caller, func()){
		func() (*caller, func()) {
			key, row := w.mint(w.acme, nil)
			return key, func() { w.acme.delete("/tenants/" + acme + "/api-keys/" + row.id()).is(204) }
		},
		func() (*caller, func()) {
			key, row := w.mint(w.acme, nil)
			return key, func() { w.exec("UPDATE api_keys SET expires_at = now() WHERE id = $1", row.id()) }
		},
		func() (*caller, func()) {
			member, id := w.newMember(t, obj{})
			return member, func() { w.admin.delete("/accounts/" + id + "/tenants/" + acme).is(204) }
		},
		func() (*caller, func()) {
			member, id := w.newMember(t, obj{})
			return member, func() { w.admin.put("/accounts/"+id+"/tenants/"+acme, obj{"zoneIds": []string{lisbon}}).is(200) }
		},
		func() (*caller, func()) {
			operator, account := w.newAccount(t, "operator")
			return operator, func() { w.admin.patch("/accounts/"+account.id(), obj{"disabled": true}).is(200) }
		},
	} {
		as, lose := owner()
		stopped = append(stopped, newReceiver(t).register(as, fields))
		lose()
	}
	// Whoever redirects a webhook is its owner from then on.
	key, row := w.mint(w.acme, nil)
	redirected := newReceiver(t).register(w.operator, fields)
	key.patch(redirected.path, obj{"url": redirected.url + "2"}).is(200).has("ownerId", row.id())
	w.acme.delete("/tenants/" + acme + "/api-keys/" + row.id()).is(204)

	w.present(entranceReader, "badge", "unheard")
	for i, r := range append(stopped, redirected) {
		w.await("the webhook stops", func() bool { return w.acme.get(r.path).at("state") == "owner_lost_access" })
		if len(r.received) > 0 {
			t.Errorf("receiver %d was sent %v", i, <-r.received)
		}
	}

	r := stopped[0]
	w.acme.post(r.path+"/deliveries", nil).fails(409, "webhook_stopped")
	w.present(entranceReader, "badge", "while stopped")
	w.await("the passage is stored", func() bool { return len(w.acme.all("/activity-logs")) == 2 })
	w.acme.patch(r.path, obj{"enabled": true}).is(200).has("state", "active")
	r.next("activity").has("data.credential.value", "unheard")
	w.quiet(r)
}

func TestWebhooksRefuseWhatIsNotPublicByDefault(t *testing.T) {
	w := newWorld(t)
	r := newReceiver(t)
	fields := obj{"url": r.url, "events": []string{"activity"}}
	w.acme.post("/webhooks", fields).blames("url")
	literal := r.url
	r.url = strings.Replace(r.url, "127.0.0.1", "localhost", 1)
	r.register(w.acme, fields)
	w.acme.patch(r.path, obj{"url": literal}).blames("url")
	w.logged(r, w.acme.post(r.path+"/deliveries", nil).is(201).id(), "pending").has("failure", "address_refused", "responseStatus", nil)
	if len(r.received) > 0 {
		t.Error("the receiver was reached")
	}

	fields["url"] = r.url
	for range 19 {
		w.acme.post("/webhooks", fields).is(201)
	}
	w.acme.post("/webhooks", fields).fails(409, "webhook_limit")
	w.northwind.post("/webhooks", fields).is(201)

	w.settings.WebhookAllowedNetworks = []string{"intranet"}
	if err := w.settings.Validate(); err == nil || !strings.Contains(err.Error(), "WEBHOOK_ALLOWED_NETWORKS") {
		t.Errorf("a network that is none: %v", err)
	}
}
