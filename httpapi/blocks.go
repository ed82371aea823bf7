package httpapi

import (
	"sync"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

type blockedCredentialView struct {
	ID            access.ID         `json:"id"`
	TenantID      access.ID         `json:"tenantId"`
	Type          string            `json:"type" doc:"The credential's value is not kept." example:"badge"`
	Description   *string           `json:"description" doc:"Null in the replay of an answer."`
	MatchedRights *int              `json:"matchedRights,omitzero" doc:"Only in the answer to blocking: how many active rights name the credential. With none, check its spelling."`
	Holders       []blockHolderView `json:"holders,omitzero" doc:"Only in the answer to blocking, and not in its replay: the users of those rights."`
	Delivery      *deliveryView     `json:"delivery,omitzero" doc:"How far it has reached the tenant's cabinets. Lists leave it out."`
	CreatedAt     time.Time         `json:"createdAt"`
	existed       bool
}

type blockHolderView struct {
	UserID   access.ID `json:"userId"`
	FullName *string   `json:"fullName"`
}

func (v blockedCredentialView) location() string     { return "/blocked-credentials/" + v.ID.String() }
func (v blockedCredentialView) alreadyExisted() bool { return v.existed }

// withoutSecret keeps whatever may name someone out of receipts, where erasure would not find it.
func (v blockedCredentialView) withoutSecret() any {
	v.Description, v.Holders = nil, nil
	return v
}

func showBlock(b access.Block) blockedCredentialView {
	return blockedCredentialView{ID: b.ID, TenantID: b.Tenant, Type: b.Type, Description: orNull(b.Description), CreatedAt: b.CreatedAt}
}

func showBlocked(b estate.Blocked) blockedCredentialView {
	view := showBlock(b.Block)
	view.existed, view.Delivery = !b.Created, showDelivery(b.Delivery)
	return view
}

func showBlockedWithHolders(b estate.Blocked) blockedCredentialView {
	view := showBlocked(b)
	view.MatchedRights = new(len(b.Rights))
	view.Holders = each(b.Holders, func(u access.User) blockHolderView {
		return blockHolderView{UserID: u.ID, FullName: orNull(u.FullName)}
	})
	return view
}

type blockQuery struct {
	TenantID access.ID `json:"tenantId,omitzero"`
	Paging
}

func listBlocks(r *request, q *blockQuery) (pageView[blockedCredentialView], error) {
	return list(r, persistence.Blocks, q.Paging, showBlock, persistence.InTenant(q.TenantID))
}

func getBlock(r *request, _ *none) (blockedCredentialView, error) {
	block, err := persistence.Blocks.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return blockedCredentialView{}, err
	}
	delivery, err := estate.BlockDelivery(r.ctx, r.s.Env.DB, r.scope, block)
	return showBlocked(estate.Blocked{Block: block, Delivery: delivery}), err
}

type newBlockedCredential struct {
	TenantID    access.ID  `json:"tenantId"`
	Credential  credential `json:"credential"`
	Description string     `json:"description,omitzero" maxLength:"2000" doc:"What to know the block by. Erasing the user who held the credential at the time removes it."`
}

func blockCredential(_ *request, in *newBlockedCredential) control.Change[estate.Blocked] {
	return estate.BlockCredential(in.TenantID, in.Credential.domain(), in.Description)
}

func unblockCredential(r *request, _ *Waiting) control.Change[estate.Blocked] {
	return estate.UnblockCredential(r.id("id"))
}

// followBlock reads the revisions to wait for once, since the zones go on moving.
func followBlock(r *request, view *blockedCredentialView) func() (access.Delivery, error) {
	wanted := sync.OnceValues(func() (persistence.Revisions, error) {
		return estate.BlockRevisions(r.ctx, r.s.Env.DB, r.scope, access.Block{ID: view.ID, Tenant: view.TenantID})
	})
	return func() (access.Delivery, error) {
		revisions, err := wanted()
		if err != nil {
			return access.Delivery{}, err
		}
		delivery, err := revisions.Delivery(r.ctx, r.s.Env.DB)
		view.Delivery = showDelivery(delivery)
		return delivery, err
	}
}
