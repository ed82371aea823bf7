package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

var names = []string{"first", "empty", "a/b"}

func write(t testing.TB, streams ...[]byte) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "archive")
	w, err := Create(path, "the manifest")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for i, content := range streams {
		err = errors.Join(err, w.Add(names[i], func(to io.Writer) error { _, err := to.Write(content); return err }))
	}
	if _, early := os.Stat(path); early == nil {
		t.Error("an unfinished archive has its name")
	}
	err = errors.Join(err, w.Commit())
	whole, unread := os.ReadFile(path)
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	return whole
}

func read(whole []byte) (streams [][]byte, err error) {
	r, err := Open(bytes.NewReader(whole), new(string))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		content, err := io.ReadAll(r.Stream(name))
		if err != nil {
			return nil, err
		}
		streams = append(streams, content)
	}
	return streams, r.End()
}

func TestStreamsComeBackAcrossPieces(t *testing.T) {
	long := bytes.Repeat([]byte{7}, pieceBytes+1)
	got, err := read(write(t, long, nil, []byte("last")))
	if err != nil || !bytes.Equal(got[0], long) || len(got[1]) != 0 || string(got[2]) != "last" {
		t.Fatalf("%d streams came back: %v", len(got), err)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	whole := write(t, []byte("one"), nil, []byte("three"))
	for size := range whole {
		if _, err := read(whole[:size]); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrForeign) {
			t.Fatalf("%d of %d bytes gave %v", size, len(whole), err)
		}
	}
}

func TestOtherFilesAreToldApart(t *testing.T) {
	of := func(name, content string) []byte {
		var whole bytes.Buffer
		zipped := gzip.NewWriter(&whole)
		w := &Writer{tar: tar.NewWriter(zipped)}
		if err := errors.Join(w.entry(name, []byte(content)), w.tar.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		return whole.Bytes()
	}
	for want, whole := range map[error][]byte{
		ErrForeign: of("notes.txt", "{}"),
		ErrNewer:   of(manifestName, `{"Format":2,"Manifest":[]}`),
		ErrDamaged: of(manifestName, `{"Format":1,"Manifest":"with no streams"}`),
	} {
		if _, err := read(whole); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	plain, _ := gzip.NewReader(bytes.NewReader(write(f, []byte("one"), nil, []byte("three"))))
	seed, _ := io.ReadAll(plain)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		var whole bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&whole, gzip.NoCompression)
		_, _ = zipped.Write(content)
		zipped.Close()
		if _, err := read(whole.Bytes()); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrForeign) && !errors.Is(err, ErrNewer) {
			t.Fatalf("an unexplained error: %v", err)
		}
	})
}
