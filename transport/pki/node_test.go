package pki_test

import (
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/transport/internal/pipetest"
	"wardn/transport/pki"
)

func newAuthority(t *testing.T) *pki.Authority {
	text, err := pki.NewAuthorityPEM()
	pipetest.Check(t, err)
	authority, err := pki.Load(text)
	pipetest.Check(t, err)
	return authority
}

func shakeHands(t *testing.T, client, server *tls.Config) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	pipetest.Check(t, err)
	defer listener.Close()
	served := make(chan error)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = conn.(*tls.Conn).Handshake()
		}
		served <- err
	}()
	socket, err := net.Dial("tcp", listener.Addr().String())
	pipetest.Check(t, err)
	defer socket.Close()
	return errors.Join(tls.Client(socket, client).Handshake(), <-served)
}

func TestANodeSpeaksOnlyWithNodesOfItsAuthority(t *testing.T) {
	authority := newAuthority(t)
	node, err := authority.NodeTLS()
	pipetest.Check(t, err)
	pipetest.Check(t, shakeHands(t, node, node))

	pair := func(certPEM, keyPEM []byte, err error) tls.Certificate {
		pipetest.Check(t, err)
		certificate, err := tls.X509KeyPair(certPEM, keyPEM)
		pipetest.Check(t, err)
		return certificate
	}
	key := newKey(t, elliptic.P256())
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	pipetest.Check(t, err)
	issued, err := authority.Issue(uuid.New(), public, time.Now())
	pipetest.Check(t, err)
	stranger, err := newAuthority(t).NodeTLS()
	pipetest.Check(t, err)

	for who, certificate := range map[string]tls.Certificate{
		"a cabinet":                      {Certificate: [][]byte{parse(t, issued).Raw}, PrivateKey: key},
		"a broker with a node's name":    pair(authority.BrokerCertificate(node.ServerName)),
		"a client of an external broker": pair(authority.ServerCertificate()),
		"another installation's node":    stranger.Certificates[0],
	} {
		other := node.Clone()
		other.Certificates = []tls.Certificate{certificate}
		if shakeHands(t, other, node) == nil || shakeHands(t, node, other) == nil {
			t.Errorf("%s is taken for a node", who)
		}
	}
}
