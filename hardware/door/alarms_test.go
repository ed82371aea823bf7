package door

import (
	"testing"
	"testing/synctest"
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

func (r *rig) wants(c access.Credential, want access.Reason) {
	r.t.Helper()
	if got := r.present(c); got != want {
		r.t.Fatalf("reason = %s, want %s", got, want)
	}
}

func TestFireAlarmBeatsLockdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.apply(doorRecord(cabinetID, "locked"))
		r.SetFireAlarm([]access.ID{doorID})
		r.SetFireAlarm([]access.ID{doorID})
		r.expect("release", "note")
		if doors, _ := r.Status(); r.last.Alarm != wire.AlarmFire || !doors[0].FireAlarm || doors[0].Mode != "locked" {
			t.Errorf("event %v, status %v", r.last, doors)
		}
		r.apply(doorRecord(cabinetID, "normal"))
		r.apply(doorRecord(cabinetID, "locked"))
		check(t, r.SetContact(doorID, true))
		r.wants(badge, access.ReasonDoorUnlocked)
		time.Sleep(time.Hour)
		check(t, r.SetContact(doorID, false))
		r.expect("access door_unlocked", "release")
		r.SetFireAlarm(nil)
		r.expect("secure", "note")
	})
}

func TestWrongPINsLockOnlyTheKeypad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		right, wrong := access.Credential{Type: "pin", Value: "4821"}, access.Credential{Type: "PIN", Value: "1111"}
		r.apply(rightRecord(right, grant(func(right *wire.Right) { right.ValidTo *= 2 })))
		for range 3 * maxWrongPINs { // Slips that are far apart, and unknown badges, do not count.
			r.wants(wrong, access.ReasonUnknownCredential)
			r.wants(access.Credential{Type: "badge", Value: "stranger"}, access.ReasonUnknownCredential)
			time.Sleep(guessWindow / 3)
		}
		time.Sleep(guessWindow)
		for _, lockout := range []time.Duration{firstLockout, 2 * firstLockout} {
			for range maxWrongPINs {
				r.wants(right, access.ReasonGranted)
				r.wants(wrong, access.ReasonUnknownCredential)
			}
			if _, readers := r.Status(); r.last.Alarm != wire.AlarmKeypadLocked || !readers[0].KeypadLocked {
				t.Fatalf("event %v, status %v", r.last, readers)
			}
			time.Sleep(lockout - time.Second)
			r.apply(doorRecord(cabinetID, "normal"))
			r.trace = nil
			r.wants(right, access.ReasonTooManyAttempts)
			if r.last.Right != nil {
				t.Error("the event tells that the PIN was right")
			}
			r.wants(badge, access.ReasonGranted)
			check(t, r.PressExit(doorID))
			r.expect("access too_many_attempts", "access granted", "release", "release", "exit_button")
			time.Sleep(time.Second)
		}
		r.wants(right, access.ReasonGranted)
	})
}

func TestARestrictionThatIsNotUnderstoodNeverOpens(t *testing.T) {
	r := newRig(t)
	restricted := func(granted bool) []byte {
		return grant(func(right *wire.Right) {
			right.Granted, right.Restrictions = granted, []*wire.Restriction{{Kind: 9999}}
		})
	}
	other := access.Credential{Type: "badge", Value: "other"}
	r.apply(rightRecord(other, restricted(true)), rightRecord(badge, restricted(true)))
	r.wants(other, access.ReasonUnknownRestriction)
	r.wants(badge, access.ReasonGranted) // By its other right.
	r.apply(rightRecord(badge, restricted(false)))
	r.wants(badge, access.ReasonExplicitDenial)
}

func TestADoorFoundOpenIsNotForced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		check(t, r.AdoptContact(doorID, true))
		time.Sleep(time.Minute)
		r.expect("door_held")
	})
}
