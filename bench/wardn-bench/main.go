// Command wardn-bench puts load on wardn, compares it with baselines, and checks
// that nothing was lost.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
	"golang.org/x/sys/unix"

	"wardn/bench"
	"wardn/bench/faults"
	"wardn/bench/faults/stage"
	"wardn/bench/measure"
	"wardn/bench/routes"
)

type options struct {
	JSON   bool   `help:"End with one line of JSON that holds the figures."`
	Report string `type:"path" placeholder:"FILE" help:"Write an HTML page with the tables and plots."`

	Ingest    bench.Ingest    `cmd:"" help:"Events committed a second, beside a bare COPY, and the latency to their acknowledgement." example:"ingest --profile backlog --duration 10s"`
	Provision bench.Provision `cmd:"" help:"Rights committed a second, in one tenant and over many, beside plain SQL." example:"provision --clients 64 --duration 10s"`
	Propagate bench.Propagate `cmd:"" help:"The time from sending a right to its cabinets' confirmation, by default at 200 a second." example:"propagate --cabinets 1000 --rate 200"`
	Fanout    bench.Fanout    `cmd:"" help:"Deliveries a second to many sockets, beside Centrifugo. --rate is in events a second." example:"fanout --sockets 1000 --centrifugo /usr/local/bin/centrifugo"`
	Fleet     bench.Fleet     `cmd:"" help:"What an idle cabinet costs, and how soon all are in step after a restart." example:"fleet --cabinets 2000"`
	Bulk      bench.Bulk      `cmd:"" help:"A large batch and its resend, beside a bare COPY, with single revocations going on." example:"bulk --rights 100000"`
	Routes    routes.Scenario `cmd:"" help:"Every route, on a small estate and on one with 100 times the rows, and a good key during a flood." example:"routes --scale 0.1 --duration 30s"`
	Features  bench.Features  `cmd:"" help:"Import, export, reports, search, erasure and the other features, at the usual size and at ten times it." example:"features --only import"`
	Decide    bench.Decide    `cmd:"" help:"One cabinet's decisions, memory and start, with a very large zone." example:"decide --credentials 100000"`
	Faults    faults.Scenario `cmd:"" help:"Mixed load while processes are killed and links are cut, checked against its own record." example:"faults --seed 1 --seeds 5 --nodes 3"`

	Plot       plotCommand `cmd:"" help:"Print an SVG of wardn beside its peers and baselines, from the --json lines of some runs." example:"plot figures.jsonl > figures.svg"`
	Completion completion  `cmd:"" help:"Print what makes your shell (bash, zsh or fish) complete commands and flags." example:"completion >> ~/.bashrc"`
}

type completion struct{}

// BeforeApply prints, and ends the program.
func (completion) BeforeApply(c *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(c)
}

// scenario is what each command is. It may return a report along with an error.
type scenario interface {
	Measure(context.Context, *measure.Progress) (*measure.Report, error)
}

func newParser(opts *options, stdout, stderr io.Writer) *kong.Kong {
	parser := kong.Must(opts, kong.Name("wardn-bench"), kong.Writers(stdout, stderr),
		kong.Description("Puts load on wardn and checks the result. Without --server it starts a throw-away server of its own."))
	for _, command := range parser.Model.Leaves(true) {
		if example := command.Tag.Get("example"); example != "" {
			command.Detail = "Example:\n\n\twardn-bench " + example
		}
	}
	kongplete.Complete(parser)
	return parser
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var opts options
	command, err := newParser(&opts, stdout, stderr).Parse(args)
	if err != nil {
		return errors.Join(err, errors.New("run wardn-bench --help for the scenarios and their flags"))
	}
	if command.Selected().Name == "plot" {
		return opts.Plot.write(stdout)
	}
	// A page that cannot be written is better found before the run than after it.
	if opts.Report != "" {
		if err := unix.Access(filepath.Dir(opts.Report), unix.W_OK); err != nil {
			return fmt.Errorf("--report: cannot write in %s: %w", filepath.Dir(opts.Report), err)
		}
	}
	report, err := command.Selected().Target.Addr().Interface().(scenario).Measure(ctx, measure.NewProgress(stderr))
	if report == nil {
		return err
	}
	err = errors.Join(err, report.Print(stdout, opts.JSON), report.Err())
	if opts.Report != "" {
		var page bytes.Buffer
		err = errors.Join(err, report.Page(&page, circumstances(command)), os.WriteFile(opts.Report, page.Bytes(), 0o666))
	}
	return err
}

// circumstances says when and how a run was made, without its credentials.
func circumstances(command *kong.Context) string {
	text := "wardn-bench " + command.Command()
	for _, step := range command.Path {
		if flag := step.Flag; flag != nil && !slices.Contains([]string{"token", "email", "password", "report", "json"}, flag.Name) {
			text += fmt.Sprintf(" --%s=%v", flag.Name, flag.Target.Interface())
		}
	}
	return fmt.Sprintf("%s, on %s, with %d cores.", text, time.Now().UTC().Format("2 January 2006 at 15:04 MST"), runtime.NumCPU())
}

func main() {
	stage.BeCabinetIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program without waiting for it to clean up.
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil {
		_, _ = io.WriteString(os.Stderr, "wardn-bench: "+err.Error()+"\n")
		os.Exit(1)
	}
}
