package hardware_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/hardware/sim"
	"wardn/transport/broker"
	"wardn/transport/pki"
	"wardn/transport/wire"
)

const patience = 20 * time.Second

var (
	hashKey = access.HashKey("a key for the tests")
	badge   = access.Credential{Type: "badge", Value: "0A1B02C3"}
	image   = []byte("the next firmware")
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatalf("no %s", what)
		panic("unreachable")
	}
}

// server plays the server's side by script, behind the real broker. It answers
// heartbeats by itself, and leaves everything else to the test.
type server struct {
	t                                *testing.T
	dir, url, token                  string
	broker                           *broker.Broker
	authority                        *pki.Authority
	enrolment, cabinet, door, reader uuid.UUID
	right, user                      uuid.UUID

	ups chan *wire.Up
	// beat is the last heartbeat that the test has read.
	beat *wire.Heartbeat
	// mute stops the answers to heartbeats.
	mute atomic.Bool
	// stall stops a download halfway, and asked is the range of the last whole one.
	stall atomic.Bool
	asked atomic.Value
	// certificateAge backdates the certificate of an enrolment.
	certificateAge time.Duration
	renewals       chan struct{}
}

func newServer(t *testing.T) *server {
	t.Parallel()
	s := &server{
		t: t, dir: t.TempDir(), ups: make(chan *wire.Up, 10000), renewals: make(chan struct{}, 10),
		enrolment: uuid.New(), cabinet: uuid.New(), door: uuid.New(), reader: uuid.New(), right: uuid.New(), user: uuid.New(),
	}
	authorityPEM, err := pki.NewAuthorityPEM()
	check(t, err)
	s.authority, err = pki.Load(authorityPEM)
	check(t, err)
	s.token = "wenr_secret." + s.authority.Pin()
	s.broker, err = broker.Listen("127.0.0.1:0", s.authority, slog.New(slog.DiscardHandler))
	check(t, err)
	check(t, s.broker.Start(t.Context(), s))
	t.Cleanup(func() { s.broker.Close() })

	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/v1/enrolments", func(w http.ResponseWriter, r *http.Request) { s.issue(w, r, s.certificateAge) })
	routes.HandleFunc("POST /api/v1/enrolments/{id}/certificates", func(w http.ResponseWriter, r *http.Request) {
		s.issue(w, r, 0)
		s.renewals <- struct{}{}
	})
	routes.HandleFunc("GET /image", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer download":
			w.WriteHeader(http.StatusUnauthorized)
		case s.stall.Load():
			_, _ = w.Write(image[:len(image)/2])
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			s.asked.Store(r.Header.Get("Range"))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(image))
		}
	})
	web := httptest.NewServer(routes)
	t.Cleanup(web.Close)
	s.url = web.URL
	return s
}

func (s *server) issue(w http.ResponseWriter, r *http.Request, age time.Duration) {
	var request struct{ CSR string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	key, _ := pki.ParseRequest([]byte(request.CSR))
	certificate, err := s.authority.Issue(s.enrolment, key, time.Now().Add(-age))
	if err != nil {
		s.t.Error(err)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"enrolmentId": s.enrolment, "controllerId": s.cabinet, "mqttUrl": "mqtts://" + s.broker.Addr().String(),
		"certificate": string(certificate), "authority": string(s.authority.CertificatePEM()),
	})
}

func (*server) Admit(context.Context, uuid.UUID) bool { return true }

func (s *server) Receive(_ uuid.UUID, payload []byte) {
	up := &wire.Up{}
	if err := up.UnmarshalVT(payload); err != nil {
		s.t.Error(err)
	}
	if beat := up.GetHeartbeat(); beat.GetStatus() != nil && !s.mute.Load() {
		s.pulse(&wire.Pulse{ServerTime: time.Now().UnixMicro(), Boot: beat.Boot, Count: beat.Count})
	}
	s.ups <- up
}

func (s *server) send(down *wire.Down) { s.broker.Send(s.enrolment, wire.Encode(down)) }

func (s *server) pulse(p *wire.Pulse) { s.send(&wire.Down{Body: &wire.Down_Pulse{Pulse: p}}) }

func (s *server) chunk(c *wire.Sync) { s.send(&wire.Down{Body: &wire.Down_Sync{Sync: c}}) }

func (s *server) ack(stream []byte, mark uint64, gap bool) {
	s.send(&wire.Down{Body: &wire.Down_EventAck{EventAck: &wire.EventAck{Stream: stream, Mark: mark, Gap: gap}}})
}

// until skips messages up to the first that is wanted.
func (s *server) until(what string, wanted func(*wire.Up) bool) *wire.Up {
	s.t.Helper()
	for deadline := time.After(patience); ; {
		select {
		case up := <-s.ups:
			if beat := up.GetHeartbeat(); beat != nil {
				s.beat = beat
			}
			if wanted(up) {
				return up
			}
		case <-deadline:
			s.t.Fatalf("no %s", what)
		}
	}
}

