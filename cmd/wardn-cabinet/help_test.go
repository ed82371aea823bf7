package main

import (
	"io"
	"testing"

	"github.com/alecthomas/kong"

	"wardn/cmd/internal/cli/clitest"
)

func TestHelp(t *testing.T) {
	clitest.Help(t, func() *kong.Kong { return newParser(t.Context(), &options{out: io.Discard}) })
}

func TestConfigurationPage(t *testing.T) {
	clitest.Reference(t, newParser(t.Context(), &options{}), "enrol", "run")
}
