package access

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var wiredDoors, wiredReaders = []ID{{1}, {2}}, []ID{{3}, {4}, {5}}

func soundWiring() Wiring {
	bus := WiringReader{Driver: DriverOSDP, Port: "/dev/serial/by-id/usb-FTDI_A1-if00", Format: "uid", SecureChannelKey: strings.Repeat("5e", 16)}
	first, second := bus, bus
	first.ReaderID, second.ReaderID, second.Address, second.Baud = wiredReaders[0], wiredReaders[1], 1, 9600
	return Wiring{
		Readers: []WiringReader{first, second, {ReaderID: wiredReaders[2], Driver: DriverCamera, SecretHash: strings.Repeat("5e", 32)}},
		Doors: []WiringDoor{{
			DoorID: wiredDoors[0], Relay: &WiringRelay{Chip: "gpiochip0", Line: 17, Active: "high", OnFailure: FailLocked},
			Contact: &WiringInput{Chip: "gpiochip0", Line: 27, Active: "high"},
		}},
		FireAlarms:   []WiringFireAlarm{{Input: WiringInput{Chip: "gpiochip1", Line: 17, Active: "high"}, DoorIDs: slices.Clone(wiredDoors)}},
		CameraListen: "0.0.0.0:8080",
	}
}

func TestWiringCheckListsEveryFault(t *testing.T) {
	for want, spoil := range map[string]func(*Wiring){
		"":                                        func(*Wiring) {},
		"readers[0].readerId doors[0].doorId":     func(w *Wiring) { w.Readers[0].ReaderID, w.Doors[0].DoorID = ID{9}, ID{9} },
		"readers[1].readerId":                     func(w *Wiring) { w.Readers[1].ReaderID = w.Readers[0].ReaderID },
		"readers[1].baud readers[1].address":      func(w *Wiring) { w.Readers[1].Baud, w.Readers[1].Address = 19200, 0 },
		"readers[0].secureChannelKey":             func(w *Wiring) { w.Readers[0].SecureChannelKey = "" },
		"readers[1].secureChannelKey":             func(w *Wiring) { w.Readers[1].PlainText = true },
		"readers[0].port":                         func(w *Wiring) { w.Readers[0].Port = "/dev/mmcblk0" },
		"readers[1].port":                         func(w *Wiring) { w.Readers[1].Port = "/dev/serial/by-id/.." },
		"readers[2].layout readers[2].secretHash": func(w *Wiring) { w.Readers[2].Layout, w.Readers[2].SecretHash = "us", "5e5e5e" },
		"readers[2].port": func(w *Wiring) {
			w.Readers[2] = WiringReader{ReaderID: wiredReaders[2], Driver: DriverSerialScanner, Port: w.Readers[0].Port}
		},
		"doors[0].relay.onFailure": func(w *Wiring) { w.Doors[0].Relay.OnFailure = "" },
		"fireAlarms[0].input.line": func(w *Wiring) { w.FireAlarms[0].Input.Chip = "gpiochip0" },
		"fireAlarms[0].doorIds[1]": func(w *Wiring) { w.FireAlarms[0].DoorIDs[1] = ID{9} },
		"cameraListen":             func(w *Wiring) { w.CameraListen = "" },
	} {
		w := soundWiring()
		spoil(&w)
		err := w.Check(wiredDoors, wiredReaders)
		var fields []string
		for _, f := range FieldsOf("", err) {
			fields = append(fields, f.Field)
		}
		if strings.Join(fields, " ") != want || err != nil && strings.Contains(err.Error(), "5e5e") {
			t.Errorf("got %v, want faults of %q and no secret", err, want)
		}
	}
}

func TestWiringSecretsAreHiddenAndKept(t *testing.T) {
	stored := soundWiring()
	shown := stored.WithoutSecrets()
	if text, _ := json.Marshal(shown); strings.Contains(string(text), "5e5e") {
		t.Errorf("a secret is in %s", text)
	}
	if back := shown.KeepingSecretsOf(stored); !reflect.DeepEqual(back, soundWiring()) {
		t.Errorf("what was shown came back as %+v", back)
	}
	shown.Readers[0].PlainText, shown.Readers[1].SecureChannelKey = true, "new"
	if r := shown.KeepingSecretsOf(stored).Readers; r[0].SecureChannelKey != "" || r[1].SecureChannelKey != "new" {
		t.Errorf("a stored key overrode a choice: %+v", r)
	}
}

func TestWiringOnlyDropsWhatWasDeleted(t *testing.T) {
	whole := soundWiring()
	for _, doors := range [][]ID{wiredDoors[1:], nil} {
		w := whole.Only(doors, wiredReaders[1:2])
		if err := w.Check(doors, wiredReaders[1:2]); err != nil || len(w.Readers) != 1 || len(w.FireAlarms) != len(doors) {
			t.Errorf("%+v: %v", w, err)
		}
	}
	if !reflect.DeepEqual(whole, soundWiring()) {
		t.Error("Only changed its receiver")
	}
}
