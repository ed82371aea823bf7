package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func TestAPISetsUpANewCustomer(t *testing.T) {
	w := newWorld(t)
	tenant := w.operator.post("/tenants", obj{"name": "Globex", "description": "New"}).is(201).has("name", "Globex", "description", "New").id()
	c := w.withKey(w.operator.post("/tenants/"+tenant+"/api-keys", obj{"name": "set-up"}).is(201).text("plainKey"))
	zone := c.post("/zones", obj{"tenantId": tenant, "name": "Plant", "externalSiteId": "site-7", "timezone": "Asia/Tokyo"}).is(201).id()
	device := c.post("/devices", obj{"zoneId": zone, "name": "globex-01"}).is(201).has("online", false, "lastSeenAt", nil).id()
	door := c.post("/doors", obj{"controllerId": device, "name": "Gate"}).is(201).has("mode", "normal", "zoneId", zone).id()
	reader := c.post("/identification-devices", obj{"doorId": door, "name": "Gate reader"}).is(201).id()
	group := c.post("/door-groups", obj{"zoneId": zone, "name": "Outside", "doorIds": []string{door}}).is(201).id()
	user := c.post("/users", obj{"tenantId": tenant}).is(201).has("email", nil, "fullName", nil).id()
	right := c.provision(booking("first", "qrCode", "QR-1", obj{"zoneId": zone, "userId": user, "doorGroupId": group})).is(201).id()

	c.lists("/zones?externalSiteId=site-7", zone)
	w.acme.lists("/zones?externalSiteId=site-7")
	for path, id := range map[string]string{
		"/devices?zoneId=" + zone: device, "/doors?zoneId=" + zone: door, "/doors?controllerId=" + device: door, "/door-groups?zoneId=" + zone: group,
		"/identification-devices?zoneId=" + zone: reader, "/identification-devices?doorId=" + door: reader, "/users?tenantId=" + tenant: user,
	} {
		w.operator.lists(path, id)
	}
	w.operator.lists("/doors?zoneId=" + brussels + "&controllerId=" + device)
	c.get("/devices/" + device + "/telemetry").is(404)
	c.get("/devices/fleet").is(200).has("items.0.id", device, "items.0.telemetry", nil)

	// The cabinet is simulated from its first simulator call.
	c.post("/simulator/identification-devices/"+reader+"/present", obj{"type": "qrCode", "value": "qr-1"}).is(200).has("granted", true, "reason", "granted")
	w.await("the passage is stored", func() bool { return c.get("/activity-logs").at("items.0") != nil })
	c.get("/activity-logs").has("items.0.accessRightId", right, "items.0.zoneTimezone", "Asia/Tokyo")
	c.get("/devices/"+device+"/telemetry").is(200).has("doors.0.doorId", door)
	c.get("/devices/fleet").has("items.0.online", true, "items.0.telemetry.doors.0.doorId", door)

	// It comes down in the opposite order, and its activity stays.
	c.delete("/zones/" + zone).is(409)
	c.delete("/devices/" + device).is(409)
	for _, path := range []string{"/users/" + user, "/identification-devices/" + reader, "/doors/" + door, "/door-groups/" + group, "/devices/" + device, "/zones/" + zone} {
		c.delete(path).is(204)
		c.get(path).is(404)
		c.delete(path).is(404)
		c.lists(path[:strings.LastIndex(path, "/")])
	}
	c.get("/activity-logs").is(200).has("items.0.zoneTimezone", "Asia/Tokyo")
	c.post("/devices", obj{"zoneId": zone, "name": "globex-02"}).is(404)
	w.operator.post("/devices", obj{"zoneId": brussels, "name": "globex-01"}).is(201)

	w.admin.delete("/tenants/" + tenant).blames("confirm")
	w.admin.delete("/tenants/" + tenant + "?confirm=Acme").blames("confirm")
	w.admin.delete("/tenants/" + tenant + "?confirm=Globex").is(204)
	c.get("/zones").is(401)
	w.operator.lists("/tenants", acme, northwind)
}

