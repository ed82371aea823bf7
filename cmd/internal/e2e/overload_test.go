package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wardn/access"
	"wardn/cmd/internal/demo"
	"wardn/transport/wire"
)

// flood is requests that are sent without waiting for answers.
type flood struct {
	sync.WaitGroup
	served, refused atomic.Int64
}

// send wants success, or a refusal that says when to come back.
func (f *flood) send(c *caller, method, path string, body any) {
	f.Go(func() {
		switch r, err := c.try(method, path, body); {
		case err == nil && r.status < 300:
			f.served.Add(1)
		case err == nil && r.status == 503 && r.at("code") == "overloaded" && r.header.Get("Retry-After") != "":
			f.refused.Add(1)
		default:
			f.refused.Add(1)
			c.t.Errorf("%s %s under overload: %v, %v", method, path, r, err)
		}
	})
}

// servesNorthwind has the other tenant read, book and pass a door.
func (w *world) servesNorthwind() {
	w.t.Helper()
	const name = "neighbour"
	w.northwind.get("/access-rights").is(200)
	right := w.northwind.provision(booking(name, "badge", name, obj{"userId": seattleStaff, "zoneId": seattle})).is(201)
	w.synced(edge3)
	w.present(seattleReader, "badge", name)
	w.await("the passage is stored", func() bool {
		return w.northwind.get("/activity-logs?limit=1").at("items.0.accessRightId") == right.id()
	})
}

func TestTenTimesTheReadsThatFitStarveNoOne(t *testing.T) {
	w := newWorld(t)
	right := w.acme.provision(booking("stay", "badge", "B-1")).is(201).id()
	// Each read of Acme's trail takes this long, so even all of the database's
	// connections could serve no more than capacity a second.
	const slowRead, capacity = 0.4, 30
	w.exec("ALTER TABLE control_plane_audit_logs ENABLE ROW LEVEL SECURITY")
	w.exec(fmt.Sprint("CREATE POLICY slow ON control_plane_audit_logs FOR SELECT USING ((SELECT pg_sleep(", slowRead, ") IS NOT NULL))"))
	w.exec("CREATE POLICY open ON control_plane_audit_logs FOR INSERT WITH CHECK (true)")

	var f flood
	ctx, stop := context.WithCancel(t.Context())
	defer f.Wait()
	defer stop()
	f.Go(func() {
		for ticks := time.Tick(time.Second / (10 * capacity)); ctx.Err() == nil; <-ticks {
			f.send(w.acme, "GET", "/audit-logs?limit=1", nil)
		}
	})
	w.await("reads are refused", func() bool { return f.refused.Load() > 50 })
	w.servesNorthwind()
	w.acme.delete("/access-rights/" + right).is(204)
	if held := w.metric("wardn_http_requests_held"); held > 270 || f.served.Load() == 0 {
		t.Errorf("%v requests are held, and %d were served", held, f.served.Load())
	}
	stop()
	w.exec("ALTER TABLE control_plane_audit_logs DISABLE ROW LEVEL SECURITY")
	f.Wait()
	w.acme.get("/audit-logs").is(200)
}

func TestChangesPileUpOnlySoFarBehindAStuckDatabase(t *testing.T) {
	w := newWorld(t)
	right := w.acme.provision(booking("stay", "badge", "B-1")).is(201).id()
	tx, err := w.sql.Begin(t.Context())
	if err == nil {
		_, err = tx.Exec(t.Context(), "SELECT FROM zone_heads WHERE zone_id = $1 FOR NO KEY UPDATE", brussels)
	}
	if err != nil {
		t.Fatal(err)
	}
	var f flood
	defer f.Wait()
	defer tx.Rollback(t.Context()) //nolint:errcheck // It may have ended.

	const room, beyond = 1024, 100
	for i := range room + beyond {
		f.send(w.acme, "POST", "/provisioning/access-rights", booking(fmt.Sprint("flood-", i), "badge", fmt.Sprint("F-", i)))
	}
	w.await("what does not fit is refused", func() bool { return f.refused.Load() >= beyond })
	w.servesNorthwind()
	var revocation flood
	revocation.send(w.acme, "DELETE", "/access-rights/"+right, nil)
	w.await("the revocation is admitted", func() bool { return w.metric("wardn_mailbox_changes") > room })

	if err := tx.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.Wait()
	revocation.Wait()
	if stored := w.count("SELECT count(*) FROM rights WHERE external_id LIKE 'flood-%'"); int64(stored) != f.served.Load() || stored == 0 || revocation.served.Load() != 1 {
		t.Errorf("%d rights are stored for %d answers, and %d revocations were served", stored, f.served.Load(), revocation.served.Load())
	}
	w.acme.provision(booking("after", "badge", "B-2")).is(201)
}

