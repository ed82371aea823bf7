package board

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"wardn/access"
	"wardn/hardware/camera"
	"wardn/hardware/card"
	"wardn/hardware/card/driver/drivertest"
	"wardn/hardware/gpio"
	"wardn/hardware/osdp"
	"wardn/hardware/osdp/osdptest"
	"wardn/hardware/scanner"
)

var doors, readers = []access.ID{{1}, {2}}, []access.ID{{3}, {4}, {5}}

// journal stands in for the door logic, and names each id by its first byte.
type journal chan string

func (j journal) say(words ...any) error {
	j <- strings.TrimSpace(fmt.Sprintln(words...))
	return nil
}

func (j journal) Present(reader access.ID, c access.Credential) (access.Decision, error) {
	return access.Decision{Reason: access.ReasonGranted}, j.say("present", reader[0], c.Type, c.Value)
}
func (j journal) PressExit(door access.ID) error { return j.say("exit", door[0]) }
func (j journal) SetContact(door access.ID, open bool) error {
	return j.say("contact", door[0], open)
}
func (j journal) AdoptContact(door access.ID, open bool) error { return j.say("found", door[0], open) }
func (j journal) SetFireAlarm(doors []access.ID)               { _ = j.say("fire", len(doors)) }
func (j journal) SetTampered(reader access.ID, open bool) error {
	return j.say("tamper", reader[0], open)
}
func (j journal) Note(_, _ access.ID, sentence string) { _ = j.say("note", sentence) }
func (j journal) DriverChanged()                       { _ = j.say("changed") }

// next wants these lines next, apart from those that only hint at a change.
func (j journal) next(t *testing.T, lines ...string) {
	t.Helper()
	for len(lines) > 0 {
		if got := drivertest.Next(t, j); got == lines[0] {
			lines = lines[1:]
		} else if got != "changed" {
			t.Fatalf("got %q, want %q", got, lines[0])
		}
	}
}

func (j journal) until(t *testing.T, holds func() bool) {
	t.Helper()
	for !holds() {
		drivertest.Next(t, j)
	}
}

// chip is a board whose lines are fakes, by their offsets.
type chip struct {
	*Board
	lines map[int]*line
}

type line struct {
	gpio.InputConfig
	mu                 sync.Mutex
	energised, stopped bool
}

func (l *line) Set(energised bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.energised = energised
	return nil
}

func (l *line) Run(ctx context.Context) {
	<-ctx.Done()
	l.stopped = true
}

func newChip(t *testing.T) (*chip, journal) {
	c := &chip{New(nil), map[int]*line{}}
	c.newRelay = func(config gpio.RelayConfig) (relay, error) {
		if config.AtClose != gpio.Deenergised {
			t.Error("a relay rests energised")
		}
		c.lines[config.Line.Offset] = &line{InputConfig: gpio.InputConfig{Health: config.Health}}
		return c.lines[config.Line.Offset], config.Check()
	}
	c.newInput = func(config gpio.InputConfig) (runner, error) {
		c.lines[config.Line.Offset] = &line{InputConfig: config}
		return c.lines[config.Line.Offset], config.Check()
	}
	t.Cleanup(c.Stop)
	return c, make(journal, 1024)
}

func input(line int) *access.WiringInput {
	return &access.WiringInput{Chip: "gpiochip0", Line: line, Active: "low"}
}

func twoDoors() access.Wiring {
	return access.Wiring{
		Doors: []access.WiringDoor{
			{DoorID: doors[0], Relay: &access.WiringRelay{Chip: "gpiochip0", Line: 0, Active: "high", OnFailure: access.FailLocked}, Contact: input(2), ExitButton: input(3)},
			{DoorID: doors[1], Relay: &access.WiringRelay{Chip: "gpiochip0", Line: 1, Active: "high", OnFailure: access.FailReleased}},
		},
		FireAlarms: []access.WiringFireAlarm{{Input: *input(4), DoorIDs: doors[:1]}},
	}
}

