package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"wardn/access"
	"wardn/actors/control"
	"wardn/cmd/internal/archive"
	"wardn/persistence"
	"wardn/persistence/private"
)

// SimulatedFolder holds a folder for each cabinet that a demo simulates.
const SimulatedFolder = "cabinets"

// secretFiles are the first streams of an archive. Files and tables follow.
var secretFiles = []string{masterFile, authorityFile}

// Manifest says what an archive holds.
type Manifest struct {
	MadeAt time.Time `json:"MadeAt"`
	// Purpose is the command that the installation belongs to.
	Purpose  string                   `json:"Purpose"`
	Database persistence.Contents     `json:"Database"`
	Files    []persistence.StoredFile `json:"Files"`
	// Simulated names a demo's cabinets. Their disks are left out, so they enrol anew.
	Simulated []access.ID `json:"Simulated"`
}

func fileStream(id access.ID) string                   { return "files/" + id.String() }
func tableStream(table persistence.DumpedTable) string { return "database/" + table.Name }

var errFileDeleted = errors.New("files keep being deleted while they are copied; try again")

// Backup writes an installation, as it is at one instant, to a new archive. The
// server may be running. It tells of its progress in lines of text.
func Backup(ctx context.Context, settings *Settings, path string, log *slog.Logger, progress io.Writer) (err error) {
	s := &Server{Env: &control.Env{Log: log}, settings: settings}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.visit(ctx, &settings.Storage); err != nil {
		return err
	}
	for range 3 {
		if err = s.backUp(ctx, path, &meter{out: progress}); !errors.Is(err, errFileDeleted) {
			break
		}
	}
	return err
}

func (s *Server) backUp(ctx context.Context, path string, meter *meter) error {
	data, ownerURL := s.settings.Data, s.settings.DatabaseURL
	if ownerURL == "" {
		ownerURL, _ = private.URLs(filepath.Join(data, DatabaseFolder))
	}
	began := time.Now().UTC()
	dump, err := persistence.OpenDump(ctx, ownerURL)
	if err != nil {
		return err
	}
	defer dump.Close()
	if keys, err := loadKeys(data, false); err != nil {
		return err
	} else if !bytes.Equal(keys.fingerprint, dump.Installation.Fingerprint) {
		return fmt.Errorf("the keys in %s are not the ones that this database was made with; give the server's --data", data)
	}
	if err := s.openFiles(); err != nil {
		return err
	}

	manifest := Manifest{MadeAt: began, Purpose: dump.Installation.Purpose, Database: dump.Contents, Files: dump.Files}
	simulated, _ := os.ReadDir(filepath.Join(data, SimulatedFolder)) // Only a demo has it.
	for _, folder := range simulated {
		if id, err := uuid.Parse(folder.Name()); err == nil {
			manifest.Simulated = append(manifest.Simulated, id)
		}
	}
	out, err := archive.Create(path, manifest)
	if err != nil {
		return err
	}
	defer out.Close()
	for _, name := range secretFiles {
		content, err := os.ReadFile(filepath.Join(data, name))
		if err == nil {
			err = out.Add(name, func(to io.Writer) error { _, err := to.Write(content); return err })
		}
		if err != nil {
			return err
		}
	}

	// Files come first, since nothing keeps them from being deleted meanwhile.
	meter.begin("Copying %d files", len(dump.Files))
	var lost []access.ID
	for _, file := range dump.Files {
		if err := s.backUpFile(ctx, dump, file, out, meter); access.IsFault(err, access.FaultNotFound) {
			lost = append(lost, file.ID)
		} else if err != nil {
			return err
		}
	}
	meter.begin("Copying %d tables", len(dump.Tables))
	var rows int64
	for _, table := range dump.Tables {
		err := out.Add(tableStream(table), func(to io.Writer) error {
			n, err := dump.Copy(ctx, table, io.MultiWriter(to, meter.at(table.Name)))
			rows += n
			return err
		})
		if err != nil {
			return fmt.Errorf("copy the table %s: %w", table.Name, err)
		}
	}
	meter.begin("Saving %d rows", rows)
	if err := out.Commit(); err != nil || len(lost) == 0 {
		return err
	}
	return fmt.Errorf("%s was written without %d files that are not in the storage, such as %s; if the server has S3 settings, give them here too", path, len(lost), lost[0])
}

func (s *Server) backUpFile(ctx context.Context, dump *persistence.Dump, file persistence.StoredFile, out *archive.Writer, meter *meter) error {
	content, err := s.Env.Files.Open(ctx, file.ID.String())
	if access.IsFault(err, access.FaultNotFound) {
		if deleted, err := dump.FileDeleted(ctx, file.ID); err != nil {
			return err
		} else if deleted {
			return errFileDeleted
		}
	}
	if err != nil {
		return err
	}
	defer content.Close()
	return out.Add(fileStream(file.ID), func(to io.Writer) error {
		n, err := io.Copy(io.MultiWriter(to, meter.at(file.ID.String())), interruptible{ctx, content})
		if err == nil && n != file.Size {
			err = fmt.Errorf("the file %s has %d bytes, and should have %d", file.ID, n, file.Size)
		}
		return err
	})
}

