package uplink

import (
	"testing"
	"testing/synctest"
	"time"

	"wardn/transport/wire"
)

func TestClockCarriesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		saved := Reading{Time: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), System: time.Date(2027, 1, 4, 10, 0, 0, 0, time.UTC)}
		for system, want := range map[time.Time]time.Time{
			saved.System.AddDate(0, 0, 3): saved.Time.AddDate(0, 0, 3),
			time.Unix(0, 0):               saved.Time,
			saved.System.AddDate(9, 0, 0): saved.Time,
		} {
			clock := NewClock(func() time.Time { return system }, saved)
			time.Sleep(time.Hour)
			if now, trusted := clock.Now(); trusted || !now.Equal(want.Add(time.Hour)) {
				t.Errorf("waking at %v: an hour later it is %v, trusted %t", system, now, trusted)
			}
		}
	})
}

func TestTimeComesOnlyFromAPromptAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A session that has failed sends nothing, so it needs no connection.
		s := &session{Link: New(Config{}), err: errCut}
		s.renewAt = time.Now().Add(time.Hour)
		server := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
		for _, trip := range []time.Duration{promptAnswer + time.Millisecond, time.Second} {
			s.sendStatus()
			time.Sleep(trip)
			s.takePulse(t.Context(), &wire.Pulse{ServerTime: server.UnixMicro(), Boot: s.boot[:], Count: s.heartbeats})
			now, trusted := s.cfg.Clock.Now()
			if prompt := trip <= promptAnswer; trusted != prompt || now.Equal(server.Add(trip/2)) != prompt {
				t.Errorf("after %v: %v, trusted %t", trip, now, trusted)
			}
		}
	})
}
