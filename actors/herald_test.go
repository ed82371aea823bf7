package actors

import (
	"testing"
	"time"

	"wardn/access"
	"wardn/actors/control"
)

func TestNewsIsHeldOnlyInACrowdAndNeverForLong(t *testing.T) {
	zone, since := access.NewID(), time.Now()
	for name, c := range map[string]struct {
		crowdedFor, want time.Duration
		awaiting         int64
	}{
		"with no crowd":            {crowdedFor: -time.Second},
		"until the crowd goes":     {crowdedFor: crowdLull, want: crowdLull},
		"in a crowd that stays":    {crowdedFor: time.Hour, want: crowdHold},
		"while a caller awaits it": {crowdedFor: time.Hour, awaiting: 1},
	} {
		h := newHerald(&System{env: &control.Env{}})
		h.s.env.Awaiting.Store(c.awaiting)
		h.queue, h.pending[zone] = []access.ID{zone}, &news{since: since}
		h.paidUntil, h.crowdedUntil = since, since.Add(c.crowdedFor)
		if got := h.nextTurn().Sub(since); got != c.want {
			t.Errorf("%s, news is held for %v, want %v", name, got, c.want)
		}
	}
}
