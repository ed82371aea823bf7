package private

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// bootstrapSQL renames the database that initdb made, which is quicker than
// copying another. In single-user mode each line is a statement.
const bootstrapSQL = "ALTER DATABASE postgres RENAME TO " + database + "\n" +
	"CREATE ROLE " + appRole + " LOGIN\n"

// create builds the database in a draft folder, and gives it its real name
// only once it is whole and on disk.
func (c *cluster) create(ctx context.Context) error {
	draft := c.data + ".draft"
	if err := discard(ctx, draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return err
	}
	if err := c.user.own(draft); err != nil {
		return err
	}
	folder, err := claim(ctx, draft)
	if err != nil {
		return err
	}
	defer folder.Close()

	// The C collation is the fastest, and no upgrade of the C library can
	// change it under an index. Trust is safe because the folder guards the
	// socket.
	err = c.run(ctx, folder, "", "initdb", "--pgdata", inheritedFolder, "--username", ownerRole,
		"--encoding=UTF8", "--locale=C", "--lc-ctype=C.UTF-8", "--data-checksums",
		"--auth-local=trust", "--auth-host=reject", "--no-sync")
	if err != nil {
		return err
	}
	err = c.run(ctx, folder, bootstrapSQL, "postgres", "--single", "-F", "-D", inheritedFolder,
		"-c", "exit_on_error=on", "-c", "log_checkpoints=off", "template1")
	if err != nil {
		return err
	}
	if err := syncTree(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, c.data); err != nil {
		return err
	}
	dir := filepath.Dir(c.data)
	// A parent that we may not read cannot be flushed, and is not of our making.
	if err := syncPath(filepath.Dir(dir)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return syncPath(dir)
}

// discard removes the draft of an interrupted start, once nothing writes to it.
func discard(ctx context.Context, draft string) error {
	folder, err := claim(ctx, draft)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	return os.RemoveAll(draft)
}

// syncTree flushes a thousand small files. Flushing many at once lets them
// share the file system's journal commits, which initdb's own pass does not.
func syncTree(root string) error {
	var flushes errgroup.Group
	flushes.SetLimit(32)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			flushes.Go(func() error { return syncPath(path) })
		}
		return err
	})
	return errors.Join(err, flushes.Wait())
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
