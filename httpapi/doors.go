package httpapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

type doorView struct {
	ID               access.ID       `json:"id"`
	TenantID         access.ID       `json:"tenantId"`
	ZoneID           access.ID       `json:"zoneId"`
	ControllerID     access.ID       `json:"controllerId" doc:"The device that drives the door."`
	Name             string          `json:"name" example:"Main entrance"`
	Description      *string         `json:"description"`
	Mode             access.DoorMode `json:"mode" enum:"normal,unlocked,locked" doc:"What the door is set to. state.mode is what its cabinet applies."`
	StrikeSeconds    int             `json:"strikeSeconds"`
	HeldSeconds      int             `json:"heldSeconds"`
	UnlockScheduleID *access.ID      `json:"unlockScheduleId" doc:"The schedule during which mode normal is unlocked."`
	State            *doorStateView  `json:"state" doc:"As last reported. Null while the cabinet is offline."`
	CreatedAt        time.Time       `json:"createdAt"`
}

type doorStateView struct {
	DoorID    access.ID `json:"doorId"`
	Mode      string    `json:"mode" doc:"normal, unlocked (also by a schedule), locked or lockdown."`
	Contact   string    `json:"contact" enum:"open,closed"`
	Lock      string    `json:"lock" enum:"released,secured"`
	Forced    bool      `json:"forced"`
	Held      bool      `json:"held"`
	FireAlarm bool      `json:"fireAlarm" doc:"Released by a fire alarm, whatever its mode."`
}

func (v doorView) location() string { return "/doors/" + v.ID.String() }

func showDoorState(s access.DoorState) doorStateView {
	view := doorStateView{s.ID, string(s.Mode), "closed", "secured", s.Forced, s.Held, s.FireAlarm}
	if s.Open {
		view.Contact = "open"
	}
	if s.Released {
		view.Lock = "released"
	}
	return view
}

func showDoor(d access.Door) doorView {
	return doorView{d.ID, d.Tenant, d.Zone, d.Cabinet, d.Name, orNull(d.Description), d.Mode, d.StrikeSeconds, d.HeldSeconds, orNull(d.UnlockSchedule), nil, d.CreatedAt}
}

// addDoorStates completes doors from the reports of their cabinets.
func addDoorStates(ctx context.Context, src persistence.Source, scope access.Scope, doors []doorView) error {
	states, err := persistence.DoorStates(ctx, src, scope, each(doors, func(d doorView) access.ID { return d.ControllerID }))
	for i, door := range doors {
		if at := slices.IndexFunc(states[door.ControllerID], func(s access.DoorState) bool { return s.ID == door.ID }); at >= 0 {
			doors[i].State = new(showDoorState(states[door.ControllerID][at]))
		}
	}
	return err
}

func doorWithState(ctx context.Context, src persistence.Source, scope access.Scope, door access.Door) (doorView, error) {
	views := []doorView{showDoor(door)}
	err := addDoorStates(ctx, src, scope, views)
	return views[0], err
}

type doorQuery struct {
	ControllerID access.ID `json:"controllerId,omitzero"`
	Placing
}

func listDoors(r *request, q *doorQuery) (pageView[doorView], error) {
	page, err := list(r, persistence.Doors, q.Paging, showDoor, q.filters(persistence.OfCabinet(q.ControllerID))...)
	if err != nil {
		return page, err
	}
	return page, addDoorStates(r.ctx, r.s.Env.DB, r.scope, page.Items)
}

func getDoor(r *request, _ *none) (doorView, error) {
	door, err := persistence.Doors.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return doorView{}, err
	}
	return doorWithState(r.ctx, r.s.Env.DB, r.scope, door)
}

// DoorSettings are what a door can be created and changed with.
type DoorSettings struct {
	Mode          *access.DoorMode `json:"mode,omitzero" enum:"normal,unlocked,locked" doc:"normal opens for a valid right, unlocked stays released, and locked opens only for the exit button."`
	StrikeSeconds *int             `json:"strikeSeconds,omitzero" minimum:"1" maximum:"300" doc:"How long the lock is released for one passage: 5 by default."`
	HeldSeconds   *int             `json:"heldSeconds,omitzero" minimum:"1" maximum:"86400" doc:"How long the door may stay open before an alert: 30 by default."`
}

func (in DoorSettings) applyTo(d *access.Door) {
	set(&d.Mode, in.Mode)
	set(&d.StrikeSeconds, in.StrikeSeconds)
	set(&d.HeldSeconds, in.HeldSeconds)
}

type newDoor struct {
	ControllerID access.ID `json:"controllerId"`
	Naming
	DoorSettings
}

func createDoor(_ *request, in *newDoor) control.Change[access.Door] {
	door := access.NewDoor(in.ControllerID, in.Name)
	door.Description = in.Description
	in.applyTo(&door)
	return estate.CreateDoor(door)
}

type doorPatch struct {
	Renaming
	DoorSettings
}

