// Package layout holds the tests that keep the project's shape: which folders
// exist, what each may import, and what the cabinet's program links.
package layout

import (
	"bytes"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module = "wardn/"
	root   = "../../.."
)

// mayImport lists what a folder may import besides its own packages. A name
// covers its subpackages, and the longest folder that matches decides.
var mayImport = map[string][]string{
	"access":                   {},
	"actors":                   {"access", "persistence", "transport"},
	"transport":                {"access"},
	"transport/wire/zonestate": {"access", "transport/wire"},
	"transport/wire":           {},
	"persistence":              {"access"},
	"httpapi":                  {"access", "actors", "persistence"},
	"hardware":                 {"access", "transport/wire", "transport/client"},
	"bench":                    {"hardware", "transport/wire", "transport/client", "persistence"},
	"cmd":                      {"access", "actors", "transport", "persistence", "httpapi", "hardware", "bench"},
}

// otherFolders hold no code that is built.
var otherFolders = []string{"docs", "deploy", ".ci"}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// isTestHelper goes by the convention of httptest and pgtest.
func isTestHelper(pkg string) bool { return strings.HasSuffix(pkg, "test") }

func allowed(pkg, imported string) bool {
	if isTestHelper(pkg) || isTestHelper(imported) {
		return isTestHelper(pkg)
	}
	for folder := pkg; folder != "."; folder = path.Dir(folder) {
		if others, ok := mayImport[folder]; ok {
			return within(imported, folder) || within(imported, others...)
		}
	}
	return false
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		pkg, imported string
		want          bool
	}{
		{"actors/control/rights", "persistence/files", true},
		{"transport/client", "transport", true},
		{"hardware/uplink", "transport/client", true},
		{"persistence/pgtest", "httpapi", true},
		{"httpapi/auth", "transport/wire", false},
		{"hardware", "transport/broker", false},
		{"hardware", "accessories", false},
		{"transport/wire", "access", false},
		{"transport/wire", "transport", false},
		{"cmd/wardn", "persistence/pgtest", false},
		{"deploy", "access", false},
	} {
		if got := allowed(c.pkg, c.imported); got != c.want {
			t.Errorf("%s may import %s: %v, want %v", c.pkg, c.imported, got, c.want)
		}
	}
}

// sources returns the imports of each Go file that is not a test. It reads the
// files itself, so that build tags hide nothing and go test's cache sees edits.
func sources(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "bin" || entry.Name()[0] == '.' || entry.Name() == "testdata" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imports[name] = append(imports[name], strings.Trim(spec.Path.Value, "\"`"))
		}
		return nil
	})
	if err != nil || len(imports) == 0 {
		t.Fatalf("read %d files: %v", len(imports), err)
	}
	return imports
}

func TestImports(t *testing.T) {
	for file, imports := range sources(t) {
		for _, imported := range imports {
			if ours, ok := strings.CutPrefix(imported, module); ok && !allowed(path.Dir(file), ours) {
				t.Errorf("%s may not import %s", file, imported)
			}
		}
	}
}

func TestTopLevelFolders(t *testing.T) {
	entries, err := os.ReadDir(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		_, known := mayImport[name]
		// Hidden folders belong to Git, editors and make run; bin to make build.
		if entry.IsDir() && !known && !slices.Contains(otherFolders, name) && name != "bin" && name[0] != '.' {
			t.Errorf("the top-level folder %s is not part of the layout", name)
		}
	}
}

// libraries lists the packages that pkg links, but for the standard ones and ours.
func libraries(t *testing.T, pkg string) []string {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .Module (not .Module.Main)}}{{.ImportPath}}{{end}}", module+pkg)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("list what %s links: %v\n%s", pkg, err, &complaints)
	}
	return strings.Fields(string(out))
}

func TestLeavesHaveNoDriverOrFramework(t *testing.T) {
	leaves := map[string][]string{
		"access": {"github.com/google/uuid", "golang.org/x/text", "golang.org/x/crypto", "golang.org/x/sys/cpu"},
		// Its subpackage zonestate links what access does.
		"transport/wire": {"github.com/google/uuid", "golang.org/x/text", "google.golang.org/protobuf", "github.com/planetscale/vtprotobuf/protohelpers"},
	}
	subpackagesOnly := map[string][]string{
		// access/sheet reads workbooks with excelize, which links the rest.
		"access": {"github.com/xuri", "github.com/richardlehane", "github.com/tiendc/go-deepcopy", "golang.org/x/net/html"},
	}
	for leaf, permitted := range leaves {
		for _, library := range libraries(t, leaf) {
			if !within(library, permitted...) {
				t.Errorf("%s links %s, and so would every program that uses it", leaf, library)
			}
		}
		for _, library := range libraries(t, leaf+"/...") {
			if !within(library, permitted...) && !within(library, subpackagesOnly[leaf]...) {
				t.Errorf("a subpackage of %s links %s", leaf, library)
			}
		}
		for file, imports := range sources(t) {
			for _, imported := range imports {
				if within(file, leaf) && (imported == "os" || imported == "net" || imported == "database/sql" || within(imported, "net/http", "os/exec")) {
					t.Errorf("%s imports %s, but %s does no I/O", file, imported, leaf)
				}
			}
		}
	}
}

func TestCabinetLinksNothingOfTheServer(t *testing.T) {
	for _, library := range libraries(t, "cmd/wardn-cabinet") {
		if within(library, "github.com/jackc", "github.com/mochi-mqtt", "github.com/asynkron", "github.com/xuri") {
			t.Errorf("wardn-cabinet links %s, which only the server needs", library)
		}
	}
}
