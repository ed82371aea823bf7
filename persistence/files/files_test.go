package files_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"wardn/access"
	"wardn/persistence/files"
	"wardn/persistence/files/s3test"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(size int) string {
	content := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(content))
	return string(content)
}

// put hides the content's Seek, as a request's body has none.
func put(t *testing.T, store files.Store, key, content string) {
	t.Helper()
	if err := store.Put(t.Context(), key, io.MultiReader(strings.NewReader(content)), int64(len(content))); err != nil {
		t.Errorf("put %q: %v", key, err)
	}
}

func get(ctx context.Context, store files.Store, key string) (string, error) {
	file, err := store.Open(ctx, key)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func wantContent(t *testing.T, store files.Store, key, want string) {
	t.Helper()
	if got, err := get(t.Context(), store, key); err != nil || got != want {
		t.Errorf("%q holds %d bytes (%.20q), %v; want %d (%.20q)", key, len(got), got, err, len(want), want)
	}
}

func wantFault(t *testing.T, err error, kind access.FaultKind, code string) {
	t.Helper()
	if fault, ok := errors.AsType[*access.Fault](err); !ok || fault.Kind != kind || fault.Code != code {
		t.Errorf("err = %v, want the fault %s", err, code)
	}
}

func wantMissing(t *testing.T, store files.Store, key string) {
	t.Helper()
	_, err := store.Open(t.Context(), key)
	wantFault(t, err, access.FaultNotFound, "not_found")
}

func wantUnavailable(t *testing.T, err error) {
	t.Helper()
	wantFault(t, err, access.FaultUnavailable, "storage_unavailable")
}

func TestFolder(t *testing.T) {
	t.Parallel()
	runSuite(t, must(files.Folder(t.TempDir()+"/not/there/yet")))
}

func TestS3(t *testing.T) {
	t.Parallel()
	config := s3test.Start(t)
	runSuite(t, must(files.S3(config)))

	t.Run("racing first uploads create the bucket", func(t *testing.T) {
		config := config
		config.Bucket = "raced"
		var uploads sync.WaitGroup
		for _, key := range []string{"a", "b", "c"} {
			uploads.Go(func() { put(t, must(files.S3(config)), key, key) })
		}
		uploads.Wait()
		wantContent(t, must(files.S3(config)), "b", "b")
	})
	t.Run("a wrong secret is not a missing file", func(t *testing.T) {
		config := config
		config.SecretKey = "wrong"
		store := must(files.S3(config))
		_, err := store.Open(t.Context(), "absent")
		wantUnavailable(t, err)
		wantUnavailable(t, store.Put(t.Context(), "a", strings.NewReader("a"), 1))
	})
}

func runSuite(t *testing.T, store files.Store) {
	for _, c := range []struct {
		name string
		run  func(*testing.T, files.Store)
	}{
		{"a new store is empty", testEmpty}, // First, while there is no bucket.
		{"files come back", testRoundTrip},
		{"replace and delete", testReplaceAndDelete},
		{"files read and seek like any other", testSeek},
		{"keys do not collide", testAwkwardKeys},
		{"bad keys are refused", testBadKeys},
		{"a failed upload changes nothing", testFailedUpload},
		{"versions never mix", testVersions},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, store) })
	}
}

func testEmpty(t *testing.T, store files.Store) {
	wantMissing(t, store, "firmware/1")
	if err := store.Delete(t.Context(), "firmware/1"); err != nil {
		t.Error(err)
	}
}

func testRoundTrip(t *testing.T, store files.Store) {
	for _, size := range []int{0, 1, 64 << 10, 17<<20 + 1} {
		content := noise(size)
		put(t, store, "sized", content)
		wantContent(t, store, "sized", content)
	}
}

func testReplaceAndDelete(t *testing.T, store files.Store) {
	put(t, store, "doc/1", "the first version")
	put(t, store, "doc/1", "second")
	wantContent(t, store, "doc/1", "second")
	for range 2 {
		if err := store.Delete(t.Context(), "doc/1"); err != nil {
			t.Error(err)
		}
		wantMissing(t, store, "doc/1")
	}
}

func testSeek(t *testing.T, store files.Store) {
	content := noise(1000)
	put(t, store, "seek", content)
	ctx, cancel := context.WithCancel(t.Context())
	file := must(store.Open(ctx, "seek"))
	defer file.Close()
	cancel() // The file must outlive it.
	if err := iotest.TestReader(struct{ io.ReadSeeker }{file}, []byte(content)); err != nil {
		t.Errorf("%.300v", err)
	}
	if _, err := file.Seek(-1, io.SeekStart); err == nil {
		t.Error("a seek before the start was accepted")
	}
}

func testAwkwardKeys(t *testing.T, store files.Store) {
	keys := []string{"k/a/b", "k/a%2Fb", "k/A/b", "k/1.0+build 7", "k/plan d'étage?#&.pdf", "k/a..b", strings.Repeat("k", 255)}
	for _, key := range keys {
		put(t, store, key, key)
	}
	for _, key := range keys {
		wantContent(t, store, key, key)
	}
	wantMissing(t, store, "k/a")
	if err := store.Delete(t.Context(), "k/a"); err != nil {
		t.Error(err)
	}
	wantContent(t, store, "k/a/b", "k/a/b")
}

func testBadKeys(t *testing.T, store files.Store) {
	for _, key := range []string{"", ".", "..", "../a", "a/../../b", "/a", "a/", "a//b", ".incoming", `a\b`, "a\x00", "a\n", "\xff", strings.Repeat("k", 256)} {
		_, err := store.Open(t.Context(), key)
		for _, err := range []error{err, store.Put(t.Context(), key, strings.NewReader("x"), 1), store.Delete(t.Context(), key)} {
			wantFault(t, err, access.FaultInvalid, "validation_failed")
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func testFailedUpload(t *testing.T, store files.Store) {
	put(t, store, "kept", "old")
	content := noise(200_000)
	for _, size := range []int64{-1, 0, 1, 64 << 10, 199_999, 200_001} {
		wantFault(t, store.Put(t.Context(), "kept", strings.NewReader(content), size), access.FaultInvalid, "validation_failed")
	}

	broken := errors.New("the client went away")
	err := store.Put(t.Context(), "kept", io.MultiReader(strings.NewReader(content), iotest.ErrReader(broken)), 300_000)
	if !errors.Is(err, broken) || access.IsFault(err, access.FaultUnavailable) {
		t.Errorf("err = %v, want the content's own", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancelling := readerFunc(func([]byte) (int, error) { cancel(); return 0, io.EOF })
	err = store.Put(ctx, "kept", io.MultiReader(strings.NewReader(content), cancelling, strings.NewReader(content)), 400_000)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v, want the cancellation", err)
	}
	wantContent(t, store, "kept", "old")
}

func testVersions(t *testing.T, store files.Store) {
	put(t, store, "versions", "aaaa")
	file := must(store.Open(t.Context(), "versions"))
	defer file.Close()

	midway := readerFunc(func([]byte) (int, error) {
		wantContent(t, store, "versions", "aaaa")
		return 0, io.EOF
	})
	if err := store.Put(t.Context(), "versions", io.MultiReader(strings.NewReader("bb"), midway, strings.NewReader("bb")), 4); err != nil {
		t.Fatal(err)
	}
	// A folder still has the old version. S3 does not, and must say so.
	if got, err := io.ReadAll(file); bytes.Contains(got, []byte("b")) || err == nil && string(got) != "aaaa" {
		t.Errorf("a file that was already open gives %q, %v", got, err)
	}
	wantContent(t, store, "versions", "bbbb")
}
