package fleet

import (
	"context"
	"net/url"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Attached returns a change that starts from a row that belongs to a cabinet.
func Attached[T, R any](table *persistence.Table[T], cabinet, id access.ID, apply func(context.Context, *control.Tx, T) (R, error)) control.Change[R] {
	return control.On(persistence.Cabinets, cabinet, func(ctx context.Context, tx *control.Tx, _ access.Cabinet) (result R, err error) {
		row, err := table.Get(ctx, tx.Tx, tx.Scope, id, persistence.OfCabinet(cabinet))
		if err != nil {
			return result, err
		}
		tx.Subject.ID = id
		return apply(ctx, tx, row)
	})
}

// AddLink attaches a web page to a cabinet.
func AddLink(link access.Link) control.Change[access.Link] {
	return control.On(persistence.Cabinets, link.Cabinet, func(_ context.Context, tx *control.Tx, cabinet access.Cabinet) (access.Link, error) {
		if err := checkLink(link); err != nil {
			return link, err
		}
		link.Tenant, link.Zone, link.CreatedAt = cabinet.Tenant, cabinet.Zone, tx.Now
		return control.Insert(tx, persistence.Links, link), nil
	})
}

// EditLink changes a link's label or address.
func EditLink(cabinet, id access.ID, edit func(*access.Link)) control.Change[access.Link] {
	return Attached(persistence.Links, cabinet, id, func(_ context.Context, tx *control.Tx, link access.Link) (access.Link, error) {
		edit(&link)
		if err := checkLink(link); err != nil {
			return link, err
		}
		persistence.Links.Update(tx.Tx, link)
		return link, nil
	})
}

// DeleteLink removes a link.
func DeleteLink(cabinet, id access.ID) control.Change[control.Nothing] {
	return Attached(persistence.Links, cabinet, id, func(_ context.Context, tx *control.Tx, _ access.Link) (control.Nothing, error) {
		persistence.Links.Delete(tx.Tx, id)
		return control.Nothing{}, nil
	})
}

// EditDocument changes a document's title or file name.
func EditDocument(cabinet, id access.ID, edit func(*access.Document)) control.Change[access.Document] {
	return Attached(persistence.Documents, cabinet, id, func(_ context.Context, tx *control.Tx, document access.Document) (access.Document, error) {
		edit(&document)
		persistence.Documents.Update(tx.Tx, document)
		return document, nil
	})
}

// checkLink refuses what could run when an operator clicks it, and a password,
// which the audit trail would keep for ever.
func checkLink(link access.Link) error {
	address, err := url.Parse(link.URL)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return access.Invalid("url", "must be an http or https URL")
	case address.User != nil:
		return access.Invalid("url", "may not hold a user name or password")
	}
	return nil
}
