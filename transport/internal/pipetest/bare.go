package pipetest

import (
	"crypto/tls"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"wardn/transport/client"
)

// Bare is a connection that sends whatever a test asks, also what the real
// client never would.
type Bare struct{ *tls.Conn }

// Open completes the TLS handshake, and sends nothing.
func Open(t testing.TB, id client.Identity) Bare {
	t.Helper()
	pair, err := tls.X509KeyPair(id.CertificatePEM, id.KeyPEM)
	Check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}
	conn, err := tls.Dial("tcp", strings.TrimPrefix(id.BrokerURL, "mqtts://"), config)
	Check(t, err)
	t.Cleanup(func() { conn.NetConn().Close() })
	Check(t, conn.SetDeadline(time.Now().Add(Patience)))
	return Bare{conn}
}

// Hello is the CONNECT of a well-behaved cabinet.
func Hello(id client.Identity) *packets.Connect {
	return &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, CleanStart: true, KeepAlive: 60,
		ClientID:   id.Enrolment.String(),
		Properties: &packets.Properties{}, WillProperties: &packets.Properties{},
	}
}

// Connect opens a connection that the broker has accepted.
func Connect(t testing.TB, id client.Identity) Bare {
	t.Helper()
	bare := Open(t, id)
	if !bare.Accepted(Hello(id)) {
		t.Fatal("the broker refused a well-behaved cabinet")
	}
	return bare
}

// Ask sends a packet, and returns the next one, or nil if the connection ended.
func (b Bare) Ask(packet io.WriterTo) packets.Packet {
	if _, err := packet.WriteTo(b); err != nil {
		return nil
	}
	answer, err := packets.ReadPacket(b)
	if err != nil {
		return nil
	}
	return answer.Content
}

// Accepted sends a CONNECT, and reports whether the broker accepted it.
func (b Bare) Accepted(connect *packets.Connect) bool {
	ack, ok := b.Ask(connect).(*packets.Connack)
	return ok && ack.ReasonCode == packets.ConnackSuccess
}

// Subscribe returns the broker's reason code for a filter.
func (b Bare) Subscribe(t testing.TB, filter string) byte {
	t.Helper()
	ack, ok := b.Ask(&packets.Subscribe{
		PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: filter}},
	}).(*packets.Suback)
	if !ok {
		t.Fatalf("no SUBACK for %s", filter)
	}
	return ack.Reasons[0]
}

// Publish sends a payload. An error is left for the next read to find.
func (b Bare) Publish(topic, payload string, retain bool) {
	_, _ = (&packets.Publish{Topic: topic, Payload: []byte(payload), Retain: retain, Properties: &packets.Properties{}}).WriteTo(b)
}

// Settle returns once the broker has handled all that was sent, and reports
// whether the connection is still up with nothing waiting on it.
func (b Bare) Settle() bool {
	_, ok := b.Ask(packets.NewControlPacket(packets.PINGREQ)).(*packets.Pingresp)
	return ok
}

// ExpectEnd fails unless the broker ends the connection.
func ExpectEnd(t testing.TB, conn io.Reader) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the broker kept the connection open")
	}
}
