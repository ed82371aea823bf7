package access

import "slices"

// Wiring says what is attached to one cabinet's board. A door or reader that it
// leaves out still exists, and has nothing attached.
type Wiring struct {
	Readers      []WiringReader    `json:"readers,omitzero" maxItems:"256"`
	Doors        []WiringDoor      `json:"doors,omitzero" maxItems:"128"`
	FireAlarms   []WiringFireAlarm `json:"fireAlarms,omitzero" maxItems:"16"`
	CameraListen string            `json:"cameraListen,omitzero" example:"192.168.10.2:8080" doc:"Where the board listens for cameras, as IP:PORT. Required with a camera."`
}

// WiringDriver is how a reader is attached.
type WiringDriver string

// The drivers.
const (
	DriverOSDP            WiringDriver = "osdp"
	DriverWiegand         WiringDriver = "wiegand"
	DriverSerialScanner   WiringDriver = "serialScanner"
	DriverKeyboardScanner WiringDriver = "keyboardScanner"
	DriverCamera          WiringDriver = "camera"
)

// WiringReader is one reader's driver and the settings of that driver.
type WiringReader struct {
	ReaderID ID           `json:"readerId" format:"uuid" doc:"An identification device at one of this cabinet's doors."`
	Driver   WiringDriver `json:"driver" enum:"osdp,wiegand,serialScanner,keyboardScanner,camera"`

	CredentialType string `json:"credentialType,omitzero" maxLength:"64" example:"textRaw" doc:"The type of what it reads, if that is not badge, qrCode or licensePlate as its driver has it. Its keypad still gives a pin."`

	Port string `json:"port,omitzero" example:"/dev/ttyUSB0" doc:"osdp and scanners: the device, under /dev."`
	Baud int    `json:"baud,omitzero" minimum:"0" example:"115200" doc:"osdp and serialScanner. 9600 if absent."`

	Address          int    `json:"address,omitzero" minimum:"0" maximum:"126" doc:"osdp: the address on the bus. 0 if absent."`
	SecureChannelKey string `json:"secureChannelKey,omitzero" doc:"osdp: 32 hexadecimal digits. Never returned; leave it out to keep the stored one."`
	PlainText        bool   `json:"plainText,omitzero" doc:"osdp: work with no Secure Channel, so that whoever reaches the cable can read and forge cards."`

	Format       string `json:"format,omitzero" enum:"uid,wiegand26,wiegand34,wiegand34-facility,wiegand34-uid,wiegand35,wiegand37,wiegand37-facility" doc:"osdp and wiegand: the layout of a card's bits."`
	ReverseBytes bool   `json:"reverseBytes,omitzero" doc:"For a reader that sends a UID's last byte first."`

	Chip      string `json:"chip,omitzero" example:"gpiochip0" doc:"wiegand: the GPIO chip."`
	D0        int    `json:"d0,omitzero" minimum:"0" doc:"wiegand: the line of D0."`
	D1        int    `json:"d1,omitzero" minimum:"0" doc:"wiegand: the line of D1."`
	Inverted  bool   `json:"inverted,omitzero" doc:"wiegand: the pulses are high, as behind an optocoupler."`
	PINBurst  string `json:"pinBurst,omitzero" enum:"4bit,8bit" doc:"wiegand: how a keypad sends one key. Absent for no keypad."`
	GapMillis int    `json:"gapMillis,omitzero" minimum:"0" maximum:"100" doc:"wiegand: the silence that ends a frame. 8 if absent."`

	Layout string `json:"layout,omitzero" enum:"be,de,fr,us" doc:"keyboardScanner: the keyboard layout that the scanner is set to."`

	SecretHash string `json:"secretHash,omitzero" doc:"camera: the SHA-256 of its secret, in hexadecimal. Never returned; leave it out to keep the stored one."`
	PlateField string `json:"plateField,omitzero" example:"results.0.plate" doc:"camera: the field that holds the plate. plate if absent."`
}

// WiringDoor is one door's lock and inputs.
type WiringDoor struct {
	DoorID     ID           `json:"doorId" format:"uuid"`
	Relay      *WiringRelay `json:"relay,omitzero" doc:"With none, the door decides and records, and switches nothing."`
	Contact    *WiringInput `json:"contact,omitzero" doc:"Active while the door is open."`
	ExitButton *WiringInput `json:"exitButton,omitzero" doc:"Active while it is pressed."`
}

