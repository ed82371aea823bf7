package main

import (
	"fmt"

	"github.com/alecthomas/kong"
	"github.com/joho/godotenv"

	"wardn/cmd/internal/server"
)

// envFile lets the service and the operator's commands share their settings.
type envFile string

// BeforeReset runs before kong reads the environment, which wins over the file.
func (envFile) BeforeReset(cli *kong.Context, given *kong.Path) error {
	path := string(cli.FlagValue(given.Flag).(envFile))
	if err := server.RequirePrivate(path); err != nil {
		return fmt.Errorf("--env-file: %w", err)
	}
	if err := godotenv.Load(path); err != nil {
		// The parser's error quotes the file, passwords included.
		return fmt.Errorf("--env-file: this user must be able to read %s, and each line must be NAME='value' or a # comment", path)
	}
	return nil
}
