package broker

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"wardn/transport"
	"wardn/transport/client"
	"wardn/transport/internal/pipetest"
	"wardn/transport/wire"
)

func start(t testing.TB, r transport.Receiver, adjust ...func(*Broker)) (*Broker, *pipetest.Site) {
	t.Helper()
	site := pipetest.NewSite(t)
	b, err := Listen("127.0.0.1:0", site.Authority, pipetest.Quiet)
	pipetest.Check(t, err)
	t.Cleanup(func() { pipetest.Check(t, b.Close()) })
	for _, f := range adjust {
		f(b)
	}
	pipetest.Check(t, b.Start(t.Context(), r))
	site.BrokerURL = "mqtts://" + b.Addr().String()
	return b, site
}

// doorman is an inbox with its own answer to Admit.
type doorman struct {
	pipetest.Inbox
	admit func(context.Context) bool
}

func (d doorman) Admit(ctx context.Context, _ uuid.UUID) bool { return d.admit(ctx) }

func dialError(t *testing.T, id client.Identity) error {
	conn, err := client.Dial(t.Context(), id, []byte("will"), func([]byte) {})
	if err == nil {
		conn.Close()
	}
	return err
}

func TestRefusedEnrolmentIsNeverHeard(t *testing.T) {
	for name, admit := range map[string]func(context.Context) bool{
		"refusal": func(context.Context) bool { return false },
		"panic":   func(context.Context) bool { panic("in Admit") },
	} {
		t.Run(name, func(t *testing.T) {
			inbox := pipetest.NewInbox()
			b, site := start(t, doorman{inbox, admit})
			if dialError(t, site.Enrol(t)) == nil {
				t.Error("the cabinet connected")
			}
			pipetest.Check(t, b.Close())
			if len(inbox) > 0 {
				t.Error("its will was delivered")
			}
		})
	}
}

func TestServerCertificateIsNoCabinet(t *testing.T) {
	_, site := start(t, pipetest.NewInbox())
	id := site.Enrol(t)
	var err error
	id.Enrolment = uuid.Nil
	id.CertificatePEM, id.KeyPEM, err = site.ServerCertificate()
	pipetest.Check(t, err)
	if dialError(t, id) == nil {
		t.Error("a certificate that names no enrolment connected")
	}
}

func TestDisconnectEndsTheConnection(t *testing.T) {
	inbox := pipetest.NewInbox()
	b, site := start(t, inbox)
	c := pipetest.Dial(t, site.Enrol(t), "will")
	b.Disconnect(uuid.New())
	b.Disconnect(c.Enrolment)
	pipetest.Await(t, c.Done())
	inbox.Expect(t, c.Enrolment, "will")
}

func TestDisconnectOvertakesAdmit(t *testing.T) {
	asked := make(chan struct{})
	b, site := start(t, doorman{pipetest.NewInbox(), func(ctx context.Context) bool {
		close(asked)
		<-ctx.Done()
		return true // An answer from before the revocation.
	}})
	id, result := site.Enrol(t), make(chan error)
	go func() { result <- dialError(t, id) }()
	pipetest.Await(t, asked)
	b.Disconnect(id.Enrolment)
	if pipetest.Await(t, result) == nil {
		t.Error("the revoked cabinet connected")
	}
}

func TestOldWillComesBeforeTheNewConnection(t *testing.T) {
	inbox := pipetest.NewInbox()
	_, site := start(t, inbox)
	id := site.Enrol(t)
	pipetest.Dial(t, id, "will")
	for range 20 {
		pipetest.Dial(t, id, "will").Say(t, "hello")
		inbox.Expect(t, id.Enrolment, "will")
		inbox.Expect(t, id.Enrolment, "hello")
	}
}

func TestNothingOutlivesAConnection(t *testing.T) {
	b, site := start(t, pipetest.NewInbox())
	for name, last := range map[string]string{"DISCONNECT": "\xe0\x00", "panic": "\x82\x06\x00\x01\x00\x00\x01a"} {
		id := site.Enrol(t)
		hello, year := pipetest.Hello(id), uint32(365*24*3600)
		hello.CleanStart, hello.KeepAlive, hello.Properties.SessionExpiryInterval = false, 0, &year
		bare := pipetest.Open(t, id)
		ack := bare.Ask(hello).(*packets.Connack)
		if got := ack.Properties.ServerKeepAlive; got == nil || *got != maxKeepalive {
			t.Errorf("a connection without a keepalive was not given one")
		}
		bare.Subscribe(t, wire.DownTopic(id.Enrolment))
		s := b.session(id.Enrolment)
		_, _ = bare.Write([]byte(last))
		pipetest.Await(t, s.gone)
		if b.session(id.Enrolment) != nil {
			t.Errorf("the session is still there after a %s", name)
		}
	}
}

