package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// secretPaths are what other users must not reach in the data folder. The
// folder itself may be shared, so its mode is left alone; PostgreSQL guards its own.
var secretPaths = []string{filepath.Dir(masterFile), masterFile, authorityFile, filesFolder}

// closeFolder takes away the access that a copy or an earlier use has given to
// other users.
func closeFolder(dir string) error {
	return eachOpenSecret(dir, func(path string, mode fs.FileMode) error {
		if err := os.Chmod(path, mode&0o700); err != nil {
			return fmt.Errorf("close a secret to other users: %w", err)
		}
		return nil
	})
}

// eachOpenSecret calls found for each secret path whose mode lets others in. It
// refuses one that a stranger owns, who could have chosen the keys in it.
func eachOpenSecret(dir string, found func(path string, mode fs.FileMode) error) error {
	folder, err := os.Stat(dir)
	if err != nil {
		return err
	}
	owner := func(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
	for _, name := range secretPaths {
		path := filepath.Join(dir, name)
		switch info, statErr := os.Stat(path); {
		case errors.Is(statErr, fs.ErrNotExist):
		case statErr != nil:
			err = statErr
		case owner(info) != 0 && owner(info) != os.Geteuid() && owner(info) != owner(folder):
			err = fmt.Errorf("%s belongs to another user (%d); if you trust what it holds, chown it", path, owner(info))
		case info.Mode().Perm()&0o077 != 0:
			err = found(path, info.Mode().Perm())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
