// Package archive is the file that wardn backup writes: a gzipped tar of a
// manifest, and then named streams in numbered pieces, so that none has to be
// measured or held whole before it is written.
//
// # Guarantees
//
//   - An archive is whole under its name or absent, replaces no file, and only
//     its owner can read it.
//   - [Reader.End] succeeds only if every byte is as it was written.
//   - No name in an archive is ever used as a path.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

const (
	// format rises when an older release could misread an archive.
	format       = 1
	manifestName = "wardn-backup.json"
	pieceBytes   = 4 << 20
	// maxManifestBytes has room for a million files.
	maxManifestBytes = 128 << 20
)

// Why an archive cannot be read.
var (
	ErrForeign = errors.New("it is not an archive of wardn backup")
	ErrNewer   = errors.New("a newer release wrote it; restore it with that one")
	ErrDamaged = errors.New("it is cut short or damaged")
)

type envelope struct {
	Format   int             `json:"Format"`
	Manifest json.RawMessage `json:"Manifest"`
}

// Writer writes an archive to a draft beside its path.
type Writer struct {
	path   string
	draft  *os.File
	zipped *gzip.Writer
	tar    *tar.Writer

	stream string
	pieces int
	piece  []byte
}

// Create begins an archive with its manifest. The caller must call [Writer.Close].
func Create(path string, manifest any) (*Writer, error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(fmt.Errorf("%s exists, and a backup overwrites nothing", path), err)
	}
	text, err := json.Marshal(manifest)
	if err == nil {
		text, err = json.Marshal(envelope{format, text})
	}
	if err != nil {
		return nil, err
	}
	w := &Writer{path: path}
	if w.draft, err = os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".draft"); err != nil {
		return nil, err
	}
	w.zipped, _ = gzip.NewWriterLevel(w.draft, gzip.BestSpeed) // Only a wrong level fails.
	w.tar = tar.NewWriter(w.zipped)
	if err := w.entry(manifestName, text); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Writer) entry(name string, content []byte) error {
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := w.tar.Write(content)
	return err
}

// Add stores what write writes as the next stream.
func (w *Writer) Add(name string, write func(io.Writer) error) error {
	w.stream, w.pieces, w.piece = name, 0, w.piece[:0]
	if err := write(pieceWriter{w}); err != nil {
		return err
	}
	return w.endPiece()
}

type pieceWriter struct{ *Writer }

func (w pieceWriter) Write(p []byte) (int, error) {
	if w.piece = append(w.piece, p...); len(w.piece) < pieceBytes {
		return len(p), nil
	}
	return len(p), w.endPiece()
}

func (w *Writer) endPiece() error {
	err := w.entry(fmt.Sprintf("%s/%06d", w.stream, w.pieces), w.piece)
	w.pieces, w.piece = w.pieces+1, w.piece[:0]
	return err
}

// Commit puts the archive on disk under its name.
func (w *Writer) Commit() error {
	if err := errors.Join(w.tar.Close(), w.zipped.Close(), w.draft.Sync()); err != nil {
		return err
	}
	// A link cannot replace a file, but not every file system has them.
	if err := os.Link(w.draft.Name(), w.path); errors.Is(err, fs.ErrExist) {
		return err
	} else if err != nil {
		if err := os.Rename(w.draft.Name(), w.path); err != nil {
			return err
		}
	}
	folder, err := os.Open(filepath.Dir(w.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Close removes the draft. What was committed stays.
func (w *Writer) Close() {
	w.draft.Close()
	os.Remove(w.draft.Name())
}

// Reader reads an archive's streams in the order in which they were added.
type Reader struct {
	zipped *gzip.Reader
	tar    *tar.Reader
	// stream is that of the piece at hand, and empty at the end.
	stream string
}

// Open reads an archive's manifest.
func Open(from io.Reader, manifest any) (*Reader, error) {
	zipped, err := gzip.NewReader(from)
	if err != nil {
		if _, failed := errors.AsType[*fs.PathError](err); failed {
			return nil, err
		}
		return nil, ErrForeign
	}
	r := &Reader{zipped: zipped, tar: tar.NewReader(zipped)}
	if first, err := r.tar.Next(); err != nil || first.Name != manifestName {
		return nil, ErrForeign
	}
	var found envelope
	if err := json.NewDecoder(io.LimitReader(r.tar, maxManifestBytes)).Decode(&found); err != nil {
		return nil, damaged(err)
	}
	if found.Format > format {
		return nil, ErrNewer
	}
	if err := json.Unmarshal(found.Manifest, manifest); err != nil {
		return nil, damaged(err)
	}
	return r, r.advance()
}

func damaged(cause error) error { return fmt.Errorf("%w (%w)", ErrDamaged, cause) }

func (r *Reader) advance() error {
	r.stream = ""
	switch piece, err := r.tar.Next(); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return damaged(err)
	default:
		r.stream = path.Dir(piece.Name)
	}
	return nil
}

// At reports whether a stream is the next.
func (r *Reader) At(name string) bool { return r.stream == name }

// Stream returns the next stream, which must have this name and be read to its end.
func (r *Reader) Stream(name string) io.Reader { return &streamReader{r, name, r.At(name)} }

type streamReader struct {
	*Reader
	name  string
	found bool
}

func (s *streamReader) Read(p []byte) (int, error) {
	if !s.found {
		return 0, damaged(fmt.Errorf("it lacks %s", s.name))
	}
	for s.At(s.name) {
		n, err := s.tar.Read(p)
		switch {
		case errors.Is(err, io.EOF):
			err = s.advance()
		case err != nil:
			err = damaged(err)
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
	return 0, io.EOF
}

// End passes over what is left, and compares the whole with its checksum.
func (r *Reader) End() error {
	if _, err := io.Copy(io.Discard, r.zipped); err != nil {
		return damaged(err)
	}
	return nil
}
