package e2e

import (
	"testing"
	"time"

	"wardn/access"
	"wardn/cmd/internal/server"
	"wardn/transport/wire"
)

func (w *world) awaitAlerts(as *caller, query string, total int) (page *reply) {
	w.t.Helper()
	w.await("the alerts are as expected for "+query, func() bool {
		page = as.get("/alerts?" + query).is(200)
		return page.at("total") == float64(total)
	})
	return page
}

func TestAnAlertIsRaisedOnceAndCleared(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	held := b.catchUp()
	door := parseID(b.door)
	faults := map[string]func(*wire.Status){
		"clock":         func(s *wire.Status) { s.SystemTime = 0 },
		"disk":          func(s *wire.Status) { s.DiskFreeBytes = 1 << 20 },
		"silent_reader": func(s *wire.Status) { s.Readers = []*wire.ReaderStatus{{Id: door[:]}} },
		"door_forced":   func(s *wire.Status) { s.Doors = []*wire.DoorStatus{{Id: door[:], Open: true, Forced: true}} },
		"door_held":     func(s *wire.Status) { s.Doors = []*wire.DoorStatus{{Id: door[:], Open: true, Held: true}} },
		"fire_alarm":    func(s *wire.Status) { s.Doors = []*wire.DoorStatus{{Id: door[:], FireAlarm: true}} },
		"keypad_locked": func(s *wire.Status) {
			s.Readers = []*wire.ReaderStatus{{Id: door[:], Responding: true, KeypadLocked: true}}
		},
		"reader_tampered": func(s *wire.Status) {
			s.Readers = []*wire.ReaderStatus{{Id: door[:], Responding: true, Tampered: true}}
		},
		"wiring": func(s *wire.Status) { s.WiringFault = "The relay's line is in use." },
	}
	for kind, fault := range faults {
		b.report(held, fault)
		b.report(held, fault)
		w.acme.get("/alerts?kind="+kind).has("total", 1, "items.0.state", "open", "items.0.controllerId", b.cabinet)
		w.acme.get("/alerts?state=open").has("total", 1)
	}
	b.report(held, func(s *wire.Status) { s.EventsLost = 7 })
	alert := w.acme.get("/alerts?state=open").has("total", 1, "items.0.kind", "events_lost").text("items.0.id")
	w.acme.post("/alerts/"+alert+"/acknowledge", nil).is(200).has("acknowledgedBy", "demo", "state", "open")
	w.acme.get("/alerts?state=unacknowledged").has("total", 0)
	b.report(held, func(s *wire.Status) { s.EventsLost = 7 })

	w.acme.get("/alerts?state=cleared&limit=2&firmware=0.9.0&zoneId="+lisbon).has("total", len(faults)+1, "items.0.id", alert, "items.2", nil)
	w.acme.get("/alerts?zoneId="+brussels).has("total", 0)
	w.northwind.get("/alerts").has("total", 0)

	// An alarm that was over before the link came back is told by its note.
	b.store(1, 1, b.event(func(e *wire.Event) { e.Kind, e.Alarm = wire.EventNote, wire.AlarmFire }))
	w.acme.get("/alerts?kind=fire_alarm").has("total", 2, "items.0.subjectId", b.door, "items.0.firmwareVersion", "0.9.0")
}

func TestADoorThatWasForcedOfflineRaisesAnAlert(t *testing.T) {
	w := newWorld(t)
	contact := func(open bool) { w.acme.put("/simulator/doors/"+entrance+"/contact", obj{"open": open}).is(204) }
	contact(true)
	w.awaitAlerts(w.acme, "kind=door_forced&state=open", 1).has("items.0.subjectId", entrance, "items.0.level", "error")
	w.await("the event is stored", func() bool { return w.acme.get("/activity-logs?level=error").at("items.0.kind") == "door_forced" })
	w.await("the door reports its contact", func() bool { return w.acme.get("/doors/"+entrance).at("state.contact") == "open" })
	contact(false)
	w.awaitAlerts(w.acme, "kind=door_forced&state=open", 0)
	w.acme.get("/alerts").has("total", 1)

	w.cut(edge1)
	contact(true)
	contact(false)
	w.reconnect(edge1)
	w.awaitAlerts(w.acme, "kind=door_forced", 2)
}

func TestAMassOutageIsOneAlert(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) { s.OfflineAlertAfter = 2 * time.Second })
	var boards []*board
	for i := range access.MassOutage + 2 {
		boards = append(boards, w.newBoard([]string{brussels, lisbon, seattle}[i%3]))
	}
	for _, b := range boards {
		b.beat(access.Revision{})
	}
	w.await("all are online", func() bool {
		return w.operator.get("/devices/fleet?state=online").at("total") == float64(len(boards)+3)
	})

	w.cut(edge3)
	w.awaitAlerts(w.northwind, "state=open", 1).has("items.0.kind", "offline", "items.0.controllerId", edge3)
	w.reconnect(edge3)
	w.awaitAlerts(w.northwind, "state=open", 0)

	for _, b := range boards {
		b.barrier(access.Revision{})
	}
	for _, b := range boards {
		b.conn.Drop()
	}
	w.awaitAlerts(w.operator, "state=open", 1).has("items.0.kind", "mass_outage", "items.0.devices", len(boards), "items.0.tenantId", nil)
	w.acme.get("/alerts?state=open").has("total", 1, "items.0.devices", 8, "items.0.zoneId", nil)
	w.northwind.get("/alerts?state=open").has("total", 1, "items.0.devices", 4, "items.0.zoneId", seattle)

	for _, b := range boards[1:] {
		b.connect()
		b.beat(access.Revision{})
	}
	w.await("the outage counts the one that is left", func() bool { return w.operator.get("/alerts?state=open").at("items.0.devices") == 1.0 })
	w.northwind.get("/alerts?state=open").has("total", 0)
	boards[0].connect()
	boards[0].beat(access.Revision{})
	w.awaitAlerts(w.operator, "state=open", 0)
}
