package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"wardn/access"
	"wardn/transport/client"
	"wardn/transport/wire"
)

// state is a zone's records, as a cabinet holds them.
type state map[string]*wire.Record

func (s state) apply(chunks []*wire.Sync) (digest uint64) {
	for _, chunk := range chunks {
		for _, record := range chunk.Records {
			s[fmt.Sprintf("%d %x", record.Kind, record.Key)] = record
		}
	}
	for _, record := range s {
		digest ^= record.Hash()
	}
	return digest
}

func TestACabinetConvergesWhateverIsLost(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(brussels)
	held := b.catchUp()

	// A push that is lost is sent again, from the log.
	w.acme.provision(booking("a", "badge", "A")).is(201)
	pushed, again := b.transfer(), b.transfer()
	if again[0].GetFrom().GetNumber() != held.Number || reached(again) != reached(pushed) {
		t.Fatalf("after %v came %v", pushed, again)
	}
	held = reached(again)
	b.report(held)
	w.acme.get("/devices/"+b.cabinet).has("inSync", true)

	// The same content pushes nothing, and a replacement is one transfer.
	w.acme.provision(booking("a", "badge", "a ")).is(200)
	w.acme.provision(booking("a", "badge", "B")).is(201)
	replaced := b.transfer()
	if len(replaced) != 1 || len(replaced[0].Records) != 2 || reached(replaced).Number != held.Number+1 {
		t.Fatalf("a replacement came as %v", replaced)
	}
	held = reached(replaced)

	// A digest that differs gets a snapshot.
	b.beat(access.Revision{Epoch: held.Epoch, Number: held.Number, Digest: held.Digest + 1, Stamp: held.Stamp})
	if snapshot := b.transfer(); snapshot[0].From != nil || (state{}).apply(snapshot) != held.Digest {
		t.Fatalf("a wrong digest got %v", snapshot)
	}

	// So does a cabinet from before the removals that have been forgotten.
	w.exec("UPDATE zone_heads SET floor = number")
	b.connect()
	b.beat(access.Revision{Epoch: held.Epoch, Number: held.Number - 1})
	if snapshot := b.transfer(); snapshot[0].From != nil {
		t.Fatalf("a cabinet from before the floor got %v", snapshot)
	}

	// One that knows more than the database is left alone.
	b.connect()
	ahead := access.Revision{Epoch: held.Epoch, Number: held.Number + 50}
	b.report(ahead)
	w.acme.provision(booking("c", "badge", "C")).is(201)
	w.synced(edge1)
	if slices.ContainsFunc(b.barrier(ahead), func(down *wire.Down) bool { return down.GetSync() != nil }) {
		t.Error("a cabinet that is ahead was sent older state")
	}
	w.acme.get("/devices/fleet?state=out_of_sync").has("items.0.id", b.cabinet, "total", 1)
}

func TestASnapshotIsWholeWhileItsZoneChanges(t *testing.T) {
	w := newWorld(t)
	var ids [70]string
	var pushing sync.WaitGroup
	for i := range ids {
		pushing.Go(func() {
			credentials := make([]obj, access.MaxCredentials)
			for n := range credentials {
				credentials[n] = obj{"type": "badge", "value": fmt.Sprint(i, "-", n)}
			}
			if r, err := w.acme.try("POST", "/provisioning/access-rights", booking(fmt.Sprint(i), "", "", obj{"credentials": credentials})); err == nil {
				ids[i], _ = r.at("id").(string)
			}
		})
	}
	pushing.Wait()

	b := w.newBoard(brussels)
	b.beat(access.Revision{})
	first := next(b, (*wire.Down).GetSync)
	if first.Last {
		t.Fatal("the snapshot fits one chunk, so this tests nothing")
	}
	w.acme.delete("/access-rights/" + ids[0]).is(204)
	w.acme.provision(booking("late", "badge", "LATE")).is(201)
	b.confirm(first)
	chunks := append([]*wire.Sync{first}, b.transfer()...)
	if digest := (state{}).apply(chunks); digest != reached(chunks).Digest {
		t.Error("the records of the snapshot do not give its digest")
	}
	b.report(reached(chunks))
	w.acme.get("/devices/"+b.cabinet).has("inSync", true)

	// A revocation does not wait for a snapshot that is under way.
	w.acme.post("/devices/"+b.cabinet+"/actions/full-resync", nil).is(202)
	b.send(&wire.Up{Body: &wire.Up_Result{Result: &wire.CommandResult{Id: next(b, (*wire.Down).GetCommand).Id}}})
	first = next(b, (*wire.Down).GetSync)
	w.acme.delete("/access-rights/" + ids[1]).is(204)
	passing := next(b, (*wire.Down).GetSync)
	if first.Last || passing.From == nil || !passing.Last {
		t.Fatalf("the revocation came as %v", passing.Transfer)
	}
	b.beat(reached([]*wire.Sync{passing}))
	b.confirm(first)
	if rest := b.transfer(); reached(rest) != reached([]*wire.Sync{passing}) {
		t.Error("the snapshot ended before the revocation")
	}

	// The real cabinet gets there too, by changes and then by a snapshot.
	w.synced(edge1)
	w.finished(w.acme.post("/devices/"+edge1+"/actions/full-resync", nil)).has("status", "succeeded")
	for value, want := range map[string]string{"0-5": "unknown_credential", "69-31": "granted", "LATE": "granted"} {
		if reason := w.present(entranceReader, "badge", value); reason != want {
			t.Errorf("%s is %s, and should be %s", value, reason, want)
		}
	}
}

