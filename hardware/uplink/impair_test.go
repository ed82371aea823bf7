package uplink

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnImpairedLaneDelaysInOrderAndLosesItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lane
		arrivals := make(chan int, 2000)
		for n := range cap(arrivals) {
			l.carry(&Impairment{Delay: time.Second, LossPercent: 50}, func() { arrivals <- n })
		}
		time.Sleep(time.Second - time.Nanosecond)
		if synctest.Wait(); len(arrivals) > 0 {
			t.Fatal("a message came early")
		}
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		var got []int
		for len(arrivals) > 0 {
			got = append(got, <-arrivals)
		}
		if len(got) < 800 || len(got) > 1200 || !slices.IsSorted(got) {
			t.Errorf("%d of 2000 arrived, in order: %v", len(got), slices.IsSorted(got))
		}
	})
}
