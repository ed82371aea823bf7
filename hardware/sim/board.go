package sim

import (
	"sync"

	"wardn/access"
)

const firstFirmware = "1.0.0"

// wiring is the virtual locks, contacts and readers. Like real ones, they keep
// their state while the program restarts.
type wiring struct {
	mu                sync.Mutex
	releases          map[access.ID]int
	open, silent      map[access.ID]bool
	burning, tampered map[access.ID]bool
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

// raised lists the ids whose flag is set.
func (w *wiring) raised(flags map[access.ID]bool) (ids []access.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, set := range flags {
		if set {
			ids = append(ids, id)
		}
	}
	return ids
}
