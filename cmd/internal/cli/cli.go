// Package cli holds what the command lines of wardn and wardn-cabinet share.
package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// stamp is set by the linker.
var stamp string

// Version returns what the build was stamped with, or else what Go recorded
// from Git, or else dev. It has no leading v.
func Version() string {
	recorded := "dev"
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		recorded = info.Main.Version
	}
	return strings.TrimPrefix(cmp.Or(stamp, recorded), "v")
}

// Common are the commands and flags that every program embeds.
type Common struct {
	VersionFlag kong.VersionFlag  `name:"version" help:"Print the version."`
	Version     versionCommand    `cmd:"" help:"Print the version and platform of this program." example:"version"`
	Completion  completionCommand `cmd:"" help:"Print what makes your shell (bash, zsh or fish) complete commands and flags." example:"completion >> ~/.bashrc"`
}

type versionCommand struct{}

func (versionCommand) Run(c *kong.Context) error {
	_, err := fmt.Fprintf(c.Stdout, "%s %s %s/%s\n", c.Model.Name, Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

type completionCommand struct{}

func (completionCommand) Run(c *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(c)
}

// New returns a program's parser. A command's help shows its example tag, which
// is a command line without the program's name. When a shell is asking for
// completions, New prints them and ends the process.
func New(grammar any, options ...kong.Option) *kong.Kong {
	parser := kong.Must(grammar, append(options, kong.Vars{"version": Version()}, kong.ShortUsageOnError())...)
	for _, command := range parser.Model.Leaves(true) {
		if example := command.Tag.Get("example"); example != "" {
			command.Detail = strings.TrimSpace(fmt.Sprintf("%s\n\nExample:\n\n\t%s %s", command.Detail, parser.Model.Name, example))
		}
	}
	kongplete.Complete(parser)
	return parser
}
