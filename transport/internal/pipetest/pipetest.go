// Package pipetest holds what the transport's tests share: an authority that
// enrols cabinets, a Receiver that records, and a bare MQTT connection.
//
// # Guarantees
//
// Every wait ends with a failure after [Patience], and every connection is
// closed with its test.
package pipetest

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/transport/client"
	"wardn/transport/pki"
)

// Patience is how long a test waits for something that must happen.
const Patience = 15 * time.Second

// Quiet is a logger that writes nothing.
var Quiet = slog.New(slog.DiscardHandler)

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await returns the next value of a channel.
func Await[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(Patience):
		t.Fatal("nothing arrived in time")
		panic("unreachable")
	}
}

// Site is an authority, and the broker that its cabinets are told to use.
type Site struct {
	*pki.Authority
	BrokerURL string
}

// NewSite makes a new authority.
func NewSite(t testing.TB) *Site {
	t.Helper()
	text, err := pki.NewAuthorityPEM()
	Check(t, err)
	authority, err := pki.Load(text)
	Check(t, err)
	return &Site{Authority: authority}
}

// Enrol returns a new cabinet's identity.
func (s *Site) Enrol(t testing.TB) client.Identity { return s.EnrolAt(t, time.Now()) }

// EnrolAt returns a new cabinet's identity, issued at the given time.
func (s *Site) EnrolAt(t testing.TB, at time.Time) client.Identity {
	t.Helper()
	keyPEM, err := client.NewKey()
	Check(t, err)
	block, _ := pem.Decode(keyPEM)
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	Check(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.(crypto.Signer).Public())
	Check(t, err)
	id := client.Identity{
		Enrolment: uuid.New(), Cabinet: uuid.New(),
		BrokerURL: s.BrokerURL, KeyPEM: keyPEM, AuthorityPEM: s.CertificatePEM(),
	}
	id.CertificatePEM, err = s.Issue(id.Enrolment, public, at)
	Check(t, err)
	return id
}

// Message is one payload and its sender.
type Message struct {
	From    uuid.UUID
	Payload []byte
}

// Inbox is a Receiver that admits everyone and queues what it receives.
type Inbox chan Message

// NewInbox returns an inbox with more room than a test needs.
func NewInbox() Inbox { return make(Inbox, 4096) }

// Admit implements the Receiver.
func (Inbox) Admit(context.Context, uuid.UUID) bool { return true }

// Receive implements the Receiver.
func (in Inbox) Receive(from uuid.UUID, payload []byte) { in <- Message{from, payload} }

// Expect fails unless this is the very next message.
func (in Inbox) Expect(t testing.TB, from uuid.UUID, payload string) {
	t.Helper()
	if got := Await(t, in); got.From != from || string(got.Payload) != payload {
		t.Fatalf("received %.40q (%d bytes) from %s, want %.40q from %s", got.Payload, len(got.Payload), got.From, payload, from)
	}
}

// Cabinet is a connection made by the real client.
type Cabinet struct {
	*client.Conn
	client.Identity
	Inbox Inbox
}

// Dial connects a cabinet. An empty will is none.
func Dial(t testing.TB, id client.Identity, will string) *Cabinet {
	t.Helper()
	inbox := NewInbox()
	conn, err := client.Dial(t.Context(), id, []byte(will), func(payload []byte) { inbox.Receive(uuid.Nil, payload) })
	Check(t, err)
	t.Cleanup(conn.Close)
	return &Cabinet{conn, id, inbox}
}

// Say sends a payload.
func (c *Cabinet) Say(t testing.TB, payload string) {
	t.Helper()
	Check(t, c.Send([]byte(payload)))
}

// Expect fails unless this is the very next payload.
func (c *Cabinet) Expect(t testing.TB, payload string) {
	t.Helper()
	c.Inbox.Expect(t, uuid.Nil, payload)
}
