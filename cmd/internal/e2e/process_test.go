package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"wardn/cmd/internal/demo"
	"wardn/persistence/pgtest"
)

// process is the built program, running with a private PostgreSQL.
type process struct {
	cmd *exec.Cmd
	url string
	// printed is what it wrote before it said that it listens.
	printed string
}

// programs is the folder into which wardn is built, once for all tests.
var programs string

var buildOnce = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-ldflags=-w", "-o", programs, "wardn/cmd/wardn").CombinedOutput()
})

func build(t *testing.T) string {
	t.Helper()
	if out, err := buildOnce(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(programs, "wardn")
}

// launch returns once the program listens, or with what it said if it ends instead.
func launch(t *testing.T, binary string, args ...string) (*process, error) {
	t.Helper()
	p := &process{cmd: exec.Command(binary, args...)}
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "RATE_LIMIT_MAX=1000000000"}
	log := &logBuffer{}
	p.cmd.Stderr, p.cmd.WaitDelay = log, time.Second
	out, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.stop(syscall.SIGTERM) })
	for lines := bufio.NewScanner(out); lines.Scan(); p.printed += lines.Text() + "\n" {
		if url, ok := strings.CutPrefix(lines.Text(), "wardn is listening on "); ok {
			p.url = url
			return p, nil
		}
	}
	return nil, fmt.Errorf("%w: %s", p.cmd.Wait(), log)
}

func mustLaunch(t *testing.T, binary string, args ...string) *process {
	t.Helper()
	p, err := launch(t, binary, args...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *process) stop(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return err
	}
	return p.cmd.Wait()
}

func (p *process) as(t *testing.T, headers ...string) *caller {
	return &caller{t, func() string { return p.url }, headers}
}

func TestNothingAcknowledgedIsLostToKill9(t *testing.T) {
	t.Parallel()
	binary := build(t)
	args := []string{"demo", "--traffic=false", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--mqtt-listen", "127.0.0.1:0"}
	first := mustLaunch(t, binary, args...)
	key := first.as(t, "X-API-Key", demo.AcmeKey)

	var rights, passages sync.Map
	var answered atomic.Int64
	enough := make(chan struct{})
	var burst sync.WaitGroup
	for client := range 8 {
		burst.Go(func() {
			for n := 0; ; n++ {
				name := fmt.Sprint("burst-", client, "-", n)
				path, body, record := "/provisioning/access-rights", booking(name, "badge", name), &rights
				if client%2 == 1 {
					path, body, record = "/simulator/identification-devices/"+entranceReader+"/present", obj{"type": "qrCode", "value": name}, &passages
				}
				r, err := key.try("POST", path, body)
				if err != nil {
					return
				}
				if r.status < 300 {
					record.Store(name, true)
				}
				if answered.Add(1) == 400 {
					close(enough)
				}
			}
		})
	}
	<-enough
	_ = first.stop(syscall.SIGKILL)
	burst.Wait()

	second := mustLaunch(t, binary, args...)
	w := &world{t: t, operator: second.as(t, "X-API-Key", demo.AcmeKey)}
	for _, right := range w.operator.all("/access-rights?activeOnly=true&limit=500") {
		rights.Delete(right.at("externalId"))
	}
	rights.Range(func(name, _ any) bool { t.Errorf("the right %s got a 2xx and is gone", name); return true })

	w.present(entranceReader, "qrCode", "last")
	stored := map[any]int{}
	w.await("the outbox is empty", func() bool { return w.operator.get("/activity-logs").at("items.0.credential.value") == "last" })
	for _, event := range w.operator.all("/activity-logs?limit=500") {
		if stored[event.at("credential.value")]++; stored[event.at("credential.value")] > 1 {
			t.Errorf("%v is stored twice", event)
		}
	}
	passages.Range(func(name, _ any) bool {
		if stored[name] == 0 {
			t.Errorf("the passage %s is lost", name)
		}
		return true
	})
	w.synced(edge1)
	if err := second.stop(syscall.SIGTERM); err != nil {
		t.Errorf("SIGTERM: %v", err)
	}
}

func TestServeIsSetUpOnceAndGuardsItsFolder(t *testing.T) {
	t.Parallel()
	binary, data := build(t), t.TempDir()
	where := []string{"--data", data, "--listen", "127.0.0.1:0", "--mqtt-listen", "127.0.0.1:0"}
	serve := append([]string{"serve"}, where...)
	refused := func(why string, args ...string) {
		t.Helper()
		if _, err := launch(t, binary, args...); err == nil || !strings.Contains(err.Error(), why) {
			t.Fatalf("%v: want a refusal that says %q, got %v", args, why, err)
		}
	}
	reset := func() string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), binary, "reset-password", "--data", data, "ADMIN@site.example").CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		words := strings.Fields(string(out))
		return words[len(words)-1]
	}

	p := mustLaunch(t, binary, serve...)
	anyone := p.as(t)
	anyone.with("X-API-Key", demo.AcmeKey).get("/zones").is(401)
	anyone.post("/auth/login", obj{"email": demo.AdminEmail, "password": demo.AdminPassword}).is(401)
	_, token, _ := strings.Cut(strings.TrimSpace(p.printed), "/setup#token=")
	anyone.get("/setup").is(200)
	signup := obj{"token": token, "email": "admin@site.example", "password": "the first password"}
	admin := anyone.with("Authorization", "Bearer "+anyone.post("/auth/setup", signup).is(201).text("token"))
	anyone.post("/auth/setup", signup).is(401)
	admin.get("/tenants").is(200).has("items", []any{})
	if strings.Contains(string(anyone.get("/openapi.json").body), "/simulator/") {
		t.Error("serve has the simulator's routes")
	}
	refused("another wardn is running", serve...)

	// A lost password is reset while the server runs, and while it does not.
	anyone.post("/auth/login", obj{"email": "admin@site.example", "password": reset()}).is(200)
	admin.get("/tenants").is(401)
	if err := p.stop(syscall.SIGTERM); err != nil {
		t.Fatalf("SIGTERM: %v", err)
	}
	if _, err := os.Stat(filepath.Join(data, "postgres", "postmaster.pid")); err == nil {
		t.Error("PostgreSQL was left running")
	}
	password := reset()

	refused("belongs to `wardn serve`", append([]string{"demo"}, where...)...)
	emptyURL, _ := pgtest.Database(t)
	refused("was used with another database", append(serve, "--database-url", emptyURL)...)
	refused("loopback", "demo", "--data", t.TempDir(), "--listen", "0.0.0.0:0")
	master := filepath.Join(data, "keys", "master.key")
	if info, err := os.Stat(master); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the master key is %v: %v", info, err)
	}
	if err := os.Rename(master, master+".away"); err != nil {
		t.Fatal(err)
	}
	refused("is missing", serve...)
	if err := os.WriteFile(master, []byte("another key"), 0o600); err != nil {
		t.Fatal(err)
	}
	refused("not the ones that this database was made with", serve...)
	if err := os.Rename(master+".away", master); err != nil {
		t.Fatal(err)
	}

	p = mustLaunch(t, binary, serve...)
	if p.printed != "" {
		t.Errorf("a later start printed %q", p.printed)
	}
	p.as(t).post("/auth/login", obj{"email": "admin@site.example", "password": password}).is(200)
}
