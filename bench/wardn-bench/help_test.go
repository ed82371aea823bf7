package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestHelp(t *testing.T) {
	for _, command := range newParser(&options{}, nil, nil).Model.Leaves(true) {
		_, example, _ := strings.Cut(command.Detail, "Example:\n\n\twardn-bench ")
		example, _, _ = strings.Cut(example, ">")
		traced, err := kong.Trace(newParser(&options{}, nil, nil), strings.Fields(example))
		if err != nil || traced.Error != nil || traced.Selected() == nil || traced.Selected().Name != command.Name {
			t.Errorf("%s needs an example tag that runs it, and has %q: %v", command.Name, example, traced.Error)
		}
	}
}
