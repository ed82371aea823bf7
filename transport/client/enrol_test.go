package client_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/transport/client"
	"wardn/transport/internal/pipetest"
	"wardn/transport/pki"
)

// office stands in for the server's enrolment routes.
type office struct {
	*pipetest.Site
	url, token string
	enrolment  uuid.UUID
	issuedAt   time.Time
	alter      func(answer map[string]string)
}

func newOffice(t *testing.T) *office {
	o := &office{Site: pipetest.NewSite(t), enrolment: uuid.New(), issuedAt: time.Now(), alter: func(map[string]string) {}}
	o.token = "wenr_secret." + o.Pin()
	cabinet := uuid.NewString()
	issue := func(token string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var body map[string]string
			_ = json.NewDecoder(r.Body).Decode(&body)
			public, err := pki.ParseRequest([]byte(body["csr"]))
			if sent, has := body["token"]; err != nil || sent != token || has != (token != "") {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			certificate, _ := o.Issue(o.enrolment, public, o.issuedAt)
			answer := map[string]string{
				"enrolmentId": o.enrolment.String(), "controllerId": cabinet, "mqttUrl": "mqtts://127.0.0.1:8883",
				"certificate": string(certificate), "authority": string(o.CertificatePEM()),
			}
			o.alter(answer)
			w.WriteHeader(http.StatusCreated)
			_ = json.NewEncoder(w).Encode(answer)
		}
	}
	routes := http.NewServeMux()
	routes.Handle("POST /api/v1/enrolments", issue(o.token))
	routes.Handle("POST /api/v1/enrolments/"+o.enrolment.String()+"/certificates", issue(""))
	o.url = serve(t, routes.ServeHTTP)
	return o
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func enrol(t *testing.T, url, token string) (client.Identity, error) {
	key, err := client.NewKey()
	pipetest.Check(t, err)
	return client.Enrol(t.Context(), url, token, key)
}

func TestEnrolStoreAndRenewAfterExpiry(t *testing.T) {
	o := newOffice(t)
	o.issuedAt = time.Now().AddDate(-2, 0, 0)
	id, err := enrol(t, o.url+"/", o.token+"\n")
	pipetest.Check(t, err)
	text, err := json.Marshal(id)
	pipetest.Check(t, err)
	var stored client.Identity
	pipetest.Check(t, json.Unmarshal(text, &stored))
	if !reflect.DeepEqual(stored, id) || id.Enrolment != o.enrolment || !client.RenewalDue(id, time.Now()) {
		t.Fatal("the identity is not the expired one that was issued, or did not survive JSON")
	}

	o.issuedAt = time.Now()
	renewed, err := client.Renew(t.Context(), stored)
	pipetest.Check(t, err)
	if client.RenewalDue(renewed, time.Now()) || !bytes.Equal(renewed.KeyPEM, id.KeyPEM) {
		t.Error("renewal must give a fresh certificate for the same key")
	}
}

func TestRenewalIsDueAfterTwoThirds(t *testing.T) {
	now := time.Now()
	id := pipetest.NewSite(t).EnrolAt(t, now)
	for at, want := range map[time.Time]bool{
		time.Unix(0, 0): false, now.AddDate(0, 0, 240): false, now.AddDate(0, 0, 246): true, now.AddDate(9, 0, 0): true,
	} {
		if got := client.RenewalDue(id, at); got != want {
			t.Errorf("due at %s = %t, want %t", at, got, want)
		}
	}
	if !client.RenewalDue(client.Identity{}, now) {
		t.Error("an unreadable certificate is not due")
	}
}

func TestWrongAnswersAreRefused(t *testing.T) {
	other := pipetest.NewSite(t)
	for _, sc := range []struct{ field, value, want string }{
		{"authority", string(other.CertificatePEM()), "not the pinned one"},
		{"authority", "", "authority's certificate"},
		{"certificate", string(other.Enrol(t).CertificatePEM), "does not match"},
		{"enrolmentId", uuid.NewString(), "another enrolment"},
		{"enrolmentId", "7", "server's answer"},
		{"controllerId", uuid.Nil.String(), "no cabinet"},
		{"mqttUrl", "mqtt://127.0.0.1:1883", "mqtts://"},
	} {
		t.Run(sc.field+" "+sc.want, func(t *testing.T) {
			o := newOffice(t)
			id, err := enrol(t, o.url, o.token)
			pipetest.Check(t, err)
			o.alter = func(answer map[string]string) { answer[sc.field] = sc.value }
			_, enrolErr := enrol(t, o.url, o.token)
			_, renewErr := client.Renew(t.Context(), id)
			for _, err := range []error{enrolErr, renewErr} {
				if err == nil || !strings.Contains(err.Error(), sc.want) {
					t.Errorf("err = %v, want %q", err, sc.want)
				}
			}
		})
	}
}

func TestPinnedAuthorityMustHaveSignedTheCertificate(t *testing.T) {
	o := newOffice(t)
	pinned := string(o.CertificatePEM())
	o.Site = pipetest.NewSite(t)
	o.alter = func(answer map[string]string) { answer["authority"] = pinned + answer["authority"] }
	if _, err := enrol(t, o.url, o.token); err == nil {
		t.Error("an authority behind the pinned one was trusted")
	}
}

func TestMalformedTokenIsNotSent(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	pin := pipetest.NewSite(t).Pin()
	for _, token := range []string{"", "wenr_s3cret", "wenr_s3cret." + pin[1:], "wapi_s3cret." + pin} {
		if _, err := enrol(t, url, token); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("Enrol(%q) = %v, want an error without the secret", token, err)
		}
	}
}

func TestRefusalsAreTyped(t *testing.T) {
	token := "wenr_secret." + pipetest.NewSite(t).Pin()
	for _, sc := range []struct {
		body, retryAfter string
		want             client.RefusedError
		temporary        bool
	}{
		{`{"detail":"The token was used."}`, "", client.RefusedError{Status: 401, Detail: "The token was used."}, false},
		{`{"detail":"Too fast."}`, "7", client.RefusedError{Status: 429, Detail: "Too fast.", RetryAfter: 7 * time.Second}, true},
		{`<html>`, "-1", client.RefusedError{Status: 503}, true},
		{``, "", client.RefusedError{Status: 307}, false},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", sc.retryAfter)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(sc.want.Status)
			_, _ = w.Write([]byte(sc.body))
		})
		_, err := enrol(t, url, token)
		got, ok := errors.AsType[*client.RefusedError](err)
		if !ok || *got != sc.want || got.Temporary() != sc.temporary || !strings.Contains(err.Error(), sc.want.Detail) {
			t.Errorf("err = %v, want %+v", err, sc.want)
		}
	}
}
