package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"wardn/cmd/internal/server"
)

type doctorCommand struct {
	server.Settings `embed:"" set:"mqtt=:8883"`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	var failed []string
	err := server.Diagnose(ctx, &c.Settings, newLog("text", slog.LevelError), func(f server.Finding) {
		verdict := "ok"
		if f.Failed() {
			verdict, failed = "FAIL", append(failed, f.Check)
		} else if f.Minor {
			verdict = "note"
		}
		fmt.Printf("%-4s  %-11s  %s\n", verdict, f.Check, f.Detail)
		if f.Advice != "" {
			fmt.Printf("%19s%s\n", "", f.Advice)
		}
	})
	if err == nil && failed != nil {
		return fmt.Errorf("these checks failed: %s", strings.Join(failed, ", "))
	}
	return err
}