func TestOnlyACleanDisconnectDiscardsTheWill(t *testing.T) {
	inbox := pipetest.NewInbox()
	b, site := start(t, inbox)
	for name, sc := range map[string]struct {
		last   string
		wills  int
		reason byte
	}{
		"clean":          {"\xe0\x00", 0, 0},
		"with its will":  {"\xe0\x01\x04", 1, 0},
		"QoS 1":          {"\x32\x06\x00\x01a\x00\x01\x00", 1, packets.DisconnectQoSNotSupported},
		"second CONNECT": {"\x10\x00", 1, packets.DisconnectProtocolError},
		"too large":      {"\x30\xff\xff\xff\x7f", 1, packets.DisconnectPacketTooLarge},
		"silence":        {"", 1, 0},
	} {
		id := site.Enrol(t)
		hello, bare := pipetest.Hello(id), pipetest.Open(t, id)
		hello.WillFlag, hello.WillTopic, hello.WillMessage = true, wire.UpTopic(id.Enrolment), []byte("will")
		if sc.last == "" {
			hello.KeepAlive = 1
		}
		if !bare.Accepted(hello) {
			t.Fatalf("%s: the cabinet was refused", name)
		}
		s := b.session(id.Enrolment)
		var reason byte
		if told, ok := bare.Ask(strings.NewReader(sc.last)).(*packets.Disconnect); ok {
			reason = told.ReasonCode
		}
		if s != nil {
			pipetest.Await(t, s.gone)
		}
		if len(inbox) != sc.wills || reason != sc.reason {
			t.Fatalf("%s: %d wills and reason %#x, want %d and %#x", name, len(inbox), reason, sc.wills, sc.reason)
		}
		for range sc.wills {
			inbox.Expect(t, id.Enrolment, "will")
		}
	}
}

func TestUnsubscribingStopsDelivery(t *testing.T) {
	b, site := start(t, pipetest.NewInbox())
	id := site.Enrol(t)
	bare, down := pipetest.Connect(t, id), wire.DownTopic(id.Enrolment)
	bare.Subscribe(t, down)
	ack, ok := bare.Ask(&packets.Unsubscribe{PacketID: 7, Topics: []string{down}, Properties: &packets.Properties{}}).(*packets.Unsuback)
	if !ok || ack.PacketID != 7 || !bytes.Equal(ack.Reasons, []byte{packets.UnsubackSuccess}) {
		t.Fatalf("UNSUBSCRIBE was answered with %v", ack)
	}
	if b.Send(id.Enrolment, []byte("late")); b.Dropped() != 1 || !bare.Settle() {
		t.Error("a payload was still delivered")
	}
}

func TestSlowCabinetIsBoundedAndDelaysNoOther(t *testing.T) {
	b, site := start(t, pipetest.NewInbox())
	slow, other := site.Enrol(t), pipetest.Dial(t, site.Enrol(t), "")
	bare := pipetest.Connect(t, slow)
	b.Send(slow.Enrolment, []byte("before it subscribed"))
	if b.Dropped() != 1 {
		t.Fatalf("Dropped = %d, want 1", b.Dropped())
	}
	bare.Subscribe(t, wire.DownTopic(slow.Enrolment))

	const sent = 100
	payload := make([]byte, wire.MaxDownBytes)
	for range sent {
		b.Send(slow.Enrolment, payload)
	}
	queued := sent - int(b.Dropped()-1)
	if queued > sent/2 {
		t.Fatalf("%d MiB were queued for a cabinet that does not read", queued)
	}
	b.Send(other.Enrolment, []byte("prompt"))
	other.Expect(t, "prompt")

	for range queued {
		_, err := packets.ReadPacket(bare)
		pipetest.Check(t, err)
	}
	b.Send(slow.Enrolment, []byte("caught up"))
	got, err := packets.ReadPacket(bare)
	pipetest.Check(t, err)
	if string(got.Content.(*packets.Publish).Payload) != "caught up" {
		t.Error("the cabinet did not catch up")
	}
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	b, site := start(t, pipetest.NewInbox(), func(b *Broker) { b.lobby.patience = time.Second })
	noConnect := pipetest.Open(t, site.Enrol(t))
	noHandshake, err := net.Dial("tcp", b.Addr().String())
	pipetest.Check(t, err)
	defer noHandshake.Close()
	pipetest.Check(t, noHandshake.SetDeadline(time.Now().Add(pipetest.Patience)))
	pipetest.ExpectEnd(t, noHandshake)
	pipetest.ExpectEnd(t, noConnect)
}

func TestOnlyArrivingConnectionsAreCapped(t *testing.T) {
	_, site := start(t, pipetest.NewInbox(), func(b *Broker) { b.lobby.perHost, b.lobby.files = 1, 0 })
	pipetest.Dial(t, site.Enrol(t), "")
	pipetest.Dial(t, site.Enrol(t), "")
	id := site.Enrol(t)
	arriving := pipetest.Open(t, id)
	if dialError(t, site.Enrol(t)) == nil {
		t.Error("a host went over its share of the lobby")
	}
	if !arriving.Accepted(pipetest.Hello(id)) {
		t.Error("the connection that had the seat was refused")
	}
	pipetest.Check(t, dialError(t, site.Enrol(t)))
}

