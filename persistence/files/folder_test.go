package files_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/access"
	"wardn/persistence/files"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFolderKeepsFilesAndDropsLeftovers(t *testing.T) {
	dir := t.TempDir()
	store := must(files.Folder(dir))
	put(t, store, "kept", "content")
	wantFault(t, store.Put(t.Context(), "short", strings.NewReader("x"), 2), access.FaultInvalid, "validation_failed")
	abandoned, active := filepath.Join(dir, ".incoming", "abandoned"), filepath.Join(dir, ".incoming", "active")
	check(t, os.WriteFile(abandoned, nil, 0o600))
	check(t, os.WriteFile(active, nil, 0o600))
	check(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*time.Hour)))

	wantContent(t, must(files.Folder(dir)), "kept", "content")
	if left := must(filepath.Glob(filepath.Join(dir, ".incoming", "*"))); !slices.Equal(left, []string{active}) {
		t.Errorf("half-written files = %q, want only the recent one", left)
	}
	if mode := must(os.Stat(filepath.Join(dir, "kept"))).Mode().Perm(); mode != 0o600 {
		t.Errorf("mode = %v, want a private file", mode)
	}
}

func TestFolderFollowsNoLinkOut(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	check(t, os.WriteFile(outside, []byte("not ours"), 0o600))
	check(t, os.Symlink(outside, filepath.Join(dir, "link")))
	store := must(files.Folder(dir))
	_, err := store.Open(t.Context(), "link")
	wantUnavailable(t, err)
	put(t, store, "link", "ours")
	if got := string(must(os.ReadFile(outside))); got != "not ours" {
		t.Errorf("the file outside now holds %q", got)
	}
}

func TestVanishedFolderIsUnavailable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "files")
	store := must(files.Folder(dir))
	check(t, os.RemoveAll(dir))
	_, err := store.Open(t.Context(), "a")
	wantUnavailable(t, err)
	wantUnavailable(t, store.Put(t.Context(), "a", strings.NewReader("a"), 1))
	wantUnavailable(t, store.Delete(t.Context(), "a"))
}

func FuzzKeyStaysInItsFolder(f *testing.F) {
	for _, key := range []string{"firmware/1.2.0", "../a", "%2e%2e/a", "a/./b", "é"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		parent := t.TempDir()
		store := must(files.Folder(filepath.Join(parent, "files")))
		if err := store.Put(t.Context(), key, strings.NewReader("x"), 1); err != nil {
			wantFault(t, err, access.FaultInvalid, "validation_failed")
		} else {
			wantContent(t, store, key, "x")
		}
		if entries := must(os.ReadDir(parent)); len(entries) != 1 {
			t.Errorf("%q wrote beside the folder: %v", key, entries)
		}
	})
}
