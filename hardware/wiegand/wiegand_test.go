package wiegand

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"wardn/access"
	"wardn/hardware/card"
	"wardn/hardware/card/driver/drivertest"
)

var (
	wiegand26 = card.Decoder{Format: card.Wiegand26}
	known     = card.Number(0x22A7C24, 26)
)

// wires stands in for the kernel.
type wires struct {
	*drivertest.Door
	absent atomic.Bool
	pulsed func(pulse)
	now    time.Duration
}

func (w *wires) Values([]int) error {
	if w.absent.Load() {
		return errors.New("no such device")
	}
	return nil
}

func (*wires) Close() error { return nil }

// pulses stamps a frame, 100 ms after the last one.
func (w *wires) pulses(frame card.Bits) (b burst) {
	w.now += 100 * time.Millisecond
	for _, bit := range frame {
		w.now += 2 * time.Millisecond
		b = append(b, pulse{bit, w.now})
	}
	return b
}

// send delivers frames all at once, as after a stall, so only their timestamps part them.
func (w *wires) send(frames ...card.Bits) {
	for _, frame := range frames {
		w.deliver(w.pulses(frame))
	}
}

func (w *wires) deliver(b burst) {
	for _, p := range b {
		w.pulsed(p)
	}
}

func withReader(t *testing.T, keypad Keypad, test func(*testing.T, *wires)) {
	synctest.Test(t, func(t *testing.T) {
		w := &wires{Door: drivertest.NewDoor("")}
		r, err := New(Config{Chip: "chip", D1: 1, Card: wiegand26, Keypad: keypad, Present: w.Present, Health: w.Health()})
		if err != nil {
			t.Fatal(err)
		}
		r.claim = func(pulsed func(pulse)) (lines, error) { w.pulsed = pulsed; return w, w.Values(nil) }
		drivertest.Run(t, r.Run)
		drivertest.Want(t, w.Responding, true)
		test(t, w)
		time.Sleep(time.Second)
		if len(w.Credentials) > 0 {
			t.Errorf("%v was presented too", <-w.Credentials)
		}
	})
}

func TestCards(t *testing.T) {
	withReader(t, NoKeypad, func(t *testing.T, w *wires) {
		w.send(known, card.Number(0x2F623AE, 26))
		w.WantCredential(t, "badge", "21/15890")
		w.WantCredential(t, "badge", "123/4567")

		reordered := w.pulses(known)
		reordered[0], reordered[1] = reordered[1], reordered[0]
		w.deliver(reordered)
		w.WantCredential(t, "badge", "21/15890")

		w.absent.Store(true)
		drivertest.Want(t, w.Responding, false)
		w.absent.Store(false)
		drivertest.Want(t, w.Responding, true)
		w.send(known)
		w.WantCredential(t, "badge", "21/15890")
	})
}

func TestBadFramesOpenNothing(t *testing.T) {
	withReader(t, NoKeypad, func(t *testing.T, w *wires) {
		w.send(card.Number(0x191F65B, 26))
		if fault := w.WantFault(t, "D0 and D1 may be swapped"); strings.Contains(fault, "1234") {
			t.Errorf("the fault holds the card: %s", fault)
		}
		w.send(slices.Concat(known, card.Bytes(0)))
		w.WantFault(t, "sent 34 bits")
		w.send(card.Number(1, 4))
		w.WantFault(t, "sent 4 bits")
		w.send(make(card.Bits, 5000))
		w.WantFault(t, "without a pause")
		shorted := w.pulses(known)
		shorted[1].at = shorted[0].at
		w.deliver(shorted)
		w.WantFault(t, "at once")
	})
}

func TestKeypads(t *testing.T) {
	for keypad, codes := range map[Keypad]map[rune]uint64{
		Keypad4: {'0': 0, '4': 4, '9': 9, '*': 10, '#': 11, '?': 14},
		Keypad8: {'0': 0xF0, '4': 0xB4, '9': 0x69, '*': 0x5A, '#': 0x4B, '?': 0xF4},
	} {
		withReader(t, keypad, func(t *testing.T, w *wires) {
			press := func(keys string) {
				for _, key := range keys {
					w.send(card.Number(codes[key], keyBits[keypad]))
				}
			}
			press("9*049#")
			w.WantCredential(t, "pin", "049")
			press("44?#")
			w.WantFault(t, "the PIN was cleared")
			press("44")
			w.now += card.PINTimeout
			press("9#4")
			w.WantCredential(t, "pin", "9")
			w.send(known)
			press("#")
			w.WantCredential(t, "badge", "21/15890")
		})
	}
}

func TestAMissingChipIsAFault(t *testing.T) {
	d := drivertest.NewDoor("")
	r, err := New(Config{Chip: filepath.Join(t.TempDir(), "chip"), D1: 1, Card: wiegand26, Present: d.Present, Health: d.Health()})
	if err != nil {
		t.Fatal(err)
	}
	drivertest.Run(t, r.Run)
	drivertest.Want(t, d.Responding, false)
	d.WantFault(t, "cannot be claimed")
}

func FuzzPulses(f *testing.F) {
	f.Add([]byte{20, 20, 20, 21, 120, 21, 20, 21, 21, 121, 20, 21, 21}, false)
	f.Add(slices.Repeat([]byte{20, 21}, 200), true)
	f.Fuzz(func(t *testing.T, steps []byte, wide bool) {
		r, err := New(Config{
			Chip: "chip", D1: 1, Card: wiegand26, Keypad: map[bool]Keypad{false: Keypad4, true: Keypad8}[wide],
			Present: func(c access.Credential) (access.Decision, error) {
				if err := c.Check(); err != nil {
					t.Fatalf("%v: %v", c, err)
				}
				return access.Decision{}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		frames := assembler{gap: r.config.Gap}
		var at time.Duration
		for _, step := range steps {
			at += time.Duration(int8(step)) * 100 * time.Microsecond
			r.receive(frames.add(pulse{step&1 == 1, at}))
			if len(frames.current) > maxBits+1 {
				t.Fatal("a burst grows without bound")
			}
		}
		r.receive(frames.end())
	})
}
