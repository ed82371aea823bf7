package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

const (
	enrolmentsPath = "/api/v1/enrolments"
	maxAnswerBytes = 64 << 10
	requestTimeout = 30 * time.Second
)

// RefusedError is the server's refusal to enrol or renew.
type RefusedError struct {
	Status int    // The HTTP status.
	Detail string // The problem's detail, if the answer had one.
	// RetryAfter is the pause that the server asked for, or 0.
	RetryAfter time.Duration
}

func (e *RefusedError) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status))
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return text
}

// Temporary reports whether the same request may succeed later.
func (e *RefusedError) Temporary() bool {
	return e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError
}

type enrolmentRequest struct {
	Token string `json:"token,omitempty"`
	CSR   string `json:"csr"`
}

type enrolmentAnswer struct {
	Enrolment   uuid.UUID `json:"enrolmentId"`
	Cabinet     uuid.UUID `json:"controllerId"`
	Certificate string    `json:"certificate"`
	Authority   string    `json:"authority"`
	BrokerURL   string    `json:"mqttUrl"`
}

// Enrol trades a one-time token, wenr_<secret>.<pin>, for an identity. It can be
// repeated with the same token and key. The server's refusal is a [*RefusedError].
func Enrol(ctx context.Context, serverURL, token string, keyPEM []byte) (Identity, error) {
	token = strings.TrimSpace(token)
	secret, pin, _ := strings.Cut(token, ".")
	// A pin that was cut short is caught here, before the token is spent.
	if !strings.HasPrefix(secret, "wenr_") || len(pin) != len(wire.Pin(nil)) {
		return Identity{}, errors.New("enrol: the token is not a whole wenr_<secret>.<pin>")
	}
	id, err := obtain(ctx, strings.TrimRight(serverURL, "/"), enrolmentsPath, token, pin, keyPEM)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return Identity{}, fmt.Errorf("enrol: %w; check this board's date", err)
	}
	if err != nil {
		return Identity{}, fmt.Errorf("enrol: %w", err)
	}
	return id, nil
}

// Renew returns the identity with a new certificate for the same key. It works
// after the old one has expired. The server's refusal is a [*RefusedError].
func Renew(ctx context.Context, id Identity) (Identity, error) {
	authority, err := parseCertificate(id.AuthorityPEM)
	if err != nil {
		return Identity{}, fmt.Errorf("renew: read the authority's certificate: %w", err)
	}
	path := enrolmentsPath + "/" + id.Enrolment.String() + "/certificates"
	renewed, err := obtain(ctx, id.ServerURL, path, "", wire.Pin(authority.RawSubjectPublicKeyInfo), id.KeyPEM)
	if err != nil {
		return Identity{}, fmt.Errorf("renew: %w", err)
	}
	if renewed.Enrolment != id.Enrolment || renewed.Cabinet != id.Cabinet {
		return Identity{}, errors.New("renew: the server answered for another enrolment or cabinet")
	}
	return renewed, nil
}

func obtain(ctx context.Context, serverURL, path, token, pin string, keyPEM []byte) (Identity, error) {
	csr, err := certificateRequest(keyPEM)
	if err != nil {
		return Identity{}, err
	}
	web := ServerClient(serverURL)
	if token != "" {
		web = newHTTPClient(nil) // A token is a secret, so here the date counts too.
	}
	web.Timeout = requestTimeout
	answer, err := post(ctx, web, serverURL+path, enrolmentRequest{Token: token, CSR: csr})
	if err != nil {
		return Identity{}, err
	}
	id := Identity{
		Enrolment:      answer.Enrolment,
		Cabinet:        answer.Cabinet,
		ServerURL:      serverURL,
		BrokerURL:      answer.BrokerURL,
		KeyPEM:         keyPEM,
		CertificatePEM: []byte(answer.Certificate),
		AuthorityPEM:   []byte(answer.Authority),
	}
	return id, id.check(pin)
}

func post(ctx context.Context, web *http.Client, url string, body enrolmentRequest) (answer enrolmentAnswer, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encoded))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := web.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer, fmt.Errorf("read the server's answer: %w", err)
	}
	if response.StatusCode/100 != 2 {
		return answer, refusal(response, text)
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return answer, fmt.Errorf("read the server's answer: %w", err)
	}
	return answer, nil
}

func refusal(response *http.Response, body []byte) *RefusedError {
	var problem struct {
		Detail string `json:"detail"`
	}
	_ = json.Unmarshal(body, &problem) // A proxy's error page has no detail.
	refused := &RefusedError{Status: response.StatusCode, Detail: problem.Detail}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
		refused.RetryAfter = time.Duration(seconds) * time.Second
	}
	return refused
}

// check refuses an identity that the pinned authority did not give to this key.
func (id Identity) check(pin string) error {
	authority, err := parseCertificate(id.AuthorityPEM)
	if err != nil {
		return fmt.Errorf("read the authority's certificate: %w", err)
	}
	if wire.Pin(authority.RawSubjectPublicKeyInfo) != pin {
		return errors.New("the server's authority is not the pinned one")
	}
	pair, err := tls.X509KeyPair(id.CertificatePEM, id.KeyPEM)
	if err != nil {
		return fmt.Errorf("read the cabinet's certificate: %w", err)
	}
	if err := verify(pair.Leaf, authority, x509.ExtKeyUsageClientAuth); err != nil {
		return fmt.Errorf("check the cabinet's certificate: %w", err)
	}
	if pair.Leaf.Subject.CommonName != id.Enrolment.String() {
		return errors.New("the cabinet's certificate names another enrolment")
	}
	if id.Cabinet == uuid.Nil {
		return errors.New("the server's answer names no cabinet")
	}
	_, err = parseBrokerURL(id.BrokerURL)
	return err
}
