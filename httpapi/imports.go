package httpapi

import (
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"wardn/access"
	"wardn/access/sheet"
	"wardn/actors/control"
	"wardn/actors/control/batches"
	"wardn/actors/control/imports"
	"wardn/persistence"
)

type importQuery struct {
	ZoneID        access.ID       `json:"zoneId"`
	Preview       bool            `json:"preview,omitzero" doc:"Works out each row's fate, and changes nothing."`
	Confirm       bool            `json:"confirm,omitzero" doc:"Lets through the rows that failed for a doubt: those that replace a right with other doors or columns, add a person who resembles a known one, or give a card that was held or revoked."`
	SharedEmails  bool            `json:"sharedEmails,omitzero" doc:"A row with a new id is a new person, even if another user has its email."`
	ValidTo       time.Time       `json:"validTo,omitzero" doc:"The end of the rights whose rows give none. Without it such a row fails."`
	DateOrder     sheet.DateOrder `json:"dateOrder,omitzero" enum:"dayFirst,monthFirst" doc:"How to read 03/04/2027. By default the file's other dates must settle it."`
	Encoding      string          `json:"encoding,omitzero" maxLength:"40" doc:"That of a file with no byte-order mark, such as windows-1252. UTF-8 by default."`
	Sheet         string          `json:"sheet,omitzero" maxLength:"200" doc:"The sheet of a workbook to read. By default it is the one visible sheet that has a header."`
	IgnoreColumns string          `json:"ignoreColumns,omitzero" maxLength:"2000" doc:"Headings to pass over, with commas between them. Any other column that is not known is refused."`
}

func importFile(r *request, q *importQuery) control.Change[access.Batch] {
	items, err := r.importedItems(q)
	if err != nil {
		return control.Refuse[access.Batch](err)
	}
	return batches.Start(batches.Order{Zone: q.ZoneID, DryRun: q.Preview, Action: "import", FromFile: true, ArrivedAt: r.http.Time(), Items: items})
}

func (r *request) importedItems(q *importQuery) ([]batches.Item, error) {
	zone, err := persistence.Zones.Get(r.ctx, r.s.Env.DB, r.scope, q.ZoneID)
	if err != nil {
		return nil, err
	}
	rows, err := r.readSheet(q)
	if err != nil {
		return nil, err
	}
	return imports.Items(r.ctx, r.s.Env, r.scope, zone, rows, imports.Options{Confirmed: q.Confirm, SharedEmails: q.SharedEmails})
}

func (r *request) readSheet(q *importQuery) (_ []sheet.Row, err error) {
	options := sheet.Options{Sheet: q.Sheet, Order: q.DateOrder, Ignore: strings.Split(q.IgnoreColumns, ","), ValidTo: q.ValidTo}
	if q.Encoding != "" {
		if options.Encoding, err = htmlindex.Get(q.Encoding); err != nil {
			return nil, access.Invalid("encoding", "is not the name of an encoding, such as utf-8, windows-1252 or utf-16le")
		}
	}
	file, err := r.uploaded()
	if err != nil {
		return nil, err
	}
	site, err := r.site(q.ZoneID)
	if err != nil {
		return nil, err
	}
	return sheet.Read(file, site, options)
}

func (r *request) site(id access.ID) (site sheet.Site, err error) {
	env := r.s.Env
	site = sheet.Site{Zone: id}
	if site.Location, err = r.locationOf(id); err != nil {
		return site, err
	}
	groups, err := persistence.DoorGroups.All(r.ctx, env.DB, r.scope, persistence.InZone(id))
	if err != nil {
		return site, err
	}
	schedules, err := persistence.Schedules.All(r.ctx, env.DB, r.scope, persistence.InZone(id))
	site.DoorGroups = each(groups, func(g access.DoorGroup) sheet.Named { return sheet.Named{ID: g.ID, Name: g.Name} })
	site.Schedules = each(schedules, func(s access.Schedule) sheet.Named { return sheet.Named{ID: s.ID, Name: s.Name} })
	return site, err
}