func TestAPIResources(t *testing.T) {
	w := newWorld(t)

	// A PATCH changes the field that it names, and no other.
	w.walk(func(_ *testing.T, k *kitchen, e *endpoint) {
		if e.method != "PATCH" {
			return
		}
		o := k.order(e)
		for name, property := range o.schema.Properties {
			before := k.admin.get(o.url()).is(200)
			if _, shown := before.value.(obj)[name]; !shown {
				continue
			}
			value := k.sample(e, name, property)
			switch name {
			case "email", "url":
				value = map[string]string{"email": unique("a@acme.example"), "url": "https://acme.example/changed"}[name]
			case "timezone":
				value = "Asia/Tokyo"
			case "direction":
				value = "in"
			case "holidays":
				value = []string{"2027-12-25"}
			case "allowOverstay": // Only an exit reader can have it, which the test of car parks sets.
				value = false
			}
			changed := o.but(func(o *order) { o.body[name] = value }).send().is(200).has(name, value)
			stored := k.admin.get(o.url())
			for field := range o.schema.Properties {
				if stored.has(field, changed.at(field)); field != name {
					changed.has(field, before.at(field))
				}
			}
			o.but(func(o *order) { o.body[name] = nil }).send().is(200).has(name, value)
		}
	})

	w.part("what cannot be stored is refused", func(_ *testing.T, w *world) {
		w.acme.post("/zones", obj{"tenantId": acme, "name": "No time zone"}).is(201).has("timezone", "UTC")
		for _, timezone := range []string{"Mars/Olympus", "Local", "+02:00", "../etc/passwd"} {
			w.acme.post("/zones", obj{"tenantId": acme, "name": "Lost", "timezone": timezone}).blames("timezone")
			w.acme.patch("/zones/"+lisbon, obj{"timezone": timezone}).blames("timezone")
		}
		w.acme.patch("/zones/"+lisbon, obj{"name": " "}).blames("name")
		w.acme.post("/users", obj{"tenantId": acme, "email": "no address"}).blames("email")
		w.acme.patch("/doors/"+entrance, obj{"mode": "Locked"}).blames("mode")
		w.acme.patch("/doors/"+entrance, obj{"strikeSeconds": 0}).blames("strikeSeconds")
		w.acme.post("/devices", obj{"zoneId": brussels, "name": "edge-02"}).is(409)
		w.acme.post("/devices/"+edge1+"/links", obj{"label": "Script", "url": "javascript:alert(1)"}).blames("url")
		w.acme.post("/door-groups", obj{"zoneId": lisbon, "name": "Another zone's", "doorIds": []string{entrance}}).is(404)
		first := w.acme.post("/users", obj{"tenantId": acme, "externalSubjectId": "one"}).is(201).id()
		w.acme.patch("/users/"+visitor, obj{"externalSubjectId": "one"}).is(409)
		w.acme.patch("/users/"+first, obj{"externalSubjectId": "", "email": ""}).is(200).has("externalSubjectId", nil)
	})

	w.part("a deleted door leaves its groups, and takes its readers", func(_ *testing.T, w *world) {
		door := w.acme.post("/doors", obj{"controllerId": edge1, "name": "Temporary"}).is(201).id()
		reader := w.acme.post("/identification-devices", obj{"doorId": door, "name": "Temporary"}).is(201).id()
		group := w.doorGroup(door)
		w.acme.provision(booking("temporary", "card", "temporary", obj{"doorGroupId": group})).is(201)
		w.decides("granted", reader, "card", "temporary")
		w.acme.delete("/doors/" + door).is(204)
		w.acme.get("/identification-devices/" + reader).is(404)
		w.acme.get("/door-groups/"+group).has("doorIds", []string{})
		w.decides("wrong_door", carParkReader, "card", "temporary")
	})

	w.part("files", func(t *testing.T, w *world) {
		upload := w.admin.with("Content-Type", "application/octet-stream")
		content := strings.Repeat("larger than a JSON body may be\n", 40_000)
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		document := upload.post("/devices/"+edge2+"/documentation?title=Wiring&filename=wiring.html", content).is(201).has("sha256", digest, "sizeBytes", len(content))
		w.acme.lists("/devices/"+edge2+"/documentation", document.id())
		if file := w.acme.get(document.text("url")).is(200); string(file.body) != content || !strings.HasPrefix(file.header.Get("Content-Disposition"), "attachment") {
			t.Errorf("the download has %d bytes and the headers %v", len(file.body), file.header)
		}
		w.acme.get("/devices/" + edge1 + "/documentation/" + document.id()).is(404)
		w.acme.delete(document.header.Get("Location")).is(204)
		w.acme.get(document.text("url")).is(404)

		older := upload.post("/firmware?version=2.0.0", content).is(201).id()
		newer := upload.post("/firmware?version=2.1.0", "another build").is(201).id()
		upload.post("/firmware?version=2.0.0", "a different build").is(409)
		upload.post("/firmware?version=2.2.0", "").is(400)
		w.acme.get("/firmware").is(200).has("items.0.id", newer, "items.1.id", older, "items.1.sha256", digest)
		if part := w.operator.with("Range", "bytes=0-5").get("/firmware/" + older + "/content").is(206); string(part.body) != "larger" {
			t.Errorf("the range is %q", part.body)
		}
	})
}
