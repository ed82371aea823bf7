package httpapi

import (
	"bytes"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/batches"
	"wardn/persistence"
)

// splitItems returns a body with its list of items emptied, and the text of each
// item. An item is only delimited here, so that a bad one fails alone.
func splitItems(body []byte) (envelope []byte, items [][]byte, err error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	envelope = body
	if dec.PeekKind() == '{' {
		_, err = dec.ReadToken()
	}
	for err == nil && dec.StackDepth() == 1 && dec.PeekKind() == '"' {
		var name jsontext.Token
		if name, err = dec.ReadToken(); err != nil {
			break
		}
		if name.String() != "items" || dec.PeekKind() != '[' {
			err = dec.SkipValue()
			continue
		}
		_, err = dec.ReadToken()
		opened := dec.InputOffset()
		for err == nil && dec.PeekKind() != ']' {
			if len(items) == access.MaxBatchItems {
				return nil, nil, access.Invalid("items", "has more items than the limit of %d", access.MaxBatchItems)
			}
			var item jsontext.Value
			item, err = dec.ReadValue()
			items = append(items, body[dec.InputOffset()-int64(len(item)):dec.InputOffset()])
		}
		envelope = slices.Concat(body[:opened], body[dec.InputOffset():])
		break
	}
	switch {
	case err != nil:
		return nil, nil, malformed(err)
	case len(envelope) > maxBody:
		return nil, nil, access.Invalid("body", "is larger than the limit of %d MiB, apart from its items", maxBody>>20)
	}
	return envelope, items, nil
}

// ManyRights is what a batch and a reconciliation share.
type ManyRights struct {
	Items  []newAccessRight `json:"items" maxItems:"100000"`
	AsOf   time.Time        `json:"asOf,omitzero" doc:"When the items were read from your system: by default, when they arrive. A booking that changed later is skipped."`
	DryRun bool             `json:"dryRun,omitzero" doc:"Give each item's outcome, and change nothing."`
}

// order checks each item as a single request is checked.
func (in *ManyRights) order(r *request, action string) batches.Order {
	r.input["items"] = len(r.items) // The audit trail gets their number.
	items := each(r.items, r.s.schemas.parseItem)
	return batches.Order{Action: action, DryRun: in.DryRun, AsOf: in.AsOf, ArrivedAt: r.http.Time(), Items: items}
}

func (s *schemas) parseItem(text []byte) batches.Item {
	if len(text) > maxBody {
		return batches.Item{Err: access.Invalid("item", "is larger than the limit of %d MiB", maxBody>>20)}
	}
	var in newAccessRight
	var wish access.Wish
	fields, err := s.parseBody(s.item, text)
	if err == nil {
		err = decode(text, &in)
	}
	if err == nil && !in.AsOf.IsZero() {
		err = access.Invalid("asOf", "is given once for the whole batch, and not for an item")
	}
	if err == nil {
		wish, err = in.wish(access.Provision)
	}
	if err != nil {
		// What can be read of its name tells its result apart, and keeps its booking from being reconciled away.
		zone, _ := fields["zoneId"].(string)
		name, _ := fields["externalId"].(string)
		wish = access.Wish{}
		if wish.Terms.Zone, _ = parseID(zone); access.IsText(name) && len(name) <= 1024 {
			wish.Terms.ExternalID = name
		}
	}
	return batches.Item{User: wish.Holder, Terms: &wish.Terms, Err: err}
}

type newBatch struct{ ManyRights }

func createBatch(r *request, in *newBatch) control.Change[access.Batch] {
	return batches.Start(in.order(r, "batch"))
}

type newReconciliation struct {
	ZoneID           access.ID `json:"zoneId"`
	ExternalIDPrefix string    `json:"externalIdPrefix" maxLength:"255" doc:"The set stands for the zone's bookings that begin so. Empty, it stands for all." example:"booking-"`
	ManyRights
	Force bool `json:"force,omitzero" doc:"Revoke even an unusually large share: over a fifth of the bookings that have begun, if that is two or more; over a fifth of all, if that is more than five; or all, unless that is one that has not begun."`
}

func reconcile(r *request, in *newReconciliation) control.Change[access.Batch] {
	order := in.order(r, "reconcile")
	order.Zone, order.Reconcile = in.ZoneID, &batches.Reconcile{Prefix: in.ExternalIDPrefix, Force: in.Force}
	return batches.Start(order)
}

func showBatchAccepted(b access.Batch) AcceptedView {
	return AcceptedView{b.ID, access.OperationPending}
}