func patchDoor(r *request, in *doorPatch) control.Change[doorView] {
	// Whoever works the doors sets their mode, and whoever installs them the rest.
	var needed []access.Permission
	if in.Mode != nil {
		needed = append(needed, access.MayOperate)
	}
	if in.Mode == nil || *in != (doorPatch{DoorSettings: DoorSettings{Mode: in.Mode}}) {
		needed = append(needed, access.MayInstall)
	}
	edit := estate.EditDoor(r.id("id"), func(d *access.Door) {
		in.apply(&d.Name, &d.Description)
		in.applyTo(d)
	})
	if in.Mode != nil {
		edit = edit.About(control.Setting("door mode", r.id("id")))
	}
	return control.Then(edit, func(ctx context.Context, tx *control.Tx, door access.Door) (doorView, error) {
		for _, permission := range needed {
			if scope, _ := tx.Caller.Scope(permission); !scope.Bounds().Reaches(tx.Subject.Place) {
				return doorView{}, lacks(permission)
			}
		}
		return doorWithState(ctx, tx.Tx, tx.Scope, door)
	})
}

type identificationDeviceView struct {
	ID            access.ID         `json:"id"`
	TenantID      access.ID         `json:"tenantId"`
	ZoneID        access.ID         `json:"zoneId"`
	DoorID        access.ID         `json:"doorId"`
	Name          string            `json:"name" example:"Entrance reader"`
	Type          string            `json:"type" example:"card"`
	Direction     *access.Direction `json:"direction" enum:"in,out"`
	AllowOverstay bool              `json:"allowOverstay"`
	CreatedAt     time.Time         `json:"createdAt"`
}

func (v identificationDeviceView) location() string {
	return "/identification-devices/" + v.ID.String()
}

func showReader(r access.Reader) identificationDeviceView {
	return identificationDeviceView{r.ID, r.Tenant, r.Zone, r.Door, r.Name, r.Type, orNull(r.Direction), r.Overstay, r.CreatedAt}
}

type readerQuery struct {
	DoorID access.ID `json:"doorId,omitzero"`
	Placing
}

func listReaders(r *request, q *readerQuery) (pageView[identificationDeviceView], error) {
	return list(r, persistence.Readers, q.Paging, showReader, q.filters(persistence.OfDoor(q.DoorID))...)
}

// ReaderSettings are what a reader can be created and changed with.
type ReaderSettings struct {
	Direction     *access.Direction `json:"direction,omitzero" enum:"none,in,out" doc:"Whether it leads into or out of the zone: none by default."`
	AllowOverstay *bool             `json:"allowOverstay,omitzero" doc:"Whether an exit reader lets out a right that has ended or is outside its schedule."`
}

func (in ReaderSettings) applyTo(reader *access.Reader) {
	if set(&reader.Direction, in.Direction); reader.Direction == "none" {
		reader.Direction = ""
	}
	set(&reader.Overstay, in.AllowOverstay)
}

type newIdentificationDevice struct {
	DoorID access.ID `json:"doorId"`
	Name   string    `json:"name" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" example:"Entrance reader"`
	Type   string    `json:"type,omitzero" maxLength:"64" doc:"A label for people, such as card, keypad or camera: card by default."`
	ReaderSettings
}

func createReader(_ *request, in *newIdentificationDevice) control.Change[access.Reader] {
	reader := access.Reader{ID: access.NewID(), Door: in.DoorID, Name: in.Name, Type: cmp.Or(in.Type, "card")}
	in.applyTo(&reader)
	return estate.CreateReader(reader)
}

type identificationDevicePatch struct {
	Name *string `json:"name,omitzero" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces"`
	Type *string `json:"type,omitzero" minLength:"1" maxLength:"64"`
	ReaderSettings
}

func patchReader(r *request, in *identificationDevicePatch) control.Change[access.Reader] {
	return estate.EditReader(r.id("id"), func(reader *access.Reader) {
		set(&reader.Name, in.Name)
		set(&reader.Type, in.Type)
		in.applyTo(reader)
	})
}

type doorGroupView struct {
	ID          access.ID   `json:"id"`
	TenantID    access.ID   `json:"tenantId"`
	ZoneID      access.ID   `json:"zoneId"`
	Name        string      `json:"name" example:"Ground floor"`
	Description *string     `json:"description"`
	DoorIDs     []access.ID `json:"doorIds"`
	CreatedAt   time.Time   `json:"createdAt"`
}

func (v doorGroupView) location() string { return "/door-groups/" + v.ID.String() }

func showDoorGroup(g access.DoorGroup) doorGroupView {
	return doorGroupView{g.ID, g.Tenant, g.Zone, g.Name, orNull(g.Description), g.Doors, g.CreatedAt}
}

func listDoorGroups(r *request, q *Placing) (pageView[doorGroupView], error) {
	return list(r, persistence.DoorGroups, q.Paging, showDoorGroup, q.filters()...)
}

type newDoorGroup struct {
	ZoneID access.ID `json:"zoneId"`
	Naming
	DoorIDs []access.ID `json:"doorIds,omitzero" maxItems:"2000" doc:"Doors of the zone. A group with none opens nothing."`
}

func createDoorGroup(_ *request, in *newDoorGroup) control.Change[access.DoorGroup] {
	return estate.CreateDoorGroup(access.DoorGroup{ID: access.NewID(), Zone: in.ZoneID, Name: in.Name, Description: in.Description, Doors: in.DoorIDs})
}

type doorGroupPatch struct {
	Renaming
	DoorIDs *[]access.ID `json:"doorIds,omitzero" maxItems:"2000" doc:"Replaces the group's doors."`
}

func patchDoorGroup(r *request, in *doorGroupPatch) control.Change[access.DoorGroup] {
	return estate.EditDoorGroup(r.id("id"), func(g *access.DoorGroup) {
		in.apply(&g.Name, &g.Description)
		set(&g.Doors, in.DoorIDs)
	})
}
