package bench

import (
	"bytes"
	"testing"
	"time"

	"wardn/bench/measure"
)

func TestATranscriptFindsWhatOneSocketGotAmiss(t *testing.T) {
	// A space ends a frame.
	for second, want := range map[string]measure.Tally{
		"e1 e2 e3":             {},
		"e1\ne2 fleet\ne3":     {},
		"e1 e2":                {Lost: 1},
		"e1 e3":                {Lost: 1, Wrong: 1},
		"e1 e2 e3 e3":          {Repeated: 1},
		"e1 e3 e2":             {Wrong: 2},
		"e1 e2-and-more ok e3": {Wrong: 1},
	} {
		a := &audience{dialect: dialect{ready: "ok", event: "e"}}
		heard := a.begin(3, func(int, []byte) (time.Time, bool) { return time.Now().Add(-time.Second), true })
		for _, frames := range []string{"e1 e2 e3", second} {
			a.hear(&listener{}, bytes.Split([]byte(frames), []byte(" ")))
		}
		want.Checked = 6
		if got := heard.tally(2, 3); got != want || heard.latency.Count() != int64(6-want.Lost) || heard.latency.Ms(1) < 500 {
			t.Errorf("%q: %+v with %d samples from %v ms, want %+v", second, got, heard.latency.Count(), heard.latency.Ms(1), want)
		}
	}
}
