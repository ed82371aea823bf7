package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/transport/pki"
)

func TestEnrolAndRun(t *testing.T) {
	authorityPEM, err := pki.NewAuthorityPEM()
	if err != nil {
		t.Fatal(err)
	}
	authority, err := pki.Load(authorityPEM)
	if err != nil {
		t.Fatal(err)
	}
	// Each token names a cabinet of its own.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Token, CSR string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		id := uuid.NewSHA1(uuid.Nil, []byte(request.Token))
		key, _ := pki.ParseRequest([]byte(request.CSR))
		certificate, _ := authority.Issue(id, key, time.Now())
		_ = json.NewEncoder(w).Encode(map[string]any{
			"enrolmentId": id, "controllerId": id, "mqttUrl": "mqtts://" + r.Host,
			"certificate": string(certificate), "authority": string(authority.CertificatePEM()),
		})
	}))
	defer server.Close()
	t.Setenv("NOTIFY_SOCKET", "")
	stopped, stop := context.WithCancel(t.Context())
	stop()

	dir, enrol, pin := t.TempDir(), "enrol --server "+server.URL+" --token ", "."+authority.Pin()
	for _, step := range []struct{ line, wantErr string }{
		{"run", "first run: wardn-cabinet enrol"},
		{"status", "first run: wardn-cabinet enrol"},
		{"version", ""},
		{"run --log-level loud", "--log-level"},
		{"enrol --server http://wardn.invalid --token nonsense", "must begin with https://"},
		{"enrol --server http://wardn.invalid --token nonsense --allow-plaintext", "the token is not"},
		{enrol + "nonsense", "the token is not"},
		{enrol + "wenr_one" + pin, ""},
		{"run --log-level debug --reboot-command=false", ""},
		{"run --probation 10m", "--rollback-after"},
		{"status", ""},
		{enrol + "wenr_one" + pin + " --firmware-key abc", "64 hexadecimal digits"},
		{enrol + "wenr_two" + pin, "--wipe"},
		{enrol + "wenr_two" + pin + " --wipe", ""},
	} {
		ctx := t.Context()
		if strings.HasPrefix(step.line, "run") {
			ctx = stopped
		}
		err := execute(ctx, io.Discard, dir, step.line)
		if (err == nil) != (step.wantErr == "") || err != nil && !strings.Contains(err.Error(), step.wantErr) {
			t.Fatalf("%s: %v, want %q", step.line, err, step.wantErr)
		}
	}
}
