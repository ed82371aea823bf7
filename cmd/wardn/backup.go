package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"time"

	"github.com/alecthomas/kong"

	"wardn/cmd/internal/server"
)

// storageSettings are those of wardn serve, so that one environment does for
// both. The help shows only those that say where things are kept.
type storageSettings struct {
	server.Settings `embed:"" set:"mqtt=:8883"`
}

var storageFlags = regexp.MustCompile(`^(data|s3-|cluster-files|allow-plaintext)`)

func (storageSettings) BeforeReset(parsed *kong.Context) error { //nolint:unparam // kong requires the result.
	for _, flag := range parsed.Selected().Flags {
		flag.Hidden = !storageFlags.MatchString(flag.Name)
	}
	return nil
}

type backupCommand struct {
	storageSettings `embed:""`
	Archive         string `arg:"" type:"path" help:"The file to write, which must not exist."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	if err := server.Backup(ctx, &c.Settings, c.Archive, newLog("text", slog.LevelWarn), os.Stderr); err != nil {
		return err
	}
	fmt.Printf("Wrote %s. It holds the server's keys and all personal data, unencrypted.\n", c.Archive)
	return nil
}

type restoreCommand struct {
	storageSettings `embed:""`
	Archive         string `arg:"" type:"path" help:"A file that wardn backup wrote."`
}

const afterRestore = `Restored %s as it was at %s.

Stop the old server for good, and start this one at its address, with the same settings:

  wardn %s --data %[1]s

Cabinets reconnect, and send again the events of the last week. One that is not exactly where the
backup is keeps its rights and raises a "held" alert. Rollouts are paused. Before you release its zone:

  1. Repeat the revocations, blocks, suspensions and erasures made since then.
     Keys, accounts and enrolments that were revoked since are valid again, too.
  2. Have each booking system reconcile its bookings.
  3. Create and enrol again the doors and cabinets that were added since.
  4. Repeat the lockdowns, and the changes to door modes, schedules and door groups.

Then, as an administrator, POST /api/v1/zones/{id}/release for every zone. New boards wait for it too.
`

func (c *restoreCommand) Run(ctx context.Context) error {
	manifest, err := server.Restore(ctx, &c.Settings, c.Archive, newLog("text", slog.LevelWarn), os.Stderr)
	if err == nil {
		fmt.Printf(afterRestore, c.Data, manifest.MadeAt.Format(time.RFC3339), manifest.Purpose)
	}
	return err
}
