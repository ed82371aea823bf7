// Package fleet holds what is done to cabinets: enrolment, commands, firmware,
// documents and alerts.
//
// # Guarantees
//
//   - An enrolment token makes one enrolment, and a cabinet has one in force.
//   - A command is refused while its cabinet is away, and is never kept for later.
//     Its operation ends, even if the server that sent it does not survive.
//   - A condition has at most one open alert, and an outage of many cabinets has one.
package fleet

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/pki"
)

// tokenLifetime gives an installer time to get to the site.
const tokenLifetime = 7 * 24 * time.Hour

// Token is what an installer enrols a board with.
type Token struct {
	Cabinet access.ID
	// Text is the secret, a dot, and the pin of the server's authority.
	Text      string
	ExpiresAt time.Time
}

// IssueToken makes an enrolment token for a cabinet, in place of any earlier one.
func IssueToken(cabinet access.ID) control.Change[Token] {
	return control.On(persistence.Cabinets, cabinet, func(_ context.Context, tx *control.Tx, _ access.Cabinet) (Token, error) {
		expiry := tx.Now.Add(tokenLifetime)
		secret, text := access.NewSecret(access.SecretEnrolment, cabinet, tx.Now, &expiry)
		tx.DeleteSecrets(cabinet, access.None, access.SecretEnrolment)
		persistence.Secrets.Insert(tx.Tx, secret)
		return Token{cabinet, text + "." + tx.Env.Authority.Pin(), expiry}, nil
	})
}

// Certified is an enrolment with a fresh certificate.
type Certified struct {
	access.Enrolment
	Certificate, Authority []byte
}

// Enrol spends a token on a board's key. The board that had the cabinet's place
// loses it. A board whose answer was lost gets the same enrolment again.
func Enrol(token access.Secret, requestPEM []byte) control.Change[Certified] {
	key, err := parseRequest(requestPEM)
	if err != nil {
		return control.Refuse[Certified](err)
	}
	spent := access.NewFault(access.FaultUnauthenticated, "token_spent", "this enrolment token has been used or replaced; ask for a new one")
	return control.On(persistence.Cabinets, token.Subject, func(ctx context.Context, tx *control.Tx, cabinet access.Cabinet) (Certified, error) {
		if current, err := persistence.Secrets.Find(ctx, tx.Tx, access.Everywhere, persistence.WithID(token.ID)); current == nil {
			return Certified{}, cmp.Or(err, spent)
		}
		earlier, err := persistence.Enrolments.Find(ctx, tx.Tx, tx.Scope, persistence.FromToken(token.ID))
		switch {
		case err != nil:
			return Certified{}, err
		case earlier != nil && (earlier.RevokedAt != nil || !bytes.Equal(earlier.PublicKey, key)):
			return Certified{}, spent
		case earlier != nil:
			return certify(tx, *earlier)
		}
		if err := revoke(ctx, tx, persistence.OfCabinet(cabinet.ID)); err != nil {
			return Certified{}, err
		}
		tx.ResetCabinetState(cabinet.ID)
		return certify(tx, control.Insert(tx, persistence.Enrolments, access.Enrolment{
			ID: access.NewID(), Tenant: cabinet.Tenant, Zone: cabinet.Zone, Cabinet: cabinet.ID, PublicKey: key, Token: token.ID, CreatedAt: tx.Now,
		}))
	})
}

// Holder returns the enrolment whose key signed a request. That signature is the
// credential, so a board whose certificate has run out can still prove itself.
func Holder(ctx context.Context, env *control.Env, id access.ID, requestPEM []byte) (access.Enrolment, error) {
	key, err := parseRequest(requestPEM)
	if err != nil {
		return access.Enrolment{}, err
	}
	found, err := persistence.Enrolments.Find(ctx, env.DB, access.Everywhere, persistence.WithID(id), persistence.Unrevoked())
	if found == nil || !bytes.Equal(found.PublicKey, key) {
		return access.Enrolment{}, cmp.Or(err, access.NewFault(access.FaultUnauthenticated, "unauthenticated", "no enrolment in force has this id and this key"))
	}
	return *found, nil
}

// Renew gives an enrolment that [Holder] has recognised a new certificate.
func Renew(id access.ID) control.Change[Certified] {
	return control.On(persistence.Enrolments, id, func(_ context.Context, tx *control.Tx, enrolment access.Enrolment) (Certified, error) {
		return certify(tx, enrolment)
	})
}

func parseRequest(requestPEM []byte) ([]byte, error) {
	key, err := pki.ParseRequest(requestPEM)
	if err != nil {
		return nil, access.Invalid("csr", "%v", err)
	}
	return key, nil
}

func certify(tx *control.Tx, enrolment access.Enrolment) (Certified, error) {
	certificate, err := tx.Env.Authority.Issue(enrolment.ID, enrolment.PublicKey, tx.Now)
	return Certified{enrolment, certificate, tx.Env.Authority.CertificatePEM()}, err
}

// RevokeEnrolment shuts a board out. It keeps deciding from what it holds.
func RevokeEnrolment(cabinet, id access.ID) control.Change[control.Nothing] {
	return Attached(persistence.Enrolments, cabinet, id, func(ctx context.Context, tx *control.Tx, _ access.Enrolment) (control.Nothing, error) {
		return control.Nothing{}, revoke(ctx, tx, persistence.WithID(id))
	})
}

func revoke(ctx context.Context, tx *control.Tx, which persistence.Filter) error {
	enrolments, err := persistence.Enrolments.All(ctx, tx.Tx, tx.Scope, which, persistence.Unrevoked())
	for _, enrolment := range enrolments {
		enrolment.RevokedAt = &tx.Now
		persistence.Enrolments.Update(tx.Tx, enrolment)
		tx.MarkOffline(enrolment.Cabinet)
		tx.Tell(enrolment.ID, &mail.Retire{})
	}
	return err
}

// Decommission revokes the enrolments, and removes the documents, of cabinets
// that are being deleted.
func Decommission(ctx context.Context, tx *control.Tx, which persistence.Filter) error {
	documents, err := persistence.Documents.IDs(ctx, tx.Tx, tx.Scope, which)
	if err != nil {
		return err
	}
	return cmp.Or(revoke(ctx, tx, which), removeDocuments(ctx, tx, documents...))
}
