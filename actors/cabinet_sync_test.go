package actors

import (
	"testing"
	"time"

	"wardn/access"
)

func TestOnlyProgressEndsALag(t *testing.T) {
	at := func(number uint64) access.Revision { return access.Revision{Epoch: 1, Number: number} }
	now := time.Now()
	for _, c := range []struct {
		story        string
		before, held access.Revision
		lagging      bool
	}{
		{"stuck behind", at(3), at(3), true},
		{"ahead of the database", at(9), at(9), true},
		{"with another digest", at(5), access.Revision{Epoch: 1, Number: 5, Digest: 1}, true},
		{"catching up", at(3), at(4), false},
		{"in step", at(5), at(5), false},
	} {
		s := syncState{head: at(5), confirmed: c.before, sent: c.before, behindSince: now.Add(-2 * access.MaxSyncLag)}
		if s.confirm(c.held); s.lagging(now) != c.lagging {
			t.Errorf("a cabinet that is %s: lagging should be %t", c.story, c.lagging)
		}
	}
}
