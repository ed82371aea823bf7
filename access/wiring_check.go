package access

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	defaultBaud = 9600
	// publicOSDPKey is the standard's default Secure Channel key.
	publicOSDPKey = "0123456789:;<=>?"
)

var (
	osdpBauds   = []int{defaultBaud, 19200, 38400, 57600, 115200, 230400}
	uidFormats  = []string{"uid", "wiegand34-uid"}
	cardFormats = map[string]BadgeFormats{
		"uid": BadgeUID, "wiegand34-uid": BadgeUID,
		"wiegand34": BadgeNumber, "wiegand37": BadgeNumber,
		"wiegand26": BadgeFacility, "wiegand34-facility": BadgeFacility, "wiegand35": BadgeFacility, "wiegand37-facility": BadgeFacility,
	}
	chipName = regexp.MustCompile(`^gpiochip\d{1,4}$`)
	// Wiring comes from the server, so it may name only what a reader can be:
	// the board opens these paths and writes to them.
	serialPath   = regexp.MustCompile(`^/dev/(tty[A-Za-z][\w-]*|serial\d+|serial/by-(id|path)/[!-.0-~]+|pts/\d+)$`)
	keyboardPath = regexp.MustCompile(`^/dev/input/(event\d+|by-(id|path)/[!-.0-~]+)$`)
)

// driverSettings lists the fields that each driver reads.
var driverSettings = map[WiringDriver][]string{
	DriverOSDP:            {"port", "baud", "address", "secureChannelKey", "plainText", "format", "reverseBytes"},
	DriverWiegand:         {"format", "reverseBytes", "chip", "d0", "d1", "inverted", "pinBurst", "gapMillis"},
	DriverSerialScanner:   {"port", "baud"},
	DriverKeyboardScanner: {"port", "layout"},
	DriverCamera:          {"secretHash", "plateField"},
}

// Check lists everything that is wrong with the wiring of a cabinet that has
// these doors and readers. The board's drivers accept whatever passes.
func (w Wiring) Check(doors, readers []ID) error {
	c := &wiringCheck{owners: map[string]string{}, buses: map[string]int{}}
	for i, r := range w.Readers {
		at := fmt.Sprintf("readers[%d].", i)
		c.require(slices.Contains(readers, r.ReaderID), at+"readerId", "is not a reader of this cabinet")
		c.claim(at+"readerId", "reader %s", r.ReaderID)
		c.reader(at, r)
	}
	const strangeDoor = "is not a door of this cabinet"
	for i, d := range w.Doors {
		at := fmt.Sprintf("doors[%d].", i)
		c.require(slices.Contains(doors, d.DoorID), at+"doorId", strangeDoor)
		c.claim(at+"doorId", "door %s", d.DoorID)
		if r := d.Relay; r != nil {
			c.pin(at+"relay.", r.Chip, r.Line, r.Active)
			oneOf(c, at+"relay.onFailure", r.OnFailure, FailLocked, FailReleased)
		}
		c.input(at+"contact.", d.Contact)
		c.input(at+"exitButton.", d.ExitButton)
	}
	for i, alarm := range w.FireAlarms {
		at := fmt.Sprintf("fireAlarms[%d].", i)
		c.input(at+"input.", &alarm.Input)
		c.require(len(alarm.DoorIDs) > 0, at+"doorIds", "must name a door")
		for j, door := range alarm.DoorIDs {
			c.require(slices.Contains(doors, door), fmt.Sprintf("%sdoorIds[%d]", at, j), strangeDoor)
		}
	}
	if w.CameraListen != "" || slices.ContainsFunc(w.Readers, func(r WiringReader) bool { return r.Driver == DriverCamera }) {
		address, err := netip.ParseAddrPort(w.CameraListen)
		c.require(err == nil && address.Port() != 0, "cameraListen", "must be IP:PORT, such as 0.0.0.0:8080")
	}
	return InvalidFields(c.faults)
}

type wiringCheck struct {
	faults []FieldFault
	// owners gives the field that first claimed a thing, and buses an OSDP port's speed.
	owners map[string]string
	buses  map[string]int
}

func (c *wiringCheck) require(ok bool, field, format string, args ...any) bool {
	if !ok {
		c.faults = append(c.faults, FieldFault{field, fmt.Sprintf(format, args...)})
	}
	return ok
}

func oneOf[T comparable](c *wiringCheck, field string, value T, allowed ...T) bool {
	return c.require(slices.Contains(allowed, value), field, "must be one of %v", allowed)
}

func (c *wiringCheck) between(field string, value, most int) {
	c.require(value >= 0 && value <= most, field, "must be between 0 and %d", most)
}

// claim gives a thing to the first field that asks for it.
func (c *wiringCheck) claim(field, format string, args ...any) {
	thing := fmt.Sprintf(format, args...)
	if owner, taken := c.owners[thing]; c.require(!taken, field, "%s is already used by %s", thing, owner) {
		c.owners[thing] = field
	}
}

func (c *wiringCheck) chip(field, chip string) {
	c.require(chipName.MatchString(chip), field, "must be a GPIO chip's name, such as gpiochip0")
}

func (c *wiringCheck) line(field, chip string, line int) {
	c.between(field, line, 65535)
	c.claim(field, "line %d of %.16s", line, chip)
}

