// Package tour narrates the API against a running demo. Every answer that it
// shows is real, and it fails if one is not what the narration says.
package tour

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"wardn/cmd/internal/demo"
)

// shown is how much of an answer is printed.
const shown = 420

type tour struct {
	ctx context.Context
	url string
	out io.Writer
	err error
}

// Run takes the tour of the demo at a URL.
func Run(ctx context.Context, url string, out io.Writer) error {
	t := &tour{ctx: ctx, url: url + "/api/v1", out: out}
	operator := t.authentication()
	t.confinement(operator)
	t.provisioning()
	t.audit(operator)
	return t.err
}

var acme = "X-API-Key: " + demo.AcmeKey

func (t *tour) authentication() (operator string) {
	t.part("1. Authentication")
	t.step("A stranger is refused, with a problem document and a trace id.", 401, "GET /zones", "")
	t.step("A machine presents its tenant's key.", 200, "GET /me", "", acme)
	t.step("The right prefix is not the key.", 401, "GET /me", "", acme[:len(acme)-1]+"2")
	login := t.step("A person signs in for a token. One from Keycloak is presented the same way.", 200, "POST /auth/login",
		fmt.Sprintf(`{"email":%q,"password":%q}`, demo.OperatorEmail, demo.OperatorPassword))
	return fmt.Sprint("Authorization: Bearer ", login["token"])
}

func (t *tour) confinement(operator string) {
	t.part("2. Confinement")
	northwind := "GET /zones/" + demo.ID(demo.Zone, 3).String()
	t.step("Acme's key sees Acme alone.", 200, "GET /tenants", "", acme)
	t.step("Northwind's zone is 404 for it, not 403: it may not learn that the zone exists.", 404, northwind, "", acme)
	t.step("An operator supervises every tenant.", 200, northwind, "", operator)
	t.step("What reaches across tenants is closed to a key.", 403, "POST /maintenance/retention", "", acme)
}

func (t *tour) provisioning() {
	t.part("3. Provisioning")
	today := time.Now().UTC().Truncate(24 * time.Hour)
	booking := func(plate string) string {
		return fmt.Sprintf(`{"userId":%q,"zoneId":%q,"externalId":"booking-88213","validFrom":%q,"validTo":%q,"credentials":[{"type":"licensePlate","value":%q}]}`,
			demo.ID(demo.User, 1), demo.ID(demo.Zone, 1), today.Format(time.RFC3339), today.AddDate(0, 0, 2).Format(time.RFC3339), plate)
	}
	const provision = "POST /provisioning/access-rights"
	first := t.step("A booking system pushes a right.", 201, provision, booking("1-ABC-123"), acme)
	t.step("Sending it again, even spelled another way, gives the same right.", 200, provision, booking("1abc123"), acme)
	key := "Idempotency-Key: " + uuid.NewString()
	t.step("Another plate supersedes it.", 201, provision, booking("1-XYZ-789"), acme, key)
	t.step("A retry with the same Idempotency-Key gets the recorded answer.", 201, provision, booking("1-XYZ-789"), acme, key)
	t.step("A typo in a field is refused, not ignored.", 400, provision, strings.Replace(booking("1-ABC-123"), "validTo", "validUntil", 1), acme)
	t.step("The first id still cancels the booking.", 204, fmt.Sprint("DELETE /access-rights/", first["id"]), "", acme)
}

func (t *tour) audit(operator string) {
	t.part("4. Audit")
	t.step("A user is created, with a name.", 201, "POST /users", fmt.Sprintf(`{"tenantId":%q,"fullName":"Tour visitor"}`, demo.ID(demo.Tenant, 1)), acme)
	t.step("A change that fails leaves no entry.", 404, "DELETE /users/"+uuid.NewString(), "", acme)
	t.step("So the newest entry is the user's: who, what, from where, and no name, since the trail can never be erased.", 200, "GET /audit-logs?limit=1", "", operator)
}

func (t *tour) part(title string) {
	if t.err == nil {
		_, t.err = fmt.Fprintf(t.out, "\n== %s ==\n", title)
	}
}

func (t *tour) step(story string, status int, line, body string, headers ...string) (answer map[string]any) {
	if t.err != nil {
		return nil
	}
	response, text, err := t.send(line, body, headers)
	if err != nil {
		t.err = err
		return nil
	}
	var said strings.Builder
	fmt.Fprintf(&said, "\n%s\n  > %s\n", story, line)
	for _, sent := range append(headers, body) {
		if sent != "" {
			fmt.Fprintf(&said, "  > %s\n", sent)
		}
	}
	fmt.Fprintf(&said, "  < %s\n", response.Status)
	if response.Header.Get("Idempotency-Replayed") != "" {
		said.WriteString("  < Idempotency-Replayed: true\n")
	}
	if len(text) > 0 {
		err = json.Unmarshal(text, &answer)
		if len(text) > shown && !strings.Contains(line, "audit") {
			text = append(text[:shown], "…"...)
		}
		fmt.Fprintf(&said, "  < %s\n", text)
	}
	_, unwritten := io.WriteString(t.out, said.String())
	if t.err = cmp.Or(err, unwritten); response.StatusCode != status {
		t.err = fmt.Errorf("%s answered %d, and the tour expects %d", line, response.StatusCode, status)
	}
	return answer
}

// reply is a response whose body has been read.
type reply struct {
	Status     string
	StatusCode int
	Header     http.Header
}

func (t *tour) send(line, body string, headers []string) (reply, []byte, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.ctx, method, t.url+path, bytes.NewReader([]byte(body)))
	if err != nil {
		return reply{}, nil, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.Status, response.StatusCode, response.Header}, text, err
}