// The states that a lock can fail to.
const (
	FailLocked   = "locked"
	FailReleased = "released"
)

// WiringRelay is the output that switches a lock.
type WiringRelay struct {
	Chip      string `json:"chip" example:"gpiochip0"`
	Line      int    `json:"line" minimum:"0" example:"17"`
	Active    string `json:"active" enum:"high,low" doc:"The level that energises the relay."`
	OnFailure string `json:"onFailure" enum:"locked,released" doc:"The lock's state while the relay is not energised, and so when power or the program fails. It must match how the lock is wired."`
}

// WiringInput is a contact on a GPIO line.
type WiringInput struct {
	Chip           string `json:"chip" example:"gpiochip0"`
	Line           int    `json:"line" minimum:"0" example:"27"`
	Active         string `json:"active" enum:"high,low" doc:"The level at which the input is on."`
	Pull           string `json:"pull,omitzero" enum:"up,down,none" doc:"The board's own setting if absent."`
	DebounceMillis int    `json:"debounceMillis,omitzero" minimum:"0" maximum:"1000" doc:"20 if absent."`
}

// WiringFireAlarm is an input that releases doors for as long as it is on.
type WiringFireAlarm struct {
	Input   WiringInput `json:"input" doc:"Active during an alarm."`
	DoorIDs []ID        `json:"doorIds" minItems:"1" maxItems:"128" doc:"The doors that it releases, in every mode."`
}

// BadgeFormats returns the ways in which the wiring's readers spell a badge.
func (w Wiring) BadgeFormats() (formats BadgeFormats) {
	for _, r := range w.Readers {
		givesBadges := canonicalType(r.CredentialType) == typeBadge
		switch {
		case r.Format != "" && (givesBadges || r.CredentialType == ""):
			formats |= cardFormats[r.Format]
		case givesBadges: // A scanner gives whatever is printed.
			formats |= BadgeUID | BadgeNumber | BadgeFacility
		}
	}
	return formats
}

// Retype gives what a reader has read the type that its wiring names.
func (r WiringReader) Retype(read Credential) Credential {
	if r.CredentialType != "" && !read.IsPIN() {
		read.Type = r.CredentialType
	}
	return read
}

// WithoutSecrets returns a copy that may be shown.
func (w Wiring) WithoutSecrets() Wiring {
	w.Readers = slices.Clone(w.Readers)
	for i := range w.Readers {
		w.Readers[i].SecureChannelKey, w.Readers[i].SecretHash = "", ""
	}
	return w
}

// KeepingSecretsOf returns a copy in which each reader that needs a secret and
// has none takes its stored one. Call it before [Wiring.Check].
func (w Wiring) KeepingSecretsOf(stored Wiring) Wiring {
	w.Readers = slices.Clone(w.Readers)
	for i := range w.Readers {
		r := &w.Readers[i]
		for _, old := range stored.Readers {
			switch {
			case old.ReaderID != r.ReaderID:
			case r.Driver == DriverOSDP && r.SecureChannelKey == "" && !r.PlainText:
				r.SecureChannelKey = old.SecureChannelKey
			case r.Driver == DriverCamera && r.SecretHash == "":
				r.SecretHash = old.SecretHash
			}
		}
	}
	return w
}

// Only returns a copy that names no other doors and readers than these.
func (w Wiring) Only(doors, readers []ID) Wiring {
	gone := func(door ID) bool { return !slices.Contains(doors, door) }
	w.Readers = slices.DeleteFunc(slices.Clone(w.Readers), func(r WiringReader) bool { return !slices.Contains(readers, r.ReaderID) })
	w.Doors = slices.DeleteFunc(slices.Clone(w.Doors), func(d WiringDoor) bool { return gone(d.DoorID) })
	alarms := w.FireAlarms
	w.FireAlarms = nil
	for _, alarm := range alarms {
		if alarm.DoorIDs = slices.DeleteFunc(slices.Clone(alarm.DoorIDs), gone); len(alarm.DoorIDs) > 0 {
			w.FireAlarms = append(w.FireAlarms, alarm)
		}
	}
	return w
}