func (c *wiringCheck) pin(at, chip string, line int, active string) {
	c.chip(at+"chip", chip)
	c.line(at+"line", chip, line)
	oneOf(c, at+"active", active, "high", "low")
}

func (c *wiringCheck) input(at string, in *WiringInput) {
	if in != nil {
		c.pin(at, in.Chip, in.Line, in.Active)
		oneOf(c, at+"pull", cmp.Or(in.Pull, "none"), "up", "down", "none")
		c.between(at+"debounceMillis", in.DebounceMillis, 1000)
	}
}

func (c *wiringCheck) port(at, port string, pattern *regexp.Regexp, example string) {
	if c.require(len(port) < 256 && path.Clean(port) == port && pattern.MatchString(port), at+"port", "must be a device such as %s", example) {
		c.claim(at+"port", "port %s", port)
	}
}

func (c *wiringCheck) reader(at string, r WiringReader) {
	if !oneOf(c, at+"driver", r.Driver, DriverOSDP, DriverWiegand, DriverSerialScanner, DriverKeyboardScanner, DriverCamera) {
		return
	}
	for _, name := range r.given() {
		c.require(slices.Contains(driverSettings[r.Driver], name), at+name, "is not a setting of the driver %s", r.Driver)
	}
	if r.CredentialType != "" {
		valid := Credential{Type: r.CredentialType, Value: "1"}.Check() == nil
		c.require(valid, at+"credentialType", "must be a credential's type: text of at most %d bytes", MaxCredentialType)
	}
	switch r.Driver {
	case DriverOSDP:
		c.card(at, r)
		c.osdp(at, r)
	case DriverWiegand:
		c.card(at, r)
		c.chip(at+"chip", r.Chip)
		c.line(at+"d0", r.Chip, r.D0)
		c.line(at+"d1", r.Chip, r.D1)
		oneOf(c, at+"pinBurst", cmp.Or(r.PINBurst, "4bit"), "4bit", "8bit")
		c.between(at+"gapMillis", r.GapMillis, 100)
	case DriverSerialScanner:
		c.port(at, r.Port, serialPath, "/dev/ttyACM0 or /dev/serial/by-id/NAME")
		c.between(at+"baud", r.Baud, 4_000_000)
	case DriverKeyboardScanner:
		c.port(at, r.Port, keyboardPath, "/dev/input/event0 or /dev/input/by-id/NAME")
		oneOf(c, at+"layout", r.Layout, "be", "de", "fr", "us")
	case DriverCamera:
		c.camera(at, r)
	}
}

// given names the settings that are not at their zero value.
func (r WiringReader) given() (names []string) {
	for name, set := range map[string]bool{
		"port": r.Port != "", "baud": r.Baud != 0, "address": r.Address != 0, "secureChannelKey": r.SecureChannelKey != "",
		"plainText": r.PlainText, "format": r.Format != "", "reverseBytes": r.ReverseBytes, "chip": r.Chip != "",
		"d0": r.D0 != 0, "d1": r.D1 != 0, "inverted": r.Inverted, "pinBurst": r.PINBurst != "", "gapMillis": r.GapMillis != 0,
		"layout": r.Layout != "", "secretHash": r.SecretHash != "", "plateField": r.PlateField != "",
	} {
		if set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *wiringCheck) card(at string, r WiringReader) {
	if oneOf(c, at+"format", r.Format, slices.Sorted(maps.Keys(cardFormats))...) {
		c.require(!r.ReverseBytes || slices.Contains(uidFormats, r.Format), at+"reverseBytes", "is only for the formats %v", uidFormats)
	}
}

func (c *wiringCheck) osdp(at string, r WiringReader) {
	baud := cmp.Or(r.Baud, defaultBaud)
	oneOf(c, at+"baud", baud, osdpBauds...)
	if busBaud, shared := c.buses[r.Port]; shared {
		c.require(baud == busBaud, at+"baud", "must be %d, as for the other readers on its port", busBaud)
	} else {
		c.buses[r.Port] = baud
		c.port(at, r.Port, serialPath, "/dev/ttyUSB0 or /dev/serial/by-id/NAME")
	}
	c.between(at+"address", r.Address, 126)
	c.claim(at+"address", "address %d on %.255s", r.Address, r.Port)

	field := at + "secureChannelKey"
	if key, err := hex.DecodeString(r.SecureChannelKey); r.PlainText {
		c.require(r.SecureChannelKey == "", field, "cannot go with plainText")
	} else if c.require(err == nil && len(key) == len(publicOSDPKey), field, "must be 32 hexadecimal digits, unless plainText is set") {
		c.require(string(key) != publicOSDPKey, field, "is the standard's default, which is public")
	}
}

func (c *wiringCheck) camera(at string, r WiringReader) {
	c.require(len(r.PlateField) <= 128, at+"plateField", "must be at most 128 bytes")
	field, ofNothing := at+"secretHash", HashSecret("")
	hash, err := hex.DecodeString(r.SecretHash)
	if !c.require(err == nil && len(hash) == len(ofNothing), field, "must be a SHA-256 in 64 hexadecimal digits") {
		return
	}
	c.require(!bytes.Equal(hash, ofNothing), field, "is the hash of an empty secret")
	// This is not a claim, whose message would show the hash.
	thing := strings.ToLower(r.SecretHash)
	if owner, taken := c.owners[thing]; c.require(!taken, field, "is the same as %s", owner) {
		c.owners[thing] = field
	}
}
