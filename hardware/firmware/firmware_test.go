package firmware

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func image(version string) []byte { return bytes.Repeat([]byte(version), 50_000) }

func announce(version string) *wire.Update {
	sum := sha256.Sum256(image(version))
	return &wire.Update{Version: version, Sha256: sum[:], Size: uint64(len(image(version))), Path: "/" + version}
}

func serveImage(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(image(r.URL.Path[1:])))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func install(t *testing.T, s *Slots, url, version string) {
	t.Helper()
	update := announce(version)
	check(t, s.Fetch(t.Context(), url, update))
	check(t, s.Install(Trial{Release: Release{version, hex.EncodeToString(update.Sha256)}, Command: uuid.New()}))
}

// boot returns the version that starts, once its image is seen to be whole.
func boot(t *testing.T, s *Slots) string {
	t.Helper()
	state, err := s.Begin("1")
	check(t, err)
	running := state.Running()
	if running.Version != "1" {
		if content, err := os.ReadFile(s.Path(running)); err != nil || !bytes.Equal(content, image(running.Version)) {
			t.Fatalf("the image of version %s is not whole: %v", running.Version, err)
		}
	}
	return running.Version
}

func confirm(t *testing.T, s *Slots) {
	t.Helper()
	_, err := s.Confirm()
	check(t, err)
}

// atVersion2 returns slots whose first update is over.
func atVersion2(t *testing.T) (s *Slots, url string) {
	s, url = In(t.TempDir()), serve(t, serveImage)
	boot(t, s)
	install(t, s, url, "2")
	boot(t, s)
	confirm(t, s)
	return s, url
}

func TestPowerCutAtEveryStep(t *testing.T) {
	for end, want := range map[string][]string{"confirmed": {"2", "3"}, "rolled back": {"2", "3", "2"}} {
		t.Run(end, func(t *testing.T) {
			s, url := atVersion2(t)
			var disks []*Slots
			s.stepped = func() {
				disk := In(t.TempDir())
				check(t, os.CopyFS(disk.dir, os.DirFS(s.dir)))
				disks = append(disks, disk)
			}
			install(t, s, url, "3")
			boot(t, s)
			if end == "confirmed" {
				confirm(t, s)
			} else {
				check(t, s.RollBack("failed"))
			}

			var booted []string
			for _, disk := range disks {
				booted = append(booted, boot(t, disk))
				// Whatever was left, there is a way back, and the update can be made again.
				check(t, disk.RollBack("failed"))
				if version := boot(t, disk); version == "1" {
					t.Fatal("both updated versions were lost")
				}
				if install(t, disk, url, "3"); boot(t, disk) != "3" {
					t.Fatal("the update could not be repeated")
				}
			}
			if len(disks) < 12 || !slices.Equal(slices.Compact(slices.Clone(booted)), want) {
				t.Errorf("the steps booted %v, want a run of each of %v", booted, want)
			}
			if files, _ := filepath.Glob(filepath.Join(s.dir, "*")); len(files) != 2 {
				t.Errorf("more than a state and an image are left: %v", files)
			}
		})
	}
}

func TestWhatCannotBeTrustedIsNotStarted(t *testing.T) {
	s, url := atVersion2(t)
	install(t, s, url, "3")
	for range maxStarts {
		if boot(t, s) != "3" {
			t.Fatal("a trial did not outlast a power cut")
		}
	}
	if boot(t, s) != "2" {
		t.Fatal("a version that keeps taking the board down was started again")
	}

	install(t, s, url, "3")
	state, _ := s.State()
	check(t, os.Truncate(s.Path(state.Trial.Release), 9))
	if boot(t, s) != "2" {
		t.Fatal("a damaged trial was not rolled back")
	}
	check(t, os.Truncate(s.Path(state.Confirmed), 9))
	if boot(t, s) != "1" {
		t.Fatal("a damaged image did not give way to the installed program")
	}

	install(t, s, url, "3")
	confirm(t, s)
	if state, err := s.Begin("4"); err != nil || state.Running() != (Release{Version: "4"}) {
		t.Fatalf("a newly installed program gave %v, %v", state, err)
	}
}

func TestOutcomeIsToldForAWhile(t *testing.T) {
	s, _ := atVersion2(t)
	now := time.Now()
	for _, step := range []struct {
		after       time.Duration
		told, first bool
	}{{0, true, true}, {time.Minute, true, false}, {2 * time.Hour, false, false}, {0, false, false}} {
		if outcome, first, err := s.Tell(now.Add(step.after), time.Hour); err != nil || (outcome != nil) != step.told || first != step.first {
			t.Errorf("after %v: %v, %v, %v", step.after, outcome, first, err)
		}
	}
}

func TestDownloadResumes(t *testing.T) {
	var mu sync.Mutex
	var ranges []string
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		ranges = append(ranges, r.Header.Get("Range"))
		attempt := len(ranges)
		mu.Unlock()
		switch attempt {
		case 1, 3: // The third is a proxy that ignores the range.
			w.Header().Set("Content-Length", fmt.Sprint(len(image("2"))))
			_, _ = w.Write(image("2")[:attempt*1000])
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			serveImage(w, r)
		}
	})
	check(t, In(t.TempDir()).Fetch(t.Context(), url, announce("2")))
	if want := []string{"", "bytes=1000-", "bytes=1000-", "bytes=3000-"}; !slices.Equal(ranges, want) {
		t.Errorf("ranges = %q, want %q", ranges, want)
	}
}

func TestRubbishFromAPowerCutIsDownloadedAgain(t *testing.T) {
	s, url := atVersion2(t)
	update := announce("3")
	for _, size := range []uint64{100, update.Size, update.Size + 1} {
		check(t, os.WriteFile(s.partial(hex.EncodeToString(update.Sha256)), make([]byte, size), 0o700))
		check(t, s.Fetch(t.Context(), url, update))
	}
	update.Path, update.Sha256 = "/4", announce("5").Sha256
	if err := s.Fetch(t.Context(), url, update); !errors.Is(err, ErrDigest) {
		t.Errorf("Fetch of another image = %v", err)
	}
}
