package e2e

import (
	"bytes"
	"strings"
	"testing"

	"wardn/cmd/internal/tour"
)

func TestABookingOpensADoorAndAnOperatorSeesIt(t *testing.T) {
	w := newWorld(t)
	live := w.operator.watch("/ws/activity")

	// The booking system finds its zone, creates the person and pushes the right.
	key := w.withKey(w.operator.post("/tenants/"+acme+"/api-keys", obj{"name": "booking-connector"}).is(201).text("plainKey"))
	key.get("/zones").is(200).has("items.0.id", brussels, "items.1.id", lisbon, "items.2", nil)
	user := key.post("/users", obj{"tenantId": acme, "fullName": "A guest", "email": "guest@acme.example"}).is(201).id()
	plate := func(value string) obj { return booking("booking-88213", "licensePlate", value, obj{"userId": user}) }
	first := key.provision(plate("1-ABC-123")).is(201).id()
	key.provision(plate("1-ABC-123")).is(200).has("id", first)

	// The cabinet decides, and the operator sees it.
	w.synced(edge1)
	if reason := w.present(carParkReader, "licensePlate", "1abc123"); reason != "granted" {
		t.Fatalf("the booked plate is %s", reason)
	}
	live.next("activity").has("data.granted", true, "data.userId", user, "data.accessRightId", first, "data.doorId", carPark,
		"data.zoneTimezone", "Europe/Brussels", "data.credential", obj{"type": "licensePlate", "value": nil})

	// A replacement holds while the uplink is cut, and its events arrive afterwards.
	second := key.provision(plate("1-XYZ-789")).is(201).has("supersedes", first).id()
	w.synced(edge1)
	w.cut(edge1)
	offline := []string{w.present(carParkReader, "licensePlate", "1-ABC-123"), w.present(carParkReader, "licensePlate", "1-XYZ-789")}
	if offline[0] != "unknown_credential" || offline[1] != "granted" {
		t.Fatalf("offline, the old and the new plate are %v", offline)
	}
	key.get("/activity-logs").has("items.1", nil)
	w.reconnect(edge1)
	live.next("activity").has("data.reason", "unknown_credential", "data.credential.value", nil, "data.userId", user, "data.level", "warning")
	live.next("activity").has("data.accessRightId", second)

	// The first id cancels the booking.
	key.delete("/access-rights/" + first).is(204)
	w.synced(edge1)
	if reason := w.present(carParkReader, "licensePlate", "1-XYZ-789"); reason != "unknown_credential" {
		t.Fatalf("the revoked plate is %s", reason)
	}
	live.next("activity").has("data.granted", false)

	// The operator opens a door, and follows the operation.
	opening := w.finished(w.operator.post("/doors/"+entrance+"/actions/open", nil)).has("status", "succeeded")
	last := live.next("activity").has("data.kind", "remote_open", "data.operationId", opening.id())
	if releases := w.cabinet(edge1).Releases(parseID(entrance)); releases != 1 {
		t.Errorf("the door was released %d times", releases)
	}

	// The log and the feed hold each event once.
	key.get("/activity-logs?zoneId="+brussels+"&limit=100").is(200).has("items.0.kind", "remote_open", "items.4.reason", "granted", "items.5", nil)
	key.get("/activity-logs/feed?cursor="+live.ready.text("cursor")).is(200).has("items.4", last.at("data"), "items.5", nil, "cursor", last.at("cursor"))
}

func TestTheTourNarratesItsFourParts(t *testing.T) {
	w := newWorld(t)
	var story bytes.Buffer
	if err := tour.Run(t.Context(), w.demo.URL, &story); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"Authentication", "Confinement", "Provisioning", "Audit"} {
		if !strings.Contains(story.String(), part+" ==") {
			t.Errorf("the tour has no part on %s", part)
		}
	}
}
