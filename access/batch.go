package access

import "time"

// MaxBatchItems bounds one batch.
const MaxBatchItems = 100_000

// Batch is many wishes that are fulfilled as one [Operation], whose id it has.
type Batch struct {
	ID, Tenant, Zone ID
	RequestedBy      ID
	ByPerson, DryRun bool
	AsOf             time.Time
	// NeedsForce is whether it revokes an unusually large share of the bookings.
	NeedsForce bool
	Total      int
	// Counts has the outcomes of the items that are done.
	Counts     map[ItemOutcome]int
	FinishedAt *time.Time
	CreatedAt  time.Time
}

// Done counts the items that have an outcome.
func (b Batch) Done() (n int) {
	for _, count := range b.Counts {
		n += count
	}
	return n
}

// ItemOutcome is what became, or in a dry run would become, of one item.
type ItemOutcome string

// The outcomes.
const (
	ItemCreated   ItemOutcome = "created"
	ItemReplaced  ItemOutcome = "replaced"
	ItemUnchanged ItemOutcome = "unchanged"
	ItemRevoked   ItemOutcome = "revoked"
	// ItemUpdated is an item whose right is unchanged, and whose user's details were corrected.
	ItemUpdated ItemOutcome = "updated"
	// ItemOverruled is an item that does not let its user in as it asks, or that a person has changed.
	ItemOverruled ItemOutcome = "overruled"
	// ItemSkipped is a booking that changed after the batch's AsOf.
	ItemSkipped ItemOutcome = "skipped"
	ItemFailed  ItemOutcome = "failed"
)

// ItemResult is the outcome of one item. It is stored as JSON, and holds nothing about a user.
type ItemResult struct {
	Index      int         `json:"index"`
	Label      string      `json:"label,omitzero"`
	Outcome    ItemOutcome `json:"outcome"`
	Right      ID          `json:"right,omitzero"`
	ExternalID string      `json:"externalId,omitzero"`
	Code       string      `json:"code,omitzero"`
	Detail     string      `json:"detail,omitzero"`
	Warning    string      `json:"warning,omitzero"`
	// Position is its place among the results. It differs from Index only where
	// items that hand over a PIN were brought together.
	Position int `json:"-"`
}

// Share is how many of some bookings a reconciliation revokes.
type Share struct{ Revoked, Of int }

func (s Share) overAFifth() bool { return s.Revoked*5 > s.Of }

// NeedsForce reports whether a set looks more like a broken export than a
// night's cancellations. active counts the bookings that have not ended, and
// current those of them that have begun, whose guests would be locked out at once.
func NeedsForce(active, current Share) bool {
	leavesNone := active.Revoked == active.Of && (active.Revoked > 1 || current.Revoked > 0)
	return leavesNone || active.overAFifth() && active.Revoked > 5 || current.overAFifth() && current.Revoked > 1
}
