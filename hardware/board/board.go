// Package board runs the drivers that a cabinet's wiring calls for, and joins
// them to its doors.
//
// # Guarantees
//
//   - New wiring stops and starts only the drivers whose settings it changes, so
//     the other doors notice nothing.
//   - A relay that is not driven is de-energised, which leaves its lock in the
//     state that the wiring names for a failure.
//   - A door with no relay, or whose relay is absent, still decides and records.
//   - A device that is absent is reported, and tried again for ever.
package board

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"wardn/access"
	"wardn/hardware/card/driver"
	"wardn/hardware/door"
	"wardn/hardware/gpio"
)

// maxFaults bounds the devices that [Board.Fault] names.
const maxFaults = 4

type runner interface{ Run(context.Context) }

type relay interface {
	runner
	Set(energised bool) error
}

// Board implements [door.Driver]. It is safe for concurrent use.
type Board struct {
	cameraTLS *tls.Config
	// Tests have no GPIO chip, and bring their own lines.
	newRelay func(gpio.RelayConfig) (relay, error)
	newInput func(gpio.InputConfig) (runner, error)

	// rewiring guards running, and alarming keeps fire alarms in order. The door
	// logic is called under these, and never under mu.
	rewiring, alarming sync.Mutex
	running            map[string]*running

	mu                         sync.Mutex
	locks                      map[access.ID]lock
	released, open, responding map[access.ID]bool
	alarms                     []access.WiringFireAlarm
	burning                    map[pin]bool
	// faults says what is wrong with the parts that are not readers, by their names.
	faults map[string]string
}

type lock struct {
	relay         relay
	failsReleased bool
}

// set leaves an error to the relay, which reports it and catches up by itself.
func (l lock) set(released bool) { _ = l.relay.Set(released != l.failsReleased) }

// part is one driver. Parts with the same name and settings are the same.
type part struct {
	name     string
	settings any
	build    func(name string) (runner, error)
	// forget removes what the part has told, under mu, once it has stopped.
	forget func()
}

type running struct {
	part
	stop context.CancelFunc
	done chan struct{}
}

// New returns a board with nothing attached. With cameraTLS, cameras post over HTTPS.
func New(cameraTLS *tls.Config) *Board {
	return &Board{
		cameraTLS: cameraTLS,
		newRelay:  func(c gpio.RelayConfig) (relay, error) { return gpio.NewRelay(c) },
		newInput:  func(c gpio.InputConfig) (runner, error) { return gpio.NewInput(c) },
		running:   map[string]*running{}, locks: map[access.ID]lock{}, burning: map[pin]bool{}, faults: map[string]string{},
		released: map[access.ID]bool{}, open: map[access.ID]bool{}, responding: map[access.ID]bool{},
	}
}

// Rewire makes the drivers those of w, which has passed its check. Every call
// must give the same inputs.
func (b *Board) Rewire(w access.Wiring, inputs door.Inputs) {
	b.rewiring.Lock()
	defer b.rewiring.Unlock()
	wanted := map[string]part{}
	for _, p := range slices.Concat(b.doorParts(w, inputs), b.readerParts(w, inputs)) {
		settings, _ := json.Marshal(p.settings)
		wanted[p.name+string(settings)] = p
	}

	// The old ones go first, since the new may need their ports and lines.
	b.stopAllBut(wanted)
	b.tellFire(inputs, func() {
		b.alarms = w.FireAlarms
		// An alarm whose line stays wired stands until that line is read again.
		maps.DeleteFunc(b.burning, func(line pin, _ bool) bool {
			return !slices.ContainsFunc(b.alarms, func(a access.WiringFireAlarm) bool { return pinOf(a.Input) == line })
		})
	})
	for key, p := range wanted {
		if b.running[key] == nil {
			b.running[key] = b.start(p)
		}
	}
	inputs.DriverChanged()
}

// Stop stops every driver, and returns once their devices are free.
func (b *Board) Stop() {
	b.rewiring.Lock()
	defer b.rewiring.Unlock()
	b.stopAllBut(nil)
}

func (b *Board) stopAllBut(wanted map[string]part) {
	var stopping []*running
	for key, r := range b.running {
		if _, stays := wanted[key]; !stays {
			r.stop()
			stopping = append(stopping, r)
			delete(b.running, key)
		}
	}
	for _, r := range stopping {
		<-r.done
		b.locked(func() {
			delete(b.faults, r.name)
			r.forget()
		})
	}
}

func (b *Board) start(p part) *running {
	ctx, stop := context.WithCancel(context.Background())
	r := &running{p, stop, make(chan struct{})}
	device, err := p.build(p.name)
	if err != nil {
		b.locked(func() { b.faults[p.name] = err.Error() + "." })
		close(r.done)
		return r
	}
	go func() {
		defer close(r.done)
		device.Run(ctx)
	}()
	return r
}

func (b *Board) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

// SetLock implements [door.Driver].
func (b *Board) SetLock(door access.ID, released bool) {
	b.locked(func() {
		b.released[door] = released
		if l, wired := b.locks[door]; wired {
			l.set(released)
		}
	})
}

// IsOpen implements [door.Driver].
func (b *Board) IsOpen(door access.ID) (open bool) {
	b.locked(func() { open = b.open[door] })
	return open
}

// Responds implements [door.Driver]. A reader that is not wired does not.
func (b *Board) Responds(reader access.ID) (responds bool) {
	b.locked(func() { responds = b.responding[reader] })
	return responds
}

// Fault names the relays and inputs that do not work, or is empty.
func (b *Board) Fault() string {
	var sentences []string
	b.locked(func() {
		for _, name := range slices.Sorted(maps.Keys(b.faults)) {
			sentences = append(sentences, name+": "+b.faults[name])
		}
	})
	if more := len(sentences) - maxFaults; more > 0 {
		sentences = append(sentences[:maxFaults], fmt.Sprintf("And %d more.", more))
	}
	return strings.Join(sentences, " ")
}

// lineHealth is for a relay or an input, whose absence is a fault of the wiring.
func (b *Board) lineHealth(name string, id access.ID, inputs door.Inputs) driver.Health {
	return driver.Health{
		Responding: func(up bool) {
			b.locked(func() {
				if b.faults[name] = "It is not available."; up {
					delete(b.faults, name)
				}
			})
			inputs.DriverChanged()
		},
		Fault: func(sentence string) {
			b.locked(func() {
				if _, down := b.faults[name]; down {
					b.faults[name] = sentence
				}
			})
			inputs.DriverChanged()
			inputs.Note(id, access.None, name+": "+sentence)
		},
	}
}
