package stage

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"wardn/transport/wire"
)

// mosquittoSettings takes a port, a host and a folder. It confines each cabinet as deploy/mosquitto does.
const mosquittoSettings = `listener %[1]s %[2]s
cafile %[3]s/authority.pem
certfile %[3]s/broker.pem
keyfile %[3]s/broker.key
acl_file %[3]s/acl
require_certificate true
use_identity_as_username true
use_username_as_clientid true
max_qos 0
retain_available false
set_tcp_nodelay true
user root
`

const mosquittoRules = `pattern write wardn/v1/%u/up/frame
pattern read wardn/v1/%u/down/frame
user ` + wire.ServerName + `
topic read wardn/v1/+/up/frame
topic write wardn/v1/+/down/frame
`

// startService runs a program that is not ours. It has nothing to save, so it is killed at the end.
func (s *Stage) startService(ctx context.Context, name, ready string, args ...string) (*Process, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		// Debian puts servers outside an ordinary user's PATH.
		if program, _ = exec.LookPath("/usr/sbin/" + name); program == "" {
			return nil, fmt.Errorf("this run needs %s: %w", name, err)
		}
	}
	p := &Process{Name: name, stage: s, ready: ready, command: func() (*exec.Cmd, error) {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		return cmd, nil
	}}
	s.onClose(func() error { p.Kill(); return nil })
	return p, p.Start(ctx)
}

func (s *Stage) startMosquitto(ctx context.Context) error {
	s.brokers = make([]string, 1)
	if err := s.addresses(&s.brokers[0]); err != nil {
		return err
	}
	folder := filepath.Join(s.dir, "mosquitto")
	certify, err := s.Command("broker-files", "--data", s.data(0), folder)
	if err != nil {
		return err
	}
	if output, err := certify.CombinedOutput(); err != nil {
		return fmt.Errorf("wardn broker-files: %w: %s", err, output)
	}
	host, port, _ := net.SplitHostPort(s.brokers[0])
	for name, text := range map[string]string{"acl": mosquittoRules, "settings": fmt.Sprintf(mosquittoSettings, port, host, folder)} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	s.Broker, err = s.startService(ctx, "mosquitto", " running", "-c", filepath.Join(folder, "settings"))
	return err
}

func (s *Stage) startEtcd(ctx context.Context) (err error) {
	var peers string
	if err := s.addresses(&s.etcd, &peers); err != nil {
		return err
	}
	s.Etcd, err = s.startService(ctx, "etcd", "ready to serve client requests", "--data-dir", filepath.Join(s.dir, "etcd"),
		"--listen-client-urls", "http://"+s.etcd, "--advertise-client-urls", "http://"+s.etcd,
		"--listen-peer-urls", "http://"+peers, "--initial-advertise-peer-urls", "http://"+peers, "--initial-cluster", "default=http://"+peers)
	return err
}
