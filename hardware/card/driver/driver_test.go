package driver_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"wardn/hardware/card/driver"
)

func TestReporterDoesNotRepeatItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		r := driver.NewReporter(driver.Health{
			Responding: func(up bool) { got = append(got, fmt.Sprint(up)) },
			Fault:      func(sentence string) { got = append(got, sentence) },
		})
		for range 2 {
			r.Down(errors.New("it is absent"))
			r.Fault(errors.New("noise"))
			r.Fault(errors.New("noise"))
			time.Sleep(time.Minute)
		}
		r.Up()
		r.Up()
		if want := []string{"false", "It is absent.", "Noise.", "Noise.", "true"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		got = nil
		for i := range 1000 {
			r.Fault(fmt.Errorf("%d bits", i))
		}
		if len(got) != 16 {
			t.Errorf("a flood put %d faults in the journal, want 16", len(got))
		}
	})
}
