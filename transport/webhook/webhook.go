// Package webhook signs and sends messages as Standard Webhooks specifies.
//
// # Guarantees
//
//   - No connection is made to an address that the [Guard] refuses. The check is
//     on the address that is dialled, so no name or change of DNS gets round it,
//     and neither a redirect nor a proxy is followed.
//   - An attempt ends within [Timeout], and reads a bounded part of the answer.
//     Nothing of it is kept but its status.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// Timeout bounds one attempt, from resolving the name to the end of the answer.
	Timeout = 10 * time.Second
	// Parallel is how many connections to one host are kept open for the next messages.
	Parallel  = 16
	maxAnswer = 16 << 10
)

// Secret is a key that signs.
type Secret []byte

// Text returns the secret as receivers' libraries take it.
func (s Secret) Text() string { return "whsec_" + base64.StdEncoding.EncodeToString(s) }

func (s Secret) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// The reasons for which an attempt fails.
const (
	AddressRefused = "address_refused"
	NameUnknown    = "name_unknown"
	Unreachable    = "unreachable"
	BadCertificate = "bad_certificate"
	TimedOut       = "timeout"
	Redirected     = "redirect"
	Rejected       = "rejected"
)

// Outcome is what came of an attempt.
type Outcome struct {
	// Status is 0 if there was no answer.
	Status int
	// Failure is empty for a success.
	Failure string
}

// ReceiverAway reports whether the next message would most likely fail too.
func (o Outcome) ReceiverAway() bool {
	return o.Status == 0 || o.Status == http.StatusTooManyRequests || o.Status >= http.StatusInternalServerError
}

// ReceiverGone reports whether the receiver asked for no more messages.
func (o Outcome) ReceiverGone() bool { return o.Status == http.StatusGone }

// Sender sends messages. It is safe for concurrent use.
type Sender struct {
	Guard
	// A transport, unlike a client, follows no redirect.
	transport *http.Transport
}

// NewSender returns a sender that dials only what a guard allows.
func NewSender(guard Guard) *Sender {
	return &Sender{guard, &http.Transport{
		DialContext:         (&net.Dialer{Control: guard.control, Timeout: Timeout}).DialContext,
		TLSHandshakeTimeout: Timeout, DisableCompression: true, MaxResponseHeaderBytes: maxAnswer,
		MaxIdleConns: 1024, MaxIdleConnsPerHost: Parallel, IdleConnTimeout: 30 * time.Second,
	}}
}

// Close ends the connections that are idle.
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// Send makes one attempt, signed with each of the secrets. A retry keeps the id.
func (s *Sender) Send(ctx context.Context, url, id string, body []byte, secrets ...Secret) Outcome {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return Outcome{Failure: Unreachable}
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signatures[i] = secret.sign(id, timestamp, body)
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"wardn"},
		"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {strings.Join(signatures, " ")},
		// This is not sent. It has the transport try again when a kept connection turns out to be closed.
		"Idempotency-Key": nil,
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return Outcome{Failure: failureOf(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // Reading to the end keeps the connection; the status alone decides.
	switch response.StatusCode / 100 {
	case 2:
		return Outcome{Status: response.StatusCode}
	case 3:
		return Outcome{response.StatusCode, Redirected}
	}
	return Outcome{response.StatusCode, Rejected}
}

// failureOf keeps an error's text out of the log, since it can tell of the server's own network.
func failureOf(err error) string {
	_, name := errors.AsType[*net.DNSError](err)
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, errAddressRefused):
		return AddressRefused
	case name:
		return NameUnknown
	case certificate:
		return BadCertificate
	case network != nil && network.Timeout():
		return TimedOut
	}
	return Unreachable
}