func TestFullLobbyMakesOthersWait(t *testing.T) {
	l := newLobby()
	l.seats = make(chan struct{}, 1)
	first, second := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	seated := l.enter(t.Context(), first, 0)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if l.enter(impatient, second, 0) != nil {
		t.Fatal("two connections share one seat")
	}
	seated.leave()
	seated.leave()
	if l.enter(t.Context(), second, 0) == nil || len(l.hosts) != 1 {
		t.Errorf("the lobby has the hosts %v, want only the second", l.hosts)
	}
}

func TestAHostsQueueIsBoundedAndHoldsUpNoOther(t *testing.T) {
	l := newLobby()
	l.perHost, l.files, l.patience = 1, 12, time.Millisecond
	crowd, other := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	enter := func(from netip.Addr) *visit { return l.enter(t.Context(), from, 10) }
	first, second, third := enter(crowd), enter(crowd), enter(crowd)
	if enter(crowd) != nil || !enter(other).seated(t.Context()) || second.seated(t.Context()) {
		t.Fatal("a host with a full queue must be turned away, and hold only its own seat")
	}
	first.leave()
	second.leave()
	if l.patience = time.Minute; !third.seated(t.Context()) {
		t.Fatal("a free seat was not taken from the queue")
	}
	if third.leave(); l.queued != 0 || len(l.seats) != 1 || len(l.hosts) != 1 {
		t.Errorf("%d queued, %d seated and %d hosts are left", l.queued, len(l.seats), len(l.hosts))
	}
}

func TestACrowdBehindOneAddressIsNotTurnedAway(t *testing.T) {
	_, site := start(t, pipetest.NewInbox(), func(b *Broker) { b.lobby.perHost = 1 })
	var crowd sync.WaitGroup
	for range 20 {
		id := site.Enrol(t)
		crowd.Go(func() {
			if err := dialError(t, id); err != nil {
				t.Error(err)
			}
		})
	}
	crowd.Wait()
}

// failingOnce is a listener whose first accept runs out of file descriptors.
type failingOnce struct {
	net.Listener
	failed bool
}

func (l *failingOnce) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestListenerSurvivesAnAcceptError(t *testing.T) {
	_, site := start(t, pipetest.NewInbox(), func(b *Broker) { b.listener = &failingOnce{Listener: b.listener} })
	pipetest.Check(t, dialError(t, site.Enrol(t)))
}

func TestPayloadsStayOutOfTheLog(t *testing.T) {
	var log bytes.Buffer
	b, site := start(t, pipetest.NewInbox(), func(b *Broker) {
		b.log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	id := site.Enrol(t)
	bare := pipetest.Connect(t, id)
	s := b.session(id.Enrolment)
	bare.Publish("not/+/valid", "badge-4711", false)
	pipetest.Await(t, s.gone)
	if text := log.String(); !strings.Contains(text, id.Enrolment.String()) || strings.Contains(text, "badge-4711") {
		t.Errorf("the log must name the enrolment and not the payload: %s", text)
	}
}

func TestListenNamesABusyAddress(t *testing.T) {
	b, site := start(t, pipetest.NewInbox())
	if _, err := Listen(b.Addr().String(), site.Authority, pipetest.Quiet); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("Listen = %v, want EADDRINUSE", err)
	}
}

// FuzzPackets feeds an admitted connection arbitrary bytes. It must end, and be
// heard as no one but itself.
func FuzzPackets(f *testing.F) {
	inbox := pipetest.NewInbox()
	b, site := start(f, inbox)
	id := site.Enrol(f)
	f.Add(appendPublish(nil, wire.UpTopic(id.Enrolment), []byte("event")))
	f.Add(appendPublish(nil, wire.UpTopic(uuid.Max), []byte("event")))
	f.Add([]byte("\x82\x06\x00\x01\x00\x00\x01a"))
	f.Add([]byte("\xc0\x00\xa2\x06\x00\x01\x00\x00\x01a\xe0\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		bare := pipetest.Connect(t, id)
		s := b.session(id.Enrolment)
		_, _ = bare.Write(input)
		_ = bare.CloseWrite()
		pipetest.Await(t, s.gone)
		for len(inbox) > 0 {
			if message := <-inbox; message.From != id.Enrolment || !bytes.Contains(input, []byte(s.upTopic)) {
				t.Fatalf("%q was received from %s", message.Payload, message.From)
			}
		}
	})
}

func FuzzAppendPublish(f *testing.F) {
	for _, size := range []int{0, 60, 69, 70, 16325, 16326} { // Around the steps of the length's encoding.
		f.Add(make([]byte, size))
	}
	topic := wire.DownTopic(uuid.Max)
	f.Fuzz(func(t *testing.T, payload []byte) {
		var want bytes.Buffer
		_, err := (&packets.Publish{Topic: topic, Payload: payload, Properties: &packets.Properties{}}).WriteTo(&want)
		pipetest.Check(t, err)
		if !bytes.Equal(appendPublish(nil, topic, payload), want.Bytes()) {
			t.Errorf("a payload of %d bytes is not framed as paho frames it", len(payload))
		}
	})
}
