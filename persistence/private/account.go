package private

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// account is the user that PostgreSQL runs as when wardn is root, which
// PostgreSQL refuses to be. Nil stands for the caller's own user.
type account struct{ uid, gid int }

func accountFor(dir string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	// One start under sudo must not take a folder away from its user.
	if owner, err := ownerOf(dir); err != nil || owner.uid != 0 {
		return &owner, err
	}
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(found.Uid)
		gid, gidErr := strconv.Atoi(found.Gid)
		return &account{uid, gid}, errors.Join(uidErr, gidErr)
	}
	return nil, errors.New("PostgreSQL does not run as root, and there is no user postgres or nobody to run it as: add one, or start wardn as an ordinary user")
}

func ownerOf(path string) (account, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		return account{}, fmt.Errorf("stat %s: %w", path, err)
	}
	return account{int(stat.Uid), int(stat.Gid)}, nil
}

func (a *account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: uint32(a.uid), Gid: uint32(a.gid)}
}

// own hands a folder to the account, as a copy that root has restored needs.
// The folder itself goes last, so an interrupted hand-over is done again.
func (a *account) own(path string) error {
	if a == nil {
		return nil
	}
	if owner, err := ownerOf(path); err != nil || owner.uid == a.uid {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return root.Lchown(name, a.uid, a.gid)
	})
	if err != nil {
		return err
	}
	return os.Chown(path, a.uid, a.gid)
}