func TestRelaysAreEnergisedAwayFromTheirFailureState(t *testing.T) {
	c, j := newChip(t)
	c.SetLock(doors[0], true) // The door logic starts before the drivers.
	c.Rewire(twoDoors(), j)
	if !c.lines[0].energised || !c.lines[1].energised {
		t.Error("a released fail-locked lock and a secured fail-released one are not both energised")
	}
	c.SetLock(doors[0], false)
	c.SetLock(doors[1], true)
	if c.lines[0].energised || c.lines[1].energised {
		t.Error("a lock in its failure state is energised")
	}

	c.lines[1].Health.Responding(false)
	c.lines[1].Health.Fault("It is gone.")
	if want := "The relay of door " + doors[1].String() + ": It is gone."; c.Fault() != want {
		t.Errorf("Fault = %q, want %q", c.Fault(), want)
	}
	if c.lines[1].Health.Responding(true); c.Fault() != "" {
		t.Errorf("Fault = %q with the relay back", c.Fault())
	}
}

func TestInputsAndRewiring(t *testing.T) {
	c, j := newChip(t)
	w := twoDoors()
	c.Rewire(w, j)
	c.lines[2].Changed(false)
	c.lines[2].Changed(true)
	c.lines[3].Changed(false)
	c.lines[3].Changed(true)
	c.lines[4].Changed(true)
	j.next(t, "fire 0", "found 1 false", "contact 1 true", "exit 1", "fire 1")

	relay, contact, alarm := c.lines[0], c.lines[2], c.lines[4]
	w = twoDoors()
	w.Doors[0].Contact, w.FireAlarms[0].DoorIDs, w.FireAlarms[0].Input.DebounceMillis = nil, doors, 50
	c.Rewire(w, j)
	j.next(t, "found 1 false", "fire 2") // The alarm stands while its line is claimed again.
	if relay != c.lines[0] || !contact.stopped || !alarm.stopped || alarm == c.lines[4] || c.IsOpen(doors[0]) {
		t.Error("rewiring did not restart exactly what had changed")
	}
	w.FireAlarms = nil
	c.Rewire(w, j)
	j.next(t, "fire 0")
	if c.Stop(); !relay.stopped {
		t.Error("Stop left a relay running")
	}
}

