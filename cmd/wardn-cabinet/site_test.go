package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"wardn/access"
	"wardn/hardware/osdp/osdptest"
)

// execute runs a command line in this process.
func execute(ctx context.Context, out io.Writer, dir, line string) error {
	opts := options{out: out}
	command, err := newParser(ctx, &opts).Parse(append(strings.Fields(line), "--data", dir))
	if err != nil {
		return err
	}
	return command.Run(&opts)
}

// watch runs a command until it has printed each cue, and acts after each.
func watch(t *testing.T, dir, line string, cues []string, after map[string]func()) (printed string, err error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	from, to := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer to.Close()
		ended <- execute(ctx, to, dir, line)
	}()
	for lines := bufio.NewScanner(from); lines.Scan(); printed += lines.Text() + "\n" {
		if len(cues) > 0 && strings.Contains(lines.Text(), cues[0]) {
			if act := after[cues[0]]; act != nil {
				act()
			}
			if cues = cues[1:]; len(cues) == 0 {
				cancel()
			}
		}
	}
	if err = <-ended; len(cues) > 0 {
		t.Fatalf("%s ended with %v before it printed %q:\n%s", line, err, cues[0], printed)
	}
	return printed, err
}

func TestScan(t *testing.T) {
	bus := osdptest.NewBus(t)
	bus.Attach(0, channelKey)
	_, _ = watch(t, t.TempDir(), "scan --timeout 2s --baud 115200 "+bus.Path, []string{"address 0: vendor 0A0B0C"}, nil)
	err := execute(t.Context(), io.Discard, t.TempDir(), "scan --timeout 1ms --baud 115200 "+osdptest.NewBus(t).Path)
	if err == nil || !strings.Contains(err.Error(), "no reader answered") {
		t.Errorf("a scan of an empty bus = %v", err)
	}
}

func TestWiringTestShowsWhatIsRead(t *testing.T) {
	bus, dir := osdptest.NewBus(t), t.TempDir()
	reader, file := bus.Attach(0, nil), filepath.Join(dir, "wiring.json")
	check(t, os.WriteFile(file, fmt.Appendf(nil,
		`{"readers": [{"readerId": %q, "driver": "osdp", "port": %q, "format": "wiegand26", "plainText": true}]}`, access.NewID(), bus.Path), 0o600))
	printed, err := watch(t, dir, "test-wiring --wiring "+file, []string{"responding", `badge "21/15890"`, "6 digits"}, map[string]func(){
		"responding": func() {
			reader.Present(known)
			reader.Press("482199#")
		},
	})
	if err != nil || strings.Contains(printed, `"482199"`) {
		t.Errorf("%v, or the PIN is in:\n%s", err, printed)
	}
	err = execute(t.Context(), io.Discard, dir, "test-wiring --wiring "+file+" --pulse "+access.NewID().String())
	if err == nil || !strings.Contains(err.Error(), "no relay") {
		t.Errorf("a pulse of a door that is not wired = %v", err)
	}
}