type batchView struct {
	ID         access.ID              `json:"id" doc:"Also its operation's."`
	TenantID   access.ID              `json:"tenantId"`
	Status     access.OperationStatus `json:"status" enum:"pending,running,succeeded" doc:"succeeded means that every item has an outcome, which may be failed."`
	DryRun     bool                   `json:"dryRun"`
	AsOf       time.Time              `json:"asOf"`
	NeedsForce bool                   `json:"needsForce" doc:"Whether a reconciliation revokes an unusually large share."`
	Total      int                    `json:"total" doc:"The items, and after them a reconciliation's revocations."`
	Done       int                    `json:"done"`
	Created    int                    `json:"created"`
	Replaced   int                    `json:"replaced"`
	Unchanged  int                    `json:"unchanged"`
	Updated    int                    `json:"updated"`
	Overruled  int                    `json:"overruled"`
	Revoked    int                    `json:"revoked"`
	Skipped    int                    `json:"skipped"`
	Failed     int                    `json:"failed"`
	CreatedAt  time.Time              `json:"createdAt"`
	FinishedAt *time.Time             `json:"finishedAt"`
}

// batch returns the batch in the path. Its items can be of any of its tenant's
// zones, so only its own caller and those who read them all may see it.
func (r *request) batch() (access.Batch, error) {
	batch, err := persistence.Batches.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"), r.ownOperations())
	if err == nil && batch.RequestedBy != r.caller.ID && !r.scope.Bounds().Spans(batch.Tenant) {
		err = access.NotFound("batch", batch.ID)
	}
	return batch, err
}

func getBatch(r *request, _ *none) (batchView, error) {
	b, err := r.batch()
	status, n := access.OperationPending, b.Counts
	if b.FinishedAt != nil {
		status = access.OperationSucceeded
	} else if b.Done() > 0 {
		status = access.OperationRunning
	}
	return batchView{
		ID:         b.ID,
		TenantID:   b.Tenant,
		Status:     status,
		DryRun:     b.DryRun,
		AsOf:       b.AsOf,
		NeedsForce: b.NeedsForce,
		Total:      b.Total,
		Done:       b.Done(),
		Created:    n[access.ItemCreated],
		Replaced:   n[access.ItemReplaced],
		Unchanged:  n[access.ItemUnchanged],
		Updated:    n[access.ItemUpdated],
		Overruled:  n[access.ItemOverruled],
		Revoked:    n[access.ItemRevoked],
		Skipped:    n[access.ItemSkipped],
		Failed:     n[access.ItemFailed],
		CreatedAt:  b.CreatedAt,
		FinishedAt: b.FinishedAt,
	}, err
}

type batchResultView struct {
	Index         int                `json:"index" doc:"The item's place, from 0."`
	Label         *string            `json:"label" doc:"For an import, the row." example:"row 7"`
	Outcome       access.ItemOutcome `json:"outcome" enum:"created,replaced,unchanged,updated,overruled,revoked,skipped,failed"`
	AccessRightID *access.ID         `json:"accessRightId"`
	ExternalID    *string            `json:"externalId"`
	Code          *string            `json:"code" doc:"Why it failed, or was skipped or overruled, as in a problem document."`
	Detail        *string            `json:"detail"`
	Warning       *string            `json:"warning" doc:"For an import: something to check, such as a badge that is someone else's too."`
}

type batchResultQuery struct {
	Outcome access.ItemOutcome `json:"outcome,omitzero" enum:"created,replaced,unchanged,updated,overruled,revoked,skipped,failed"`
	Paging
}

func listBatchResults(r *request, q *batchResultQuery) (pageView[batchResultView], error) {
	batch, err := r.batch()
	if err != nil {
		return pageView[batchResultView]{}, err
	}
	return paged(r, q.Paging, func(after [16]byte, limit int) ([]access.ItemResult, error) {
		from, _ := unpack(after)
		return r.s.Env.DB.Results(r.ctx, batch, int(from), q.Outcome, limit)
	}, func(result *access.ItemResult) [16]byte { return pack(int64(result.Position)+1, 0) }, showBatchResult)
}

func showBatchResult(result access.ItemResult) batchResultView {
	return batchResultView{
		Index:         result.Index,
		Label:         orNull(result.Label),
		Outcome:       result.Outcome,
		AccessRightID: orNull(result.Right),
		ExternalID:    orNull(result.ExternalID),
		Code:          orNull(result.Code),
		Detail:        orNull(result.Detail),
		Warning:       orNull(result.Warning),
	}
}
