package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"
)

// listen opens the HTTP port, and sets the server's URL.
func (s *Server) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", s.settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	s.onClose(func() error { _ = listener.Close(); return nil }) // Serving closes it first.
	if s.settings.TLSCert != "" {
		renewed := &certificate{settings: s.settings, log: s.Env.Log}
		if renewed.pair, err = s.settings.loadCertificate(); err != nil {
			return nil, err
		}
		s.URL = "https://" + reachable(listener.Addr())
		return tls.NewListener(listener, &tls.Config{GetCertificate: renewed.get, NextProtos: []string{"http/1.1"}}), nil
	}
	s.URL = "http://" + reachable(listener.Addr())
	if slices.Contains(s.settings.AllowPlaintext, linkHTTP) {
		return listener, nil
	}
	proxies, _ := s.settings.proxies() // Validate has seen them.
	return &proxiedListener{Listener: listener, proxies: proxies, log: s.Env.Log}, nil
}

func (s *Settings) loadCertificate() (*tls.Certificate, error) {
	key := cmp.Or(s.TLSKey, s.TLSCert)
	pair, err := tls.LoadX509KeyPair(s.TLSCert, key)
	if err != nil {
		return nil, fmt.Errorf("TLS_CERT and TLS_KEY: %w", err)
	}
	return &pair, RequirePrivate(key)
}

// RequirePrivate refuses a file of secrets that every user can read.
func RequirePrivate(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&0o007 != 0 {
		return fmt.Errorf("%s holds secrets and is open to every user; run: chmod o= %[1]s", path)
	}
	return err
}

// rereadAfter bounds both how stale a certificate is, and how often it is read.
const rereadAfter = time.Second

// certificate follows its files through renewals. Files that cannot be used,
// as between the writing of the two, leave the last good pair in service.
type certificate struct {
	settings *Settings
	log      *slog.Logger

	mu      sync.Mutex
	pair    *tls.Certificate
	read    time.Time
	failing bool
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= rereadAfter {
		pair, err := c.settings.loadCertificate()
		if err == nil {
			c.pair = pair
		} else if !c.failing {
			c.log.Warn("renewed certificate not used", "err", err)
		}
		c.read, c.failing = time.Now(), err != nil
	}
	return c.pair, nil
}

// proxiedListener takes plain HTTP only from this machine and the named
// proxies, so that no client comes to rely on a way round their TLS.
type proxiedListener struct {
	net.Listener
	proxies []netip.Prefix
	log     *slog.Logger
	warned  time.Time
}

func (l *proxiedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
		if peer.IsLoopback() || slices.ContainsFunc(l.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(peer) }) {
			return conn, nil
		}
		_ = conn.Close()
		if time.Since(l.warned) > time.Minute {
			l.warned = time.Now()
			l.log.Warn("plain HTTP refused from an address that is not in TRUSTED_PROXIES", "address", peer)
		}
	}
}
