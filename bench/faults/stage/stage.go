// Package stage runs a deployment whose every part can be broken: servers,
// PostgreSQL, a broker, etcd and cabinets as real processes with real disks, and
// a proxy on each link between them.
//
// # Guarantees
//
//   - It signals only processes that it started, and their children.
//   - Everything listens on loopback, and [Stage.Close] leaves no process.
//   - One log holds what every process said, in order.
package stage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"wardn/bench/rig"
)

// Config is the shape of a deployment.
type Config struct {
	rig.Program
	Nodes int
	// Mosquitto stands in for the embedded broker, and PrivateDatabase has the
	// server run its own PostgreSQL. Both are for one node.
	Mosquitto, PrivateDatabase bool
	// Patience bounds every wait.
	Patience time.Duration
	// Complain is told of what no fault excuses, such as a panic.
	Complain func(format string, args ...any)
}

// Stage is a running deployment.
type Stage struct {
	Config
	Nodes    []*Node
	Database *Database
	// Broker is nil with the embedded one, and Etcd with one node.
	Broker, Etcd *Process
	// Front is the load balancer for HTTP, and Admin an administrator's token.
	Front *Proxy
	Admin string

	dir string
	log *os.File
	// host is a loopback address that nothing else uses, so that no stranger
	// takes a port while its process is dead.
	host  string
	taken []string
	// web and brokers are what HTTP clients and cabinets are dealt out to.
	web, brokers []string
	etcd         string
	closers      []func() error

	mu         sync.Mutex
	setupToken string
}

// Node is a server with its links. One that it does not have is nil.
type Node struct {
	*Process
	// URL reaches it without the load balancer.
	URL                                     string
	ToDatabase, ToBroker, ToEtcd, FromPeers *Proxy
}

// Start starts a deployment in a folder of its own. The stage is to be closed also after an error.
func Start(ctx context.Context, config Config) (s *Stage, err error) {
	var octets [3]byte
	rand.Read(octets[:])
	s = &Stage{Config: config, host: net.IPv4(127, octets[0]%254+1, octets[1], octets[2]%254+1).String()}
	if s.dir, err = os.MkdirTemp("", "wardn-faults-"); err != nil {
		return s, err
	}
	s.onClose(func() error { return os.RemoveAll(s.dir) })
	if s.log, err = os.CreateTemp("", "wardn-faults-*.log"); err != nil {
		return s, err
	}
	s.onClose(s.log.Close)
	for _, part := range []struct {
		wanted bool
		start  func(context.Context) error
	}{
		{!config.PrivateDatabase, s.startDatabase}, {config.Mosquitto, s.startMosquitto}, {config.Nodes > 1, s.startEtcd},
		{true, s.startNodes}, {true, s.signUp},
	} {
		if part.wanted && err == nil {
			err = part.start(ctx)
		}
	}
	return s, err
}

func (s *Stage) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// Close stops everything, and removes all but the log. It returns the log's path, if there is one.
func (s *Stage) Close() (log string, err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	if s.log != nil {
		log = s.log.Name()
	}
	return log, err
}

// Log adds a line to the log.
func (s *Stage) Log(who, format string, args ...any) {
	fmt.Fprintf(s.log, "%s %-10s %s\n", time.Now().Format("15:04:05.000"), who, fmt.Sprintf(format, args...))
}

// addresses fills in free addresses for processes to listen on.
func (s *Stage) addresses(into ...*string) error {
	for len(into) > 0 {
		listener, err := net.Listen("tcp", s.host+":0")
		if err != nil {
			return err
		}
		if address := listener.Addr().String(); !slices.Contains(s.taken, address) {
			*into[0], into, s.taken = address, into[1:], append(s.taken, address)
		}
		listener.Close()
	}
	return nil
}

func (s *Stage) link(turn int, backends ...string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	link := newProxy(listener, turn, backends)
	s.onClose(link.close)
	return link, nil
}

func (s *Stage) data(node int) string { return filepath.Join(s.dir, fmt.Sprint("node", node+1)) }

// startNodes starts the first node, which makes the keys, and then the others together.
func (s *Stage) startNodes(ctx context.Context) error {
	for i := range s.Config.Nodes {
		node, err := s.prepareNode(i)
		if err != nil {
			return err
		}
		s.Nodes = append(s.Nodes, node)
		s.onClose(node.Stop)
	}
	if err := s.Nodes[0].Start(ctx); err != nil {
		return err
	}
	for i := 1; i < len(s.Nodes); i++ {
		if err := rig.CopyKeys(s.data(0), s.data(i)); err != nil {
			return err
		}
	}
	return rig.Parallel(ctx, s.Nodes, func(ctx context.Context, n *Node) error { return n.Start(ctx) })
}

func (s *Stage) prepareNode(i int) (_ *Node, err error) {
	var web, mqtt, peers, databaseURL string
	if err := errors.Join(s.addresses(&web, &mqtt, &peers), os.MkdirAll(s.data(i), 0o700)); err != nil {
		return nil, err
	}
	s.web = append(s.web, web)
	args := []string{"serve", "--data", s.data(i), "--listen", web, "--mqtt-listen", mqtt}
	n := &Node{URL: "http://" + web, Process: &Process{
		Name: filepath.Base(s.data(i)), stage: s, ready: "wardn is listening on ", hear: s.hearSetupToken,
		command: func() (*exec.Cmd, error) { return s.Command(args...) },
	}}

	if s.PrivateDatabase {
		s.Database = &Database{dir: filepath.Join(s.data(i), "postgres"), parent: n.PID}
	} else if n.ToDatabase, databaseURL, err = s.linkToDatabase(s.data(i)); err != nil {
		return nil, err
	} else {
		args = append(args, "--database-url", databaseURL)
	}

	if !s.Mosquitto {
		s.brokers = append(s.brokers, mqtt)
	} else if n.ToBroker, err = s.link(0, s.brokers...); err != nil {
		return nil, err
	} else {
		args = append(args, "--mqtt-url", "mqtts://"+n.ToBroker.Addr())
	}

	if s.Etcd != nil {
		if n.ToEtcd, err = s.link(0, s.etcd); err != nil {
			return nil, err
		}
		if n.FromPeers, err = s.link(0, peers); err != nil {
			return nil, err
		}
		args = append(args, "--cluster-etcd", "http://"+n.ToEtcd.Addr(), "--cluster-listen", peers, "--cluster-advertise", n.FromPeers.Addr(),
			"--cluster-files", filepath.Join(s.dir, "files"))
	}
	return n, nil
}

func (s *Stage) hearSetupToken(line string) bool {
	_, token, found := strings.Cut(line, "/setup#token=")
	if found {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.setupToken = token
	}
	return found
}

// URL is where HTTP clients go.
func (s *Stage) URL() string { return "http://" + s.Front.Addr() }

func (s *Stage) signUp(ctx context.Context) (err error) {
	if s.Front, err = s.link(0, s.web...); err != nil {
		return err
	}
	api, err := rig.NewAPI(s.URL(), nil)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	answer, err := api.Send(ctx, rig.Caller{}, "POST", "/auth/setup", rig.Object{"token": s.setupToken, "email": rig.AdminEmail, "password": rand.Text()})
	s.Admin = answer.Get("token").Str
	return err
}
