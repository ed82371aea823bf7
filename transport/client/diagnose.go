package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// Hop is one step on the way to the server, and what became of trying it.
type Hop struct {
	Name, Detail string
	Err          error
	// Spare is set when the cabinet can work without this hop.
	Spare bool
}

// Diagnose tries the hops to the web server up to the first that fails, and then
// the ways to the broker, if the identity has one. It stops short of a session,
// so it does not disturb a running cabinet.
func (r Route) Diagnose(ctx context.Context, id Identity) []Hop {
	hops := diagnoseWeb(ctx, id.ServerURL)
	if id.BrokerURL == "" {
		return hops
	}
	broker, err := newEndpoint(id.BrokerURL, id.AuthorityPEM, id.CertificatePEM, id.KeyPEM)
	if err != nil {
		return append(hops, Hop{Name: "enrolment", Err: err})
	}
	try := func(name, detail string, s *socket, err error) Hop {
		if err == nil {
			s.Close()
		}
		return Hop{Name: name, Detail: detail, Err: err}
	}
	var ways []Hop
	if r = r.resolve(id.ServerURL); r != RouteTunnel {
		s, err := broker.dialWithin(ctx, directPatience)
		ways = append(ways, try("broker's port", broker.url.Host, s, err))
	}
	if r != RouteDirect {
		s, err := broker.dialTunnel(ctx, id.ServerURL)
		ways = append(ways, try("tunnel", "reaches the broker", s, err))
	}
	if len(ways) == 2 && (ways[0].Err == nil || ways[1].Err == nil) {
		ways[0].Spare, ways[1].Spare = true, true
	}
	return append(hops, ways...)
}

func diagnoseWeb(ctx context.Context, serverURL string) (hops []Hop) {
	passes := func(name, detail string, err error) bool {
		hops = append(hops, Hop{Name: name, Detail: detail, Err: err})
		return err == nil
	}
	first, err := url.Parse(serverURL)
	if err != nil || first.Hostname() == "" || first.Scheme != "http" && first.Scheme != "https" {
		return []Hop{{Name: "server's URL", Err: errors.New("it is not https://host[:port]")}}
	}
	whose, secure := "server's", first.Scheme == "https"
	proxy, err := Proxy(serverURL)
	if err != nil {
		return []Hop{{Name: "proxy", Err: errors.New("the environment's proxy is not a URL")}}
	}
	if proxy != nil {
		whose, first = "proxy's", proxy
	}

	addresses, err := net.DefaultResolver.LookupHost(ctx, first.Hostname())
	if !passes(whose+" name", fmt.Sprint(first.Hostname(), " is ", addresses), err) {
		return hops
	}
	address := net.JoinHostPort(first.Hostname(), cmp.Or(first.Port(), first.Scheme))
	conn, err := (&net.Dialer{Timeout: directPatience}).DialContext(ctx, "tcp", address)
	if !passes(whose+" port", address, err) {
		return hops
	}
	conn.Close()

	var greeted, secured atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		TLSHandshakeStart: func() { greeted.Store(true) },
		TLSHandshakeDone:  func(_ tls.ConnectionState, err error) { secured.Store(err == nil) },
	})
	header, err := ask(ctx, serverURL)
	blame := func(passed bool) error {
		if passed {
			return nil
		}
		return err
	}
	if secure && proxy != nil && !passes("proxy", "connects to the server", blame(greeted.Load())) ||
		secure && !passes("web certificate", "is trusted", blame(secured.Load())) ||
		!passes("web server", "answers as wardn", err) {
		return hops
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil && time.Since(date).Abs() > time.Minute {
		hops = append(hops, Hop{Name: "clock", Spare: true, Err: fmt.Errorf(
			"the board is %v from the server, which only enrolling minds", time.Since(date).Round(time.Second))})
	}
	return hops
}

// ask makes a request that changes nothing, and that wardn refuses in its own way.
func ask(ctx context.Context, serverURL string) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, serverURL+enrolmentsPath, nil)
	if err != nil {
		return nil, err
	}
	web := ServerClient(serverURL)
	web.Timeout = requestTimeout
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.Header.Get("Content-Type") != "application/problem+json" {
		return nil, fmt.Errorf("it answered %s, which is not how a working wardn does", response.Status)
	}
	return response.Header, nil
}

// Greet makes the TLS handshake with an identity's broker, and opens no session.
func Greet(ctx context.Context, id Identity) error {
	broker, err := newEndpoint(id.BrokerURL, id.AuthorityPEM, id.CertificatePEM, id.KeyPEM)
	if err != nil {
		return err
	}
	s, err := broker.dialWithin(ctx, directPatience)
	if err == nil {
		s.Close()
	}
	return err
}
