package transport_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"wardn/transport"
	"wardn/transport/broker"
	"wardn/transport/client"
	"wardn/transport/internal/pipetest"
	"wardn/transport/mosquittotest"
	"wardn/transport/wire"
)

// rig is a started pipe with one well-behaved cabinet on it.
type rig struct {
	*pipetest.Site
	pipe   transport.Pipe
	server pipetest.Inbox
	good   *pipetest.Cabinet
}

func embedded(t *testing.T, site *pipetest.Site) transport.Pipe {
	b, err := broker.Listen("127.0.0.1:0", site.Authority, pipetest.Quiet)
	pipetest.Check(t, err)
	site.BrokerURL = "mqtts://" + b.Addr().String()
	return b
}

func mosquitto(t *testing.T, site *pipetest.Site) transport.Pipe {
	cert, key, err := site.BrokerCertificate()
	pipetest.Check(t, err)
	site.BrokerURL = mosquittotest.Start(t, site.CertificatePEM(), cert, key)
	cert, key, err = site.ServerCertificate()
	pipetest.Check(t, err)
	bridge, err := client.NewBridge(site.BrokerURL, site.CertificatePEM(), cert, key, pipetest.Quiet)
	pipetest.Check(t, err)
	return bridge
}

func onBothBrokers(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, *pipetest.Site) transport.Pipe{
		"embedded": embedded, "mosquitto": mosquitto,
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{Site: pipetest.NewSite(t), server: pipetest.NewInbox()}
			r.pipe = open(t, r.Site)
			t.Cleanup(func() { pipetest.Check(t, r.pipe.Close()) })
			ctx, cancel := context.WithTimeout(t.Context(), pipetest.Patience)
			err := r.pipe.Start(ctx, r.server)
			cancel() // The pipe outlives the context of its start.
			pipetest.Check(t, err)
			r.good = pipetest.Dial(t, r.Enrol(t), "")
			test(t, r)
		})
	}
}

// expectCalm proves that the good cabinet still works both ways, and that
// nothing else had reached it or the server.
func (r *rig) expectCalm(t *testing.T) {
	t.Helper()
	r.good.Say(t, "calm up")
	r.server.Expect(t, r.good.Enrolment, "calm up")
	r.pipe.Send(r.good.Enrolment, []byte("calm down"))
	r.good.Expect(t, "calm down")
}

func TestPayloadsKeepTheirCabinetAndOrder(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		cabinets := []*pipetest.Cabinet{r.good, pipetest.Dial(t, r.Enrol(t), "")}
		text := func(c *pipetest.Cabinet, n int) string { return c.Enrolment.String() + strconv.Itoa(n) }
		const count = 2000
		for n := range count {
			for _, c := range cabinets {
				r.pipe.Send(c.Enrolment, []byte(text(c, n)))
			}
		}
		for _, c := range cabinets {
			for n := range count {
				c.Say(t, text(c, n))
			}
			for n := range count {
				r.server.Expect(t, c.Enrolment, text(c, n))
				c.Expect(t, text(c, n))
			}
		}
	})
}

func TestPayloadLimits(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		up, down := strings.Repeat("u", wire.MaxUpBytes), strings.Repeat("d", wire.MaxDownBytes)
		r.good.Say(t, up)
		r.server.Expect(t, r.good.Enrolment, up)
		r.pipe.Send(r.good.Enrolment, []byte(down))
		r.good.Expect(t, down)

		if err := r.good.Send([]byte(up + "!")); err == nil {
			t.Error("the client sent an oversize payload")
		}
		r.pipe.Send(r.good.Enrolment, []byte(down+"!"))
		id := r.Enrol(t)
		bare := pipetest.Connect(t, id)
		bare.Publish(wire.UpTopic(id.Enrolment), up+"!", false)
		bare.Settle()
		r.expectCalm(t)
	})
}