func TestReaders(t *testing.T) {
	c, j := newChip(t)
	bus, terminal := osdptest.NewBus(t), drivertest.NewTerminal(t)
	reader := bus.Attach(5, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	w := access.Wiring{CameraListen: listener.Addr().String(), Readers: []access.WiringReader{
		{ReaderID: readers[0], Driver: access.DriverOSDP, Port: bus.Path, Address: 5, PlainText: true, Format: "uid"},
		{ReaderID: readers[1], Driver: access.DriverSerialScanner, Port: terminal.Path},
		{ReaderID: readers[2], Driver: access.DriverCamera, SecretHash: hex.EncodeToString(camera.Hash("secret"))},
	}}
	for _, want := range []string{"0A1B02C3", "C3021B0A"} {
		if err := w.Check(nil, readers); err != nil {
			t.Fatal(err)
		}
		c.Rewire(w, j)
		j.until(t, func() bool { return c.Responds(readers[0]) && c.Responds(readers[1]) && c.Responds(readers[2]) })
		for len(j) > 0 {
			<-j
		}
		reader.Present(card.Bytes(0x0A, 0x1B, 0x02, 0xC3))
		j.next(t, "present 3 badge "+want)
		drivertest.Want(t, reader.LEDs(), osdptest.Green)
		w.Readers[0].ReverseBytes = true
	}
	reader.Tamper(true)
	j.next(t, "tamper 3 true")
	fmt.Fprintln(terminal, "ticket")
	j.next(t, "present 4 qrCode ticket")
	response, err := http.Post(fmt.Sprintf("http://camera:secret@%s/cameras/%s", w.CameraListen, readers[2]), "application/json", strings.NewReader(`{"plate": "1-ABC-123"}`))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	j.next(t, "present 5 licensePlate 1-ABC-123")
}

// mostly draws a good value far more often than a bad one, so that whole wirings pass.
func mostly[T any](t *rapid.T, good []T, bad ...T) T {
	if rapid.IntRange(0, 40).Draw(t, "luck") == 23 {
		return rapid.SampledFrom(bad).Draw(t, "bad")
	}
	return rapid.SampledFrom(good).Draw(t, "good")
}

func someReader(t *rapid.T, id access.ID) access.WiringReader {
	r := access.WiringReader{ReaderID: id, Driver: mostly(t, []access.WiringDriver{"osdp", "wiegand", "serialScanner", "keyboardScanner", "camera"}, "", "nfc")}
	port := mostly(t, []string{"/dev/ttyUSB0", "/dev/serial/by-id/x"}, "")
	switch r.Driver {
	case access.DriverOSDP:
		r.Port, r.Baud, r.Address = port, mostly(t, append([]int{0}, osdp.Bauds...), -1, 300), mostly(t, []int{0, 1, 126}, -1, 127)
		r.SecureChannelKey = mostly(t, []string{strings.Repeat("aB", 16)}, "ab", "zz", hex.EncodeToString([]byte("0123456789:;<=>?")))
	case access.DriverWiegand:
		r.Chip, r.D0, r.D1 = mostly(t, []string{"gpiochip1"}, ""), mostly(t, []int{int(id[0])}, -1, 10+int(id[0])), 10+int(id[0])
		r.PINBurst, r.GapMillis = mostly(t, []string{"", "4bit", "8bit"}, "6bit"), mostly(t, []int{0, 1, 100}, -1, 101)
	case access.DriverSerialScanner:
		r.Port, r.Baud = port, mostly(t, []int{0, 1200}, -1)
	case access.DriverKeyboardScanner:
		r.Port, r.Layout = "/dev/input/event1", string(mostly(t, scanner.Layouts(), "", "uk"))
	case access.DriverCamera:
		r.SecretHash = hex.EncodeToString(mostly(t, [][]byte{camera.Hash("a"), camera.Hash("b")}, nil, camera.Hash("")))
		r.SecretHash = mostly(t, []string{r.SecretHash, strings.ToUpper(r.SecretHash)}, "zz")
	}
	if r.Driver == access.DriverOSDP || r.Driver == access.DriverWiegand {
		r.Format, r.ReverseBytes = string(mostly(t, card.Formats(), "", "wiegand27")), mostly(t, []bool{false, false, false, true}, true)
	}
	return r
}

func TestDriversAcceptWhateverPassesTheCheck(t *testing.T) {
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			w := twoDoors()
			w.CameraListen = mostly(t, []string{"127.0.0.1:80", "[::1]:80"}, "", "127.0.0.1")
			in, relay := w.Doors[0].Contact, w.Doors[0].Relay
			in.Pull, in.DebounceMillis = mostly(t, []string{"", "up", "down", "none"}, "left"), mostly(t, []int{0, 1000}, -1, 1001)
			relay.Active, relay.Line = mostly(t, []string{"high", "low"}, ""), mostly(t, []int{0, 99}, -1)
			for _, id := range readers[:2] {
				w.Readers = append(w.Readers, someReader(t, id))
			}
			if w.Check(doors, readers) != nil {
				continue
			}
			passed++
			b, j := New(nil), make(journal, 16)
			for _, p := range append(b.doorParts(w, j), b.readerParts(w, j)...) {
				if _, err := p.build(p.name); err != nil { // They are never run, so no device is opened.
					t.Fatalf("%s: %v", p.name, err)
				}
			}
		}
	})
	if passed < 100 {
		t.Errorf("only %d wirings passed the check", passed)
	}
}

func TestEverySettingOfTheDriversCanBeWired(t *testing.T) {
	var all []access.WiringReader
	for _, format := range card.Formats() {
		for _, baud := range osdp.Bauds {
			all = append(all, access.WiringReader{Driver: access.DriverOSDP, Port: "/dev/ttyS0", PlainText: true, Baud: baud, Format: string(format)})
		}
	}
	for _, layout := range scanner.Layouts() {
		all = append(all, access.WiringReader{Driver: access.DriverKeyboardScanner, Port: "/dev/input/event0", Layout: string(layout)})
	}
	for _, r := range all {
		if err := (access.Wiring{Readers: []access.WiringReader{r}}).Check(nil, []access.ID{r.ReaderID}); err != nil {
			t.Error(err)
		}
	}
}
