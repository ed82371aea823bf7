package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"wardn/cmd/internal/cli"
	"wardn/hardware/cabinet"
	"wardn/hardware/firmware"
	"wardn/transport/wire"
)

type statusCommand struct{}

func (statusCommand) Run(opts *options) error {
	report, err := opts.inspect()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(opts.out, 0, 0, 2, ' ', 0)
	row := func(name, format string, args ...any) { fmt.Fprintf(table, name+"\t"+format+"\n", args...) }
	row("Cabinet", "%s", report.Identity.Cabinet)
	row("Server", "%s", report.Identity.ServerURL)
	row("Link", "%s", describeLink(report.Live))
	if ends, err := report.Identity.Expiry(); err == nil {
		row("Certificate", "renews itself before %s", ends.Format(time.DateOnly))
	}
	row("Zone state", "%d records, at revision %d.%d", report.Zone.Records, report.Zone.Epoch, report.Zone.Number)
	row("Events", "%d waiting, %d lost", report.Waiting, report.Lost)
	if state, err := firmware.In(opts.Data).State(); err == nil {
		row("Firmware", "%s%s", cmp.Or(state.Running().Version, cli.Version()),
			flags(flag{state.Trial != nil, "on trial"}, flag{report.HasPublisher, "updates need the publisher's signature"}))
		if state.Outcome != nil && state.Outcome.Failure != "" {
			row("Rolled back", "%s", state.Outcome.Failure)
		}
	}
	if live := report.Live; live != nil {
		status := live.Status
		row("Clock", "%s%s", live.Time.UTC().Format(time.RFC3339), flags(flag{!status.ClockTrusted, "not confirmed by the server"}))
		row("Wiring", "%s", cmp.Or(status.WiringFault, either(len(report.Wiring) > 0, "in force", "none yet")))
		for _, d := range status.Doors {
			row("Door", "%s %s%s", wire.ID(d.Id), d.Mode, flags(flag{d.Released, "released"}, flag{d.Open, "open"},
				flag{d.Forced, "forced"}, flag{d.Held, "held"}, flag{d.FireAlarm, "fire alarm"}))
		}
		for _, r := range status.Readers {
			row("Reader", "%s %s%s", wire.ID(r.Id), either(r.Responding, "responding", "silent"),
				flags(flag{r.Tampered, "tampered"}, flag{r.KeypadLocked, "keypad locked"}))
		}
	}
	return table.Flush()
}

func describeLink(live *cabinet.Live) string {
	switch {
	case live == nil:
		return "the cabinet is not running"
	case live.Ready:
		return "connected"
	case live.LinkDown != "":
		return "down: " + live.LinkDown
	}
	return "waiting for the server"
}

type flag struct {
	set  bool
	text string
}

// flags lists those that are set, each after a comma.
func flags(all ...flag) string {
	var list strings.Builder
	for _, f := range all {
		if f.set {
			list.WriteString(", " + f.text)
		}
	}
	return list.String()
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
