package access

import (
	"slices"
	"time"
)

// RolloutStatus is whether a rollout starts updates.
type RolloutStatus string

// The statuses. The last two are final.
const (
	RolloutRunning RolloutStatus = "running"
	RolloutPaused  RolloutStatus = "paused"
	// RolloutHalted is a rollout that too many failures have stopped.
	RolloutHalted    RolloutStatus = "halted"
	RolloutCompleted RolloutStatus = "completed"
	RolloutCancelled RolloutStatus = "cancelled"
)

// Rollout takes a firmware version to some cabinets, a growing share at a time.
type Rollout struct {
	ID      ID
	Version string
	Status  RolloutStatus
	// Stages are rising percentages of the cabinets, ending in 100. Stage indexes the open one.
	Stages []int
	Stage  int
	// MaxFailurePercent is the share of the updates started that may fail.
	MaxFailurePercent int
	Concurrency       int
	// Forgiven counts the failures that someone has seen and resumed past.
	Forgiven   int
	FinishedAt *time.Time
	CreatedAt  time.Time
}

// TargetStatus is how far one cabinet of a rollout has come.
type TargetStatus string

// The statuses. The last three are final.
const (
	TargetWaiting   TargetStatus = "waiting"
	TargetUpdating  TargetStatus = "updating"
	TargetSucceeded TargetStatus = "succeeded"
	TargetFailed    TargetStatus = "failed"
	// TargetSkipped had the version already, was deleted, or was still waiting at a cancellation.
	TargetSkipped TargetStatus = "skipped"
)

// RolloutTarget is one cabinet of a rollout.
type RolloutTarget struct {
	Cabinet, Rollout ID
	Status           TargetStatus
	Operation        ID
	Reason           string
}

// Tally counts a rollout's cabinets by their status.
type Tally map[TargetStatus]int

// Check returns a [Fault] unless the stages rise to 100.
func (r Rollout) Check() error {
	if n := len(r.Stages); n == 0 || r.Stages[0] < 1 || r.Stages[n-1] != 100 || !slices.IsSorted(r.Stages) {
		return Invalid("stages", "must be rising percentages that end in 100")
	}
	return nil
}

// Step returns a rollout as it should be after a tally, and how many more
// updates may start now.
func (r Rollout) Step(t Tally, now time.Time) (_ Rollout, mayStart int) {
	started := t[TargetUpdating] + t[TargetSucceeded] + t[TargetFailed]
	switch {
	case r.Status != RolloutRunning:
		return r, 0
	case (t[TargetFailed]-r.Forgiven)*100 > r.MaxFailurePercent*started:
		r.Status = RolloutHalted
		return r, 0
	case t[TargetWaiting]+t[TargetUpdating] == 0:
		r.Status, r.Stage, r.FinishedAt = RolloutCompleted, len(r.Stages)-1, &now
		return r, 0
	}
	room := func() int { return (r.Stages[r.Stage]*(started+t[TargetWaiting])+99)/100 - started }
	for t[TargetUpdating] == 0 && room() <= 0 {
		r.Stage++
	}
	return r, max(0, min(room(), r.Concurrency-t[TargetUpdating]))
}
