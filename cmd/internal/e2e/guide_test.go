package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"wardn/cmd/internal/demo"
)

func TestTheIntegrationGuideRuns(t *testing.T) {
	w := newWorld(t, allowLoopback)
	guide, err := os.ReadFile("../../../docs/integration.md")
	if err != nil {
		t.Fatal(err)
	}
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(guide, -1) {
		script.Write(block[1])
	}
	w.followGuide(t.TempDir(), script.String())
}

// The samples' clients are generated from the running server, by the commands that the page gives.
func TestGeneratedClientsFollowTheGuide(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/clients.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, sample := range []string{"go-client", "typescript-client"} {
		t.Run(sample, func(t *testing.T) {
			w, dir := newWorld(t, allowLoopback), t.TempDir()
			commands := regexp.MustCompile("(?s)```sh\ncd docs/samples/" + sample + "\n(.*?)```").FindSubmatch(page)
			if err := os.CopyFS(dir, os.DirFS("../../../docs/samples/"+sample)); err != nil || commands == nil {
				t.Fatalf("the page must have commands for the sample: %v", err)
			}
			w.followGuide(dir, string(commands[1]))
		})
	}
}

// followGuide runs a script that takes a stay through the guide, and checks what it prints and causes.
func (w *world) followGuide(dir, script string) {
	t := w.t
	t.Helper()
	hook, complaints := newReceiver(t), &logBuffer{}
	shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.Stderr = dir, complaints
	shell.Env = append(os.Environ(), "WARDN="+w.demo.URL, "API="+w.demo.URL+"/api/v1", "HOOK="+hook.url,
		"KEY="+demo.AcmeKey, "TENANT="+acme, "ZONE="+brussels, "DOOR="+entrance, "READER="+entranceReader,
		"GOFLAGS=-trimpath -buildvcs=false", // With these the build cache serves every temporary folder.
		"npm_config_prefer_offline=true", "npm_config_audit=false")
	out, err := shell.Output()
	if err != nil {
		t.Fatalf("%v: %s%s", err, out, complaints)
	}

	_, printed, _ := strings.Cut(string(out), "secret ")
	secret, story, _ := strings.Cut(printed, "\n")
	const want = "booked, delivered\nwould be granted\nis granted\nextended, same PIN: true\npms-1001 unchanged\npms-1002 created\nrevoked, delivered\n"
	if story != want {
		t.Errorf("the guide printed:\n%s", out)
	}
	hook.secret = secret
	hook.next("activity").has("data.granted", true, "data.doorId", entrance)
}
