package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"wardn/hardware/uplink"
	"wardn/persistence/pgtest"
	"wardn/transport/client"
	"wardn/transport/pki"
	"wardn/transport/wire"
)

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// startEtcd returns the URL at which an etcd is about to answer.
func startEtcd(t *testing.T) (url string, process *os.Process) {
	t.Helper()
	url, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	etcd := exec.CommandContext(t.Context(), "etcd", "--data-dir", t.TempDir(), "--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	if err := etcd.Start(); err != nil {
		t.Fatalf("%v: run `.ci/install etcd`", err)
	}
	t.Cleanup(func() { _ = etcd.Wait() }) // The end of the test's context kills it.
	return url, etcd.Process
}

// threeNodes is real processes, because the library's cluster trips the race detector.
type threeNodes struct {
	*world
	nodes        [3]*process
	etcd         *os.Process
	token        string
	zone, tenant string
	cabinets     []*linked
}

// linked is a cabinet with one door, which is connected to the first node.
type linked struct {
	*uplink.Link
	id, door string
	opened   atomic.Int64
}

func startThreeNodes(t *testing.T) *threeNodes {
	t.Helper()
	binary, files := build(t), t.TempDir()
	etcd, process := startEtcd(t)
	c := &threeNodes{world: &world{t: t}, etcd: process}
	owner, app := pgtest.Database(t)
	var err error
	if c.sql, err = pgxpool.New(context.Background(), owner); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.sql.Close)
	authority, err := pki.NewAuthorityPEM()
	if err != nil {
		t.Fatal(err)
	}
	var starting sync.WaitGroup
	for i := range c.nodes {
		keys := filepath.Join(t.TempDir(), "keys")
		for _, err := range []error{
			os.Mkdir(keys, 0o700), os.WriteFile(keys+"/authority.pem", authority, 0o600), os.WriteFile(keys+"/master.key", []byte(strings.Repeat("k", 52)), 0o600),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		starting.Go(func() {
			var err error
			if c.nodes[i], err = launch(t, binary, "serve", "--data", filepath.Dir(keys), "--database-url", owner, "--database-app-url", app,
				"--listen", "127.0.0.1:0", "--mqtt-listen", "127.0.0.1:0", "--cluster-etcd", etcd, "--cluster-listen", "127.0.0.1:0", "--cluster-files", files); err != nil {
				t.Error(err)
			}
		})
	}
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}

	// Each node printed a link, and the latest is the one that works.
	account := obj{"email": "root@example.org", "password": "a long enough password"}
	for _, node := range c.nodes {
		_, token, _ := strings.Cut(strings.TrimSpace(node.printed), "#token=")
		node.as(t).post("/auth/setup", obj{"token": token, "email": account["email"], "password": account["password"]})
	}
	c.token = c.nodes[1].as(t).post("/auth/login", account).is(200).text("token")
	c.operator = c.on(0)
	c.tenant = c.on(1).post("/tenants", obj{"name": "Acme"}).is(201).id()
	c.zone = c.on(2).post("/zones", obj{"tenantId": c.tenant, "name": "Site", "timezone": "UTC"}).is(201).id()
	c.awaitNodes(0, 1, 2)
	return c
}

func (c *threeNodes) on(node int) *caller {
	return c.nodes[node].as(c.t, "Authorization", "Bearer "+c.token)
}

func (c *threeNodes) gauge(node int, name string) int {
	c.t.Helper()
	found := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindSubmatch(c.on(node).get("/metrics").is(200).body)
	if found == nil {
		c.t.Fatalf("there is no metric %s", name)
	}
	value, _ := strconv.Atoi(string(found[1]))
	return value
}

// awaitNodes waits until some nodes know just each other, and serve each cabinet once.
func (c *threeNodes) awaitNodes(nodes ...int) {
	c.t.Helper()
	c.await(fmt.Sprint("the cluster is the nodes ", nodes), func() bool {
		served := 0
		for _, node := range nodes {
			if c.gauge(node, "wardn_cluster_nodes") != len(nodes) {
				return false
			}
			served += c.gauge(node, "wardn_cabinets_online")
		}
		return served == len(c.cabinets)
	})
}

func (c *threeNodes) addCabinet() {
	c.t.Helper()
	l := &linked{id: c.operator.post("/devices", obj{"zoneId": c.zone, "name": fmt.Sprint("edge-", len(c.cabinets))}).is(201).id()}
	l.door = c.operator.post("/doors", obj{"controllerId": l.id, "name": "Door"}).is(201).id()
	token := c.on(1).post("/devices/"+l.id+"/enrolment-tokens", nil).is(201).text("token")
	identity, err := client.Enrol(c.t.Context(), c.nodes[0].url, token, newKey(c.t))
	if err != nil {
		c.t.Fatal(err)
	}
	l.Link = uplink.New(uplink.Config{Identity: identity, Execute: func(*wire.Command) (none uplink.Refusal) { l.opened.Add(1); return none }})
	var running sync.WaitGroup
	running.Go(func() { l.Run(c.t.Context()) })
	c.t.Cleanup(running.Wait)
	c.cabinets = append(c.cabinets, l)
	c.synced(l.id)
}

