package access

import (
	"fmt"
	"time"
)

// AlertKind is what is wrong.
type AlertKind string

// The kinds of alert.
const (
	AlertOffline      AlertKind = "offline"
	AlertMassOutage   AlertKind = "mass_outage"
	AlertOutOfSync    AlertKind = "out_of_sync"
	AlertClock        AlertKind = "clock"
	AlertDisk         AlertKind = "disk"
	AlertEventsLost   AlertKind = "events_lost"
	AlertSilentReader AlertKind = "silent_reader"
	AlertDoorForced   AlertKind = "door_forced"
	AlertDoorHeld     AlertKind = "door_held"
)

// Level returns how serious an alert of the kind is.
func (k AlertKind) Level() Level {
	switch k {
	case AlertOffline, AlertMassOutage, AlertOutOfSync, AlertEventsLost, AlertDoorForced:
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
	for _, reader := range t.Readers {
		if !reader.Responding {
			found[Condition{AlertSilentReader, reader.ID}] = "A reader does not answer."
		}
	}
	for _, door := range t.Doors {
		if door.Forced {
			found[Condition{AlertDoorForced, door.ID}] = DoorAlarms[ActivityDoorForced].Message
		}
		if door.Held {
			found[Condition{AlertDoorHeld, door.ID}] = DoorAlarms[ActivityDoorHeld].Message
		}
	}
	return found
}

// DoorAlarms gives the alert behind each kind of activity that is one.
var DoorAlarms = map[ActivityKind]struct {
	Kind    AlertKind
	Message string
}{
	ActivityDoorForced: {AlertDoorForced, "A door was opened without being released."},
	ActivityDoorHeld:   {AlertDoorHeld, "A door has stayed open for too long."},
}
