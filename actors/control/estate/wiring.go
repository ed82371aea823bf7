package estate

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// StoredWiring returns a cabinet's wiring, with its secrets. It is kept only in
// the zone's state, as the cabinet gets it.
func StoredWiring(ctx context.Context, src persistence.Source, zone, cabinet access.ID) (wiring access.Wiring, err error) {
	text, err := persistence.RecordValue(ctx, src, zone, wire.KindWiring, cabinet[:])
	if text != nil {
		err = json.Unmarshal(text, &wiring)
	}
	return wiring, err
}

// SetWiring replaces a cabinet's wiring, if its board could apply it.
func SetWiring(id access.ID, wanted access.Wiring) control.Change[access.Wiring] {
	return control.On(persistence.Cabinets, id, func(ctx context.Context, tx *control.Tx, cabinet access.Cabinet) (access.Wiring, error) {
		return rewire(ctx, tx, cabinet.Zone, id, func(stored access.Wiring, doors, readers []access.ID) (access.Wiring, error) {
			wiring := wanted.KeepingSecretsOf(stored)
			return wiring, cmp.Or(checkParts(wiring, doors, readers), wiring.Check(doors, readers))
		})
	})
}

// checkParts answers for a door or reader of any other cabinet as for one that does not exist.
func checkParts(wiring access.Wiring, doors, readers []access.ID) error {
	for _, reader := range wiring.Readers {
		if !slices.Contains(readers, reader.ReaderID) {
			return access.NewFault(access.FaultNotFound, "not_found", "no identification device %s at this device's doors", reader.ReaderID)
		}
	}
	var named []access.ID
	for _, door := range wiring.Doors {
		named = append(named, door.DoorID)
	}
	for _, alarm := range wiring.FireAlarms {
		named = append(named, alarm.DoorIDs...)
	}
	for _, door := range named {
		if !slices.Contains(doors, door) {
			return access.NewFault(access.FaultNotFound, "not_found", "no door %s on this device", door)
		}
	}
	return nil
}

// trimWiring takes what has just been deleted out of a cabinet's wiring.
func trimWiring(ctx context.Context, tx *control.Tx, zone, cabinet access.ID) error {
	_, err := rewire(ctx, tx, zone, cabinet, func(stored access.Wiring, doors, readers []access.ID) (access.Wiring, error) {
		return stored.Only(doors, readers), nil
	})
	return err
}

func rewire(ctx context.Context, tx *control.Tx, zone, cabinet access.ID, edit func(stored access.Wiring, doors, readers []access.ID) (access.Wiring, error)) (access.Wiring, error) {
	stored, err := StoredWiring(ctx, tx.Tx, zone, cabinet)
	if err != nil {
		return stored, err
	}
	doors, err := persistence.Doors.IDs(ctx, tx.Tx, tx.Scope, persistence.OfCabinet(cabinet))
	if err != nil {
		return stored, err
	}
	readers, err := persistence.Readers.IDs(ctx, tx.Tx, tx.Scope, persistence.OfDoors(doors))
	if err != nil {
		return stored, err
	}
	wiring, err := edit(stored, doors, readers)
	if err != nil || reflect.DeepEqual(wiring, stored) {
		return wiring, err
	}
	var text []byte
	if len(wiring.Readers)+len(wiring.Doors)+len(wiring.FireAlarms) > 0 {
		text, err = json.Marshal(wiring)
	}
	if err != nil {
		return wiring, fmt.Errorf("encode the wiring: %w", err)
	}
	tx.PutRecords([]access.Record{control.NewRecord(zone, wire.KindWiring, cabinet[:], text)})
	if wiring.BadgeFormats() == stored.BadgeFormats() {
		return wiring, nil
	}
	return wiring, PublishBadgeFormats(ctx, tx, zone)
}

// PublishBadgeFormats tells a zone's cabinets which formats its readers have
// between them. These decide how a badge that has several readings is read.
func PublishBadgeFormats(ctx context.Context, tx *control.Tx, zone access.ID) error {
	view := persistence.ViewZone(ctx, tx.Tx, zone)
	var formats access.BadgeFormats
	var unreadable error
	view.Scan(wire.KindWiring, []byte{}, func(_, text []byte) {
		var wiring access.Wiring
		unreadable = cmp.Or(unreadable, json.Unmarshal(text, &wiring))
		formats |= wiring.BadgeFormats()
	})
	published := zonestate.BadgeFormats(view)
	if err := cmp.Or(view.Err, unreadable); err != nil {
		return fmt.Errorf("read the zone's wiring: %w", err)
	}
	if formats == published {
		return nil
	}
	var value []byte
	if formats != 0 {
		value = []byte{byte(formats)}
	}
	tx.PutRecords([]access.Record{control.NewRecord(zone, wire.KindBadgeFormats, access.None[:], value)})
	return nil
}
