package access

import (
	"fmt"
	"time"
)

// AlertKind is what is wrong.
type AlertKind string

// The kinds of alert.
const (
	AlertOffline        AlertKind = "offline"
	AlertMassOutage     AlertKind = "mass_outage"
	AlertOutOfSync      AlertKind = "out_of_sync"
	AlertHeld           AlertKind = "held"
	AlertClock          AlertKind = "clock"
	AlertDisk           AlertKind = "disk"
	AlertEventsLost     AlertKind = "events_lost"
	AlertSilentReader   AlertKind = "silent_reader"
	AlertDoorForced     AlertKind = "door_forced"
	AlertDoorHeld       AlertKind = "door_held"
	AlertFire           AlertKind = "fire_alarm"
	AlertKeypadLocked   AlertKind = "keypad_locked"
	AlertReaderTampered AlertKind = "reader_tampered"
	AlertWiring         AlertKind = "wiring"
)

// Level returns how serious an alert of the kind is.
func (k AlertKind) Level() Level {
	switch k {
	case AlertOffline, AlertMassOutage, AlertOutOfSync, AlertHeld, AlertEventsLost, AlertDoorForced, AlertFire, AlertReaderTampered, AlertWiring:
		return LevelError
	default:
		return LevelWarning
	}
}

// Condition names one thing that is wrong with one cabinet, door or reader.
type Condition struct {
	Kind    AlertKind
	Subject ID
}

// Alert is one spell of a [Condition]: raised once, and cleared when it ends.
type Alert struct {
	ID, Tenant, Zone, Cabinet ID
	Condition
	Message string
	// Cabinets counts those that are affected now, or were when it cleared.
	Cabinets int
	// PartOf is set on a tenant's share of an outage that spans tenants.
	PartOf                    ID
	RaisedAt                  time.Time
	ClearedAt, AcknowledgedAt *time.Time
	AcknowledgedBy            string
	// Firmware is the version that the cabinet ran when the alert was raised.
	Firmware string
}

// Thresholds of alerts.
const (
	// MassOutage is how many cabinets must be away at once to make one alert.
	MassOutage = 10
	// MaxSyncLag is how long a connected cabinet may stay out of step.
	MaxSyncLag = time.Minute

	maxSkewSeconds = 60
	minFreeBytes   = 64 << 20
)

// Conditions returns what a report shows to be wrong, with a sentence for each.
// raised says whether a condition has an open alert: a measure has to come well
// back before that clears, so that one hovering at its threshold raises one alert.
func (t *Telemetry) Conditions(cabinet ID, raised func(Condition) bool) map[Condition]string {
	found := map[Condition]string{}
	margin := func(kind AlertKind) uint64 {
		if raised(Condition{kind, cabinet}) {
			return 2
		}
		return 1
	}
	if skew := uint64(max(t.ClockSkewSeconds, -t.ClockSkewSeconds)); skew > maxSkewSeconds/margin(AlertClock) {
		found[Condition{AlertClock, cabinet}] = fmt.Sprintf("The board's clock is off by %d seconds.", t.ClockSkewSeconds)
	}
	if t.DiskTotalBytes > 0 && t.DiskFreeBytes < max(minFreeBytes, min(t.DiskTotalBytes/20, 1<<30))*margin(AlertDisk) {
		found[Condition{AlertDisk, cabinet}] = fmt.Sprintf("The disk has only %d MiB free.", t.DiskFreeBytes>>20)
	}
	if t.WiringFault != "" {
		found[Condition{AlertWiring, cabinet}] = t.WiringFault
	}
	alarm := func(sounds bool, kind AlertKind, subject ID) {
		if sounds {
			found[Condition{kind, subject}] = Alarms[kind]
		}
	}
	for _, reader := range t.Readers {
		alarm(!reader.Responding, AlertSilentReader, reader.ID)
		alarm(reader.Tampered, AlertReaderTampered, reader.ID)
		alarm(reader.KeypadLocked, AlertKeypadLocked, reader.ID)
	}
	for _, door := range t.Doors {
		alarm(door.Forced, AlertDoorForced, door.ID)
		alarm(door.Held, AlertDoorHeld, door.ID)
		alarm(door.FireAlarm, AlertFire, door.ID)
	}
	return found
}

// Alarms has the sentence for each kind of alert about a door or a reader. An
// event that tells of one goes by the same name.
var Alarms = map[AlertKind]string{
	AlertDoorForced:     "A door was opened without being released.",
	AlertDoorHeld:       "A door has stayed open for too long.",
	AlertFire:           "A fire alarm has released a door.",
	AlertSilentReader:   "A reader does not answer.",
	AlertReaderTampered: "A reader's case has been opened.",
	AlertKeypadLocked:   "A keypad refuses all PINs for a while, after too many wrong ones.",
}
