package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"wardn/bench/measure"
)

type plotCommand struct {
	Files []string `arg:"" type:"path" placeholder:"FILE" help:"The output of runs with --json. Other lines are skipped."`
}

func (p *plotCommand) write(w io.Writer) error {
	var runs []map[string]any
	for _, file := range p.Files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(text) {
			if line[0] != '{' {
				continue
			}
			var run map[string]any
			if err := json.Unmarshal(line, &run); err != nil {
				return fmt.Errorf("read %s: %w", file, err)
			}
			for _, count := range []string{"lost", "repeated", "wrong"} {
				if n, _ := run[count].(float64); n > 0 {
					return fmt.Errorf("%s has a run of %v that failed its check", file, run["scenario"])
				}
			}
			runs = append(runs, run)
		}
	}
	return measure.Plot(w, runs)
}