// serves checks that a right, a command and an event of every cabinet travel, whichever nodes are asked.
func (c *threeNodes) serves(nodes ...int) {
	c.t.Helper()
	c.awaitNodes(nodes...)
	last := c.on(nodes[len(nodes)-1])
	live := last.watch("/ws/activity")
	name := fmt.Sprint("guest-", c.count("SELECT count(*) FROM rights"))
	right := booking(name, "badge", name, obj{"zoneId": c.zone, "user": obj{"externalSubjectId": name, "fullName": "A guest"}})
	delete(right, "userId")
	last.post("/provisioning/access-rights?wait=20s", right).is(201).has("delivery.confirmed", len(c.cabinets))

	for i, l := range c.cabinets {
		before := l.opened.Load()
		var accepted *reply
		c.await("the cabinet takes a command", func() bool { // A busy machine can cost a node its lease.
			accepted = c.on(nodes[i%len(nodes)]).post("/doors/"+l.door+"/actions/open", nil)
			return accepted.status != 503
		})
		if c.finished(accepted).has("status", "succeeded"); l.opened.Load() != before+1 {
			c.t.Errorf("one command ran %d times", l.opened.Load()-before)
		}
		door := parseID(l.door)
		if _, err := l.Record(&wire.Event{Kind: "access", Door: door[:], Reason: "unknown_credential", CredentialType: "badge", CredentialValue: "not-" + name}); err != nil {
			c.t.Fatal(err)
		}
		live.next("activity").has("data.doorId", l.door, "data.credential.value", "not-"+name)
	}
}

func TestThreeNodesServeAsOneAndOutliveEachOther(t *testing.T) {
	t.Parallel()
	c := startThreeNodes(t)
	for slices.ContainsFunc([]int{0, 1, 2}, func(node int) bool { return c.gauge(node, "wardn_cabinets_online") == 0 }) {
		c.addCabinet()
	}
	c.serves(0, 1, 2)

	// A console and a fleet view hear of cabinets whose actors are elsewhere.
	fleet := c.on(1).watch("/ws/activity")
	for _, l := range c.cabinets {
		console := c.on(1).watch("/ws/debug?device=" + l.id)
		l.Debug(&wire.DebugLine{Level: "info", Text: "from " + l.id})
		console.next("debug").has("data.message", "from "+l.id)
		l.StatusChanged()
		for changed := any(nil); changed != l.id; {
			changed = fleet.next("fleet").at("data.id")
		}
	}

	key := c.on(0).post("/tenants/"+c.tenant+"/api-keys", obj{"name": "connector"}).is(201)
	for _, status := range []int{200, 401} {
		for _, node := range c.nodes {
			node.as(t, "X-API-Key", key.text("plainKey")).get("/zones").is(status)
		}
		c.on(0).delete("/tenants/" + c.tenant + "/api-keys/" + key.id())
	}

	// A node that the others have written off comes back by itself.
	signal := func(process *os.Process, signal syscall.Signal) {
		if err := process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
	signal(c.nodes[1].cmd.Process, syscall.SIGSTOP)
	t.Cleanup(func() { _ = c.nodes[1].cmd.Process.Signal(syscall.SIGCONT) })
	c.awaitNodes(0, 2)
	signal(c.nodes[1].cmd.Process, syscall.SIGCONT)
	c.serves(0, 1, 2)

	// One that hears neither etcd nor the others stands down, and comes back too.
	silenced := []*os.Process{c.etcd, c.nodes[1].cmd.Process, c.nodes[2].cmd.Process}
	for _, process := range silenced {
		signal(process, syscall.SIGSTOP)
		t.Cleanup(func() { _ = process.Signal(syscall.SIGCONT) })
	}
	c.await("the node is not ready", func() bool { return c.on(0).get("/health/ready").at("code") == "cut_off" })
	for _, process := range silenced {
		signal(process, syscall.SIGCONT)
	}
	c.serves(0, 1, 2)

	_ = c.nodes[2].stop(syscall.SIGKILL)
	c.serves(0, 1)
	if err := c.nodes[1].stop(syscall.SIGTERM); err != nil {
		t.Errorf("SIGTERM: %v", err)
	}
	c.serves(0)
	if stored, sent := c.count("SELECT count(*) FROM activity"), 5*len(c.cabinets); stored != sent {
		t.Errorf("%d events are stored of %d", stored, sent)
	}
}
