package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"
)

// time.LoadLocation prefers ZONEINFO and the host's files to any embedded rules,
// so two machines could disagree about when a door opens.
func TestTimeZonesComeOnlyFromTheEmbeddedRules(t *testing.T) {
	for name, imports := range sources(t) {
		if slices.Contains(imports, "time/tzdata") {
			t.Errorf("%s imports time/tzdata; use access.Timezone", name)
		}
		if !slices.Contains(imports, "time") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		// The name alone is looked for, since the package may be imported under another.
		for node := range ast.Preorder(file) {
			if identifier, ok := node.(*ast.Ident); ok && identifier.Name == "LoadLocation" {
				t.Errorf("%s uses time.LoadLocation; use access.Timezone", name)
			}
		}
	}
}
