package osdp_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/hardware/card"
	"wardn/hardware/card/driver/drivertest"
	"wardn/hardware/osdp"
	"wardn/hardware/osdp/osdptest"
)

var (
	key, otherKey = []byte("sixteen byte key"), []byte("some other bytes")
	defaultKey    = []byte("0123456789:;<=>?")

	known, stranger = card.Number(0x22A7C24, 26), card.Number(0x2F623AE, 26)
	wiegand26       = card.Decoder{Format: card.Wiegand26}
)

const knownValue, strangerValue = "21/15890", "123/4567"

type door struct {
	*drivertest.Door
	tamper chan bool
}

// panel runs a bus with a reader for each key, at addresses from zero.
func panel(t testing.TB, device string, keys ...[]byte) (*osdp.Bus, []door) {
	t.Helper()
	// The timeout is long enough for a busy machine not to pass for a silent reader.
	config := osdp.Config{Port: osdp.Port{Device: device, Baud: 115200, ReplyTimeout: 600 * time.Millisecond}}
	var doors []door
	for address, key := range keys {
		d := door{drivertest.NewDoor(knownValue), make(chan bool, 16)}
		doors = append(doors, d)
		config.Readers = append(config.Readers, osdp.Reader{
			Address: address, Key: key, Card: wiegand26,
			Present: d.Present, Tamper: func(open bool) { d.tamper <- open }, Health: d.Health(),
		})
	}
	bus, err := osdp.New(config)
	if err != nil {
		t.Fatal(err)
	}
	drivertest.Run(t, bus.Run)
	return bus, doors
}

func plainAndSecure(t *testing.T, test func(*testing.T, *osdp.Bus, *osdptest.Reader, door)) {
	t.Parallel()
	for name, key := range map[string][]byte{"plain": nil, "secure": key} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cable := osdptest.NewBus(t)
			reader := cable.Attach(0, key)
			bus, doors := panel(t, cable.Path, key)
			drivertest.Want(t, doors[0].Responding, true)
			test(t, bus, reader, doors[0])
		})
	}
}

func TestCardsKeysFeedbackAndTamper(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, bus *osdp.Bus, r *osdptest.Reader, d door) {
		shows := func(color osdptest.Color, beeps int) {
			t.Helper()
			drivertest.Want(t, r.LEDs(), color)
			drivertest.Want(t, r.Beeps(), beeps)
		}
		r.Present(known)
		d.WantCredential(t, "badge", knownValue)
		shows(osdptest.Green, 1)

		r.Present(stranger)
		d.WantCredential(t, "badge", strangerValue)
		shows(osdptest.Red, 3)

		r.Present(card.Number(0x191F65B, 26))
		d.WantFault(t, "parity")
		shows(osdptest.Red, 3)

		r.Press("9*0482#")
		d.WantCredential(t, "pin", "0482")
		shows(osdptest.Red, 3)

		bus.Signal(0, true)
		shows(osdptest.Green, 1)

		drivertest.Want(t, d.tamper, false)
		r.Tamper(true)
		r.Tamper(true)
		r.Tamper(false)
		drivertest.Want(t, d.tamper, true)
		drivertest.Want(t, d.tamper, false)
	})
}

func TestALostOrRepeatedReplyIsOnePassage(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, _ *osdp.Bus, r *osdptest.Reader, d door) {
		for mishap, repeats := range map[osdptest.Mishap]int{
			osdptest.Dropped: 1, osdptest.Damaged: 1, osdptest.Busy: 1, osdptest.Doubled: 0, osdptest.Noisy: 0,
		} {
			before := r.Repeats()
			r.Spoil(mishap)
			r.Present(known)
			r.Present(stranger)
			d.WantCredential(t, "badge", knownValue)
			d.WantCredential(t, "badge", strangerValue)
			if got := r.Repeats() - before; got < repeats {
				t.Errorf("mishap %d: the poll came again with its sequence number %d times, want %d", mishap, got, repeats)
			}
		}
		if len(d.Responding) > 0 {
			t.Error("one bad reply took the reader offline")
		}
	})
}

func TestARestartedReaderComesBack(t *testing.T) {
	plainAndSecure(t, func(t *testing.T, _ *osdp.Bus, r *osdptest.Reader, d door) {
		r.Restart()
		drivertest.Want(t, d.Responding, false)
		drivertest.Want(t, d.Responding, true)
		r.Present(known)
		d.WantCredential(t, "badge", knownValue)
	})
}

func TestNoFallingBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		panel, reader []byte
		fault         string
	}{
		"reader with another key":     {key, otherKey, "does not hold the Secure Channel key"},
		"reader with the default key": {key, nil, "does not hold the Secure Channel key"},
		"panel with no key":           {nil, key, "demands a Secure Channel"},
	} {
		t.Run(name, func(t *testing.T) {
			cable := osdptest.NewBus(t)
			cable.Attach(0, c.reader).Present(known)
			neighbour := cable.Attach(1, otherKey)
			_, doors := panel(t, cable.Path, c.panel, otherKey)
			doors[0].WantFault(t, c.fault)
			drivertest.Want(t, doors[1].Responding, true)
			for range 10 {
				neighbour.Present(stranger)
				doors[1].WantCredential(t, "badge", strangerValue)
			}
			drivertest.Want(t, doors[0].Responding, false)
			if len(doors[0].Credentials)+len(doors[0].Responding) > 0 {
				t.Error("the reader was heard")
			}
		})
	}
}

func TestAPlainCardInASecureChannelIsRefused(t *testing.T) {
	t.Parallel()
	cable := osdptest.NewBus(t)
	r := cable.Attach(0, key)
	_, doors := panel(t, cable.Path, key)
	drivertest.Want(t, doors[0].Responding, true)
	r.Spoil(osdptest.Unsigned)
	r.Present(known)
	doors[0].WantFault(t, "without Secure Channel's signature")
	drivertest.Want(t, doors[0].Responding, false)
	drivertest.Want(t, doors[0].Responding, true)
	r.Present(stranger)
	doors[0].WantCredential(t, "badge", strangerValue)
}

func TestOneReaderLeavesAndTheOtherWorksOn(t *testing.T) {
	t.Parallel()
	cable := osdptest.NewBus(t)
	stays := cable.Attach(0, key)
	cable.Attach(1, otherKey)
	_, doors := panel(t, cable.Path, key, otherKey)
	drivertest.Want(t, doors[1].Responding, true)
	drivertest.Want(t, doors[0].Responding, true)
	cable.Detach(1)
	drivertest.Want(t, doors[1].Responding, false)
	doors[1].WantFault(t, "address 1 is offline")
	stays.Present(known)
	doors[0].WantCredential(t, "badge", knownValue)

	back := cable.Attach(1, otherKey)
	drivertest.Want(t, doors[1].Responding, true)
	back.Present(stranger)
	doors[1].WantCredential(t, "badge", strangerValue)
}

func TestThePortComesAndGoes(t *testing.T) {
	t.Parallel()
	device := filepath.Join(t.TempDir(), "rs485")
	_, doors := panel(t, device, key)
	d := doors[0]
	d.WantFault(t, "cannot be opened")
	drivertest.Want(t, d.Responding, false)
	for range 2 {
		cable := osdptest.NewBus(t)
		r := cable.Attach(0, key)
		if err := os.Symlink(cable.Path, device); err != nil {
			t.Fatal(err)
		}
		drivertest.Want(t, d.Responding, true)
		r.Present(known)
		d.WantCredential(t, "badge", knownValue)
		if err := os.Remove(device); err != nil {
			t.Fatal(err)
		}
		cable.Close()
		drivertest.Want(t, d.Responding, false)
	}
}

