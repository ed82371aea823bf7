package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"wardn/bench/rig"
)

var (
	bin   string
	build = sync.OnceValue(func() error {
		if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", bin+"/", "wardn/cmd/wardn").CombinedOutput(); err != nil {
			return fmt.Errorf("build wardn: %w\n%s", err, out)
		}
		return nil
	})
)

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "wardn-bench-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

func wardn(t *testing.T) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(bin, "wardn")
}

// figures runs a scenario, and returns its last line once that shows a clean
// check and has each of some figures.
func figures(t *testing.T, command string, names ...string) gjson.Result {
	t.Helper()
	var stdout, stderr strings.Builder
	args := strings.Fields(command)
	if err := run(t.Context(), append(args, "--json"), &stdout, &stderr); err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, &stderr, &stdout)
	}
	lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
	last := gjson.Parse(lines[len(lines)-1])
	if last.Get("scenario").Str != args[0] || last.Get("[lost,repeated,wrong]").Raw != "[0,0,0]" {
		t.Errorf("%s ended with %s", command, last.Raw)
	}
	for _, name := range append(names, "checked") {
		if last.Get(name).Float() <= 0 {
			t.Errorf("%s has no %s: %s", command, name, last.Raw)
		}
	}
	return last
}

const small = " --cabinets 6 --tenants 2 --duration 400ms --rounds 1"

func TestScenariosOnAServerOfTheirOwn(t *testing.T) {
	t.Parallel()
	for command, names := range map[string][]string{
		"bulk --rights 600":        {"rate", "ratio", "resendSeconds"},
		"ingest --profile backlog": {"rate", "baselineRate", "ratio", "rssMiB", "processes.2.peakMiB"},
		"ingest --stored 2000 --external-broker ../../deploy/mosquitto": {"rate", "ratio", "socketP99Ms", "memoryGrowth", "processes.3.peakMiB"},
		"fleet --ramp 100ms":    {"recoverySeconds", "kibPerCabinet", "rssMiB"},
		"provision --clients 4": {"rate", "baselineRate", "ratio", "pipelinedRatio", "layouts.1.ratio"},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			figures(t, command+small+" --wardn "+wardn(t), names...)
		})
	}
}

func TestScenariosOnADeploymentLeaveNoTenant(t *testing.T) {
	t.Parallel()
	server, err := rig.Program{Wardn: wardn(t)}.Start(t.Context(), rig.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}()
	target := fmt.Sprintf("%s --server %s --email %s --password %s", small, server.URL, rig.AdminEmail, server.Password)

	if live := figures(t, "ingest --profile live"+target, "rate", "p99Ms"); live.Get("baselineRate").Exists() {
		t.Errorf("a deployment has a baseline: %s", live.Raw)
	}
	page := filepath.Join(t.TempDir(), "page.html")
	for command, want := range map[string]int64{
		"ingest --rate 500 --ramp 200ms --shard 2/2": 125, "propagate --rate 100": 40,
		"fanout --sockets 10 --shard 1/2 --rate 100 --ramp 200ms --report " + page: 250,
	} {
		if got := figures(t, command+target, "rate", "p50Ms", "p99Ms").Get("checked").Int(); got != want {
			t.Errorf("%s checked %d, want %d", command, got, want)
		}
	}
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), "--shard=1/2") || strings.Contains(string(html), server.Password) {
		t.Errorf("the page must have the flags, but no password: %.900s (%v)", html, err)
	}
	figures(t, "provision --rate 200 --tenants 1"+target, "rate", "p99Ms")

	if left, err := server.Send(t.Context(), server.Admin, "GET", "/tenants", nil); err != nil || left.Get("items.#").Int() != 0 {
		t.Errorf("these tenants are left: %s (%v)", left.Body, err)
	}
}

func TestRoutesGivesEveryRouteAFigure(t *testing.T) {
	t.Parallel()
	last := figures(t, "routes --scale 0.0002 --duration 1s --flood-rate 100 --wardn "+wardn(t), "ratio", "flood.slowdown")
	document, err := exec.Command(wardn(t), "openapi").Output()
	if err != nil || !gjson.GetBytes(document, "paths").IsObject() {
		t.Fatalf("read the document: %v", err)
	}
	for path, item := range gjson.GetBytes(document, "paths").ForEach {
		for method := range item.ForEach {
			route := strings.ToUpper(method.Str) + " " + strings.TrimPrefix(path.Str, rig.Prefix)
			if last.Get(fmt.Sprintf("routes.#(route==%q).p99Ms.1", route)).Float() <= 0 {
				t.Errorf("%s has no figure", route)
			}
		}
	}
}

func TestDecide(t *testing.T) {
	t.Parallel()
	figures(t, "decide --credentials 3000 --duration 200ms", "p99Ms", "rssMiB", "startSeconds", "relayP99Ms", "changeKiB")
}

func TestBadFlagsAreNamed(t *testing.T) {
	for command, want := range map[string]string{
		"ingest --shard 3/2":                  "I/N",
		"ingest --telegraf telegraf":          "--mosquitto",
		"ingest --rounds 0":                   "--rounds",
		"ingest --rate NaN":                   "--rate",
		"ingest --profile backlog --rate 10":  "--profile live",
		"provision --clients 0":               "--clients",
		"propagate --duration 0s":             "--duration",
		"propagate --server http://127.0.0.1": "--token",
		"propagate --server wardn --token t":  "URL",
		"propagate --wardn /no/such/wardn":    "--wardn",
		"fanout --sockets 0":                  "--sockets",
		"fanout --ramp 1s":                    "--rate",
		"fanout --centrifugo /no/such/peer":   "--centrifugo",
		"fleet --rate 1":                      "--ramp",
		"fleet --report /no/such/page.html":   "--report",
		"plot main.go":                        "baseline",
		"routes --scale 0":                    "--scale",
		"decide --credentials 0":              "--credentials",
	} {
		var out strings.Builder
		if err := run(t.Context(), strings.Fields(command), &out, &out); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want an error that names %s", command, err, want)
		}
	}
}
