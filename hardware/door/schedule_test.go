package door

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

var scheduleID = uuid.UUID{5}

// mornings is from 09:00 to 10:00 every day.
func mornings(timezone string) *wire.Record {
	week := access.Week{Periods: []access.Period{{Days: access.DaysNamed(access.DayNames...), From: 9 * 60, To: 10 * 60}}}
	return &wire.Record{Kind: wire.KindSchedule, Key: scheduleID[:], Value: zonestate.ScheduleValue(week, timezone)}
}

func scheduledDoor(mode access.DoorMode) *wire.Record {
	return &wire.Record{Kind: wire.KindDoor, Key: doorID[:], Value: wire.Encode(&wire.Door{Cabinet: cabinetID[:], Mode: string(mode), UnlockSchedule: scheduleID[:]})}
}

func TestADoorUnlocksOnItsScheduleAcrossDaylightSaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 3, 27, 7, 59, 30, 0, time.UTC)))
		r := newRig(t)
		var trusted atomic.Bool
		trusted.Store(true)
		r.cfg.Now = func() (time.Time, bool) { return time.Now(), trusted.Load() }
		r.apply(mornings("Europe/Brussels"), scheduledDoor(access.ModeNormal))
		r.after(29)
		r.after(1, "release") // 08:00Z
		r.after(3599)
		r.after(1, "secure")
		r.after(22*3600 - 1)
		r.after(1, "release") // 07:00Z

		r.apply(scheduledDoor(access.ModeLockdown))
		r.expect("secure")
		trusted.Store(false)
		r.apply(scheduledDoor(access.ModeNormal))
		r.present(access.Credential{Type: "badge", Value: "stranger"})
		r.after(120, "access unknown_credential")
		trusted.Store(true)
		r.FollowClock()
		r.expect("release")
		r.apply(mornings("Mars/Olympus"))
		r.expect("secure")
	})
}

func TestARightWhoseScheduleIsMissingOpensNothing(t *testing.T) {
	r := newRig(t)
	other := access.Credential{Type: "badge", Value: "other"}
	right := access.Right{Terms: access.Terms{Granted: true, Schedule: scheduleID, Window: access.Window{To: time.Now().Add(time.Hour)}}}
	r.apply(rightRecord(other, zonestate.RightValue(&right, nil)))
	r.wants(other, access.ReasonUnknownRestriction)
}

func TestALockdownAtTheDoor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.apply(doorRecord(cabinetID, "lockdown"))
		r.present(badge)
		if err := r.OpenRemotely(&wire.OpenDoor{Door: doorID[:]}, uuid.New()); !errors.Is(err, ErrLockdown) {
			t.Errorf("a remote open: %v", err)
		}
		r.expect("access lockdown")
		check(t, r.OpenRemotely(&wire.OpenDoor{Door: doorID[:], Emergency: true}, uuid.New()))
		r.after(3, "remote_open", "release", "secure")
		check(t, r.PressExit(doorID))
		r.after(3, "release", "exit_button", "secure")
		r.SetFireAlarm([]access.ID{doorID})
		r.expect("release", "note")
		r.SetFireAlarm(nil)

		// An emergency PIN cannot be guessed at leisure.
		guess := access.Credential{Type: "pin", Value: "0000"}
		for range maxWrongPINs {
			r.wants(guess, access.ReasonLockdown)
		}
		r.wants(guess, access.ReasonTooManyAttempts)
	})
}
