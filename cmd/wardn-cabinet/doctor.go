package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"wardn/hardware/cabinet"
	"wardn/hardware/store"
	"wardn/transport/client"
	"wardn/transport/wire"
)

const doctorTimeout = 2 * time.Minute

type doctorCommand struct {
	Server string `placeholder:"URL" help:"Server to try, for a board that is not enrolled yet."`
	routeFlag
}

func (d *doctorCommand) Run(ctx context.Context, opts *options) error {
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	report, err := opts.inspect()
	if errors.Is(err, store.ErrNotEnrolled) && d.Server != "" {
		err = nil
	}
	if err != nil {
		return fmt.Errorf("the hop that fails is the store: %w", err)
	}
	if d.Server != "" {
		report.Identity.ServerURL = d.Server
	}
	hops := d.route().Diagnose(ctx, report.Identity)
	if report.Identity.BrokerURL != "" && firstFailure(hops) == nil {
		hops = append(hops, d.session(ctx, report))
	}
	if report.Live != nil {
		hops = append(hops, peripherals(report.Live.Status)...)
	}
	for _, hop := range hops {
		if hop.Err != nil {
			opts.printf("%-4s  %-14s  %v", either(hop.Spare, "note", "FAIL"), hop.Name, hop.Err)
		} else {
			opts.printf("ok    %-14s  %s", hop.Name, hop.Detail)
		}
	}
	if hop := firstFailure(hops); hop != nil {
		return fmt.Errorf("the hop that fails is the %s", hop.Name)
	}
	return nil
}

func firstFailure(hops []client.Hop) *client.Hop {
	for _, hop := range hops {
		if hop.Err != nil && !hop.Spare {
			return &hop
		}
	}
	return nil
}

// session asks a running cabinet, which a second session would cut off.
func (d *doctorCommand) session(ctx context.Context, report cabinet.Report) client.Hop {
	hop := client.Hop{Name: "session", Detail: describeLink(report.Live)}
	if report.Live != nil {
		if !report.Live.Ready {
			hop.Err = errors.New(hop.Detail)
		}
		return hop
	}
	conn, err := d.route().Dial(ctx, report.Identity, nil, func([]byte) {})
	switch {
	case errors.Is(err, client.ErrCertificateRefused):
		hop.Err = fmt.Errorf("%w; if it has expired, the cabinet renews it once it runs", err)
	case err != nil:
		hop.Err = fmt.Errorf("%w; if the enrolment was revoked, enrol again with a new token", err)
	default:
		conn.Close()
		hop.Detail = "the broker admits this enrolment, but " + hop.Detail
	}
	return hop
}

func peripherals(status *wire.Status) []client.Hop {
	hops := []client.Hop{{Name: "wiring", Detail: "no fault"}}
	if status.WiringFault != "" {
		hops[0].Err = errors.New(status.WiringFault)
	}
	for _, r := range status.Readers {
		hop := client.Hop{Name: "reader", Detail: wire.ID(r.Id).String()}
		if !r.Responding {
			hop.Err = fmt.Errorf("%s is not wired or does not answer; the technical journal says why", hop.Detail)
		}
		hops = append(hops, hop)
	}
	return hops
}
