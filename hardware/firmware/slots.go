// Package firmware keeps the versions of the cabinet's program that updates
// have brought, and chooses the one to start.
//
// # Guarantees
//
//   - One small file says which version runs, and is replaced in one rename
//     after the image is on the disk. A power cut at any moment therefore leaves
//     the old version or the new one, whole.
//   - A new version is on trial until it confirms itself. The one before is kept
//     until then, and the installed program is never touched.
//   - An image is checked against its digest at every start.
//
// The launcher of one release starts programs of later ones, so the state file
// may only gain fields, and a launcher drops those that it does not know.
package firmware

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

const (
	folder        = "firmware"
	stateFile     = "state.json"
	imageSuffix   = ".image"
	partialSuffix = ".partial"
	// maxStarts lets a trial outlast a power cut or two, but not a version that
	// takes the whole board down.
	maxStarts = 3
)

// Release is a version of the program. With no digest it is the installed one.
type Release struct {
	Version string `json:"version"`
	SHA256  string `json:"sha256,omitempty"`
}

// Trial is an update that is not confirmed yet.
type Trial struct {
	Release
	Command uuid.UUID `json:"command"`
	// Readers is how many readers responded before the update.
	Readers int `json:"readers"`
	Starts  int `json:"starts"`
}

// Outcome is how the last trial ended, for the server to hear.
type Outcome struct {
	Command uuid.UUID `json:"command"`
	// Failure is why it was rolled back, and empty if it was confirmed.
	Failure string `json:"failure,omitempty"`
	// ToldAt is when the server was first told.
	ToldAt time.Time `json:"toldAt,omitzero"`
}

// State is the content of the state file.
type State struct {
	// Installed is the version of the program that a person installed.
	Installed string   `json:"installed"`
	Confirmed Release  `json:"confirmed"`
	Trial     *Trial   `json:"trial,omitempty"`
	Outcome   *Outcome `json:"outcome,omitempty"`
}

// Running is the release that the state chooses.
func (s State) Running() Release {
	if s.Trial != nil {
		return s.Trial.Release
	}
	return s.Confirmed
}

func (s *State) rollBack(why string) {
	if t := s.Trial; t != nil {
		s.Trial, s.Outcome = nil, &Outcome{Command: t.Command, Failure: fmt.Sprintf("version %s %s", t.Version, why)}
	}
}

// Slots is the firmware of one data folder. It is safe for concurrent use. A
// launcher writes to it only while its program is not running.
type Slots struct {
	dir string
	mu  sync.Mutex
	// stepped is told of each step that changes the disk. Tests cut the power there.
	stepped func()
}

// In returns the slots of a data folder.
func In(dataDir string) *Slots {
	return &Slots{dir: filepath.Join(dataDir, folder), stepped: func() {}}
}

// Path is a release's image, or empty for the installed program.
func (s *Slots) Path(r Release) string {
	if r.SHA256 == "" {
		return ""
	}
	return filepath.Join(s.dir, r.SHA256+imageSuffix)
}

// State reads the state. One that is missing or garbled chooses the installed program.
func (s *Slots) State() (state State, err error) {
	text, err := os.ReadFile(filepath.Join(s.dir, stateFile))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return state, err
	}
	if !json.Valid(text) {
		return state, nil
	}
	return state, json.Unmarshal(text, &state)
}

// Begin counts a start and returns the state for it, which is of use even with
// an error. A newly installed program replaces whatever updates had brought.
func (s *Slots) Begin(installed string) (State, error) {
	state, err := s.change(func(state *State) {
		if state.Installed != installed {
			state.rollBack("was replaced by a program installed on the board")
			state.Installed, state.Confirmed = installed, Release{Version: installed}
		}
		if t := state.Trial; t != nil {
			if t.Starts++; t.Starts > maxStarts {
				state.rollBack(fmt.Sprintf("was started %d times and never became healthy", maxStarts))
			} else if !s.whole(t.Release) {
				state.rollBack("is damaged on the disk")
			}
		}
		if state.Trial == nil && !s.whole(state.Confirmed) {
			state.Confirmed = Release{Version: installed}
		}
	})
	if err != nil {
		// A start that cannot be counted could be repeated for ever.
		state.Trial, state.Confirmed = nil, cmp.Or(state.Confirmed, Release{Version: installed})
	}
	return state, err
}

func (s *Slots) whole(r Release) bool {
	return r.SHA256 == "" || hex.EncodeToString(digestOf(s.Path(r))) == r.SHA256
}

// digestOf is nil for a file that cannot be read.
func digestOf(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}

// Install makes what [Slots.Fetch] has checked the program of the next start.
func (s *Slots) Install(trial Trial) error {
	if err := s.rename(s.partial(trial.SHA256), s.Path(trial.Release)); err != nil {
		return err
	}
	_, err := s.change(func(state *State) { state.Trial, state.Outcome = &trial, nil })
	return err
}

// Confirm ends the trial, if there is one, in favour of the new version.
func (s *Slots) Confirm() (State, error) {
	return s.change(func(state *State) {
		if t := state.Trial; t != nil {
			state.Confirmed, state.Trial, state.Outcome = t.Release, nil, &Outcome{Command: t.Command}
		}
	})
}

// RollBack ends the trial, if there is one, in favour of the old version. The
// reason completes a sentence that begins with the version.
func (s *Slots) RollBack(why string) error {
	_, err := s.change(func(state *State) { state.rollBack(why) })
	return err
}

// Tell returns the outcome that the server should hear now, if any. It is
// forgotten once it has been told for this long.
func (s *Slots) Tell(now time.Time, span time.Duration) (outcome *Outcome, first bool, err error) {
	state, err := s.change(func(state *State) {
		switch o := state.Outcome; {
		case o == nil:
		case o.ToldAt.IsZero():
			o.ToldAt, first = now, true
		case now.Sub(o.ToldAt) > span:
			state.Outcome = nil
		}
	})
	return state.Outcome, first && err == nil, err
}

func (s *Slots) change(edit func(*State)) (State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, err := s.State()
	if err != nil {
		return State{}, fmt.Errorf("read the firmware's state: %w", err)
	}
	before, _ := json.Marshal(state)
	edit(&state)
	after, err := json.Marshal(state)
	if err != nil || string(after) == string(before) {
		return state, err
	}
	if err := s.write(after); err != nil {
		return state, fmt.Errorf("save the firmware's state: %w", err)
	}
	s.sweep(imageSuffix, s.Path(state.Confirmed), s.Path(state.Running()))
	return state, nil
}

func (s *Slots) write(text []byte) error {
	path := filepath.Join(s.dir, stateFile)
	file, err := s.create(path+".new", os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	s.stepped()
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	s.stepped()
	return s.rename(file.Name(), path)
}

func (s *Slots) create(path string, flag int, mode os.FileMode) (*os.File, error) {
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), syncDir(filepath.Dir(s.dir))); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_CREATE|os.O_WRONLY|flag, mode)
}

func (s *Slots) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	s.stepped()
	return syncDir(s.dir)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// sweep removes the files of a kind, but for those to keep. What it cannot
// remove only takes up room until the next time.
func (s *Slots) sweep(suffix string, keep ...string) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if path := filepath.Join(s.dir, entry.Name()); strings.HasSuffix(path, suffix) && !slices.Contains(keep, path) {
			os.Remove(path)
			s.stepped()
		}
	}
}
