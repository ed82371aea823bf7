package httpapi

import (
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/callers"
)

// Reach limits a key or an assignment within its tenant.
type Reach struct {
	Scopes  []access.Permission `json:"scopes,omitzero" enum:"read,provision,doors,install,manage" minItems:"1" maxItems:"5" doc:"What it may do. Left out, everything."`
	ZoneIDs []access.ID         `json:"zoneIds,omitzero" minItems:"1" maxItems:"1000" doc:"Where it may do it. Left out, in every zone."`
}

func (in Reach) grant(tenant access.ID) access.Grant {
	return access.Grant{Tenant: tenant, Zones: in.ZoneIDs, Permissions: in.Scopes}
}

// GrantView is what a key or an assignment gives.
type GrantView struct {
	TenantID access.ID            `json:"tenantId"`
	Scopes   *[]access.Permission `json:"scopes" doc:"Null means all."`
	ZoneIDs  *[]access.ID         `json:"zoneIds" doc:"Null means all."`
}

func showGrant(g access.Grant) GrantView {
	view := GrantView{TenantID: g.Tenant}
	if g.Permissions != nil {
		view.Scopes = &g.Permissions
	}
	if g.Zones != nil {
		view.ZoneIDs = &g.Zones
	}
	return view
}

type apiKeyView struct {
	ID access.ID `json:"id"`
	GrantView
	Name      string     `json:"name" example:"booking-connector"`
	Prefix    string     `json:"prefix" doc:"The key's first 16 characters." example:"wapi_live_AbCdEf"`
	PlainKey  string     `json:"plainKey,omitzero" doc:"Only in the answer that creates the key, and not in a replay of it."`
	RateLimit *int       `json:"rateLimit"`
	ParentID  *access.ID `json:"parentId" doc:"The key that minted this one."`
	ExpiresAt *time.Time `json:"expiresAt"`
	RevokedAt *time.Time `json:"revokedAt"`
	CreatedAt time.Time  `json:"createdAt"`
}

func (v apiKeyView) location() string {
	return "/tenants/" + v.TenantID.String() + "/api-keys/" + v.ID.String()
}

func (v apiKeyView) withoutSecret() any { v.PlainKey = ""; return v }

func showKey(k access.APIKey) apiKeyView { return showMintedKey(callers.Minted{APIKey: k}) }

func showMintedKey(k callers.Minted) apiKeyView {
	return apiKeyView{k.ID, showGrant(k.Grant), k.Name, k.Prefix, k.Text, orNull(k.RateLimit), orNull(k.Parent), k.ExpiresAt, k.RevokedAt, k.CreatedAt}
}

type newAPIKey struct {
	Name      string     `json:"name" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" example:"booking-connector"`
	ExpiresAt *time.Time `json:"expiresAt,omitzero"`
	Reach
	RateLimit int `json:"rateLimit,omitzero" minimum:"1" maximum:"1000000000" doc:"Requests a window, in place of the limit of the caller's address. Only an operator may give it."`
}

func createKey(r *request, in *newAPIKey) control.Change[callers.Minted] {
	return callers.MintKey(r.s.Hasher, access.APIKey{
		ID: access.NewID(), Grant: in.grant(r.id("id")), Name: in.Name, RateLimit: in.RateLimit, ExpiresAt: in.ExpiresAt,
	})
}
