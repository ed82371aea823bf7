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
	hook := newReceiver(t)
	shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script.String())
	shell.Env = []string{
		"PATH=" + os.Getenv("PATH"), "API=" + w.demo.URL + "/api/v1", "HOOK=" + hook.url,
		"KEY=" + demo.AcmeKey, "TENANT=" + acme, "ZONE=" + brussels, "DOOR=" + entrance, "READER=" + entranceReader,
	}
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	secret, story, _ := strings.Cut(strings.TrimPrefix(string(out), "secret "), "\n")
	const want = "booked, delivered\nwould be granted\nis granted\nextended, same PIN: true\npms-1001 unchanged\npms-1002 created\nrevoked, delivered\n"
	if story != want {
		t.Errorf("the guide printed:\n%s", out)
	}
	hook.secret = secret
	hook.next("activity").has("data.granted", true, "data.doorId", entrance)
}
