package httpapi

import (
	"cmp"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

// Naming is what most things are created with.
type Naming struct {
	Name        string `json:"name" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" example:"Main entrance"`
	Description string `json:"description,omitzero" maxLength:"2000"`
}

// Renaming is [Naming] in a PATCH, which changes only what it gives.
type Renaming struct {
	Name        *string `json:"name,omitzero" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces"`
	Description *string `json:"description,omitzero" maxLength:"2000" doc:"An empty text removes it."`
}

func (p Renaming) apply(name, description *string) {
	set(name, p.Name)
	set(description, p.Description)
}

type tenantView struct {
	ID          access.ID `json:"id"`
	Name        string    `json:"name" example:"Acme"`
	Description *string   `json:"description"`
	CreatedAt   time.Time `json:"createdAt"`
}

func (v tenantView) location() string { return "/tenants/" + v.ID.String() }

func showTenant(t access.Tenant) tenantView {
	return tenantView{t.ID, t.Name, orNull(t.Description), t.CreatedAt}
}

type (
	newTenant   struct{ Naming }
	tenantPatch struct{ Renaming }
)

func createTenant(_ *request, in *newTenant) control.Change[access.Tenant] {
	return estate.CreateTenant(access.Tenant{ID: access.NewID(), Name: in.Name, Description: in.Description})
}

func patchTenant(r *request, in *tenantPatch) control.Change[access.Tenant] {
	return estate.EditTenant(r.id("id"), func(t *access.Tenant) { in.apply(&t.Name, &t.Description) })
}

type tenantConfirmation struct {
	Confirm string `json:"confirm" doc:"The tenant's name."`
}

func deleteTenant(r *request, in *tenantConfirmation) control.Change[control.Nothing] {
	return estate.DeleteTenant(r.id("id"), in.Confirm)
}

type zoneView struct {
	ID             access.ID `json:"id"`
	TenantID       access.ID `json:"tenantId"`
	Name           string    `json:"name" example:"Brussels office"`
	Description    *string   `json:"description"`
	ExternalSiteID *string   `json:"externalSiteId"`
	Timezone       string    `json:"timezone" doc:"The IANA zone that this site's instants are shown in." example:"Europe/Brussels"`
	CreatedAt      time.Time `json:"createdAt"`
}

func (v zoneView) location() string { return "/zones/" + v.ID.String() }

func showZone(z access.Zone) zoneView {
	return zoneView{z.ID, z.Tenant, z.Name, orNull(z.Description), orNull(z.ExternalSiteID), z.Timezone, z.CreatedAt}
}

type zoneQuery struct {
	TenantID       access.ID `json:"tenantId,omitzero"`
	ExternalSiteID string    `json:"externalSiteId,omitzero" minLength:"1"`
	Paging
}

func listZones(r *request, q *zoneQuery) (pageView[zoneView], error) {
	return list(r, persistence.Zones, q.Paging, showZone, persistence.WithSiteID(q.ExternalSiteID), persistence.InTenant(q.TenantID))
}

type newZone struct {
	TenantID access.ID `json:"tenantId"`
	Naming
	ExternalSiteID string `json:"externalSiteId,omitzero" maxLength:"255" doc:"Your own id for the site."`
	Timezone       string `json:"timezone,omitzero" maxLength:"64" doc:"An IANA zone. UTC by default." example:"Europe/Brussels"`
}

func createZone(_ *request, in *newZone) control.Change[access.Zone] {
	return estate.CreateZone(access.Zone{
		ID: access.NewID(), Tenant: in.TenantID, Name: in.Name, Description: in.Description,
		ExternalSiteID: in.ExternalSiteID, Timezone: cmp.Or(in.Timezone, "UTC"),
	})
}

type zonePatch struct {
	Renaming
	ExternalSiteID *string `json:"externalSiteId,omitzero" maxLength:"255"`
	Timezone       *string `json:"timezone,omitzero" maxLength:"64" example:"Europe/Brussels"`
}

func patchZone(r *request, in *zonePatch) control.Change[access.Zone] {
	return estate.EditZone(r.id("id"), func(z *access.Zone) {
		in.apply(&z.Name, &z.Description)
		set(&z.ExternalSiteID, in.ExternalSiteID)
		set(&z.Timezone, in.Timezone)
	})
}
