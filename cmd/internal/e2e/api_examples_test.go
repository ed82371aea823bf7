package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"wardn/cmd/internal/demo"
)

// TestAPIExamplesRunAsWritten pastes what an integrator would paste, after the
// exports that the demo prints. Only the port differs.
func TestAPIExamplesRunAsWritten(t *testing.T) {
	w := newWorld(t)
	var welcome strings.Builder
	orPanic(0, w.demo.Welcome(t.Context(), &welcome))
	exports := strings.Join(regexp.MustCompile(`(?m)^export .*\n`).FindAllString(welcome.String(), -1), "")
	paste := func(command string) *reply {
		t.Helper()
		command = strings.ReplaceAll(command, "localhost:3000", "localhost"+w.demo.URL[strings.LastIndex(w.demo.URL, ":"):])
		shell := exec.CommandContext(t.Context(), "bash", "-euc", exports+`curl() { command curl -q -4 -sS -w '\n%{http_code}' "$@"; }`+"\n"+command)
		shell.Env = []string{"PATH=" + os.Getenv("PATH")}
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v: %s", command, err, output)
		}
		end := len(output) - len("\n200")
		r := &reply{t: t, body: output[:end], status: orPanic(strconv.Atoi(string(output[end+1:])))}
		if json.Unmarshal(r.body, &r.value) != nil {
			r.value = string(r.body)
		}
		return r
	}

	paste(`curl -H "Authorization: Bearer $TOKEN" http://localhost:3000/api/v1/tenants`).is(200).has("items.0.name", "Acme", "items.1.name", "Northwind")
	paste(`curl -H "X-API-Key: wapi_dev_acme_0000000000000001" \
     http://localhost:3000/api/v1/zones`).is(200).has("items.0.id", brussels, "items.1.id", lisbon, "items.2", nil)
	paste(`curl -H "X-API-Key: wapi_dev_acme_0000000000000001" \
     http://localhost:3000/api/v1/zones/0b000000-0000-4000-8000-000000000003`).is(404)

	const provisioning = `curl -X POST -H "X-API-Key: $KEY" -H 'Content-Type: application/json' \
     -d '{
           "userId":     "0f000000-0000-4000-8000-000000000001",
           "zoneId":  "0b000000-0000-4000-8000-000000000001",
           "granted":    true,
           "validFrom":  "2026-08-11T07:00:00Z",
           "validTo":    "2026-08-11T19:00:00Z",
           "externalId": "booking-88213",
           "credentials":[{"type":"qrCode","value":"QR-VISIT-0042"}]
         }' \
     http://localhost:3000/api/v1/provisioning/access-rights`
	first := paste(provisioning).is(201).id()
	paste(provisioning).is(200).has("id", first)

	paste(`curl -H "Authorization: Bearer $TOKEN" \
  'http://localhost:3000/api/v1/activity-logs?deniedOnly=true&limit=100'`).is(200)
	if traced := paste(`curl -i -H "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01" \
     -H "Authorization: Bearer $TOKEN" http://localhost:3000/api/v1/zones`).is(200); !strings.Contains(string(traced.body), "X-Trace-Id: 4bf92f3577b34da6a3ce929d0e0e4736") {
		t.Errorf("the trace was not joined: %s", traced.body)
	}

	// This example's date has passed, and a key that has already expired is refused.
	const expiring = `curl -X POST -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' \
  -d '{"name":"acme-booking-connector","expiresAt":"2027-01-01T00:00:00Z"}' \
  http://localhost:3000/api/v1/tenants/$TENANT/api-keys`
	paste(expiring).blames("expiresAt")
	w.withKey(paste(strings.Replace(expiring, "2027", fmt.Sprint(today.Year()+2), 1)).is(201).text("plainKey")).get("/zones").is(200)

	// The worked integration.
	exports += "KEY=" + paste(`curl -X POST -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' \
  -d '{"name":"booking-connector"}' \
  http://localhost:3000/api/v1/tenants/$TENANT/api-keys`).is(201).text("plainKey") + "\n"
	paste(`curl -H "X-API-Key: $KEY" http://localhost:3000/api/v1/zones`).is(200)
	exports += "USER=" + paste(`curl -X POST -H "X-API-Key: $KEY" -H 'Content-Type: application/json' \
  -d '{"tenantId":"'$TENANT'","fullName":"Sophie Martin","email":"sophie@acme.example"}' \
  http://localhost:3000/api/v1/users`).is(201).id() + "\n"
	const replayable = `curl -X POST -H "X-API-Key: $KEY" -H 'Content-Type: application/json' \
  -d '{"userId":"'$USER'","zoneId":"'$ZONE'",
       "validFrom":"2026-08-11T07:00:00Z","validTo":"2026-08-11T19:00:00Z",
       "externalId":"booking-88213",
       "credentials":[{"type":"licensePlate","value":"1-ABC-123"}]}' \
  http://localhost:3000/api/v1/provisioning/access-rights`
	second := paste(replayable).is(201).has("supersedes", first).id()
	paste(replayable).is(200).has("id", second)
	paste(`curl -H "X-API-Key: $KEY" \
  'http://localhost:3000/api/v1/activity-logs?zoneId='$ZONE'&limit=100'`).is(200).has("items", []any{})

	// What wscat would open.
	w.stranger.watch("/ws/activity?token=" + regexp.MustCompile(`TOKEN=(\S+)`).FindStringSubmatch(exports)[1])
	w.stranger.watch("/ws/activity?apiKey=" + demo.AcmeKey)

	// The demo's own examples: book, show the code, and read the log.
	own := regexp.MustCompile(`(?ms)^curl .*?/api/v1/[^\n]*`).FindAllString(welcome.String(), -1)
	if len(own) != 3 {
		t.Fatalf("the demo prints %d examples", len(own))
	}
	paste(own[0]).is(201)
	w.synced(edge1)
	paste(own[1]).is(200).has("granted", true)
	w.await("the log has the passage", func() bool { return paste(own[2]).is(200).at("items.0.granted") == true })
}
