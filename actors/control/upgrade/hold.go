package upgrade

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/persistence"
)

// hold is how release 0.1.0 stored what a person did to a booking. Its tokens
// are those of the credentials' literal forms.
type hold struct {
	// SentTerms and Sent are hashes of what the booking system last sent. They are
	// absent once the system has moved on, and only Removed is left.
	SentTerms []byte         `json:"sentTerms"`
	Sent      []access.Token `json:"sent"`
	Removed   []access.Token `json:"removed"`
	Erased    bool           `json:"erased"`
}

// termsHash is how that release computed SentTerms.
func termsHash(t access.Terms) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %t %t %d %d %q %q",
		t.User, t.DoorGroup, t.Schedule, t.Granted, t.Emergency, t.From.UnixMicro(), t.To.UnixMicro(), t.SourceTimezone, t.Metadata))
	return sum[:]
}

// convertHold finds the system's last message among the booking's revisions, and
// takes the difference from there to the head as the person's change.
func (p *page) convertHold(ctx context.Context, head *access.Right) (*access.Override, error) {
	text, err := p.tx.StoredOverride(ctx, head.ID)
	if err != nil {
		return nil, err
	}
	var old hold
	if err := json.Unmarshal(text, &old); err != nil {
		return nil, err
	}
	if old.Erased {
		return &access.Override{Erased: true}, nil
	}
	revisions, err := persistence.Rights.All(ctx, p.tx.Tx, access.KeyScope{Tenant: p.tenant},
		persistence.WithExternalID(head.ExternalID), persistence.InZone(head.Zone))
	if err != nil {
		return nil, err
	}
	sent := *head
	for _, revision := range revisions {
		if bytes.Equal(termsHash(revision.Terms), old.SentTerms) {
			sent = revision
		}
	}
	override := &access.Override{Message: p.hashKey.Message(sent.Terms, sent.CreatedAt)}
	if old.Sent != nil {
		override.Message.Credentials = p.readingsOf(old.Sent, revisions)
	}
	doors, err := p.tx.DoorsByGroup(ctx, head.Zone)
	if err != nil {
		return nil, err
	}
	// The hold itself says which were removed. Note spares those that a person only spelt anew.
	sent.Credentials = head.Credentials
	override.Removed = p.readingsOf(old.Removed, revisions)
	override.Note(p.hashKey, sent.Terms, head.Terms, func(group access.ID) []access.ID { return doors[access.Reference{Owner: head.Zone, ID: group}] })
	if head.Status == access.RightRevoked {
		override.Revoked = old.Sent != nil && (head.Granted || override.Denied)
		override.Cancelled = old.Sent == nil || !head.ByPerson
	}
	return override, nil
}

// readingsOf replaces each token by those of its credential's readings. One that
// no revision has, such as that of a credential to be generated, stays.
func (p *page) readingsOf(literal []access.Token, revisions []access.Right) (tokens []access.Token) {
	var credentials []access.Credential
	for _, revision := range revisions {
		credentials = append(credentials, revision.Credentials...)
	}
	for _, token := range literal {
		i := slices.IndexFunc(credentials, func(c access.Credential) bool {
			return access.SameTokens([]access.Token{token}, []access.Token{p.hashKey.Token(c.Literal())})
		})
		if i < 0 {
			tokens = append(tokens, token)
		} else {
			tokens = append(tokens, p.hashKey.Tokens(credentials[i:i+1])...)
		}
	}
	return tokens
}
