package measure

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestAStallCountsAgainstTheCallsBehindIt(t *testing.T) {
	var latency Latency
	pace := Pace{Rate: 1000, Duration: 20 * time.Millisecond}
	err := pace.Run(t.Context(), func(c Call) error {
		if time.Now().Before(c.Due) {
			t.Errorf("call %d came early", c.N)
		}
		if c.N == 0 {
			time.Sleep(50 * time.Millisecond)
		}
		latency.Since(c.Due)
		return nil
	})
	if err != nil || latency.Count() != 20 || latency.Ms(1) < 30 {
		t.Errorf("%d calls, the fastest in %v ms: %v", latency.Count(), latency.Ms(1), err)
	}
}

func TestARampClimbsToTheRate(t *testing.T) {
	pace := Pace{Rate: 100, Ramp: 10 * time.Second, Duration: time.Second}
	for n, want := range map[int]time.Duration{0: 0, 125: 5 * time.Second, 500: 10 * time.Second, 550: 10500 * time.Millisecond} {
		if got := pace.offset(n); got != want {
			t.Errorf("call %d is due after %v, want %v", n, got, want)
		}
	}
	if pace.Calls() != 600 {
		t.Errorf("%d calls, want 600", pace.Calls())
	}
}

func TestAFailedCallEndsTheRun(t *testing.T) {
	failure := errors.New("no")
	if err := (Pace{Rate: 1000, Duration: time.Hour}).RunOn(t.Context(), 2, func(int, Call) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("a paced run ended with %v", err)
	}
	if _, err := Saturate(t.Context(), 2, time.Hour, func(int) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("a saturating run ended with %v", err)
	}
}

func TestReport(t *testing.T) {
	report := NewReport("test")
	report.Table("Name", "Rate").Row("wardn", Median([]float64{9e9, 1, 1_002_000, 1_002_006}))
	report.Check(Tally{}, "events")
	var out strings.Builder
	const lastLine = "\n" + `{"checked":0,"lost":0,"repeated":0,"scenario":"test",`
	if err := report.Print(&out, true); err != nil || !strings.Contains(out.String(), "wardn   1,002,003\n") || !strings.Contains(out.String(), lastLine) || !strings.HasSuffix(out.String(), "}\n") {
		t.Errorf("printed %q: %v", out.String(), err)
	}
	if report.Err() == nil {
		t.Error("a check of nothing passed")
	}
}