func next[T any](s *server, what string, body func(*wire.Up) *T) *T {
	s.t.Helper()
	return body(s.until(what, func(up *wire.Up) bool { return body(up) != nil }))
}

func (s *server) batch() *wire.EventBatch {
	s.t.Helper()
	return next(s, "events", (*wire.Up).GetEvents)
}

func (s *server) status(what string, wanted func(*wire.Status) bool) *wire.Status {
	s.t.Helper()
	return s.until(what, func(up *wire.Up) bool {
		status := up.GetHeartbeat().GetStatus()
		return status != nil && wanted(status)
	}).GetHeartbeat().Status
}

// report asks for a status. Once it has come, all that was sent before is handled.
func (s *server) report() *wire.Status {
	s.t.Helper()
	s.finish(&wire.Sync{Last: true})
	s.pulse(&wire.Pulse{Report: true})
	return s.status("report", func(*wire.Status) bool { return true })
}

// finish sends the last chunk of a transfer, and returns the brief heartbeat.
func (s *server) finish(chunk *wire.Sync) *wire.Heartbeat {
	s.t.Helper()
	s.chunk(chunk)
	return s.until("brief heartbeat", func(up *wire.Up) bool {
		return up.GetHeartbeat() != nil && up.GetHeartbeat().Status == nil
	}).GetHeartbeat()
}

// command addresses a command to the last start heard, unless it is already.
func (s *server) command(c *wire.Command) *wire.CommandResult {
	s.t.Helper()
	if c.Id == nil {
		c.Id = wire.IDBytes(uuid.New())
	}
	if c.Boot == nil {
		c.Boot = s.beat.Boot
	}
	if c.Deadline == 0 {
		c.Deadline = time.Now().Add(time.Minute).UnixMicro()
	}
	s.send(&wire.Down{Body: &wire.Down_Command{Command: c}})
	return next(s, "result", (*wire.Up).GetResult)
}

func (s *server) expect(c *wire.Command, refusal string) {
	s.t.Helper()
	if result := s.command(c); result.Refusal != refusal || wire.ID(result.Id) != wire.ID(c.Id) {
		s.t.Fatalf("result = %v, want refusal %q", result, refusal)
	}
}

func (s *server) open() *wire.Command {
	return &wire.Command{Action: &wire.Command_OpenDoor{OpenDoor: &wire.OpenDoor{Door: s.door[:]}}}
}

func (s *server) doorRecord(mode string) *wire.Record {
	return &wire.Record{Kind: wire.KindDoor, Key: s.door[:], Value: wire.Encode(&wire.Door{Cabinet: s.cabinet[:], Mode: mode})}
}

func (s *server) rightRecord() *wire.Record {
	lookup := hashKey.Lookup(badge.Normal())
	return &wire.Record{Kind: wire.KindRight, Key: append(lookup[:], s.right[:]...), Value: wire.Encode(&wire.Right{
		User: s.user[:], Granted: true,
		ValidFrom: time.Now().Add(-time.Hour).UnixMicro(), ValidTo: time.Now().Add(time.Hour).UnixMicro(),
	})}
}

func (s *server) wiring() []*wire.Record {
	return []*wire.Record{
		s.doorRecord("normal"),
		{Kind: wire.KindReader, Key: s.reader[:], Value: wire.Encode(&wire.Reader{Door: s.door[:]})},
	}
}

func at(number uint64) *wire.Revision { return &wire.Revision{Epoch: 1, Number: number} }

func digest(records ...*wire.Record) (sum uint64) {
	for _, r := range records {
		sum ^= r.Hash()
	}
	return sum
}

func snapshot(number uint64, records ...*wire.Record) *wire.Sync {
	return &wire.Sync{Last: true, To: at(number), Digest: digest(records...), HashKey: hashKey, Records: records}
}

func (s *server) start(system func() time.Time) *sim.Cabinet {
	s.t.Helper()
	c, err := sim.Start(s.t.Context(), sim.Config{
		Dir: s.dir, ServerURL: s.url, SystemTime: system, Boots: func(version string) bool { return version != "broken" },
		Token: func(context.Context) (string, error) { return s.token, nil },
	})
	check(s.t, err)
	s.t.Cleanup(func() { check(s.t, c.Close()) })
	return c
}

// ready starts a cabinet at revision 1, with a door, a reader and a right.
func (s *server) ready() *sim.Cabinet {
	s.t.Helper()
	c := s.start(nil)
	s.status("trusted clock", (*wire.Status).GetClockTrusted)
	s.finish(snapshot(1, append(s.wiring(), s.rightRecord())...))
	await(s.t, "readiness", c.Ready())
	return c
}

func (s *server) present(c *sim.Cabinet, want access.Reason) {
	s.t.Helper()
	decision, err := c.Present(s.reader, badge)
	if err != nil || decision.Reason != want {
		s.t.Fatalf("Present = %v, %v, want %s", decision.Reason, err, want)
	}
}

func (s *server) event(encoded []byte) *wire.Event {
	event := &wire.Event{}
	check(s.t, event.UnmarshalVT(encoded))
	return event
}
