package board

import (
	"fmt"
	"time"

	"wardn/access"
	"wardn/hardware/door"
	"wardn/hardware/gpio"
)

// pin names a GPIO line.
type pin struct {
	chip string
	line int
}

func pinOf(in access.WiringInput) pin { return pin{in.Chip, in.Line} }

// doorParts ignores the errors of the door logic: wiring may name a door that
// zone state has not brought yet, or has taken away.
func (b *Board) doorParts(w access.Wiring, inputs door.Inputs) (parts []part) {
	for _, d := range w.Doors {
		id := d.DoorID
		if d.Relay != nil {
			parts = append(parts, b.relayPart(id, *d.Relay, inputs))
		}
		if d.Contact != nil {
			parts = append(parts, b.contactPart(id, *d.Contact, inputs))
		} else if b.IsOpen(id) {
			_ = inputs.AdoptContact(id, false)
		}
		if d.ExitButton != nil {
			parts = append(parts, b.inputPart("The exit button of door "+id.String(), id, *d.ExitButton, inputs, func(pressed bool) {
				if pressed {
					_ = inputs.PressExit(id)
				}
			}))
		}
	}
	for _, alarm := range w.FireAlarms {
		line := pinOf(alarm.Input)
		name := fmt.Sprintf("The fire-alarm input on line %d of %s", line.line, line.chip)
		parts = append(parts, b.inputPart(name, access.None, alarm.Input, inputs, func(on bool) {
			b.tellFire(inputs, func() { b.burning[line] = on })
		}))
	}
	return parts
}

func (b *Board) relayPart(id access.ID, r access.WiringRelay, inputs door.Inputs) part {
	return part{
		name: "The relay of door " + id.String(), settings: r, forget: func() { delete(b.locks, id) },
		build: func(name string) (runner, error) {
			relay, err := b.newRelay(gpio.RelayConfig{
				Line:    gpio.Line{Chip: r.Chip, Offset: r.Line, Active: gpio.Level(r.Active)},
				AtClose: gpio.Deenergised, Health: b.lineHealth(name, id, inputs),
			})
			if err != nil {
				return nil, err
			}
			b.locked(func() {
				b.locks[id] = lock{relay, r.OnFailure == access.FailReleased}
				b.locks[id].set(b.released[id])
			})
			return relay, nil
		},
	}
}

func (b *Board) contactPart(id access.ID, in access.WiringInput, inputs door.Inputs) part {
	tell := inputs.AdoptContact
	p := b.inputPart("The contact of door "+id.String(), id, in, inputs, func(open bool) {
		b.locked(func() { b.open[id] = open })
		_ = tell(id, open)
		tell = inputs.SetContact
	})
	p.forget = func() { delete(b.open, id) }
	return p
}

func (b *Board) inputPart(name string, id access.ID, in access.WiringInput, inputs door.Inputs, changed func(active bool)) part {
	return part{name: name, settings: in, forget: func() {}, build: func(name string) (runner, error) {
		return b.newInput(gpio.InputConfig{
			Line: gpio.Line{Chip: in.Chip, Offset: in.Line, Active: gpio.Level(in.Active)},
			Pull: gpio.Pull(in.Pull), Debounce: time.Duration(in.DebounceMillis) * time.Millisecond,
			Changed: changed, Health: b.lineHealth(name, id, inputs),
		})
	}}
}

// tellFire makes a change under mu, and then tells which doors are under an alarm.
func (b *Board) tellFire(inputs door.Inputs, change func()) {
	b.alarming.Lock()
	defer b.alarming.Unlock()
	var doors []access.ID
	b.locked(func() {
		change()
		for _, alarm := range b.alarms {
			if b.burning[pinOf(alarm.Input)] {
				doors = append(doors, alarm.DoorIDs...)
			}
		}
	})
	inputs.SetFireAlarm(doors)
}
