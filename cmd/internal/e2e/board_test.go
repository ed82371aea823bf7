package e2e

import (
	"testing"
	"time"

	"wardn/access"
	"wardn/transport/client"
	"wardn/transport/wire"
)

// board is an enrolled cabinet whose every message the test writes, for what
// the real cabinet code would never send.
type board struct {
	w             *world
	t             *testing.T
	cabinet, door string
	identity      client.Identity
	conn          *client.Conn
	received      chan *wire.Down
	boot          access.ID
	count         uint64
	session       uint64
}

// newBoard enrols a new cabinet, with one door, in a zone.
func (w *world) newBoard(zone string) *board {
	w.t.Helper()
	b := &board{w: w, t: w.t, boot: access.NewID()}
	b.cabinet = w.operator.post("/devices", obj{"zoneId": zone, "name": "board-" + b.boot.String()}).is(201).id()
	b.door = w.operator.post("/doors", obj{"controllerId": b.cabinet, "name": "Door"}).is(201).id()
	b.identity = w.enrol(b.cabinet)
	b.connect()
	return b
}

func (w *world) enrol(cabinet string) client.Identity {
	w.t.Helper()
	identity, err := w.spend(w.operator.post("/devices/"+cabinet+"/enrolment-tokens", nil).is(201).text("token"), newKey(w.t))
	if err != nil {
		w.t.Fatal(err)
	}
	return identity
}

func (w *world) spend(token string, key []byte) (client.Identity, error) {
	return client.Enrol(w.t.Context(), w.demo.URL, token, key)
}

func newKey(t *testing.T) []byte {
	t.Helper()
	key, err := client.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func (b *board) connect() {
	b.t.Helper()
	b.session++
	received := make(chan *wire.Down, 1000)
	conn, err := client.Dial(b.t.Context(), b.identity, wire.Encode(b.farewell()), func(payload []byte) {
		var down wire.Down
		if err := down.UnmarshalVT(payload); err != nil {
			b.t.Errorf("the server sent what cannot be decoded: %v", err)
		}
		received <- &down
	})
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { conn.Close() })
	b.conn, b.received = conn, received
}

func (b *board) farewell() *wire.Up {
	return &wire.Up{Body: &wire.Up_Farewell{Farewell: &wire.Farewell{Session: b.session}}}
}

func (b *board) sendBytes(payload []byte) {
	b.t.Helper()
	if err := b.conn.Send(payload); err != nil {
		b.t.Fatal(err)
	}
}

func (b *board) send(up *wire.Up) { b.t.Helper(); b.sendBytes(wire.Encode(up)) }

// beat reports a revision, and a healthy status with some changes.
func (b *board) beat(held access.Revision, changes ...func(*wire.Status)) {
	b.t.Helper()
	status := &wire.Status{FirmwareVersion: "0.9.0", SystemTime: time.Now().UnixMicro(), ClockTrusted: true, DiskTotalBytes: 1 << 34, DiskFreeBytes: 1 << 33}
	for _, change := range changes {
		change(status)
	}
	b.count++
	status.UptimeSeconds = b.count
	b.send(&wire.Up{Body: &wire.Up_Heartbeat{Heartbeat: &wire.Heartbeat{
		Boot: b.boot[:], Count: b.count, Session: b.session, Revision: &wire.Revision{Epoch: held.Epoch, Number: held.Number, Stamp: held.Stamp}, Digest: held.Digest, Status: status,
	}}})
}

// report beats, and waits until the server has stored the report.
func (b *board) report(held access.Revision, changes ...func(*wire.Status)) {
	b.t.Helper()
	b.beat(held, changes...)
	b.w.await("the report is stored", func() bool {
		return b.w.operator.get("/devices/"+b.cabinet+"/telemetry").at("uptimeSeconds") == float64(b.count)
	})
}

// next returns the next message that pick finds something in.
func next[T any](b *board, pick func(*wire.Down) *T) *T {
	b.t.Helper()
	for deadline := time.After(patience); ; {
		select {
		case down := <-b.received:
			if found := pick(down); found != nil {
				return found
			}
		case <-deadline:
			b.t.Fatalf("the server sent no %T", new(T))
		}
	}
}

// transfer confirms the chunks of the next transfer, and returns them.
func (b *board) transfer() (chunks []*wire.Sync) {
	b.t.Helper()
	for {
		chunk := next(b, (*wire.Down).GetSync)
		if chunks = append(chunks, chunk); chunk.Last {
			return chunks
		}
		b.confirm(chunk)
	}
}

func (b *board) confirm(chunk *wire.Sync) {
	b.send(&wire.Up{Body: &wire.Up_SyncAck{SyncAck: &wire.SyncAck{Transfer: chunk.Transfer, Next: chunk.Index + 1}}})
}

func reached(chunks []*wire.Sync) access.Revision {
	last := chunks[len(chunks)-1]
	return access.Revision{Epoch: last.To.Epoch, Number: last.To.Number, Digest: last.Digest, Stamp: last.To.Stamp}
}

// catchUp takes a snapshot and confirms it.
func (b *board) catchUp() access.Revision {
	b.t.Helper()
	b.beat(access.Revision{})
	held := reached(b.transfer())
	b.report(held)
	return held
}

// event returns a refusal at the board's door, with some changes.
func (b *board) event(changes ...func(*wire.Event)) []byte {
	door := parseID(b.door)
	event := &wire.Event{
		Kind: "access", OccurredAt: time.Now().UnixMicro(), ClockTrusted: true, Door: door[:],
		Reason: "unknown_credential", CredentialType: "badge", CredentialValue: "0A1B02C3",
	}
	for _, change := range changes {
		change(event)
	}
	return wire.Encode(event)
}

func (b *board) sendEvents(first uint64, events ...[]byte) {
	b.t.Helper()
	b.send(&wire.Up{Body: &wire.Up_Events{Events: &wire.EventBatch{Stream: b.boot[:], First: first, Oldest: 1, Events: events}}})
}

// store sends events, and checks the mark that they are acknowledged with.
func (b *board) store(first, mark uint64, events ...[]byte) *wire.EventAck {
	b.t.Helper()
	b.sendEvents(first, events...)
	ack := next(b, (*wire.Down).GetEventAck)
	if ack.Mark != mark {
		b.t.Fatalf("the mark is %d, and should be %d", ack.Mark, mark)
	}
	return ack
}

// barrier returns once the cabinet's actor has handled all that was sent, with what it answered.
func (b *board) barrier(held access.Revision) (answers []*wire.Down) {
	b.t.Helper()
	b.beat(held)
	next(b, func(down *wire.Down) *wire.Pulse {
		if down.GetPulse().GetCount() == b.count {
			return down.GetPulse()
		}
		answers = append(answers, down)
		return nil
	})
	return answers
}
