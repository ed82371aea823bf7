// Package rig sets up what a scenario drives: a server, tenants, and cabinets.
//
// # Guarantees
//
//   - It reaches a server only as users do: by REST, and by MQTT with mutual TLS.
//   - On someone else's server it works in tenants of its own, which
//     [Server.Close] removes. Its own server leaves no process and no file behind.
//   - An estate's shape depends only on its seed and its size.
package rig

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"wardn/persistence/private"
)

const (
	// patience bounds every wait in which nothing moves.
	patience = time.Minute
	// NoLimit is a rate limit that no run reaches.
	NoLimit = 100_000_000
	// AdminEmail is the administrator of a server that the rig starts.
	AdminEmail = "admin@bench.example"
	logTail    = 2048
)

var limits = []string{
	"RATE_LIMIT_MAX", "WS_HANDSHAKE_LIMIT", "ENROLMENT_LIMIT", "LOGIN_LIMIT",
	"ACCOUNT_READ_LIMIT", "ACCOUNT_CHANGE_LIMIT", "BULK_LIMIT", "REVOCATION_LIMIT",
}

// Program says which wardn to start.
type Program struct {
	Wardn string `type:"path" placeholder:"PATH" env:"WARDN_BENCH_WARDN" help:"The wardn program to start (default: the one beside this program)."`
}

// Settings say how a throw-away server differs from the usual one.
type Settings struct {
	// DefaultLimits leaves the rate limits as they are in production.
	DefaultLimits bool
	// KeysOf is a server whose secret files it starts with, so that each can read
	// the other's cursors.
	KeysOf *Server
	// Env has further settings, each as NAME=VALUE.
	Env []string
}

// Target says which server to drive.
type Target struct {
	Program  `embed:""`
	Server   string `placeholder:"URL" env:"WARDN_BENCH_SERVER" help:"Drive this deployment instead, in tenants that are removed afterwards. Baselines are skipped."`
	Token    string `env:"WARDN_BENCH_TOKEN" help:"An administrator's token for --server."`
	Email    string `env:"WARDN_BENCH_EMAIL" help:"An administrator's email for --server, in place of --token."`
	Password string `env:"WARDN_BENCH_PASSWORD" help:"The password that goes with --email."`
}

// Server is a wardn that the rig is signed in to.
type Server struct {
	*API
	Admin Caller
	// Password is the administrator's, on a server that the rig started.
	Password string
	// PID is 0, and DatabaseURL empty, for someone else's server. The URL is
	// that of the tables' owner.
	PID         int
	DatabaseURL string

	dir          string
	command, env []string
	// process is nil while the server is stopped.
	process *exec.Cmd
	exited  chan struct{}
	// signedIn is set if the administrator's token is the rig's to end.
	signedIn bool

	mu      sync.Mutex
	tenants map[uuid.UUID]string
}

// Open signs in to the target's deployment, or starts a server with raised rate limits.
func (t Target) Open(ctx context.Context) (*Server, error) {
	if t.Server == "" {
		return t.Start(ctx, Settings{})
	}
	if t.Token == "" && (t.Email == "" || t.Password == "") {
		return nil, errors.New("--server needs an administrator's --token, or --email and --password")
	}
	api, err := NewAPI(t.Server, nil)
	if err != nil {
		return nil, err
	}
	s := &Server{API: api, Admin: Bearer(t.Token), tenants: map[uuid.UUID]string{}}
	if t.Token == "" {
		answer, err := api.Send(ctx, Caller{}, "POST", "/auth/login", Object{"email": t.Email, "password": t.Password, "deviceName": "wardn-bench"})
		if err != nil {
			return nil, err
		}
		s.Admin, s.signedIn = Bearer(answer.Get("token").Str), true
	}
	// Nothing is made with credentials that could not remove it again.
	me, err := api.Send(ctx, s.Admin, "GET", "/me", nil)
	if err == nil && me.Get("role").Str != "admin" {
		err = errors.New("--server needs an administrator, since only one may remove the tenants afterwards")
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Start starts a throw-away server with production settings but for its rate limits.
func (p Program) Start(ctx context.Context, settings Settings) (*Server, error) {
	program, err := p.path()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "wardn-bench-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, Password: rand.Text(), tenants: map[uuid.UUID]string{}}
	if err := s.start(ctx, program, settings); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", program, err), s.Close())
	}
	return s, nil
}

func (p Program) path() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	program := cmp.Or(p.Wardn, filepath.Join(filepath.Dir(self), "wardn"))
	if _, err := os.Stat(program); err != nil {
		return "", fmt.Errorf("find the server (run make build, or give --wardn): %w", err)
	}
	return program, nil
}

