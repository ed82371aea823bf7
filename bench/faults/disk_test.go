package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/google/uuid"

	"wardn/bench/rig"
)

// fillDisk makes every write to a file fail in some processes and their later
// children, or lets writes through again. It needs no privilege but to be their user.
func fillDisk(full bool, pids ...int) (err error) {
	limit := map[bool]string{true: "--fsize=0:", false: "--fsize=unlimited:"}[full]
	for _, pid := range pids {
		cmd := exec.Command("prlimit", limit, "--pid", strconv.Itoa(pid))
		process, gone := os.Stat(fmt.Sprint("/proc/", pid))
		if gone != nil {
			continue
		}
		if owner := process.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
		}
		if out, failure := cmd.CombinedOutput(); failure != nil && syscall.Kill(pid, 0) == nil {
			err = errors.Join(err, fmt.Errorf("prlimit: %w: %s", failure, out))
		}
	}
	return err
}

// fullServerDisk wants 503 while nothing can be written, and doors that go on
// deciding. The run's checks then find all that was acknowledged.
func fullServerDisk(ctx context.Context, r *run) error {
	c, server := r.cabinets[0], r.stage.Nodes[0].PID()
	if err := errors.Join(fillDisk(true, server), fillDisk(true, r.stage.Database.PIDs()...)); err != nil {
		return err
	}
	// The run itself fails on any other 5xx, and on a 503 without Retry-After.
	refusals := 0
	err := r.await(ctx, "changes are refused", func() (bool, error) {
		a, err := r.attempt(ctx, r.Patience, c.tenant, uuid.New(), "POST", "/users", rig.Object{"tenantId": c.tenant.ID, "fullName": "Nobody"})
		if a.status == http.StatusServiceUnavailable && r.present(c, nil, r.newBadge()) {
			refusals++
		}
		return refusals == 20, err
	})
	return errors.Join(err, fillDisk(false, server), fillDisk(false, r.stage.Database.PIDs()...))
}

// fullCabinetDisk wants a door that works, also after a restart, and a server
// that says what the cabinet could not store.
func fullCabinetDisk(ctx context.Context, r *run) error {
	c, guest := r.cabinets[0], &state{badge: r.newBadge(), reason: granted}
	booked, err := r.expect(ctx, http.StatusCreated, c.tenant, "POST", "/provisioning/access-rights", r.terms(c.bookings[0], guest))
	if err != nil {
		return err
	}
	right := "/access-rights/" + booked.Get("id").Str
	shows := func(path, query string) error {
		return r.await(ctx, path+" has "+query, func() (bool, error) {
			a, err := r.expect(ctx, http.StatusOK, c.tenant, "GET", path, nil)
			return a.Get(query).Exists(), err
		})
	}
	const delivered = `[delivery].#(state=="delivered")`
	releases := func(want int, when string) {
		if _, got, err := c.board.Present(c.Doors[0], guest.badge); got != want || err != nil {
			r.complain("%s the lock let go %d times: %v", when, got, err)
		}
	}
	if err := shows(right, delivered); err != nil {
		return err
	}

	c.board.Kill()
	c.board.Through = []string{"prlimit", "--fsize=0:"}
	if err := c.board.Start(ctx); err != nil {
		return err
	}
	releases(1, "on a full disk")
	if err := shows("/alerts", `items.#(kind=="events_lost")`); err != nil {
		return err
	}
	if revoked, err := r.expect(ctx, http.StatusOK, c.tenant, "DELETE", right+"?wait=1s", nil); err != nil || revoked.Get(delivered).Exists() {
		return errors.Join(errors.New("a revocation that cannot be stored should not count as delivered"), err)
	}

	if err := errors.Join(fillDisk(false, c.board.PID()), shows(right, delivered)); err != nil {
		return err
	}
	releases(0, "after the revocation")
	return nil
}
