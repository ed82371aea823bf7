package private

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const pidFile = "postmaster.pid"

// claim opens and locks a folder. Every process of PostgreSQL inherits the
// descriptor, so the lock is free exactly when the last of them has ended,
// whatever became of wardn. Survivors of an earlier run are told to end.
func claim(ctx context.Context, path string) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	for {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return folder, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Since(began) > 2*shutdownPatience {
			folder.Close()
			return nil, fmt.Errorf("lock %s, which an earlier PostgreSQL may still be using: %w", path, err)
		}
		evict(path, time.Since(began) > shutdownPatience)
		select {
		case <-ctx.Done():
			folder.Close()
			return nil, ctx.Err()
		case <-time.After(10 * pollInterval):
		}
	}
}

// evict signals the PostgreSQL processes that work in data. A living
// postmaster is left to end its children in good order. Errors are ignored,
// since the lock tells whether it worked.
func evict(data string, force bool) {
	survivors := processesIn(data)
	signal := immediateShutdown
	if postmaster, _ := readPIDFile(data); force {
		signal = syscall.SIGKILL
	} else if slices.Contains(survivors, postmaster) {
		survivors, signal = []int{postmaster}, fastShutdown
	}
	for _, pid := range survivors {
		_ = syscall.Kill(pid, signal)
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
}

func processesIn(data string) []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if works, _ := worksIn(pid, data); works {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// worksIn reports whether pid is a PostgreSQL process that works in data.
func worksIn(pid int, data string) (bool, error) {
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	if err != nil || string(name) != "postgres\n" {
		return false, err
	}
	current, err := os.Stat(fmt.Sprintf("/proc/%d/cwd", pid))
	if err != nil {
		return false, err
	}
	wanted, err := os.Stat(data)
	return err == nil && os.SameFile(current, wanted), err
}

// clearStaleLocks removes the lock files of a dead postmaster from a claimed
// folder. PostgreSQL would refuse to start if their process id had since gone
// to another process, as it does when a container restarts.
func clearStaleLocks(data string) error {
	pid, _ := readPIDFile(data)
	switch works, err := worksIn(pid, data); {
	case works:
		return fmt.Errorf("a PostgreSQL that wardn did not start (process %d) is using %s: stop it first", pid, data)
	case errors.Is(err, fs.ErrPermission):
		// It is some PostgreSQL, and whose is hidden. The new postmaster judges.
		return nil
	}
	for _, name := range []string{pidFile, socketName + ".lock"} {
		if err := os.Remove(filepath.Join(data, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// readPIDFile returns the postmaster's process id, or zero, and whether it
// accepts connections.
func readPIDFile(data string) (pid int, ready bool) {
	text, _ := os.ReadFile(filepath.Join(data, pidFile))
	lines := strings.Split(string(text), "\n")
	pid, _ = strconv.Atoi(lines[0])
	const statusLine = 7
	return pid, len(lines) > statusLine && strings.TrimSpace(lines[statusLine]) == "ready"
}
