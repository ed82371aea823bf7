package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"wardn/access"
	"wardn/hardware/board"
	"wardn/hardware/cabinet"
	"wardn/hardware/osdp"
)

type scanCommand struct {
	Port    string        `arg:"" help:"The serial port, such as /dev/ttyUSB0."`
	Baud    []int         `default:"9600" help:"Speeds to try, separated by commas."`
	Timeout time.Duration `default:"200ms" help:"Wait at each of the 127 addresses."`
}

func (s *scanCommand) Run(ctx context.Context, opts *options) error {
	// A port's exclusive hold does not keep root out.
	if report, _ := opts.inspect(); report.Live != nil {
		return errRunning
	}
	found := false
	for _, baud := range s.Baud {
		opts.printf("Scanning %s at %d baud.", s.Port, baud)
		err := osdp.Scan(ctx, osdp.Port{Device: s.Port, Baud: baud, ReplyTimeout: s.Timeout}, func(r osdp.Identity) {
			found = true
			opts.printf("address %d: vendor %s, model %d, serial %d, firmware %s%s", r.Address, r.Vendor, r.Model, r.Serial, r.Firmware,
				flags(flag{r.SecureChannel, "Secure Channel"}, flag{r.LED, "LED"}, flag{r.Buzzer, "buzzer"}))
		})
		if err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("no reader answered: check its power, that A and B are not swapped, and the other speeds of %v", osdp.Bauds)
	}
	return nil
}

var errRunning = errors.New("the cabinet is running, and holds its ports and lines; " + stopFirst)

type wiringFlag struct {
	Wiring []byte `type:"filecontent" placeholder:"FILE" help:"Wiring in JSON, in place of the one that the server has sent."`
}

func (f wiringFlag) load(opts *options) (access.Wiring, error) {
	switch report, err := opts.inspect(); {
	case report.Live != nil:
		return access.Wiring{}, errRunning
	case len(f.Wiring) > 0:
		return cabinet.ParseWiring(f.Wiring)
	case err != nil:
		return access.Wiring{}, err
	case len(report.Wiring) == 0:
		return access.Wiring{}, errors.New("the cabinet has no wiring yet: set it on the server and let the cabinet run once, or give --wiring")
	default:
		return cabinet.ParseWiring(report.Wiring)
	}
}

type installKeyCommand struct {
	Reader access.ID `arg:"" help:"The reader's id."`
	wiringFlag
}

func (i *installKeyCommand) Run(ctx context.Context, opts *options) error {
	wiring, err := i.load(opts)
	if err != nil {
		return err
	}
	for _, r := range wiring.Readers {
		if key, _ := hex.DecodeString(r.SecureChannelKey); r.ReaderID == i.Reader && len(key) > 0 {
			if err := osdp.InstallKey(ctx, osdp.Port{Device: r.Port, Baud: r.Baud}, r.Address, key); err != nil {
				return err
			}
			opts.printf("The reader at address %d on %s has its key.", r.Address, r.Port)
			return nil
		}
	}
	return fmt.Errorf("the wiring holds no Secure Channel key for the reader %s", i.Reader)
}

type testWiringCommand struct {
	wiringFlag
	Pulse  []access.ID   `placeholder:"DOOR" help:"Doors whose locks to release, one after another."`
	Strike time.Duration `default:"3s" help:"How long a lock is released."`
	For    time.Duration `help:"Stop after this long, and not only at Ctrl-C."`
}

func (t *testWiringCommand) Run(ctx context.Context, opts *options) error {
	wiring, err := t.load(opts)
	if err != nil {
		return err
	}
	for _, id := range t.Pulse {
		if !slices.ContainsFunc(wiring.Doors, func(d access.WiringDoor) bool { return d.DoorID == id && d.Relay != nil }) {
			return fmt.Errorf("the wiring has no relay for the door %s", id)
		}
	}
	if t.For > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.For)
		defer cancel()
	}
	term := &terminal{opts: opts, drivers: board.New(nil), wiring: wiring, strike: t.Strike, shown: map[access.ID]bool{}, strikes: map[access.ID]time.Time{}}
	term.show("No card opens a door, and nothing is recorded. Exit buttons and fire alarms work. Ctrl-C stops.")
	term.drivers.Rewire(wiring, term)
	defer term.drivers.Stop()
	for _, id := range t.Pulse {
		term.show("door %s: released for %v", id, t.Strike)
		term.release(id)
		select {
		case <-time.After(t.Strike):
		case <-ctx.Done():
			return term.verdict()
		}
	}
	<-ctx.Done()
	return term.verdict()
}

// terminal shows what the drivers sense, in place of the door logic. It still
// lets people out.
type terminal struct {
	opts    *options
	drivers *board.Board
	wiring  access.Wiring
	strike  time.Duration

	mu      sync.Mutex
	shown   map[access.ID]bool // Whether a reader was last shown as responding.
	strikes map[access.ID]time.Time
	fire    []access.ID
}

func (t *terminal) show(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opts.printf(format, args...)
}

// settle makes a change, and brings every lock into line.
func (t *terminal) settle(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	for _, d := range t.wiring.Doors {
		t.drivers.SetLock(d.DoorID, slices.Contains(t.fire, d.DoorID) || time.Now().Before(t.strikes[d.DoorID]))
	}
}

func (t *terminal) release(door access.ID) {
	t.settle(func() { t.strikes[door] = time.Now().Add(t.strike) })
	time.AfterFunc(t.strike, func() { t.settle(func() {}) })
}

func (t *terminal) verdict() (err error) {
	if fault := t.drivers.Fault(); fault != "" {
		err = errors.New(fault)
	}
	for _, r := range t.wiring.Readers {
		if !t.drivers.Responds(r.ReaderID) {
			err = errors.Join(err, fmt.Errorf("the reader %s does not respond", r.ReaderID))
		}
	}
	return err
}

func (t *terminal) Present(reader access.ID, c access.Credential) (access.Decision, error) {
	t.show("reader %s: %s %q", reader, c.Type, either(c.IsPIN(), fmt.Sprintf("%d digits", len(c.Value)), c.Value))
	return access.Decision{Reason: access.ReasonUnknownCredential}, nil
}

func (t *terminal) PressExit(door access.ID) error {
	t.release(door)
	t.show("door %s: exit button", door)
	return nil
}

func (t *terminal) SetContact(door access.ID, open bool) error {
	t.show("door %s: %s", door, either(open, "open", "closed"))
	return nil
}

func (t *terminal) AdoptContact(door access.ID, open bool) error { return t.SetContact(door, open) }

func (t *terminal) SetFireAlarm(doors []access.ID) {
	t.settle(func() { t.fire = doors })
	if len(t.wiring.FireAlarms) > 0 {
		t.show("fire alarm: %s", either(len(doors) > 0, fmt.Sprint("releasing ", doors), "off"))
	}
}

func (t *terminal) SetTampered(reader access.ID, open bool) error {
	t.show("reader %s: case %s", reader, either(open, "open", "closed"))
	return nil
}

func (t *terminal) Note(_, reader access.ID, sentence string) {
	t.show("%s%s", either(reader != access.None, "reader "+reader.String()+": ", ""), sentence)
}

func (t *terminal) DriverChanged() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.wiring.Readers {
		if up := t.drivers.Responds(r.ReaderID); up != t.shown[r.ReaderID] {
			t.shown[r.ReaderID] = up
			t.opts.printf("reader %s: %s", r.ReaderID, either(up, "responding", "silent"))
		}
	}
}
