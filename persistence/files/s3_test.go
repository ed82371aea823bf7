package files_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"wardn/persistence/files"
)

// brokenS3 knows of every bucket and object, and leaves all else to handler.
func brokenS3(t *testing.T, handler http.HandlerFunc) files.Store {
	return s3At(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "10")
		if r.Method != http.MethodHead {
			handler(w, r)
		}
	})
}

func s3At(t *testing.T, handler http.HandlerFunc) files.Store {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	if handler == nil {
		server.Close()
	}
	return must(files.S3(files.S3Config{Endpoint: server.URL, Bucket: "wardn", AccessKey: "a", SecretKey: "s"}))
}

func TestS3ThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	hang := func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }
	sendHalf := func(w http.ResponseWriter, _ *http.Request) {
		must(io.WriteString(w, "12345"))
		w.(http.Flusher).Flush()
	}
	stores := map[string]files.Store{
		"down":                  s3At(t, nil),
		"silent":                s3At(t, hang),
		"silent after the HEAD": brokenS3(t, hang),
		"failing":               s3At(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }),
	}
	endless := readerFunc(func(p []byte) (int, error) { return len(p), nil })

	// All wait at once, since each takes some seconds.
	var calls sync.WaitGroup
	expect := func(name string, call func(context.Context) error) {
		calls.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
				defer cancel()
				wantUnavailable(t, call(ctx))
			})
		})
	}
	download := func(store files.Store) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := get(ctx, store, "a")
			return err
		}
	}
	for name, store := range stores {
		expect(name+"/small upload", func(ctx context.Context) error { return store.Put(ctx, "a", strings.NewReader("a"), 1) })
		expect(name+"/large upload", func(ctx context.Context) error { return store.Put(ctx, "a", endless, 1<<30) })
		expect(name+"/delete", func(ctx context.Context) error { return store.Delete(ctx, "a") })
		expect(name+"/download", download(store))
	}
	expect("download cut short", download(brokenS3(t, sendHalf)))
	expect("download stalls", download(brokenS3(t, func(w http.ResponseWriter, r *http.Request) { sendHalf(w, r); hang(w, r) })))
	calls.Wait()
}

func TestS3Configuration(t *testing.T) {
	for _, c := range []struct {
		config files.S3Config
		cause  string
	}{
		{files.S3Config{Bucket: "wardn"}, "endpoint"},
		{files.S3Config{Endpoint: "localhost:9000", Bucket: "wardn"}, "endpoint"},
		{files.S3Config{Endpoint: "http://localhost/wardn", Bucket: "wardn"}, "endpoint"},
		{files.S3Config{Endpoint: "http://me:hunter2@localhost", Bucket: "wardn"}, "endpoint"},
		{files.S3Config{Endpoint: "http://localhost", Bucket: "Not A Bucket"}, "bucket"},
		{files.S3Config{Endpoint: "http://localhost", Bucket: "wardn", SecretKey: "hunter2"}, "access key"},
	} {
		if _, err := files.S3(c.config); err == nil || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: err = %v, want one that names the %s and no secret", c.config, err, c.cause)
		}
	}
	s3At(t, func(http.ResponseWriter, *http.Request) { t.Error("making a store contacted the storage") })
}
