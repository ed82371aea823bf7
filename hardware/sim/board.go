package sim

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"wardn/access"
)

const (
	firstFirmware = "1.0.0"
	versionFile   = "firmware.version"
)

// wiring is the virtual locks, contacts and readers. Like real ones, they keep
// their state while the program restarts.
type wiring struct {
	mu           sync.Mutex
	releases     map[access.ID]int
	open, silent map[access.ID]bool
}

func (w *wiring) SetLock(door access.ID, released bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if released {
		w.releases[door]++
	}
}

func (w *wiring) IsOpen(door access.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open[door]
}

func (w *wiring) Responds(reader access.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.silent[reader]
}

func (w *wiring) set(flags map[access.ID]bool, id access.ID, value bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	flags[id] = value
}

func installedVersion(dir string) (string, error) {
	version, err := os.ReadFile(filepath.Join(dir, versionFile))
	if errors.Is(err, os.ErrNotExist) {
		return firstFirmware, nil
	}
	return string(version), err
}

// installVersion is all of an installation here, since the image is never run.
func installVersion(dir, version string) error {
	path := filepath.Join(dir, versionFile)
	if err := os.WriteFile(path+".new", []byte(version), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