func TestTheFirstCommandIsThePublishedIDRequest(t *testing.T) {
	terminal := drivertest.NewTerminal(t)
	panel(t, terminal.Path, nil)
	want := []byte{0xFF, 0x53, 0x00, 0x09, 0x00, 0x04, 0x61, 0x00, 0xC0, 0x66}
	got := make([]byte, len(want))
	if err := terminal.SetReadDeadline(time.Now().Add(drivertest.Patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(terminal, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got % X, %v", got, err)
	}
}

func TestInstallKey(t *testing.T) {
	t.Parallel()
	cable := osdptest.NewBus(t)
	r := cable.Attach(0, nil)
	port := osdp.Port{Device: cable.Path}
	for range 2 {
		if err := osdp.InstallKey(t.Context(), port, 0, key); err != nil || !bytes.Equal(r.Key(), key) {
			t.Fatalf("the reader has the key %q: %v", r.Key(), err)
		}
	}
	for want, err := range map[string]error{
		"has another key": osdp.InstallKey(t.Context(), port, 0, otherKey),
		"is public":       osdp.InstallKey(t.Context(), port, 0, defaultKey),
		"does not answer": osdp.InstallKey(t.Context(), osdp.Port{Device: cable.Path, ReplyTimeout: time.Millisecond}, 9, key),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, doors := panel(t, cable.Path, key)
	drivertest.Want(t, doors[0].Responding, true)
	r.Present(known)
	doors[0].WantCredential(t, "badge", knownValue)
}

func TestWhatAReaderStoredWhileThePanelWasDownIsIgnored(t *testing.T) {
	t.Parallel()
	cable := osdptest.NewBus(t)
	r := cable.Attach(0, key)
	r.Present(known)
	r.Tamper(true)
	r.Present(known)
	r.Press("4821#48")
	_, doors := panel(t, cable.Path, key)
	drivertest.Want(t, doors[0].Responding, true)
	doors[0].WantFault(t, "ignored")
	drivertest.Want(t, doors[0].tamper, true)
	r.Press("77#")
	doors[0].WantCredential(t, "pin", "77")
}

func TestScan(t *testing.T) {
	t.Parallel()
	// Few addresses are left empty, since each costs a whole timeout.
	cable := osdptest.NewBus(t)
	var want []osdp.Identity
	for address := range 127 {
		if address%50 != 1 {
			cable.Attach(address, key)
			want = append(want, osdp.Identity{
				Address: address, Vendor: "0A0B0C", Model: 1, Version: 2, Serial: 256 + uint32(address), Firmware: "1.2.3",
				LED: true, Buzzer: true, SecureChannel: true,
			})
		}
	}
	var got []osdp.Identity
	port := osdp.Port{Device: cable.Path, Baud: 115200, ReplyTimeout: 500 * time.Millisecond}
	if err := osdp.Scan(t.Context(), port, func(id osdp.Identity) { got = append(got, id) }); err != nil || !slices.Equal(got, want) {
		t.Errorf("found %+v: %v", got, err)
	}
}

func TestBadSettings(t *testing.T) {
	port := osdp.Port{Device: "rs485"}
	for want, c := range map[string]osdp.Config{
		"no serial port":      {},
		"not one of OSDP's":   {Port: osdp.Port{Device: "rs485", Baud: 1200}},
		"no reader":           {Port: port},
		"between 0 and 126":   {Port: port, Readers: []osdp.Reader{{Address: 127, Card: wiegand26}}},
		"card format":         {Port: port, Readers: []osdp.Reader{{}}},
		"16 bytes, not 15":    {Port: port, Readers: []osdp.Reader{{Card: wiegand26, Key: key[1:]}}},
		"is public":           {Port: port, Readers: []osdp.Reader{{Card: wiegand26, Key: defaultKey}}},
		"two OSDP readers":    {Port: port, Readers: []osdp.Reader{{Card: wiegand26}, {Card: wiegand26}}},
		"no Present callback": {Port: port, Readers: []osdp.Reader{{Card: wiegand26}}},
	} {
		if _, err := osdp.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkCardToCallback leaves out the time on the wire, which a
// pseudo-terminal does not take.
func BenchmarkCardToCallback(b *testing.B) {
	for _, c := range []struct{ present, absent int }{{1, 0}, {4, 0}, {3, 1}} {
		b.Run(fmt.Sprintf("present=%d/absent=%d", c.present, c.absent), func(b *testing.B) {
			cable := osdptest.NewBus(b)
			var r *osdptest.Reader
			for address := range c.present {
				r = cable.Attach(address, key)
			}
			_, doors := panel(b, cable.Path, slices.Repeat([][]byte{key}, c.present+c.absent)...)
			for _, d := range doors {
				drivertest.Next(b, d.Responding)
			}
			var waits []time.Duration
			for b.Loop() {
				began := time.Now()
				r.Present(known)
				drivertest.Next(b, doors[c.present-1].Credentials)
				waits = append(waits, time.Since(began))
				drivertest.Next(b, r.Beeps())
			}
			slices.Sort(waits)
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
