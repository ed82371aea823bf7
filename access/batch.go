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
}

// UnusualShare reports whether revoking so many of some bookings looks more like
// a broken export than a night's cancellations: over a fifth, and not just a few.
func UnusualShare(revoked, active int) bool {
	return revoked*5 > active && (revoked > 5 || revoked == active)
}
