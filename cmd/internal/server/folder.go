package server

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"wardn/actors/control"
	"wardn/transport/pki"
)

// The data folder.
const (
	purposeFile   = "purpose"
	claimedFile   = "has-database"
	lockFile      = "lock"
	masterFile    = "keys/master.key"
	authorityFile = "keys/authority.pem"
	filesFolder   = "files"
	// DatabaseFolder holds the private PostgreSQL.
	DatabaseFolder = "postgres"
)

// errInUse says that another process has the data folder.
var errInUse = errors.New("another wardn is running in this data folder")

// lockFolder makes the folder if need be, and holds it until the file is closed
// or the process ends.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(dir, filepath.Dir(masterFile)), 0o700); err != nil {
		return nil, err
	}
	if err := closeFolder(dir); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = errInUse
		}
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), lock.Close())
	}
	return lock, nil
}

// claimFolder keeps a demo's known passwords out of a real installation, and
// the other way round.
func claimFolder(dir, purpose string) error {
	stored, err := readOrCreate(filepath.Join(dir, purposeFile), func() ([]byte, error) { return []byte(purpose + "\n"), nil })
	if found := strings.TrimSpace(string(stored)); err == nil && found != purpose {
		return fmt.Errorf("%s belongs to `wardn %s`, and `wardn %s` does not open it; give another --data", dir, found, purpose)
	}
	return err
}

// keys are the server's secret files.
type keys struct {
	master      control.MasterKey
	authority   *pki.Authority
	fingerprint []byte
}

// loadKeys reads the secret files. It makes those that are missing only for a
// database that has never had any.
func loadKeys(dir string, mayCreate bool) (k keys, err error) {
	load := func(name string, create func() ([]byte, error)) ([]byte, error) {
		return readOrCreate(filepath.Join(dir, name), func() ([]byte, error) {
			if !mayCreate {
				return nil, fmt.Errorf("%s is missing, and the database was made with it; restore it from a backup", filepath.Join(dir, name))
			}
			return create()
		})
	}
	if k.master, err = load(masterFile, func() ([]byte, error) { return []byte(rand.Text() + rand.Text()), nil }); err != nil {
		return k, err
	}
	authorityPEM, err := load(authorityFile, pki.NewAuthorityPEM)
	if err != nil {
		return k, err
	}
	if k.authority, err = pki.Load(authorityPEM); err != nil {
		return k, fmt.Errorf("%s: %w", filepath.Join(dir, authorityFile), err)
	}
	sum := sha256.Sum256(k.master.Derive("fingerprint", []byte(k.authority.Pin())))
	k.fingerprint = sum[:]
	return k, nil
}

// readOrCreate returns a file's content. A file that it creates is private, and
// is whole or absent after a power cut.
func readOrCreate(path string, create func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = create(); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(draft.Name(), path); err != nil {
		return nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return content, errors.Join(folder.Sync(), folder.Close())
}
