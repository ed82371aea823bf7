// Package tzdb holds the rules of the IANA time zone database, which is in the
// public domain. make timezones writes rules.zip from Debian's tzdata package.
//
// # Guarantees
//
//   - The result depends on nothing but the program: not on ZONEINFO, TZ or the host's files.
//   - Every name of the database is known, also those that it keeps for compatibility.
//   - Each set of rules is parsed once. All functions are safe for concurrent use.
package tzdb

import (
	"archive/zip"
	_ "embed"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed rules.zip
var packed string

var archive = sync.OnceValue(func() *zip.Reader {
	reader, err := zip.NewReader(strings.NewReader(packed), int64(len(packed)))
	if err != nil {
		panic(err) // The archive is part of the program.
	}
	return reader
})

// Version returns the release of the database, such as 2026f.
func Version() string { return archive().Comment }

// Names lists every zone and link.
func Names() []string {
	var names []string
	for _, file := range archive().File {
		names = append(names, file.Name)
	}
	return names
}

// Canonical returns the name that the database has for a path into a host's zone
// files. Release 0.1.0 took any such path for a name, and stored it.
func Canonical(name string) string {
	if strings.Contains(name, "..") || strings.HasSuffix(name, "/") {
		return name
	}
	name = path.Clean(name)
	name = strings.TrimPrefix(name, "posix/")
	name = strings.TrimPrefix(name, "right/")
	if name == "posixrules" {
		return "America/New_York"
	}
	return name
}

// Rules returns a zone's rules as a TZif file, or nil for an unknown name.
func Rules(name string) []byte {
	rules, err := fs.ReadFile(archive(), Canonical(name))
	if err != nil {
		return nil
	}
	return rules
}

// Location returns the zone of that name, or nil.
func Location(name string) *time.Location {
	name = Canonical(name)
	if known, ok := byName.Load(name); ok {
		return known.(*time.Location)
	}
	location, err := time.LoadLocationFromTZData(name, Rules(name))
	if err != nil {
		return nil
	}
	byName.Store(name, location)
	return location
}

// Parse returns the zone that a TZif file describes, or nil if it cannot be read.
// The zone has no name. It is kept for good, so the file must be from wardn's own server.
func Parse(rules []byte) *time.Location {
	byRules.Lock()
	defer byRules.Unlock()
	if known := byRules.locations[string(rules)]; known != nil {
		return known
	}
	location, err := time.LoadLocationFromTZData("", rules)
	if err != nil {
		return nil
	}
	byRules.locations[string(rules)] = location
	return location
}

var (
	byName sync.Map
	// byRules is a plain map because a sync.Map would copy the file to look it up.
	byRules = struct {
		sync.Mutex
		locations map[string]*time.Location
	}{locations: map[string]*time.Location{}}
)
