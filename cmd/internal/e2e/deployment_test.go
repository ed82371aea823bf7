package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wardn/cmd/internal/server"
	"wardn/persistence/files/s3test"
	"wardn/transport/mosquittotest"
	"wardn/transport/wire"
)

func TestTheMainJobThroughMosquitto(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) {
		dir := t.TempDir()
		if err := server.WriteBrokerFiles(s.Data, dir, nil); err != nil {
			t.Fatal(err)
		}
		read := func(name string) []byte {
			content, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			return content
		}
		s.MQTTURL = mosquittotest.Start(t, read("authority.pem"), read("broker.pem"), read("broker.key"))
	})
	live := w.acme.watch("/ws/activity")
	right := w.acme.provision(booking("b", "qrCode", "QR-1")).is(201).id()
	w.synced(edge1)
	w.cut(edge1)
	w.present(entranceReader, "qrCode", "QR-1")
	w.reconnect(edge1)
	live.next("activity").has("data.accessRightId", right, "data.granted", true)
	w.finished(w.acme.post("/doors/"+entrance+"/actions/open", nil)).has("status", "succeeded")

	// A cabinet that stays connected while the server restarts is asked to report.
	b := w.newBoard(lisbon)
	held := b.catchUp()
	w.stop()
	w.start()
	next(b, func(down *wire.Down) *wire.Pulse {
		if down.GetPulse().GetReport() {
			return down.GetPulse()
		}
		return nil
	})
	b.report(held)

	// Mosquitto still lets a revoked board in, and the server does not listen to it.
	w.acme.delete("/devices/" + b.cabinet + "/enrolments/" + b.identity.Enrolment.String()).is(204)
	b.sendEvents(1, b.event())
	other := w.newBoard(lisbon)
	other.store(1, 1, other.event())
	w.acme.get("/activity-logs?controllerId="+b.cabinet).has("items", []any{})
}

func TestFilesOnS3(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) {
		c := s3test.Start(t)
		s.S3Endpoint, s.S3Bucket, s.S3Region, s.S3AccessKey, s.S3SecretKey = c.Endpoint, c.Bucket, c.Region, c.AccessKey, c.SecretKey
	})
	const page = "<script>alert(1)</script>"
	document := w.acme.post("/devices/"+edge1+"/documentation?title=Wiring&filename=a%22%0D%0Ab.html", page).is(201)
	content := w.acme.get(document.text("url")).is(200)
	if string(content.body) != page || content.header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(content.header.Get("Content-Disposition"), "attachment;") {
		t.Errorf("the document came back as %q with %v", content.body, content.header)
	}
	if part := w.acme.with("Range", "bytes=8-").get(document.text("url")).is(206); string(part.body) != page[8:] {
		t.Errorf("the range is %q", part.body)
	}
	w.admin.post("/firmware?version=2.0.0", strings.Repeat("x", 3<<20)).is(201)
	w.finished(w.admin.post("/devices/"+edge1+"/actions/ota", obj{"version": "2.0.0"})).has("status", "succeeded")
	if stored, _ := os.ReadDir(filepath.Join(w.settings.Data, "files")); len(stored) != 0 {
		t.Errorf("the data folder holds %v", stored)
	}

	// Storage that does not answer is 503, and nothing is recorded without its file.
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w.stop()
	w.settings.S3Endpoint = "http://" + closed.Addr().String()
	defer closed.Close()
	w.start()
	w.admin.post("/firmware?version=3.0.0", "image").fails(503, "storage_unavailable")
	w.acme.get("/firmware").has("items.0.version", "2.0.0", "items.1", nil)
}
