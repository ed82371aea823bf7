package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const monitoring = "../../../deploy/monitoring"

func TestMonitoringNamesOnlyMetricsThatExist(t *testing.T) {
	w := newWorld(t)
	exported := string(w.admin.get("/metrics").is(200).body)
	for _, file := range []string{monitoring + "/alerts.yml", monitoring + "/grafana.json", "../../../docs/operating.md"} {
		// In the page, a metric is the first thing in a row of a table, or follows a comma there.
		pattern := `\b((?:wardn|process|go)_\w+)`
		if strings.HasSuffix(file, ".md") {
			pattern = "(?:\\| |`, )`(wardn_\\w+)`"
		}
		names := regexp.MustCompile(pattern).FindAllStringSubmatch(string(orPanic(os.ReadFile(file))), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name[1] + `[ {]`).MatchString(exported) {
				t.Errorf("%s names %s, which is not exported", file, name[1])
			}
		}
	}
}

func TestMonitoringPassesPromtool(t *testing.T) {
	t.Parallel()
	// The dashboard's queries are checked as rules.
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	orPanic(0, json.Unmarshal(orPanic(os.ReadFile(monitoring+"/grafana.json")), &dashboard))
	var rules []obj
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, obj{"record": fmt.Sprint("query", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	queries := filepath.Join(t.TempDir(), "queries.json")
	if err := os.WriteFile(queries, orPanic(json.Marshal(obj{"groups": []obj{{"name": "dashboard", "rules": rules}}})), 0o600); err != nil || rules == nil {
		t.Fatalf("%d queries: %v", len(rules), err)
	}
	for _, args := range [][]string{
		{"check", "config", "--syntax-only", "prometheus.yml"}, {"check", "rules", "alerts.yml", queries}, {"test", "rules", "alerts_test.yml"},
	} {
		promtool := exec.CommandContext(t.Context(), "promtool", args...)
		promtool.Dir = monitoring
		if out, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %v (make test installs it): %v\n%s", args, err, out)
		}
	}
}
