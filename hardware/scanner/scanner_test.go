package scanner

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"wardn/access"
	"wardn/hardware/card/driver/drivertest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newScanner(t *testing.T, c Config) (*Scanner, *drivertest.Door) {
	d := drivertest.NewDoor("")
	c.Present, c.Health = d.Present, d.Health()
	s, err := New(c)
	must(t, err)
	return s, d
}

func TestSerial(t *testing.T) {
	device := filepath.Join(t.TempDir(), "scanner")
	s, d := newScanner(t, Config{Kind: Serial, Device: device, MaxLength: 13})
	drivertest.Run(t, s.Run)
	drivertest.Want(t, d.Responding, false)
	for _, bad := range []map[string]string{
		{"QR-VISIT-00420\r": "longer than 13", "QR\x00\r": "not printable"},
		{"QR-VIS": "had no end"},
	} {
		terminal := drivertest.NewTerminal(t)
		scan := func(text string) {
			_, err := terminal.WriteString(text)
			must(t, err)
		}
		scan("STALE\n")
		_, err := terminal.Read(make([]byte, 16)) // The echo shows that it has reached the port.
		must(t, err)
		must(t, os.Symlink(terminal.Path, device))
		drivertest.Want(t, d.Responding, true)
		for text, fault := range bad {
			scan(text)
			d.WantFault(t, fault)
		}
		scan("QR-VISIT")
		scan("-0042\r\nété\n")
		d.WantCredential(t, "qrCode", "QR-VISIT-0042")
		d.WantCredential(t, "qrCode", "été")
		must(t, os.Remove(device))
		terminal.Close()
		drivertest.Want(t, d.Responding, false)
	}
}

func event(kind, code uint16, value uint32) []byte {
	order := binary.NativeEndian
	return order.AppendUint32(order.AppendUint16(order.AppendUint16(make([]byte, eventSize-8), kind), code), value)
}

// typed returns the events for key numbers. A prefix holds Shift (S), AltGr (G),
// Ctrl (C) or Alt (A), and "lost" is an overflow of the kernel's buffer.
func typed(keys string) (events []byte) {
	for word := range strings.FieldsSeq(keys) {
		if word == "lost" {
			events = append(events, event(unix.EV_SYN, synDropped, 0)...)
			continue
		}
		digits := strings.TrimLeft(word, "SGCA")
		var chord []uint16
		for _, prefix := range strings.TrimSuffix(word, digits) {
			chord = append(chord, map[rune]uint16{'S': leftShift, 'G': rightAlt, 'C': leftCtrl, 'A': leftAlt}[prefix])
		}
		key, _ := strconv.Atoi(digits)
		for _, value := range []uint32{keyDown, 2, keyUp} { // 2 is auto-repeat.
			for _, key := range append(chord, uint16(key)) {
				events = append(append(events, event(unix.EV_KEY, key, value)...), event(unix.EV_SYN, 0, 0)...)
			}
		}
	}
	return events
}

// plugKeyboard runs a scanner on a pipe that carries an input device's events.
func plugKeyboard(t *testing.T, layout Layout) (*drivertest.Door, func(keys string)) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { w.Close() })
	s, d := newScanner(t, Config{Kind: Keyboard, Device: "pipe", Layout: layout})
	s.open = func(c Config) (source, error) { return newKeyboard(r, c.Layout), nil }
	drivertest.Run(t, s.Run)
	return d, func(keys string) {
		_, err := w.Write(typed(keys))
		must(t, err)
	}
}

func TestACodeIsReadAsPrintedInEveryLayout(t *testing.T) {
	for layout, keys := range map[Layout]string{
		US:      "S16 S30 17 44 21 50 12 5 3 S12 53 S39 52 S3 S7 S41 28",
		French:  "S30 S16 44 17 21 39 7 S5 S3 9 S52 52 S51 G11 26 57 G3 57 28",
		Belgian: "S30 S16 44 17 21 39 13 S5 S3 S13 S52 52 S51 G3 G7 G53 57 28",
		German:  "S16 S30 17 21 44 50 53 5 3 S53 S8 S52 52 CA16 41 57 G27 28",
	} {
		t.Run(string(layout), func(t *testing.T) {
			d, press := plugKeyboard(t, layout)
			press(keys)
			d.WantCredential(t, "qrCode", "QAwzym-42_/:.@^~")
		})
	}
}

func TestEveryLayoutHasAllOfASCII(t *testing.T) {
	for layout, keys := range layouts {
		var all strings.Builder
		for _, char := range keys {
			all.WriteString(string(char) + alone[string(char)])
		}
		for char := ' '; char <= '~'; char++ {
			if !strings.ContainsRune(all.String(), char) {
				t.Errorf("%s lacks %q", layout, char)
			}
		}
	}
}

func TestAccentsLocksAndLostKeys(t *testing.T) {
	d, press := plugKeyboard(t, French)
	for keys, fault := range map[string]string{
		"16 lost 16 28":    "keys were lost",
		"16 A77 A76 16 28": "does not have",
	} {
		press(keys)
		d.WantFault(t, fault)
	}
	for keys, want := range map[string]string{
		"26 18 26 45 28 C36": "ê^x",
		"58 16 S16 58 16 15": "Aaa",
		"69 79 82 96":        "10",
	} {
		press(keys)
		d.WantCredential(t, "qrCode", want)
	}
}

func TestAKeyboardThatCannotBeGrabbedIsNotRead(t *testing.T) {
	device := filepath.Join(t.TempDir(), "event0")
	must(t, os.WriteFile(device, typed("16 28"), 0o600))
	s, d := newScanner(t, Config{Kind: Keyboard, Device: device, Layout: US})
	drivertest.Run(t, s.Run)
	drivertest.Want(t, d.Responding, false)
	d.WantFault(t, "not an input device")
}

func TestALayoutIsNeverAssumed(t *testing.T) {
	if err := (Config{Kind: Keyboard, Device: "event0"}).Check(); err == nil || !strings.Contains(err.Error(), "[be de fr us]") {
		t.Errorf("got %v", err)
	}
}

func FuzzInput(f *testing.F) {
	f.Add(typed("S16 26 18 G3 57 28"))
	f.Add([]byte("QR-VISIT-0042\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		s, err := New(Config{Kind: Serial, Device: "none", MaxLength: 20, Present: func(c access.Credential) (access.Decision, error) {
			if err := c.Check(); err != nil || len(c.Value) > 20 {
				t.Fatalf("%q: %v", c.Value, err)
			}
			return access.Decision{}, nil
		}})
		must(t, err)
		s.newCode().add(input)
		for layout := range layouts {
			k, code := newKeyboard(nil, layout), s.newCode()
			k.decode(input, code)
			for _, b := range input {
				k.decode(event(unix.EV_KEY, uint16(b&0x7F), uint32(b>>7)), code)
			}
		}
	})
}
