package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// incoming holds files while they are written. No key starts with a dot.
	incoming = ".incoming"
	// abandonedAfter spares the uploads of another process on the same folder.
	abandonedAfter = time.Hour
)

// folder keeps all files side by side, so that "a" and "a/b" can both exist.
type folder struct{ dir string }

// Folder returns a store in dir, which it creates if need be. What Put and
// Delete have done survives a power cut.
func Folder(dir string) (Store, error) {
	if dir == "" {
		return nil, errors.New("the folder for files has no name")
	}
	f := folder{dir}
	if err := cmp.Or(makeDurably(filepath.Join(dir, incoming)), f.sweep()); err != nil {
		return nil, fmt.Errorf("prepare the folder for files: %w", err)
	}
	return f, nil
}

// sweep removes what crashes have left half-written.
func (f folder) sweep() error {
	entries, err := os.ReadDir(filepath.Join(f.dir, incoming))
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > abandonedAfter {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, incoming, entry.Name())))
		}
	}
	return err
}

func (f folder) Put(ctx context.Context, key string, content io.Reader, size int64) error {
	return upload(ctx, key, content, size, func(content io.Reader) error {
		file, err := os.CreateTemp(filepath.Join(f.dir, incoming), "")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		_, err = io.Copy(file, content)
		if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := os.Rename(file.Name(), filepath.Join(f.dir, fileName(key))); err != nil {
			return err
		}
		return syncFolder(f.dir)
	})
}

func (f folder) Open(ctx context.Context, key string) (io.ReadSeekCloser, error) {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return nil, err
	}
	// The root keeps a symbolic link from leading out of the folder.
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, unavailable(err)
	}
	defer root.Close()
	file, err := root.Open(fileName(key))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, notFound(key)
	case err != nil:
		return nil, unavailable(err)
	}
	return file, nil
}

func (f folder) Delete(ctx context.Context, key string) error {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(f.dir, fileName(key))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unavailable(err)
	}
	if err := syncFolder(f.dir); err != nil {
		return unavailable(err)
	}
	return nil
}

// makeDurably is os.MkdirAll with each new folder flushed into its parent.
func makeDurably(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDurably(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
