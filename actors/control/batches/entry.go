package batches

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"wardn/access"
)

// entry is an item as it waits in the database. Its JSON names and its verbs are
// a stored format: a batch that one release accepted may be finished by the next.
type entry struct {
	// Index is the item's place in its batch, if that is not the place where it waits.
	Index  *int        `json:"Index,omitzero"`
	Label  string      `json:"Label,omitzero"`
	Verb   storedVerb  `json:"Verb,omitzero"`
	Holder *storedUser `json:"Holder,omitzero"`
	Terms  storedTerms `json:"Terms,omitzero"`
	// GuessedID, FromFile and CorrectsHolder are as in [access.Wish].
	GuessedID      bool   `json:"GuessedID,omitzero"`
	FromFile       bool   `json:"FromFile,omitzero"`
	CorrectsHolder bool   `json:"CorrectsHolder,omitzero"`
	Warning        string `json:"Warning,omitzero"`
	// Code and Detail are set for an item that has failed already.
	Code   string `json:"Code,omitzero"`
	Detail string `json:"Detail,omitzero"`
}

type storedVerb int

const (
	verbProvision storedVerb = 0
	verbCancel    storedVerb = 5
	verbRegister  storedVerb = 6
)

var verbs = map[storedVerb]access.Verb{verbProvision: access.Provision, verbCancel: access.Cancel, verbRegister: access.Register}

type storedUser struct {
	ID                access.ID `json:"ID,omitzero"`
	Email             string    `json:"Email,omitzero"`
	FullName          string    `json:"FullName,omitzero"`
	Description       string    `json:"Description,omitzero"`
	ExternalSubjectID string    `json:"ExternalSubjectID,omitzero"`
}

type storedTerms struct {
	Zone           access.ID           `json:"Zone,omitzero"`
	User           access.ID           `json:"User,omitzero"`
	DoorGroup      access.ID           `json:"DoorGroup,omitzero"`
	Schedule       access.ID           `json:"Schedule,omitzero"`
	Granted        bool                `json:"Granted,omitzero"`
	Emergency      bool                `json:"Emergency,omitzero"`
	From           time.Time           `json:"From,omitzero"`
	To             time.Time           `json:"To,omitzero"`
	SourceTimezone string              `json:"SourceTimezone,omitzero"`
	ExternalID     string              `json:"ExternalID,omitzero"`
	Metadata       string              `json:"Metadata,omitzero"`
	Credentials    []access.Credential `json:"Credentials,omitzero"`
	Generated      int64               `json:"Generated,omitzero"`
}

func newEntry(item Item) entry {
	e := entry{Label: item.Label, Verb: verbRegister, GuessedID: item.GuessedID, Warning: item.Warning}
	if u := item.User; u != nil {
		e.Holder = &storedUser{ID: u.ID, Email: u.Email, FullName: u.FullName, Description: u.Description, ExternalSubjectID: u.ExternalSubjectID}
	}
	if t := item.Terms; t != nil {
		e.Verb = verbProvision
		e.Terms = storedTerms{
			Zone:           t.Zone,
			User:           t.User,
			DoorGroup:      t.DoorGroup,
			Schedule:       t.Schedule,
			Granted:        t.Granted,
			Emergency:      t.Emergency,
			From:           t.From,
			To:             t.To,
			SourceTimezone: t.SourceTimezone,
			ExternalID:     t.ExternalID,
			Metadata:       t.Metadata,
			Credentials:    t.Credentials,
			Generated:      t.Generated,
		}
	}
	return e
}

// wish returns what the entry asks for in its batch.
func (e entry) wish(batch access.Batch) access.Wish {
	t := e.Terms
	wish := access.Wish{
		Verb:           verbs[e.Verb],
		Tenant:         batch.Tenant,
		Caller:         batch.RequestedBy,
		ByPerson:       batch.ByPerson,
		AsOf:           batch.AsOf,
		InBatch:        true,
		FromFile:       e.FromFile || e.GuessedID,
		GuessedID:      e.GuessedID,
		CorrectsHolder: e.CorrectsHolder,
		Terms: access.Terms{
			Zone:           t.Zone,
			User:           t.User,
			DoorGroup:      t.DoorGroup,
			Schedule:       t.Schedule,
			Granted:        t.Granted,
			Emergency:      t.Emergency,
			Window:         access.Window{From: t.From, To: t.To},
			SourceTimezone: t.SourceTimezone,
			ExternalID:     t.ExternalID,
			Metadata:       t.Metadata,
			Credentials:    t.Credentials,
			Generated:      t.Generated,
		},
	}
	if u := e.Holder; u != nil {
		wish.Holder = &access.User{ID: u.ID, Email: u.Email, FullName: u.FullName, Description: u.Description, ExternalSubjectID: u.ExternalSubjectID}
	}
	return wish
}

func (e entry) booking() access.Booking {
	return access.Booking{Zone: e.Terms.Zone, ExternalID: e.Terms.ExternalID}
}

// isFor reports whether the entry names a user, by their id or their external subject id.
func (e entry) isFor(user access.ID, subject string) bool {
	if e.Holder == nil {
		return e.Terms.User == user
	}
	return e.Holder.ID == user || subject != "" && e.Holder.ExternalSubjectID == subject
}

// failed returns what is kept of an entry that will not be tried: nothing about its user.
func (e entry) failed(err error) entry {
	code, detail := describe(err)
	return entry{Index: e.Index, Label: e.Label, Terms: storedTerms{ExternalID: e.Terms.ExternalID}, Code: code, Detail: detail}
}

func decodeEntries(chunk []byte) (entries []entry, err error) {
	if err := json.Unmarshal(chunk, &entries); err != nil {
		return nil, fmt.Errorf("read the waiting items: %w", err)
	}
	return entries, nil
}
