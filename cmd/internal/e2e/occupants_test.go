package e2e

import (
	"slices"
	"testing"
	"time"

	"wardn/transport/wire"
)

// inside waits until exactly these users are in the Brussels office.
func (w *world) inside(users ...string) {
	w.t.Helper()
	slices.Sort(users)
	w.await("the right users are inside", func() bool {
		var listed []string
		for _, occupant := range w.acme.get("/zones/" + brussels + "/occupants").is(200).list("items") {
			listed = append(listed, occupant.text("userId"))
		}
		return slices.Equal(listed, users)
	})
}

// carParkWithExit makes the barrier the way in, and returns a door that leads out, and its reader.
func (w *world) carParkWithExit() (door, reader string) {
	w.t.Helper()
	w.acme.patch("/identification-devices/"+carParkReader, obj{"direction": "in"}).is(200)
	door = w.acme.post("/doors", obj{"controllerId": edge1, "name": "Exit"}).is(201).id()
	return door, w.addExitReader(door)
}

func (w *world) addExitReader(door string) string {
	w.t.Helper()
	exit := obj{"doorId": door, "name": "Exit", "direction": "out", "allowOverstay": true}
	return w.acme.post("/identification-devices", exit).is(201).id()
}

func (w *world) openFor(user, door string, more obj) *reply {
	w.t.Helper()
	w.synced(edge1)
	return w.acme.post("/doors/"+door+"/actions/open", amended(obj{"userId": user}, more))
}

// passes opens a door for a user, and returns the list that begins with its row of activity.
func (w *world) passes(user, door string, more obj) (activity *reply) {
	w.t.Helper()
	operation := w.finished(w.openFor(user, door, more)).has("status", "succeeded").id()
	w.await("the opening is stored", func() bool {
		activity = w.acme.get("/activity-logs")
		return activity.at("items.0.operationId") == operation
	})
	return activity
}

func TestARemoteOpeningCountsAsAPassage(t *testing.T) {
	w := newWorld(t)
	exit, _ := w.carParkWithExit()
	w.acme.provision(booking("car", "licensePlate", "1-ABC-123")).is(201)
	w.passes(visitor, carPark, obj{}).has("items.0.direction", "in")
	w.passes(acmeStaff, carPark, obj{})
	w.passes(acmeStaff, entrance, obj{}).has("items.0.direction", nil)
	w.inside(visitor, acmeStaff)

	w.acme.provision(booking("car", "licensePlate", "1-ABC-123", obj{"validTo": today.Add(-time.Minute)})).is(201)
	w.openFor(visitor, carPark, obj{}).fails(409, "expired")
	w.openFor(visitor, carPark, obj{"direction": "out"}).blames("direction")
	w.openFor(visitor, exit, obj{"direction": "in"}).fails(409, "expired")
	w.passes(visitor, exit, obj{}).has("items.0.direction", "out")
	w.inside(acmeStaff)

	w.acme.put("/zones/"+brussels+"/lockdown", nil).is(200)
	w.openFor(acmeStaff, carPark, obj{}).fails(409, "lockdown")
	w.acme.post("/doors/"+exit+"/actions/open", nil).fails(409, "lockdown")
	w.acme.post("/doors/"+exit+"/actions/open", obj{"direction": "out"}).blames("direction")
	w.passes(acmeStaff, exit, obj{})
	w.inside()
}

func TestADoorThatLeadsBothWaysIsAnExitOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	w.acme.patch("/identification-devices/"+carParkReader, obj{"direction": "in"}).is(200)
	w.addExitReader(carPark)
	w.addExitReader(entrance) // Its other reader has no direction, and may be on the street.
	w.acme.provision(booking("car", "licensePlate", "1-ABC-123")).is(201)
	w.passes(visitor, carPark, obj{}).has("items.0.direction", nil)
	w.inside()
	w.passes(visitor, carPark, obj{"direction": "in"})
	w.inside(visitor)

	w.acme.provision(booking("car", "licensePlate", "1-ABC-123", obj{"validTo": today.Add(-time.Minute)})).is(201)
	w.openFor(visitor, carPark, obj{}).fails(409, "expired")
	w.openFor(visitor, entrance, obj{}).fails(409, "expired")
	w.passes(visitor, carPark, obj{"direction": "out"})
	w.inside()
}

func TestWhoeverCameInByASharedPlateLeavesByIt(t *testing.T) {
	w := newWorld(t)
	_, exit := w.carParkWithExit()
	w.acme.provision(booking("first", "licensePlate", "1-ABC-123")).is(201)
	w.synced(edge1)
	w.present(carParkReader, "licensePlate", "1ABC123")
	plates := []obj{{"type": "licensePlate", "value": "2-OWN-222"}, {"type": "licensePlate", "value": "1 abc 123"}}
	w.acme.provision(booking("second", "", "", obj{"userId": acmeStaff, "credentials": plates})).is(201)
	w.synced(edge1)
	w.present(carParkReader, "licensePlate", "2OWN222")
	w.inside(visitor, acmeStaff)

	w.present(exit, "licensePlate", "1ABC123") // The newer right decides.
	w.inside(acmeStaff)
	w.present(exit, "licensePlate", "2OWN222")
	w.inside()
}

// A cabinet of 0.1.0 names the right that decided, and only the credential's type.
func TestASharedPlateIsFollowedAtAFirstReleaseCabinet(t *testing.T) {
	w := newWorld(t)
	rights := map[string]string{
		visitor:   w.acme.provision(booking("first", "licensePlate", "1-ABC-123")).is(201).id(),
		acmeStaff: w.acme.provision(booking("second", "licensePlate", "1ABC123", obj{"userId": acmeStaff})).is(201).id(),
	}
	b := w.newBoard(brussels)
	b.catchUp()
	passage := func(user, direction string, minutesAgo time.Duration) []byte {
		return b.event(func(e *wire.Event) {
			e.Reason, e.Direction, e.OccurredAt = "granted", direction, today.Add(-minutesAgo*time.Minute).UnixMicro()
			e.User, e.Right = wire.IDBytes(parseID(user)), wire.IDBytes(parseID(rights[user]))
			e.CredentialType, e.CredentialValue = "licensePlate", ""
		})
	}
	b.store(1, 2, passage(visitor, "in", 60), passage(acmeStaff, "out", 50))
	w.inside()
	b.store(3, 3, passage(acmeStaff, "out", 30))
	b.store(4, 4, passage(visitor, "in", 40))
	w.inside()
	b.store(5, 5, passage(visitor, "in", 10))
	b.store(6, 6, passage(acmeStaff, "out", 20))
	w.inside(visitor)

	w.acme.delete("/users/" + visitor + "/personal-data").is(204)
	if left := w.count("SELECT count(*) FROM passages WHERE user_id = $1", visitor); left != 0 {
		t.Errorf("erasure left %d passages", left)
	}
}
