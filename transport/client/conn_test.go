package client_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"wardn/transport/client"
	"wardn/transport/internal/pipetest"
	"wardn/transport/pki"
	"wardn/transport/wire"
)

// scripted listens as the site's broker. It accepts each CONNECT and SUBSCRIBE,
// and then hands the connection to the test.
func scripted(t *testing.T, site *pipetest.Site, certPEM, keyPEM []byte) <-chan net.Conn {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	pipetest.Check(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}})
	pipetest.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	site.BrokerURL = "mqtts://" + listener.Addr().String()
	subscribed := make(chan net.Conn, 8)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			_ = conn.SetDeadline(time.Now().Add(pipetest.Patience))
			if greet(conn) {
				subscribed <- conn
			}
		}
	}()
	return subscribed
}

func greet(conn net.Conn) bool {
	for {
		packet, err := packets.ReadPacket(conn)
		if err != nil {
			return false
		}
		switch packet.Type {
		case packets.CONNECT:
			_, _ = (&packets.Connack{Properties: &packets.Properties{}}).WriteTo(conn)
		case packets.SUBSCRIBE:
			_, _ = (&packets.Suback{PacketID: packet.PacketID(), Reasons: []byte{0}, Properties: &packets.Properties{}}).WriteTo(conn)
			return true
		}
	}
}

func scriptedSite(t *testing.T) (*pipetest.Site, <-chan net.Conn) {
	site := pipetest.NewSite(t)
	cert, key, err := site.BrokerCertificate("another-name.test")
	pipetest.Check(t, err)
	return site, scripted(t, site, cert, key)
}

func TestOnlyTheAuthoritysBrokerIsTrusted(t *testing.T) {
	site := pipetest.NewSite(t)
	foreignCert, foreignKey, err := pipetest.NewSite(t).BrokerCertificate("127.0.0.1")
	pipetest.Check(t, err)
	serverCert, serverKey, err := site.ServerCertificate()
	pipetest.Check(t, err)
	cabinet := site.Enrol(t)
	for name, peer := range map[string]struct{ cert, key []byte }{
		"another authority's broker": {foreignCert, foreignKey},
		"the server":                 {serverCert, serverKey},
		"a cabinet":                  {cabinet.CertificatePEM, cabinet.KeyPEM},
	} {
		scripted(t, site, peer.cert, peer.key)
		_, err := client.Dial(t.Context(), site.Enrol(t), nil, func([]byte) {})
		if err == nil || !strings.Contains(err.Error(), "not a broker of the pinned authority") {
			t.Errorf("Dial to %s: %v", name, err)
		}
	}
}

// A board whose clock is wrong sees a broker's certificate as this test does:
// not valid yet, or expired.
func TestBrokersDatesDoNotMatter(t *testing.T) {
	for _, years := range []int{-20, 57} {
		text, err := pki.NewAuthorityPEM()
		pipetest.Check(t, err)
		site := &pipetest.Site{}
		site.Authority, err = pki.Load(text)
		pipetest.Check(t, err)
		authority, err := tls.X509KeyPair(text, text)
		pipetest.Check(t, err)
		cert, key, err := site.BrokerCertificate()
		pipetest.Check(t, err)
		broker, err := tls.X509KeyPair(cert, key)
		pipetest.Check(t, err)
		broker.Leaf.NotBefore, broker.Leaf.NotAfter = time.Now().AddDate(years, 0, 0), time.Now().AddDate(years+1, 0, 0)
		der, err := x509.CreateCertificate(rand.Reader, broker.Leaf, authority.Leaf, broker.Leaf.PublicKey, authority.PrivateKey)
		pipetest.Check(t, err)
		scripted(t, site, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key)
		pipetest.Dial(t, site.Enrol(t), "").Say(t, "hello")
	}
}

func TestRetainedAndStrayMessagesAreIgnored(t *testing.T) {
	site, conns := scriptedSite(t)
	c := pipetest.Dial(t, site.Enrol(t), "")
	broker := pipetest.Bare{Conn: pipetest.Await(t, conns).(*tls.Conn)}
	broker.Publish(wire.DownTopic(c.Enrolment), "retained", true)
	broker.Publish(wire.DownTopic(uuid.New()), "another's", false)
	broker.Publish(wire.DownTopic(c.Enrolment), "fresh", false)
	c.Expect(t, "fresh")
}

