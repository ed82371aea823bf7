// Command tzgen writes the archive that package tzdb embeds to standard output.
// Its argument is the folder usr/share/zoneinfo of an unpacked tzdata package.
//
// # Guarantees
//
//   - The archive has every zone and link that tzdata.zi names, or none is written.
//   - The same folder always gives the same archive.
package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tzgen:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("name one zoneinfo folder")
	}
	archive, err := pack(os.DirFS(args[0]))
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(archive)
	return err
}

func pack(folder fs.FS) ([]byte, error) {
	source, err := fs.ReadFile(folder, "tzdata.zi")
	if err != nil {
		return nil, fmt.Errorf("list the zones: %w", err)
	}
	version, names := index(string(source))
	if version == "" {
		return nil, errors.New("tzdata.zi does not give its version")
	}

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range names {
		if err := add(w, folder, name); err != nil {
			return nil, fmt.Errorf("add %s: %w", name, err)
		}
	}
	if err := errors.Join(w.SetComment(version), w.Close()); err != nil {
		return nil, fmt.Errorf("finish the archive: %w", err)
	}
	return archive.Bytes(), nil
}

// index returns the version of a tzdata.zi, and the names of its zones and links.
func index(source string) (version string, names []string) {
	for line := range strings.Lines(source) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 3:
		case fields[0] == "#" && fields[1] == "version":
			version = fields[2]
		case fields[0] == "Z":
			names = append(names, fields[1])
		case fields[0] == "L":
			names = append(names, fields[2])
		}
	}
	slices.Sort(names)
	return version, names
}

func add(w *zip.Writer, folder fs.FS, name string) error {
	full, err := fs.ReadFile(folder, name)
	if err != nil {
		return err
	}
	rules, err := compact(full)
	if err != nil {
		return err
	}
	// Entries are not compressed, so that the archive does not depend on Go's version.
	entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return err
	}
	_, err = entry.Write(rules)
	return err
}
