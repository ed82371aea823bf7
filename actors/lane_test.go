package actors

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestALaneRunsInTurnAndLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, release := &lane{width: 1}, make(chan struct{})
		var order []int
		l.Schedule(func() { <-release })
		for i := range 3 {
			l.Schedule(func() { order = append(order, i) })
		}
		if synctest.Wait(); len(order) > 0 {
			t.Fatal("a lane of one ran two at a time")
		}
		close(release)
		synctest.Wait()
		l.Schedule(func() { order = append(order, 3) })
		if synctest.Wait(); !slices.Equal(order, []int{0, 1, 2, 3}) {
			t.Errorf("ran %v", order)
		}
	})
}
