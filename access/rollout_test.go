package access

import (
	"testing"

	"pgregory.net/rapid"
)

func TestARolloutKeepsToItsStagesAndEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cabinets := rapid.IntRange(0, 300).Draw(t, "cabinets")
		r := Rollout{Status: RolloutRunning, Stages: []int{1, 10, 50, 100}, MaxFailurePercent: rapid.IntRange(0, 100).Draw(t, "limit"), Concurrency: rapid.IntRange(1, 50).Draw(t, "at once")}
		failsIn := rapid.IntRange(1, 50).Draw(t, "one fails in")
		tally := Tally{TargetWaiting: cabinets}
		for r.Status == RolloutRunning {
			before, n := r, 0
			r, n = r.Step(tally, hour(0))
			if r.Stage != before.Stage && tally[TargetUpdating] > 0 {
				t.Fatal("a stage opened while the last was under way")
			}
			tally[TargetWaiting] -= n
			tally[TargetUpdating] += n
			started := cabinets - tally[TargetWaiting]
			if tally[TargetWaiting] < 0 || tally[TargetUpdating] > r.Concurrency || (started-1)*100 >= r.Stages[r.Stage]*cabinets && started > 0 {
				t.Fatalf("%v in stage %d", tally, r.Stage)
			}
			if tooMany := tally[TargetFailed]*100 > r.MaxFailurePercent*(started-n); tooMany != (r.Status == RolloutHalted) {
				t.Fatalf("%v is %s", tally, r.Status)
			}
			if r.Status == RolloutRunning {
				if tally[TargetUpdating]--; tally[TargetUpdating] < 0 {
					t.Fatalf("stuck at %v", tally)
				}
				tally[map[bool]TargetStatus{true: TargetFailed, false: TargetSucceeded}[rapid.IntRange(1, failsIn).Draw(t, "luck") == failsIn]]++
			}
		}
	})
}