// Restore brings an archive up in a data folder that is new or empty, and in an
// empty database. It reads the whole archive before it writes anything, and
// after a failure the same command can be given again.
func Restore(ctx context.Context, settings *Settings, path string, log *slog.Logger, progress io.Writer) (manifest Manifest, err error) {
	if len(contentsOf(settings.Data)) > 0 {
		return manifest, fmt.Errorf("%s is not empty, and a restore overwrites nothing; give a new folder as --data", settings.Data)
	}
	if settings.DatabaseURL != "" {
		if err := persistence.CheckUnused(ctx, settings.DatabaseURL); err != nil {
			return manifest, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return manifest, err
	}
	defer file.Close()
	meter := &meter{out: progress}
	meter.begin("Checking %s", path)
	in, err := archive.Open(io.TeeReader(interruptible{ctx, file}, meter.at("read")), &manifest)
	if err == nil {
		if err = manifest.Database.Check(); err == nil {
			err = in.End()
		}
	}
	if err == nil {
		in, err = archive.Open(io.NewSectionReader(file, 0, 1<<62), &manifest)
	}
	if err != nil {
		return manifest, fmt.Errorf("%s: %w", path, err)
	}

	lock, err := lockFolder(settings.Data)
	if err != nil {
		return manifest, err
	}
	defer lock.Close()
	// Until this is replaced no server opens the folder, however the restore ends.
	if err := claimFolder(settings.Data, "restore"); err != nil {
		return manifest, err
	}
	s := &Server{Env: &control.Env{Log: log}, settings: settings}
	err = s.restore(ctx, manifest, in, meter)
	if err = errors.Join(err, s.Close()); err != nil {
		for _, entry := range contentsOf(settings.Data) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(settings.Data, entry.Name())))
		}
		return manifest, err
	}
	if err := os.Remove(filepath.Join(settings.Data, purposeFile)); err != nil {
		return manifest, err
	}
	return manifest, claimFolder(settings.Data, manifest.Purpose)
}

// contentsOf lists a folder, which may be missing or the top of a new file system.
func contentsOf(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir) // One that cannot be read cannot be locked either.
	return slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "lost+found" })
}

func (s *Server) restore(ctx context.Context, manifest Manifest, in *archive.Reader, meter *meter) error {
	data, ownerURL := s.settings.Data, s.settings.DatabaseURL
	for _, name := range secretFiles {
		if _, err := readOrCreate(filepath.Join(data, name), func() ([]byte, error) { return io.ReadAll(in.Stream(name)) }); err != nil {
			return err
		}
	}
	if _, err := readOrCreate(filepath.Join(data, claimedFile), func() ([]byte, error) { return nil, nil }); err != nil {
		return err
	}
	for _, id := range manifest.Simulated {
		if err := os.MkdirAll(filepath.Join(data, SimulatedFolder, id.String()), 0o700); err != nil {
			return err
		}
	}

	meter.begin("Restoring %d files", len(manifest.Files))
	if err := s.openFiles(); err != nil {
		return err
	}
	for _, file := range manifest.Files {
		if !in.At(fileStream(file.ID)) {
			s.Env.Log.Warn("a file was already lost when the backup was made", "file", file.ID)
			continue
		}
		if err := s.restoreFile(ctx, file, io.TeeReader(in.Stream(fileStream(file.ID)), meter.at(file.ID.String()))); err != nil {
			return fmt.Errorf("restore the file %s: %w", file.ID, err)
		}
	}

	if ownerURL == "" {
		meter.begin("Creating a private database")
		postgres, err := private.Start(ctx, filepath.Join(data, DatabaseFolder), s.Env.Log)
		if err != nil {
			return err
		}
		s.onClose(postgres.Stop)
		ownerURL = postgres.OwnerURL()
	}
	meter.begin("Restoring %d tables", len(manifest.Database.Tables))
	return persistence.Load(ctx, ownerURL, manifest.Database, func(table persistence.DumpedTable) io.Reader {
		return io.TeeReader(in.Stream(tableStream(table)), meter.at(table.Name))
	}, control.WarningsOnly(s.Env.Log))
}

// restoreFile leaves alone a file that a bucket still has, since an id never names other content.
func (s *Server) restoreFile(ctx context.Context, file persistence.StoredFile, content io.Reader) error {
	kept, err := s.Env.Files.Open(ctx, file.ID.String())
	if access.IsFault(err, access.FaultNotFound) {
		if err = s.Env.Files.Put(ctx, file.ID.String(), content, file.Size); err != nil {
			return err
		}
	} else if err != nil {
		return err
	} else if err := kept.Close(); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content)
	return err
}

// interruptible ends a long read when its context does.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// meter prints each step, and every second how far a long one has come. It
// counts what is written to it.
type meter struct {
	out     io.Writer
	item    string
	bytes   int64
	shownAt time.Time
}

func (m *meter) begin(format string, args ...any) {
	fmt.Fprintf(m.out, format+"\n", args...)
	m.bytes, m.shownAt = 0, time.Now()
}

func (m *meter) at(item string) io.Writer {
	m.item = item
	return m
}

func (m *meter) Write(p []byte) (int, error) {
	if m.bytes += int64(len(p)); time.Since(m.shownAt) >= time.Second {
		fmt.Fprintf(m.out, "  %d MiB so far (%s)\n", m.bytes>>20, m.item)
		m.shownAt = time.Now()
	}
	return len(p), nil
}
