package httpapi

import (
	"context"
	"errors"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/upkeep"
)

type healthView struct {
	Status   string `json:"status" enum:"ok"`
	Instance string `json:"instance" doc:"Which process answered."`
}

func getHealth(r *request, _ *none) (healthView, error) { return healthView{"ok", r.s.Instance}, nil }

type readinessView struct {
	Status       string `json:"status" enum:"ok"`
	ActivityRows int64  `json:"activityRows" doc:"Events that are kept. It is a counter, so it costs the same at any size."`
}

func getReadiness(r *request, _ *none) (readinessView, error) {
	if !r.s.Actors.Member() {
		return readinessView{}, access.NewFault(access.FaultUnavailable, "cut_off", "this node is cut off from its cluster")
	}
	if r.s.Simulator != nil && !r.s.Simulator.Ready() {
		return readinessView{}, access.NewFault(access.FaultUnavailable, "starting", "the demo is still loading its data and starting its cabinets")
	}
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Second)
	defer cancel()
	head, err := r.s.Env.DB.FeedHead(ctx)
	if err != nil {
		err = errors.Join(access.NewFault(access.FaultUnavailable, "database_unavailable", "the database did not answer"), err)
	}
	return readinessView{"ok", head.Stored}, err
}

type retentionView struct {
	PartitionsDropped int64 `json:"partitionsDropped" doc:"Months of activity."`
	ActivityRows      int64 `json:"activityRows"`
	JournalEntries    int64 `json:"journalEntries"`
	Operations        int64 `json:"operations"`
	Alerts            int64 `json:"alerts"`
	Receipts          int64 `json:"receipts"`
	Tokens            int64 `json:"tokens"`
	RightsWithdrawn   int   `json:"rightsWithdrawn" doc:"Rights that ended over a week ago, taken off the cabinets."`
}

func runRetention(r *request, _ *none) control.Change[upkeep.Swept] {
	return upkeep.Retention(r.s.Periods)
}

func showRetention(s upkeep.Swept) retentionView {
	return retentionView{s.Partitions, s.Events, s.JournalEntries, s.Operations, s.Alerts, s.Receipts, s.Secrets, s.Rights}
}
