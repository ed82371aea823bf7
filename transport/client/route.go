package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/fasthttp/websocket"

	"wardn/transport/tunnel"
)

// directPatience is the wait for the broker's port before the tunnel is tried,
// since a firewall that drops packets gives no answer.
const directPatience = 5 * time.Second

// Route is how a cabinet reaches its broker.
type Route string

// The routes.
const (
	// RouteAuto tries the broker's own port and then the tunnel. When the
	// environment names a proxy for the server, it tries only the tunnel.
	RouteAuto   Route = ""
	RouteDirect Route = "direct"
	// RouteTunnel is a WebSocket at the server's URL.
	RouteTunnel Route = "tunnel"
)

// Proxy returns the proxy that the environment names for a server, or nil.
func Proxy(serverURL string) (*url.URL, error) {
	address, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	return http.ProxyFromEnvironment(&http.Request{URL: address})
}

// resolve leaves RouteAuto only where both ways are to be tried.
func (r Route) resolve(serverURL string) Route {
	switch proxy, _ := Proxy(serverURL); {
	case r != RouteAuto:
	case serverURL == "":
		return RouteDirect
	case proxy != nil:
		return RouteTunnel
	}
	return r
}

// open returns a connection to the broker on which TLS is set up.
func (r Route) open(ctx context.Context, broker endpoint, serverURL string) (*socket, error) {
	r = r.resolve(serverURL)
	var direct error
	if r != RouteTunnel {
		patience := connectTimeout
		if r == RouteAuto {
			patience = directPatience
		}
		s, err := broker.dialWithin(ctx, patience)
		if err == nil {
			return s, nil
		}
		if direct = fmt.Errorf("connect to %s: %w", broker.url, err); r == RouteDirect || ctx.Err() != nil {
			return nil, direct
		}
	}
	s, err := broker.dialTunnel(ctx, serverURL)
	if err == nil {
		return s, nil
	}
	if err = fmt.Errorf("connect through the tunnel: %w", err); direct != nil {
		err = fmt.Errorf("%w; %w", direct, err)
	}
	return nil, err
}

func (e endpoint) dialTunnel(ctx context.Context, serverURL string) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// The library heeds a context's deadline throughout, but not its cancellation.
	disarm := func() bool { return true }
	defer func() { disarm() }()
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: anyDateTLS(serverURL),
		NetDialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err == nil {
				disarm = context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
	}
	ws, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(strings.TrimRight(serverURL, "/"), "http")+tunnel.Path, nil)
	if response != nil {
		response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) && response != nil {
		return nil, fmt.Errorf("%s answered %s instead of opening a WebSocket", tunnel.Path, response.Status)
	}
	if err != nil {
		return nil, err
	}
	inner := tunnel.Conn(ws)
	conn := tls.Client(inner, e.tls)
	if err := conn.HandshakeContext(ctx); err != nil {
		inner.Close()
		return nil, err
	}
	return &socket{Conn: conn}, nil
}

// ServerClient returns an HTTP client for an enrolled cabinet's requests to its
// server. It uses the environment's proxy, follows no redirect, and works
// whatever the board's clock says. Use it only for what is signed or pinned.
func ServerClient(serverURL string) *http.Client { return newHTTPClient(anyDateTLS(serverURL)) }

func newHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true, DisableCompression: true},
		// A redirect would hand a token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// anyDateTLS checks a web server's name and its chain to the system's roots,
// but not the date: a board that cannot connect cannot learn the time.
func anyDateTLS(serverURL string) *tls.Config {
	var host string
	if address, err := url.Parse(serverURL); err == nil {
		host = address.Hostname()
	}
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection replaces the standard check.
		VerifyConnection: func(state tls.ConnectionState) error {
			// ServerName is empty for an IP address.
			return verifyAtAnyDate(state.PeerCertificates, cmp.Or(state.ServerName, host), nil)
		},
	}
}

func verifyAtAnyDate(chain []*x509.Certificate, host string, roots *x509.CertPool) error {
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	var youngest time.Time
	for _, certificate := range chain {
		options.Intermediates.AddCert(certificate)
		if certificate.NotBefore.After(youngest) {
			youngest = certificate.NotBefore
		}
	}
	var err error
	for _, options.CurrentTime = range []time.Time{time.Now(), chain[0].NotAfter, youngest} {
		if _, err = chain[0].Verify(options); err == nil {
			return nil
		}
	}
	return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
}
