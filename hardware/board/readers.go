package board

import (
	"encoding/hex"
	"slices"
	"time"

	"wardn/access"
	"wardn/hardware/camera"
	"wardn/hardware/card"
	"wardn/hardware/card/driver"
	"wardn/hardware/door"
	"wardn/hardware/osdp"
	"wardn/hardware/scanner"
	"wardn/hardware/wiegand"
)

// attached is a reader's settings with the callbacks for its driver.
type attached struct {
	access.WiringReader
	present driver.Present
	tamper  func(open bool)
	health  driver.Health
}

func (b *Board) attach(r access.WiringReader, inputs door.Inputs) attached {
	id := r.ReaderID
	return attached{
		WiringReader: r,
		present:      func(c access.Credential) (access.Decision, error) { return inputs.Present(id, r.Retype(c)) },
		tamper:       func(open bool) { _ = inputs.SetTampered(id, open) },
		health: driver.Health{
			Responding: func(up bool) {
				b.locked(func() { b.responding[id] = up })
				inputs.DriverChanged()
			},
			Fault: func(sentence string) { inputs.Note(access.None, id, sentence) },
		},
	}
}

// readerParts gives one part to the readers that share a bus or a listener.
func (b *Board) readerParts(w access.Wiring, inputs door.Inputs) (parts []part) {
	groups := map[string][]attached{}
	for _, r := range w.Readers {
		name := "The reader " + r.ReaderID.String()
		switch r.Driver {
		case access.DriverOSDP:
			name = "The OSDP bus on " + r.Port
		case access.DriverCamera:
			name = "The cameras' listener on " + w.CameraListen
		}
		groups[name] = append(groups[name], b.attach(r, inputs))
	}
	for name, group := range groups {
		slices.SortFunc(group, func(a, b attached) int { return slices.Compare(a.ReaderID[:], b.ReaderID[:]) })
		parts = append(parts, part{
			name: name, settings: group,
			build: func(string) (runner, error) { return b.readerDriver(group, w.CameraListen) },
			forget: func() {
				for _, r := range group {
					delete(b.responding, r.ReaderID)
				}
			},
		})
	}
	return parts
}

func (b *Board) readerDriver(group []attached, cameraListen string) (runner, error) {
	switch r := group[0]; r.Driver {
	case access.DriverOSDP:
		bus := osdp.Config{Port: osdp.Port{Device: r.Port, Baud: r.Baud}}
		for _, r := range group {
			key, err := hex.DecodeString(r.SecureChannelKey)
			if err != nil {
				return nil, err
			}
			bus.Readers = append(bus.Readers, osdp.Reader{
				Address: r.Address, Key: key, Card: r.decoder(), Present: r.present, Tamper: r.tamper, Health: r.health,
			})
		}
		return osdp.New(bus)
	case access.DriverCamera:
		listener := camera.Config{Listen: cameraListen, TLS: b.cameraTLS}
		for _, r := range group {
			hash, err := hex.DecodeString(r.SecretHash)
			if err != nil {
				return nil, err
			}
			listener.Cameras = append(listener.Cameras, camera.Camera{
				Name: r.ReaderID.String(), SecretHash: hash, Field: r.PlateField, Present: r.present, Health: r.health,
			})
		}
		return camera.New(listener)
	case access.DriverWiegand:
		return wiegand.New(wiegand.Config{
			Chip: r.Chip, D0: r.D0, D1: r.D1, Inverted: r.Inverted, Card: r.decoder(), Keypad: wiegand.Keypad(r.PINBurst),
			Gap: time.Duration(r.GapMillis) * time.Millisecond, Present: r.present, Health: r.health,
		})
	default:
		kinds := map[access.WiringDriver]scanner.Kind{access.DriverSerialScanner: scanner.Serial, access.DriverKeyboardScanner: scanner.Keyboard}
		return scanner.New(scanner.Config{
			Kind: kinds[r.Driver], Device: r.Port, Baud: r.Baud, Layout: scanner.Layout(r.Layout), Present: r.present, Health: r.health,
		})
	}
}

func (r attached) decoder() card.Decoder {
	return card.Decoder{Format: card.Format(r.Format), ReverseBytes: r.ReverseBytes}
}