func TestCabinetCannotPublishAsAnother(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		id := r.Enrol(t)
		bare := pipetest.Connect(t, id)
		bare.Publish(wire.UpTopic(r.good.Enrolment), "another's event", false)
		bare.Publish(wire.DownTopic(r.good.Enrolment), "a command", false)
		bare.Publish(wire.DownTopic(id.Enrolment), "its own command", false)
		bare.Publish(wire.UpTopic(id.Enrolment), "its own event", false)
		r.server.Expect(t, id.Enrolment, "its own event")
		r.expectCalm(t)
	})
}

func TestCabinetCannotListenAsAnother(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		bare := pipetest.Connect(t, r.Enrol(t))
		down := wire.DownTopic(r.good.Enrolment)
		// Mosquitto grants any filter and checks each message, so only delivery tells.
		for _, filter := range []string{down, wire.UpTopic(r.good.Enrolment), wire.AllUpTopics, "#", "$SYS/#"} {
			if code := bare.Subscribe(t, filter); code != packets.SubackNotauthorized && isEmbedded(r) {
				t.Errorf("SUBACK for %s = %#x, want not authorised", filter, code)
			}
		}
		bare.Subscribe(t, "$share/group/"+down)
		r.expectCalm(t)
		if !bare.Settle() {
			t.Error("the cabinet was sent another's message")
		}
	})
}

func isEmbedded(r *rig) bool {
	_, ok := r.pipe.(*broker.Broker)
	return ok
}

func TestCabinetCannotTakeAnothersClientID(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		for _, name := range []string{r.good.Enrolment.String(), wire.ServerName, "inline"} {
			id := r.Enrol(t)
			hello := pipetest.Hello(id)
			hello.ClientID = name
			// Mosquitto accepts, and replaces the id.
			if pipetest.Open(t, id).Accepted(hello) && isEmbedded(r) {
				t.Errorf("client id %q was accepted", name)
			}
			r.expectCalm(t)
		}
	})
}

func TestCabinetCannotLeaveAWillAsAnother(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		for _, topic := range []string{wire.UpTopic(r.good.Enrolment), wire.DownTopic(r.good.Enrolment)} {
			id := r.Enrol(t)
			hello := pipetest.Hello(id)
			hello.WillFlag, hello.WillTopic, hello.WillMessage = true, topic, []byte("another's will")
			bare := pipetest.Open(t, id)
			if bare.Accepted(hello) {
				pipetest.Check(t, bare.CloseWrite())
			}
			pipetest.ExpectEnd(t, bare)
			r.expectCalm(t)
		}
	})
}

func TestOnlyCurrentCertificatesOfTheAuthorityConnect(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		stranger := pipetest.NewSite(t).Enrol(t)
		stranger.BrokerURL, stranger.AuthorityPEM = r.BrokerURL, r.CertificatePEM()
		asBroker := r.Enrol(t)
		var err error
		asBroker.CertificatePEM, asBroker.KeyPEM, err = r.BrokerCertificate()
		pipetest.Check(t, err)
		for name, id := range map[string]client.Identity{
			"another authority's": stranger,
			"an expired":          r.EnrolAt(t, time.Now().AddDate(-2, 0, 0)),
			"a broker's":          asBroker,
		} {
			if _, err := client.Dial(t.Context(), id, nil, func([]byte) {}); !errors.Is(err, client.ErrCertificateRefused) {
				t.Errorf("Dial with %s certificate: %v, want ErrCertificateRefused", name, err)
			}
		}
		r.expectCalm(t)
	})
}

func TestWillFollowsADropButNotAClose(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		id := r.Enrol(t)
		closed := pipetest.Dial(t, id, "unwanted will")
		closed.Say(t, "farewell")
		closed.Close()
		r.server.Expect(t, id.Enrolment, "farewell")

		dropped := pipetest.Dial(t, id, "will")
		dropped.Drop()
		r.server.Expect(t, id.Enrolment, "will")
		for _, c := range []*pipetest.Cabinet{closed, dropped} {
			pipetest.Await(t, c.Done())
			if err := c.Send([]byte("late")); !errors.Is(err, client.ErrClosed) || !errors.Is(c.Err(), client.ErrClosed) {
				t.Errorf("Send = %v and Err = %v, want ErrClosed", err, c.Err())
			}
		}
		r.expectCalm(t)
	})
}

