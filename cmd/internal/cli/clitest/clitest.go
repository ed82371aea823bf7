// Package clitest holds a program's help and its page of settings to its flags.
package clitest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var rewrite = flag.Bool("rewrite", false, "write docs/configuration.md instead of checking it")

// Help checks that each command's help has an example that selects the command
// and uses only its flags.
func Help(t *testing.T, newParser func() *kong.Kong) {
	t.Helper()
	for _, command := range newParser().Model.Leaves(true) {
		var help strings.Builder
		parser := newParser()
		parser.Stdout, parser.Exit = &help, func(int) {}
		_, _ = parser.Parse([]string{command.Name, "--help"}) // It goes on, since Exit returns.
		_, example, found := strings.Cut(help.String(), "Example:\n\n    "+parser.Model.Name+" ")
		if !found {
			t.Errorf("%s needs an example tag; its help is:\n%s", command.Name, &help)
			continue
		}
		example = example[:strings.IndexAny(example, ">\n")]
		traced, err := kong.Trace(newParser(), strings.Fields(example))
		if err = cmp.Or(err, traced.Error); err != nil && !errors.Is(err, os.ErrNotExist) || traced.Selected().Name != command.Name {
			t.Errorf("the example of %s, %q, is not right: %v", command.Name, example, err)
		}
	}
}

// Reference checks the tables that docs/configuration.md has for some commands,
// between two comments that name the program. With -rewrite it writes them.
func Reference(t *testing.T, parser *kong.Kong, commands ...string) {
	t.Helper()
	const page = "../../docs/configuration.md"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	begin, end := "<!-- generated: "+parser.Model.Name+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(string(text), begin)
	written, after, found := strings.Cut(rest, end)
	switch want := tables(parser, commands); {
	case !found:
		t.Errorf("%s lacks %s", page, begin)
	case *rewrite:
		if err := os.WriteFile(page, []byte(before+begin+want+end+after), 0o644); err != nil {
			t.Error(err)
		}
	case written != want:
		t.Errorf("%s is out of date; run make generate", page)
	}
}

// shownDefault is what --help needs and a table has a column for.
var shownDefault = regexp.MustCompile(` \((default: )?\$\{default\}\)`)

// tables lists each flag once: under its group, or else its first command.
func tables(parser *kong.Kong, commands []string) string {
	var titles []string
	rows, listed := map[string]string{}, map[string]bool{"help": true, "version": true}
	add := func(title string, flags []*kong.Flag) {
		for _, f := range flags {
			if listed[f.Name] {
				continue
			}
			listed[f.Name] = true
			title := title
			if f.Group != nil {
				title = f.Group.Title
			}
			if rows[title] == "" {
				titles = append(titles, title)
			}
			help := shownDefault.ReplaceAllString(f.Tag.Help, "")
			rows[title] += fmt.Sprintf("| %s | `--%s` | %s | %s |\n", code(strings.Join(f.Envs, ", ")), f.Name, code(f.Default), help)
		}
	}
	add("Every command", parser.Model.Flags)
	for _, name := range commands {
		for _, command := range parser.Model.Leaves(true) {
			if command.Name == name {
				add(code(parser.Model.Name+" "+name), command.Flags)
			}
		}
	}
	var text strings.Builder
	for _, title := range titles {
		fmt.Fprintf(&text, "\n### %s\n\n| Variable | Flag | Default | Meaning |\n|---|---|---|---|\n%s", title, rows[title])
	}
	return text.String() + "\n"
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
