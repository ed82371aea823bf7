package httpapi

import (
	"context"
	"sync"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Simulator runs the demo's cabinets. The package that does so imports this one.
type Simulator interface {
	// Cabinet returns a cabinet's simulation, starting one if it has no board.
	Cabinet(ctx context.Context, id access.ID) (SimulatedCabinet, error)
	// Ready reports whether the demo's data is loaded and its cabinets have started.
	Ready() bool
}

// SimulatedCabinet is what can be done at a simulated cabinet.
type SimulatedCabinet interface {
	Present(reader access.ID, credential access.Credential) (access.Decision, error)
	SetUplink(up bool)
	ImpairUplink(delay time.Duration, lossPercent int)
	SkewClock(seconds int64)
	PowerCut()
	PowerOn() error
	PressExit(door access.ID) error
	SetContact(door access.ID, open bool) error
	SetReaderResponding(reader access.ID, responding bool) error
}

// simulate returns the change that acts at the cabinet behind a row. The act
// cannot be undone, so it is done once however often the change is run.
func simulate[T, R any](r *request, table *persistence.Table[T], act func(SimulatedCabinet, access.ID) (R, error)) control.Change[R] {
	id, simulator := r.id("id"), r.s.Simulator
	var cabinet SimulatedCabinet
	once := sync.OnceValues(func() (R, error) { return act(cabinet, id) })
	return control.On(table, id, func(context.Context, *control.Tx, T) (R, error) { return once() }).
		Before(func(ctx context.Context, env *control.Env, scope access.Scope) error {
			row, err := table.Get(ctx, env.DB, scope, id)
			if err != nil {
				return err
			}
			driver := id
			switch row := any(row).(type) {
			case access.Door:
				driver = row.Cabinet
			case access.Reader:
				door, err := persistence.Doors.Get(ctx, env.DB, scope, row.Door)
				if driver = door.Cabinet; err != nil {
					return err
				}
			}
			cabinet, err = simulator.Cabinet(ctx, driver)
			return err
		})
}

type decisionView struct {
	Granted bool          `json:"granted"`
	Reason  access.Reason `json:"reason" example:"granted"`
}

func showDecision(d access.Decision) decisionView { return decisionView{d.Reason.Opens(), d.Reason} }

func present(r *request, in *credential) control.Change[access.Decision] {
	if err := in.domain().Check(); err != nil {
		return control.Refuse[access.Decision](err)
	}
	return simulate(r, persistence.Readers, func(c SimulatedCabinet, reader access.ID) (access.Decision, error) {
		return c.Present(reader, in.domain())
	})
}

type linkState struct {
	Up bool `json:"up"`
}

type uplinkState struct {
	Up          bool `json:"up"`
	DelayMs     int  `json:"delayMs,omitzero" minimum:"0" maximum:"30000" doc:"How long each message takes, in each direction."`
	LossPercent int  `json:"lossPercent,omitzero" minimum:"0" maximum:"100" doc:"The share of messages that is lost, in each direction."`
}

func setUplink(r *request, in *uplinkState) control.Change[none] {
	return simulate(r, persistence.Cabinets, func(c SimulatedCabinet, _ access.ID) (none, error) {
		c.ImpairUplink(time.Duration(in.DelayMs)*time.Millisecond, in.LossPercent)
		c.SetUplink(in.Up)
		return none{}, nil
	})
}

type clockState struct {
	SkewSeconds int64 `json:"skewSeconds" minimum:"-4000000000" maximum:"4000000000" doc:"How far the board's clock is ahead, or behind if negative."`
}

func setClock(r *request, in *clockState) control.Change[none] {
	return simulate(r, persistence.Cabinets, func(c SimulatedCabinet, _ access.ID) (none, error) {
		c.SkewClock(in.SkewSeconds)
		return none{}, nil
	})
}

type powerState struct {
	On bool `json:"on"`
}

func setPower(r *request, in *powerState) control.Change[none] {
	return simulate(r, persistence.Cabinets, func(c SimulatedCabinet, _ access.ID) (none, error) {
		if in.On {
			return none{}, c.PowerOn()
		}
		c.PowerCut()
		return none{}, nil
	})
}

func setReaderLink(r *request, in *linkState) control.Change[none] {
	return simulate(r, persistence.Readers, func(c SimulatedCabinet, reader access.ID) (none, error) {
		return none{}, c.SetReaderResponding(reader, in.Up)
	})
}

func pressExit(r *request, _ *none) control.Change[none] {
	return simulate(r, persistence.Doors, func(c SimulatedCabinet, door access.ID) (none, error) { return none{}, c.PressExit(door) })
}

type contactState struct {
	Open bool `json:"open"`
}

func setContact(r *request, in *contactState) control.Change[none] {
	return simulate(r, persistence.Doors, func(c SimulatedCabinet, door access.ID) (none, error) { return none{}, c.SetContact(door, in.Open) })
}