func TestASmallMessageIsOneRecord(t *testing.T) {
	site, conns := scriptedSite(t)
	c := pipetest.Dial(t, site.Enrol(t), "")
	broker, payload := pipetest.Await(t, conns), strings.Repeat("x", client.RecordBytes-200)
	c.Say(t, payload)
	// A read of a TLS connection returns at most one record.
	for record := make([]byte, 1<<16); ; {
		n, err := broker.Read(record)
		pipetest.Check(t, err)
		if record[0]>>4 == packets.PINGREQ {
			continue
		}
		if record[0]>>4 != packets.PUBLISH || !strings.HasSuffix(string(record[:n]), payload) {
			t.Errorf("the first record has %d bytes, want the whole packet", n)
		}
		return
	}
}

func TestCloseEndsASendThatIsStuck(t *testing.T) {
	site, _ := scriptedSite(t)
	c, failed := pipetest.Dial(t, site.Enrol(t), ""), make(chan error)
	go func() {
		var err error
		for payload := make([]byte, wire.MaxUpBytes); err == nil; {
			err = c.Send(payload)
		}
		failed <- err
	}()
	c.Close() // The broker never hangs up, so this takes its second and then drops.
	if err := pipetest.Await(t, failed); err == nil || !errors.Is(c.Err(), client.ErrClosed) {
		t.Errorf("Err = %v, want ErrClosed", c.Err())
	}
}

func TestErrNamesTheBrokersReason(t *testing.T) {
	site, conns := scriptedSite(t)
	c := pipetest.Dial(t, site.Enrol(t), "")
	pipetest.Check(t, c.Err())
	_, err := (&packets.Disconnect{ReasonCode: 0x8B, Properties: &packets.Properties{}}).WriteTo(pipetest.Await(t, conns))
	pipetest.Check(t, err)
	if pipetest.Await(t, c.Done()); !strings.Contains(c.Err().Error(), "0x8B") {
		t.Errorf("Err = %v, want the reason code", c.Err())
	}
}

func newBridge(t *testing.T, site *pipetest.Site) *client.Bridge {
	cert, key, err := site.ServerCertificate()
	pipetest.Check(t, err)
	bridge, err := client.NewBridge(site.BrokerURL, site.CertificatePEM(), cert, key, pipetest.Quiet)
	pipetest.Check(t, err)
	t.Cleanup(func() { pipetest.Check(t, bridge.Close()) })
	return bridge
}

func TestBridgeSubscribesAgainAfterEachLoss(t *testing.T) {
	site, conns := scriptedSite(t)
	inbox, enrolment := pipetest.NewInbox(), uuid.New()
	pipetest.Check(t, newBridge(t, site).Start(t.Context(), inbox))
	for range 3 {
		broker := pipetest.Bare{Conn: pipetest.Await(t, conns).(*tls.Conn)}
		broker.Publish(wire.UpTopic(enrolment), "retained", true)
		broker.Publish("wardn/v1/"+wire.ServerName+"/up/frame", "no enrolment's", false)
		broker.Publish(wire.UpTopic(enrolment), "event", false)
		inbox.Expect(t, enrolment, "event")
		broker.Close()
	}
}

func TestBridgeNeverBlocksOnABrokerThatDoesNotRead(t *testing.T) {
	site, _ := scriptedSite(t)
	bridge, payload := newBridge(t, site), make([]byte, wire.MaxDownBytes)
	pipetest.Check(t, bridge.Start(t.Context(), pipetest.NewInbox()))
	for range 1000 {
		bridge.Send(uuid.Max, payload)
	}
	if bridge.Dropped() < 500 {
		t.Errorf("Dropped = %d of 1000 MiB, want most", bridge.Dropped())
	}
}

func TestBridgeSaysWhyItCannotStart(t *testing.T) {
	site := pipetest.NewSite(t)
	cert, key, err := pipetest.NewSite(t).BrokerCertificate()
	pipetest.Check(t, err)
	scripted(t, site, cert, key)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if err := newBridge(t, site).Start(ctx, pipetest.NewInbox()); err == nil || !strings.Contains(err.Error(), "pinned authority") {
		t.Errorf("Start = %v, want the reason", err)
	}
}

func TestBrokerURLMustBeMQTTS(t *testing.T) {
	id := pipetest.NewSite(t).Enrol(t)
	for url, ok := range map[string]bool{
		"mqtts://localhost": true, "mqtts://[::1]:1": true,
		"": false, "localhost:8883": false, "mqtt://localhost": false, "mqtts://:1": false, "mqtts://a:b@localhost": false,
	} {
		if _, err := client.NewBridge(url, id.AuthorityPEM, id.CertificatePEM, id.KeyPEM, pipetest.Quiet); (err == nil) != ok {
			t.Errorf("NewBridge(%q) = %v", url, err)
		}
	}
}
