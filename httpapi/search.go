package httpapi

import (
	"strings"

	"wardn/access"
	"wardn/persistence"
)

const (
	// searchLimit is how many of each kind a search gives. Whoever wants another types more.
	searchLimit = 10
	// maxNames ids fit in a request line, beside a token.
	maxNames = 200
)

func searchRoutes() []*route {
	return group("Search",
		read("/search search", "Find people, credentials, bookings and places", search).
			about("It gives up to 10 of each kind. A name matches if each word of `q` begins one of its words, without case or accents, "+
				"and with letters such as ø, ł and ß spelled o, l and ss. "+
				"A right matches by the beginning of its externalId, or by the whole value of a credential, without case, spaces, hyphens and dots. A PIN never matches."),
		read("/names getNames", "Name many ids at once", getNames).
			about("For showing a page of activity. An id that does not exist or is out of reach is left out; a deleted door or zone keeps its name."),
	)
}

type nameView struct {
	Kind     string     `json:"kind" enum:"user,door,device,zone,tenant,identificationDevice,doorGroup,schedule"`
	ID       access.ID  `json:"id"`
	TenantID access.ID  `json:"tenantId"`
	ZoneID   *access.ID `json:"zoneId"`
	Name     *string    `json:"name" doc:"A user's is their fullName, email or externalSubjectId, if they have any."`
}

func showName(n persistence.Name) nameView {
	return nameView{n.Kind, n.ID, n.Tenant, orNull(n.Zone), orNull(n.Name)}
}

type searchQuery struct {
	Text     string    `json:"q" minLength:"2" maxLength:"1024" example:"STAFF-0001"`
	TenantID access.ID `json:"tenantId,omitzero"`
}

type searchResultView struct {
	Names        []nameView        `json:"names" doc:"Users, doors, devices, zones and tenants."`
	AccessRights []accessRightView `json:"accessRights" doc:"Without their delivery. One that is revoked or superseded is found too."`
}

func search(r *request, q *searchQuery) (view searchResultView, err error) {
	text := strings.TrimSpace(q.Text)
	if text == "" {
		return view, access.Invalid("q", "has only spaces")
	}
	names, err := persistence.SearchNames(r.ctx, r.s.Env.DB, r.scope, q.TenantID, text, searchLimit)
	if err != nil {
		return view, err
	}
	rights, err := persistence.SearchRights(r.ctx, r.s.Env.DB, r.scope, q.TenantID, text, searchLimit)
	return searchResultView{each(names, showName), each(rights, showRight)}, err
}

type namesQuery struct {
	IDs string `json:"ids" minLength:"1" doc:"Up to 200 ids, with commas between them." example:"0d000000-0000-4000-8000-000000000001"`
}

type namesView struct {
	Names []nameView `json:"names"`
}

func getNames(r *request, q *namesQuery) (namesView, error) {
	var ids []access.ID
	for text := range strings.SplitSeq(q.IDs, ",") {
		id, ok := parseID(text)
		if ids = append(ids, id); !ok || len(ids) > maxNames {
			return namesView{}, access.Invalid("ids", "must be at most %d UUIDs, with commas between them", maxNames)
		}
	}
	names, err := persistence.Names(r.ctx, r.s.Env.DB, r.scope, ids)
	return namesView{each(names, showName)}, err
}