func TestNewConnectionReplacesTheOld(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		for range 10 {
			old := r.good
			r.good = pipetest.Dial(t, old.Identity, "")
			pipetest.Await(t, old.Done())
			r.expectCalm(t)
		}
	})
}

func TestNothingIsKeptForACabinetThatIsAway(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		id := r.Enrol(t)
		pipetest.Dial(t, id, "").Close()
		r.pipe.Send(id.Enrolment, []byte("stale"))
		r.pipe.Send(uuid.New(), []byte("for no one"))
		r.expectCalm(t)
		r.good = pipetest.Dial(t, id, "")
		r.expectCalm(t)
	})
}

func TestRetainedMessagesAreNeverDelivered(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		id := r.Enrol(t)
		sender := id
		if !isEmbedded(r) {
			// On an external broker, the server's certificate may publish commands.
			pipetest.Check(t, r.pipe.Close())
			var err error
			sender.CertificatePEM, sender.KeyPEM, err = r.ServerCertificate()
			pipetest.Check(t, err)
		}
		publisher := pipetest.Connect(t, sender)
		publisher.Publish(wire.DownTopic(id.Enrolment), "open", true)
		publisher.Settle()

		// Unlike the real client, this one asks for retained messages.
		bare := pipetest.Connect(t, id)
		if code := bare.Subscribe(t, wire.DownTopic(id.Enrolment)); code != packets.SubackGrantedQoS0 || !bare.Settle() {
			t.Errorf("SUBACK = %#x, want a subscription that delivers nothing", code)
		}
	})
}

func TestMalformedPacketsEndOnlyTheirConnection(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		for name, packet := range map[string]string{
			"header that promises 256 MiB":   "\x30\xff\xff\xff\x7f",
			"length that never ends":         "\x30\xff\xff\xff\xff\xff\xff",
			"reserved packet type":           "\x00\x00",
			"topic longer than its packet":   "\x30\x03\xff\xffa",
			"SUBSCRIBE without its options":  "\x82\x06\x00\x01\x00\x00\x01a",
			"properties longer than the end": "\x30\x04\x00\x01a\x7f",
		} {
			t.Run(name, func(t *testing.T) {
				id := r.Enrol(t)
				hello := pipetest.Hello(id)
				hello.WillFlag, hello.WillTopic, hello.WillMessage = true, wire.UpTopic(id.Enrolment), []byte("will")
				bare := pipetest.Open(t, id)
				if !bare.Accepted(hello) {
					t.Fatal("the cabinet was refused")
				}
				_, _ = bare.Write([]byte(packet))
				pipetest.ExpectEnd(t, bare)
				r.server.Expect(t, id.Enrolment, "will")

				first := pipetest.Open(t, id)
				_, _ = first.Write([]byte(packet))
				pipetest.ExpectEnd(t, first)
				r.expectCalm(t)
			})
		}
	})
}

func TestNothingIsReceivedAfterClose(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, r *rig) {
		c := pipetest.Dial(t, r.Enrol(t), "will")
		pipetest.Check(t, r.pipe.Close())
		close(r.server) // A later Receive would panic, or trip the race detector.
		_ = c.Send([]byte("late"))
		c.Close()
		r.pipe.Send(c.Enrolment, []byte("late"))
		if message, ok := <-r.server; ok {
			t.Errorf("closing delivered %q", message.Payload)
		}
		if err := r.pipe.Start(t.Context(), r.server); err == nil {
			t.Error("a closed pipe started")
		}
	})
}