// begin sends the start of a request, and then falls silent.
func (w *world) begin(text string) net.Conn {
	w.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(w.demo.URL, "http://"))
	if err == nil {
		w.t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, text)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(2 * patience))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestSlowClientsHoldOnlyTheirOwnShare(t *testing.T) {
	w := newWorld(t)
	head := func(line string, length int) string {
		return fmt.Sprintf("%s HTTP/1.1\r\nHost: wardn\r\nX-API-Key: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", line, demo.AcmeKey, length)
	}
	held := func(what string, holds func(bytes float64) bool) {
		t.Helper()
		w.await(what, func() bool { return holds(w.metric("wardn_http_bytes_held")) })
	}
	var halfHeaders []net.Conn
	for range 100 {
		halfHeaders = append(halfHeaders, w.begin("GET /api/v1/zones HTTP/1.1\r\nHost: wa"))
	}

	// The server hands a body over once it has the first part.
	upload := head("POST /api/v1/provisioning/batches", 64<<20) + strings.Repeat(" ", 1<<20)
	first, second := w.begin(upload), w.begin(upload)
	held("both uploads count", func(bytes float64) bool { return bytes == 128<<20 })
	if status := statusOn(t, w.begin(upload[:32<<10])); status != 503 {
		t.Errorf("a third upload got %d", status)
	}
	w.acme.provision(booking("small", "badge", "B-1")).is(201)
	w.servesNorthwind()
	first.Close()
	second.Close()
	held("the uploads are forgotten", func(bytes float64) bool { return bytes == 0 })

	// This page is larger than what the kernel takes for a client that does not read.
	for i := range 20 {
		w.acme.provision(booking(fmt.Sprint("large-", i), "badge", "B-2")).is(201)
	}
	w.exec(`UPDATE rights SET metadata = '"' || repeat('x', 500000) || '"' WHERE external_id LIKE 'large-%'`)
	deaf := w.begin(head("GET /api/v1/access-rights", 0))
	held("the unread answer counts", func(bytes float64) bool { return bytes > 10e6 })
	deaf.Close()
	held("the answer is forgotten", func(bytes float64) bool { return bytes == 0 })

	for _, conn := range halfHeaders {
		if status := statusOn(t, conn); status != 408 {
			t.Fatalf("a request that never ended got %d", status)
		}
	}
}
func TestACabinetThatFloodsHarmsNoOther(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	held := b.catchUp()
	const rounds = 400
	snapshots := w.metric("wardn_snapshots_total")
	began := time.Now()
	var sender sync.WaitGroup
	sender.Go(func() {
		// Each of these makes work for the database, or for every subscriber.
		for i := range uint64(rounds) {
			stray := access.NewID()
			for _, up := range []*wire.Up{
				{Body: &wire.Up_Heartbeat{Heartbeat: &wire.Heartbeat{Boot: stray[:], Count: 1, Session: i, Status: &wire.Status{StartedBy: stray[:]}}}},
				{Body: &wire.Up_Result{Result: &wire.CommandResult{Id: stray[:], Refusal: wire.RefusedRolledBack}}},
				{Body: &wire.Up_Events{Events: &wire.EventBatch{Stream: b.boot[:], First: i + 1, Oldest: 1, Events: [][]byte{b.event()}}}},
				{Body: &wire.Up_Debug{Debug: &wire.DebugLine{Text: strings.Repeat("x", 2000)}}},
			} {
				if err := b.conn.Send(wire.Encode(up)); err != nil {
					t.Error(err)
					return
				}
			}
			time.Sleep(time.Millisecond) // At this pace the mailbox lets most of it in.
		}
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for ctx.Err() == nil {
			select {
			case <-b.received:
			case <-ctx.Done():
			}
		}
	}()
	w.servesNorthwind()
	sender.Wait()
	w.await("the cabinet is heard again once it behaves", func() bool {
		b.beat(held)
		return w.operator.get("/devices/"+b.cabinet).at("inSync") == true && w.operator.get("/devices/"+b.cabinet+"/telemetry").at("firmwareVersion") == "0.9.0"
	})
	if made := w.metric("wardn_snapshots_total") - snapshots; made > 25+time.Since(began).Seconds() || w.metric(`wardn_refused_total{what="unasked"}`) == 0 {
		t.Errorf("the flood was not held back, and made %v snapshots", made)
	}
}
