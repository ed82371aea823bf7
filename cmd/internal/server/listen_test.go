package server

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
)

// arrivals is a listener whose connections come from the given addresses.
type arrivals struct {
	net.Listener
	from []string
}

type arrival struct {
	net.Conn
	from string
}

func (a *arrivals) Accept() (net.Conn, error) {
	if len(a.from) == 0 {
		return nil, io.EOF
	}
	conn, _ := net.Pipe()
	defer func() { a.from = a.from[1:] }()
	return arrival{conn, a.from[0]}, nil
}

func (a arrival) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(a.from))
}

func TestPlainHTTPComesOnlyFromTheProxyOrThisMachine(t *testing.T) {
	for from, want := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "192.0.2.1:1": true, "[::ffff:192.0.2.1]:1": true, "192.0.2.2:1": false, "[2001:db8::1]:1": false,
	} {
		listener := &proxiedListener{
			Listener: &arrivals{from: []string{from}}, proxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.1/32")}, log: slog.New(slog.DiscardHandler),
		}
		if _, err := listener.Accept(); (err == nil) != want {
			t.Errorf("from %s: %v", from, err)
		}
	}
}

func TestSecretsAreClosedInAFolderThatWasOpen(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(WriteBrokerFiles(dir, dir, nil), os.Mkdir(filepath.Join(dir, filesFolder), 0o700)); err != nil {
		t.Fatal(err)
	}
	secrets := []string{"keys", "keys/master.key", "keys/authority.pem", "files", "broker.key"}
	for _, name := range secrets {
		if err := os.Chmod(filepath.Join(dir, name), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	closed := func(names []string) {
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s is %v: %v", name, info.Mode(), err)
			}
		}
	}
	lock, err := lockFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	closed(secrets[:4])
	if err := WriteBrokerFiles(dir, dir, nil); err != nil {
		t.Fatal(err)
	}
	closed(secrets)
}

func TestAFullDiskFailsAndAFillingOneIsNoted(t *testing.T) {
	const size = 100 << 30
	if full, filling, roomy := judgeDisk(1<<30, size), judgeDisk(9<<30, size), judgeDisk(11<<30, size); !full.Failed() || !filling.Minor || roomy.Advice != "" {
		t.Errorf("full: %+v, filling: %+v, roomy: %+v", full, filling, roomy)
	}
}
