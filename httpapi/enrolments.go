package httpapi

import (
	"context"
	"net/url"
	"strings"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/fleet"
)

type enrolmentTokenView struct {
	ControllerID access.ID `json:"controllerId"`
	Token        string    `json:"token,omitzero" doc:"For wardn-cabinet enrol. It is shown once, and not in a replay."`
	ExpiresAt    time.Time `json:"expiresAt"`
}

func (v enrolmentTokenView) location() string {
	return "/devices/" + v.ControllerID.String() + "/enrolments"
}

func (v enrolmentTokenView) withoutSecret() any { v.Token = ""; return v }

func showEnrolmentToken(t fleet.Token) enrolmentTokenView {
	return enrolmentTokenView{t.Cabinet, t.Text, t.ExpiresAt}
}

type enrolmentView struct {
	ID           access.ID  `json:"id"`
	ControllerID access.ID  `json:"controllerId"`
	RevokedAt    *time.Time `json:"revokedAt"`
	CreatedAt    time.Time  `json:"createdAt"`
}

func showEnrolment(e access.Enrolment) enrolmentView {
	return enrolmentView{e.ID, e.Cabinet, e.RevokedAt, e.CreatedAt}
}

type certificateView struct {
	EnrolmentID  access.ID `json:"enrolmentId"`
	ControllerID access.ID `json:"controllerId"`
	Certificate  string    `json:"certificate" doc:"The cabinet's client certificate, in PEM."`
	Authority    string    `json:"authority" doc:"The certificate that the token pins, in PEM."`
	MQTTURL      string    `json:"mqttUrl" example:"mqtts://wardn.example:8883"`
}

func (v certificateView) location() string {
	return "/devices/" + v.ControllerID.String() + "/enrolments/" + v.EnrolmentID.String()
}

// SigningRequest proves that a board holds its key.
type SigningRequest struct {
	CSR string `json:"csr" maxLength:"8192" doc:"A certificate request for an ECDSA P-256 key, in PEM."`
}

type enrolmentRequest struct {
	Token string `json:"token"`
	SigningRequest
}

func enrol(r *request, in *enrolmentRequest) control.Change[certificateView] {
	text, _, _ := strings.Cut(in.Token, ".") // The rest is the pin, which is for the board.
	token, err := r.s.verifier.Secret(r.ctx, access.SecretEnrolment, text)
	if err != nil {
		return control.Refuse[certificateView](err)
	}
	return certifying(r, token.Subject, fleet.Enrol(token.Secret, []byte(in.CSR)))
}

func renewCertificate(r *request, in *SigningRequest) control.Change[certificateView] {
	enrolment, err := fleet.Holder(r.ctx, r.s.Env, r.id("id"), []byte(in.CSR))
	if err != nil {
		return control.Refuse[certificateView](err)
	}
	return certifying(r, enrolment.Cabinet, fleet.Renew(enrolment.ID))
}

func certifying(r *request, cabinet access.ID, change control.Change[fleet.Certified]) control.Change[certificateView] {
	r.actAs(access.CallerCabinet, cabinet, "cabinet")
	brokerURL := r.s.BrokerURL((&url.URL{Host: string(r.http.Host())}).Hostname())
	return control.Then(change, func(_ context.Context, _ *control.Tx, c fleet.Certified) (certificateView, error) {
		return certificateView{c.ID, c.Cabinet, string(c.Certificate), string(c.Authority), brokerURL}, nil
	})
}