func (s *Server) start(ctx context.Context, program string, settings Settings) error {
	data := filepath.Join(s.dir, "data")
	if other := settings.KeysOf; other != nil {
		if err := copyKeys(filepath.Join(other.dir, "data"), data); err != nil {
			return err
		}
	}
	// wardn does not announce the broker's port, which a restart must keep.
	broker, err := FreeAddress()
	if err != nil {
		return err
	}
	s.command, s.env = []string{program, "serve", "--data", data, "--mqtt-listen", broker}, append(inherited(), settings.Env...)
	if !settings.DefaultLimits {
		for _, name := range limits {
			s.env = append(s.env, fmt.Sprintf("%s=%d", name, NoLimit))
		}
	}
	address, token, err := s.launch(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.DatabaseURL, _ = private.URLs(filepath.Join(data, "postgres"))
	if s.API, err = NewAPI(address, nil); err != nil {
		return err
	}
	answer, err := s.Send(ctx, Caller{}, "POST", "/auth/setup", Object{"token": token, "email": AdminEmail, "password": s.Password})
	s.Admin = Bearer(answer.Get("token").Str)
	return err
}

// launch starts the process, and returns what it announces once it is ready.
func (s *Server) launch(ctx context.Context, listen string) (address, token string, err error) {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return "", "", err
	}
	defer log.Close()
	cmd := exec.Command(s.command[0], slices.Concat(s.command[1:], []string{"--listen", listen})...)
	cmd.Env, cmd.Stderr = s.env, log
	// In a group of its own, it outlives a Ctrl-C until it is stopped in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", "", err
	}
	if err := cmd.Start(); err != nil {
		return "", "", err
	}
	exited, announced := make(chan struct{}), make(chan [2]string, 1)
	s.process, s.PID, s.exited = cmd, cmd.Process.Pid, exited
	go func() {
		defer close(exited)
		if address, token := readAnnouncement(stdout); address != "" {
			announced <- [2]string{address, token}
		}
		_, _ = io.Copy(io.Discard, stdout)
		_ = cmd.Wait() // Stop reads the state.
	}()
	select {
	case said := <-announced:
		return said[0], said[1], nil
	case <-exited:
		return "", "", errors.New("it ended before it was ready")
	case <-time.After(patience):
		return "", "", fmt.Errorf("it was not ready within %v", patience)
	case <-ctx.Done():
		return "", "", ctx.Err()
	}
}

// Resume starts a stopped server again, on the same ports and data. PID changes.
func (s *Server) Resume(ctx context.Context) error {
	if _, _, err := s.launch(ctx, s.client.Addr); err != nil {
		return fmt.Errorf("start wardn again: %w", err)
	}
	return nil
}

// copyKeys copies the secret files of one data folder to another, as private as they were.
func copyKeys(from, to string) error {
	from, to = filepath.Join(from, "keys"), filepath.Join(to, "keys")
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(to, name), 0o700)
		}
		content, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, name), content, 0o600)
	})
}

// inherited is the environment without the settings that would lead a
// throw-away server to a real database, broker, bucket or realm.
func inherited() (env []string) {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if !strings.HasSuffix(name, "_URL") && !strings.HasPrefix(name, "S3_") && !strings.HasPrefix(name, "OIDC_") {
			env = append(env, setting)
		}
	}
	return env
}

// readAnnouncement reads up to the address, which comes last. Only a first start has a token.
func readAnnouncement(stdout io.Reader) (address, token string) {
	for lines := bufio.NewScanner(stdout); address == "" && lines.Scan(); {
		if _, rest, ok := strings.Cut(lines.Text(), "wardn is listening on "); ok {
			address = strings.TrimSpace(rest)
		}
		if _, rest, ok := strings.Cut(lines.Text(), "/setup#token="); ok {
			token = strings.TrimSpace(rest)
		}
	}
	return address, token
}

// Close removes what the rig made, also after its context has ended.
func (s *Server) Close() error {
	if s.dir != "" {
		return errors.Join(s.Stop(syscall.SIGTERM), os.RemoveAll(s.dir))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*patience)
	defer cancel()
	var errs []error
	for id, name := range s.tenants {
		if _, err := s.Send(ctx, s.Admin, "DELETE", fmt.Sprintf("/tenants/%s?confirm=%s", id, name), nil); err != nil {
			errs = append(errs, fmt.Errorf("remove the tenant %s: %w", name, err))
		}
	}
	if s.signedIn {
		_, err := s.Send(ctx, s.Admin, "POST", "/auth/logout", nil)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Stop signals a server that the rig started, and waits for its end. It fails
// unless that was clean, or the signal was SIGKILL.
func (s *Server) Stop(signal syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	if s.API != nil {
		s.client.CloseIdleConnections()
	}
	_ = s.process.Process.Signal(signal) // It may have ended already.
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.process.Process.Kill()
		<-s.exited
	}
	state := s.process.ProcessState
	if s.process = nil; state.Success() || signal == syscall.SIGKILL {
		return nil
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return fmt.Errorf("wardn ended with %v, and its log with:\n%s", state, log[max(len(log)-logTail, 0):])
}
