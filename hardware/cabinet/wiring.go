package cabinet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"wardn/access"
	"wardn/hardware/door"
	"wardn/hardware/store"
	"wardn/transport/wire"
)

// Peripherals is the drivers of a board that is wired as the server says.
type Peripherals interface {
	// Rewire puts a wiring in force.
	Rewire(access.Wiring, door.Inputs)
	// Stop stops every driver, and tells the doors nothing.
	Stop()
	// Fault says which part of it does not work, or is empty.
	Fault() string
}

// ParseWiring reads and checks a wiring record, where nothing means no wiring.
// A setting of a later release is an error, since ignoring it could be unsafe.
func ParseWiring(record []byte) (w access.Wiring, err error) {
	if len(record) == 0 {
		return w, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(record))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&w); err != nil {
		return access.Wiring{}, fmt.Errorf("read the wiring: %w", err)
	}
	// Whose doors and readers these are is the server's to check.
	var readers []access.ID
	for _, r := range w.Readers {
		readers = append(readers, r.ReaderID)
	}
	if err := w.Check(wiredDoors(w), readers); err != nil {
		return access.Wiring{}, err
	}
	return w, nil
}

func wiredDoors(w access.Wiring) (doors []access.ID) {
	for _, d := range w.Doors {
		doors = append(doors, d.DoorID)
	}
	for _, alarm := range w.FireAlarms {
		doors = append(doors, alarm.DoorIDs...)
	}
	return doors
}

// wiring is the record in force. It belongs to whoever calls reload.
type wiring struct {
	access.Wiring
	record  []byte
	applied bool
}

// restoreWiring takes the last wiring that was in force, which stays so unless
// zone state has a better one.
func (c *Cabinet) restoreWiring() {
	record, err := c.store.Wiring()
	if err == nil {
		c.wiring.Wiring, err = ParseWiring(record)
	}
	if err != nil {
		c.log.Error("saved wiring not read", "err", err)
		return
	}
	c.wiring.record = record
}

// reload brings the doors and drivers into line with zone state.
func (c *Cabinet) reload() {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	err := errors.Join(c.takeWiring(), c.Doors.Reload(wiredDoors(c.wiring.Wiring)...))
	if err != nil {
		c.log.Error("doors not reloaded", "err", err)
	}
	if p := c.cfg.Board.Peripherals; p != nil && !c.wiring.applied {
		p.Rewire(c.wiring.Wiring, c.Doors)
		c.wiring.applied = true
	}
}

func (c *Cabinet) takeWiring() error {
	var record []byte
	id := c.Link.Identity().Cabinet
	err := c.store.Zone.Read(func(zone store.View) { record = bytes.Clone(zone.Get(wire.KindWiring, id[:])) })
	if err != nil || c.store.Zone.State().Epoch == 0 {
		return err
	}
	if bytes.Equal(record, c.wiring.record) {
		c.setWiringRefusal("")
		return nil
	}
	w, err := ParseWiring(record)
	if err != nil {
		c.setWiringRefusal(fmt.Sprintf("The wiring was refused, and the one before stays in force: %.500s.", err))
		return nil
	}
	c.setWiringRefusal("")
	c.wiring = wiring{Wiring: w, record: record}
	return c.store.SaveWiring(record)
}

func (c *Cabinet) setWiringRefusal(sentence string) {
	if before := c.wiringRefusal.Swap(&sentence); before == nil || *before != sentence {
		c.Link.StatusChanged()
	}
}

func (c *Cabinet) wiringFault() (sentences string) {
	if refusal := c.wiringRefusal.Load(); refusal != nil {
		sentences = *refusal
	}
	if p := c.cfg.Board.Peripherals; p != nil {
		sentences += " " + p.Fault()
	}
	return strings.ToValidUTF8(strings.TrimSpace(sentences), "?")
}
