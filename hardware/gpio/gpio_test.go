package gpio

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"wardn/hardware/card/driver/drivertest"
)

// chip stands in for the kernel, with one line.
type chip struct {
	mu     sync.Mutex
	absent bool
	held   bool
	value  int
	levels []int // every level that the line was driven to
	edge   func()
}

func (c *chip) do(change func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.absent {
		return errors.New("no such device")
	}
	change()
	return nil
}

func (c *chip) plug(in bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.absent = !in
}

func (c *chip) Value() (value int, err error) {
	err = c.do(func() { value = c.value })
	return value, err
}

func (c *chip) SetValue(value int) error {
	return c.do(func() { c.held, c.levels = true, slices.Compact(append(c.levels, value)) })
}

func (c *chip) Close() error { return c.do(func() { c.held = false }) }

// move sets an input's level, and lets time pass.
func (c *chip) move(value int, then time.Duration) {
	_ = c.do(func() { c.value = value; c.edge() })
	time.Sleep(then)
	synctest.Wait()
}

func runRelay(t *testing.T, c *chip, active Level, atClose Coil) (*Relay, *drivertest.Door, func()) {
	d := drivertest.NewDoor("")
	r, err := NewRelay(RelayConfig{Line: Line{"chip", 4, active}, AtClose: atClose, Health: d.Health()})
	if err != nil {
		t.Fatal(err)
	}
	r.claim = func(value int) (pin, error) { return c, c.SetValue(value) }
	return r, d, drivertest.Run(t, r.Run)
}

func TestRelayLevels(t *testing.T) {
	for _, tc := range []struct {
		active  Level
		atClose Coil
		want    []int
	}{
		{High, Deenergised, []int{0, 1, 0}},
		{Low, Deenergised, []int{1, 0, 1}},
		{High, Energised, []int{1, 0, 1}},
		{Low, Energised, []int{0, 1, 0}},
	} {
		c := &chip{}
		r, d, stop := runRelay(t, c, tc.active, tc.atClose)
		drivertest.Want(t, d.Responding, true)
		if err := r.Set(tc.atClose != Energised); err != nil {
			t.Fatal(err)
		}
		stop()
		if !slices.Equal(c.levels, tc.want) || c.held || r.Set(true) == nil {
			t.Errorf("%+v: levels %v, still held: %v", tc, c.levels, c.held)
		}
	}
}

func TestARelayThatReturnsTakesOnlyItsLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &chip{}
		r, d, stop := runRelay(t, c, High, Deenergised)
		drivertest.Want(t, d.Responding, true)
		c.plug(false)
		drivertest.Want(t, d.Responding, false)
		time.Sleep(time.Minute)
		if r.Set(true) == nil || r.Set(false) == nil {
			t.Error("an absent relay was switched")
		}
		c.plug(true)
		drivertest.Want(t, d.Responding, true)
		stop()
		if !slices.Equal(c.levels, []int{0}) {
			t.Errorf("levels %v", c.levels)
		}
	})
}

func TestInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, d, changes := &chip{}, drivertest.NewDoor(""), make(chan bool, 16)
		in, err := NewInput(InputConfig{Line: Line{"chip", 4, Low}, Changed: func(on bool) { changes <- on }, Health: d.Health()})
		if err != nil {
			t.Fatal(err)
		}
		in.claim = func(edge func()) (pin, error) { return c, c.do(func() { c.edge = edge }) }
		drivertest.Run(t, in.Run)
		drivertest.Want(t, changes, true) // It was on from the start.

		for i := range 400 {
			c.move(i%2, 19*time.Millisecond)
		}
		if len(changes) > 0 {
			t.Fatal("a bounce counted")
		}
		d.WantFault(t, "does not settle")
		c.move(1, 20*time.Millisecond)
		if len(changes) != 1 || <-changes {
			t.Fatal("the change did not count after the debounce time")
		}

		_ = c.do(func() { c.value = 0 }) // Its edge is missed.
		drivertest.Want(t, changes, true)

		drivertest.Want(t, d.Responding, true)
		c.plug(false)
		drivertest.Want(t, d.Responding, false)
		c.plug(true)
		drivertest.Want(t, d.Responding, true)
		c.move(1, 0)
		drivertest.Want(t, changes, false)
	})
}

func TestAMissingChipIsAFault(t *testing.T) {
	d := drivertest.NewDoor("")
	r, err := NewRelay(RelayConfig{Line: Line{filepath.Join(t.TempDir(), "chip"), 4, High}, AtClose: Deenergised, Health: d.Health()})
	if err != nil {
		t.Fatal(err)
	}
	drivertest.Run(t, r.Run)
	drivertest.Want(t, d.Responding, false)
	d.WantFault(t, "cannot be claimed")
}

func TestNoLevelIsAssumed(t *testing.T) {
	for want, err := range map[string]error{
		"active level":   InputConfig{Line: Line{Chip: "chip"}}.Check(),
		"state at close": RelayConfig{Line: Line{"chip", 0, High}}.Check(),
		"pull":           InputConfig{Line: Line{"chip", 0, High}, Pull: "sideways"}.Check(),
		"no chip":        Line{Active: High}.Check(),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