func TestDoorsFollowGroupsModesAndDenials(t *testing.T) {
	w := newWorld(t)
	expect := func(reader, value, want string) {
		t.Helper()
		w.synced(edge1)
		if reason := w.present(reader, "badge", value); reason != want {
			t.Fatalf("%s is %s, and should be %s", value, reason, want)
		}
	}
	group := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Parking", "doorIds": []string{carPark}}).is(201).id()
	w.acme.provision(booking("a", "badge", "A", obj{"doorGroupId": group})).is(201)
	expect(carParkReader, "A", "granted")
	expect(entranceReader, "A", "wrong_door")
	w.acme.patch("/door-groups/"+group, obj{"doorIds": []string{entrance}}).is(200)
	expect(carParkReader, "A", "wrong_door")
	expect(entranceReader, "A", "granted")
	w.acme.provision(booking("barred", "badge", "a", obj{"granted": false, "userId": acmeStaff})).is(201)
	expect(entranceReader, "A", "explicit_denial")

	// A mode is state: it arrives when the cabinet does.
	w.cut(edge1)
	w.acme.patch("/doors/"+entrance, obj{"mode": "locked"}).is(200).has("mode", "locked", "state", nil)
	w.reconnect(edge1)
	expect(entranceReader, "STAFF-0001", "door_locked")
	before := w.cabinet(edge1).Releases(parseID(entrance))
	w.acme.post("/simulator/doors/"+entrance+"/exit-button", nil).is(204)
	if w.cabinet(edge1).Releases(parseID(entrance)) != before+1 {
		t.Error("the exit button did not open a locked door")
	}
	w.acme.patch("/doors/"+carPark, obj{"mode": "unlocked"}).is(200)
	expect(carParkReader, "anything", "door_unlocked")
	w.await("the door reports its lock", func() bool { return w.acme.get("/doors/"+carPark).at("state.mode") == "unlocked" })
	w.acme.get("/doors/"+carPark).has("state.lock", "released", "state.contact", "closed")
}

func TestACabinetThatStillOpensItsDoorsIsNotForgotten(t *testing.T) {
	w := newWorld(t)
	w.cut(edge3)
	w.northwind.delete("/doors/" + seattleDoor).is(204)
	w.northwind.delete("/devices/"+edge3).fails(409, "device_in_use")
	w.reconnect(edge3)
	w.northwind.delete("/devices/" + edge3).is(204)
}

func TestALateWillLeavesACabinetOnline(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	held := b.catchUp()
	oldWill := b.farewell()
	b.connect()
	b.report(held)
	b.send(oldWill)
	b.store(1, 1, b.event())
	w.acme.post("/devices/"+b.cabinet+"/actions/restart", nil).is(202)

	b.conn.Drop()
	w.await("its own will takes it offline", func() bool { return w.acme.get("/devices/"+b.cabinet).at("online") == false })
}

func TestAnEnrolmentBelongsToOneBoard(t *testing.T) {
	w := newWorld(t)
	old := w.newBoard(lisbon)
	old.catchUp()

	tokens := "/devices/" + old.cabinet + "/enrolment-tokens"
	replaced, token := w.acme.post(tokens, nil).is(201).text("token"), w.acme.post(tokens, nil).is(201).text("token")
	if _, err := w.spend(replaced, newKey(t)); err == nil {
		t.Error("a token that was replaced still enrols")
	}
	key := newKey(t)
	first, err := w.spend(token, key)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := w.spend(token, key); err != nil || again.Enrolment != first.Enrolment {
		t.Errorf("a board whose answer was lost cannot ask again: %v", err)
	}
	if _, err := w.spend(token, newKey(t)); err == nil {
		t.Error("one token enrolled two boards")
	}

	// The old certificate is useless at once.
	<-old.conn.Done()
	if conn, err := client.Dial(t.Context(), old.identity, nil, func([]byte) {}); err == nil {
		conn.Close()
		t.Error("the replaced board connected")
	}
	if _, err := client.Renew(t.Context(), old.identity); err == nil {
		t.Error("the replaced board renewed its certificate")
	}
	impostor := first
	impostor.KeyPEM = newKey(t)
	if _, err := client.Renew(t.Context(), impostor); err == nil {
		t.Error("another key renewed the enrolment")
	}

	// The new board gets the doors and rights, until its own enrolment is revoked.
	fresh := &board{w: w, t: t, cabinet: old.cabinet, boot: access.NewID()}
	if fresh.identity, err = client.Renew(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	fresh.connect()
	fresh.catchUp()
	w.acme.get("/devices/"+old.cabinet).has("online", true, "inSync", true)
	w.acme.delete("/devices/" + old.cabinet + "/enrolments/" + first.Enrolment.String()).is(204)
	<-fresh.conn.Done()
	w.acme.get("/devices/"+old.cabinet).has("online", false)
}
