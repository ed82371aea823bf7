package gather

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLatecomersShareTheNextRunAndNeverTheOneUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs [][]int
		release := make(chan struct{})
		group := New(1, func(items []int) {
			runs = append(runs, slices.Sorted(slices.Values(items)))
			<-release
		})
		go group.Do(0)
		synctest.Wait()
		for i := range 3 {
			go group.Do(i + 1)
		}
		synctest.Wait()
		close(release)
		synctest.Wait()
		if !slices.EqualFunc(runs, [][]int{{0}, {1, 2, 3}}, slices.Equal) {
			t.Errorf("the runs were %v", runs)
		}
	})
}

func TestOnlyARoundThatHasWaitedPassesAStuckRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		group := New(1, func(items []int) {
			if items[0] == 0 {
				<-stuck
			}
		}).WithSpare(time.Second)
		began := time.Now()
		group.Do(1)
		go group.Do(0)
		synctest.Wait()
		if group.Do(2); time.Since(began) != time.Second {
			t.Errorf("one call alone and one behind a stuck run took %v", time.Since(began))
		}
	})
}

func TestARunThatPanicsStrandsNoOne(t *testing.T) {
	served := 0
	group := New(1, func(items []int) { served += 1 / items[0] })
	func() {
		defer func() { _ = recover() }()
		group.Do(0)
	}()
	if group.Do(1); served != 1 {
		t.Error("the next caller was not served")
	}
}
