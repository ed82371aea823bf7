package faults

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"wardn/bench/rig"
)

// settle lets everything arrive, and then reads what the server and the cabinets
// hold. What never arrives is for the checks to name.
func settle(ctx context.Context, r *run) (err error) {
	r.say("waiting for everything to arrive")
	if err = r.awaitService(ctx); err == nil {
		r.tryLast(ctx)
	} else if !errors.Is(err, errGaveUp) {
		return err
	} else {
		r.complain("%v", err)
	}
	err = r.await(ctx, "every event has arrived", func() (bool, error) {
		if err := r.readArrivals(ctx); err != nil {
			return false, err
		}
		// The readers' part of the record is kept as it was judged.
		r.with(func() {
			var passages, commands verdict
			r.judgePassages(&passages)
			r.judgeCommands(&commands)
			r.closed = len(passages.findings)+commands.Lost == 0
		})
		return r.closed, nil
	})
	if err != nil && !errors.Is(err, errGaveUp) {
		return err
	}

	// What a cabinet has confirmed must be on its disk with no chance to save it.
	for _, c := range r.cabinets {
		c.board.Kill()
		if c.held, err = c.board.Rights(); err != nil {
			return err
		}
	}
	for _, t := range r.tenants {
		if err := errors.Join(r.read(ctx, t, "/access-rights", &t.rights), r.read(ctx, t, "/audit-logs", &t.audit)); err != nil {
			return err
		}
	}
	r.complete = true
	return nil
}

// tryLast tries a command and the latest badges at each cabinet. It follows a
// probe that was each zone's last change, and so confirmed all before it.
func (r *run) tryLast(ctx context.Context) {
	for _, c := range r.cabinets {
		r.open(ctx, c, 0)
		for _, b := range c.bookings {
			r.with(func() { b.confirmed[c] = len(b.states) - 1 })
			for _, s := range b.states[max(len(b.states)-2, 0):] {
				if s.badge != "" {
					r.present(c, b, s.badge)
				}
			}
		}
	}
}

func (r *run) read(ctx context.Context, t *tenant, path string, into *[]gjson.Result) (err error) {
	*into, err = r.list(ctx, t, path)
	return err
}

// readArrivals reads the operations before the locks, so that one which has succeeded has its release.
func (r *run) readArrivals(ctx context.Context) error {
	for _, t := range r.tenants {
		if err := errors.Join(r.read(ctx, t, "/operations", &t.operations), r.read(ctx, t, "/activity-logs", &t.activity)); err != nil {
			return err
		}
		var sockets []*socket
		r.with(func() { sockets = slices.Clone(t.sockets) })
		for _, s := range sockets {
			if s.first != "" {
				continue
			}
			page, err := r.expect(ctx, http.StatusOK, t, "GET", rig.PagePath("/activity-logs/feed", s.cursor, 1), nil)
			if err != nil {
				return err
			}
			s.first = page.Get("items.0.id").Str
		}
	}
	for _, c := range r.cabinets {
		for _, cmd := range c.commands {
			cmd.releases = c.board.Releases(cmd.door)
		}
	}
	return nil
}
