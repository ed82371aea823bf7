// Command wardn-bench puts load on wardn, compares it with baselines, and checks
// that nothing was lost.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"wardn/bench"
	"wardn/bench/measure"
	"wardn/bench/routes"
)

type options struct {
	JSON bool `help:"End with one line of JSON that holds the figures."`

	Ingest    bench.Ingest    `cmd:"" help:"Events committed a second, beside a bare COPY, and the latency to their acknowledgement." example:"ingest --profile backlog --duration 10s"`
	Provision bench.Provision `cmd:"" help:"Rights committed a second, in one tenant and over many, beside plain SQL." example:"provision --clients 64 --duration 10s"`
	Propagate bench.Propagate `cmd:"" help:"The time from sending a right to its cabinets' confirmation, by default at 200 a second." example:"propagate --cabinets 1000 --rate 200"`
	Bulk      bench.Bulk      `cmd:"" help:"A large batch and its resend, beside a bare COPY, with single revocations going on." example:"bulk --rights 100000"`
	Routes    routes.Scenario `cmd:"" help:"Every route, on a small estate and on one with 100 times the rows, and a good key during a flood." example:"routes --scale 0.1 --duration 30s"`
	Features  bench.Features  `cmd:"" help:"Import, export, reports, search, erasure and the other features, at the usual size and at ten times it."`
	Decide    bench.Decide    `cmd:"" help:"One cabinet's decisions, memory and start, with a very large zone." example:"decide --credentials 100000"`

	Completion completion `cmd:"" help:"Print what makes your shell (bash, zsh or fish) complete commands and flags." example:"completion >> ~/.bashrc"`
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
	report, err := command.Selected().Target.Addr().Interface().(scenario).Measure(ctx, measure.NewProgress(stderr))
	if report == nil {
		return err
	}
	return errors.Join(err, report.Print(stdout, opts.JSON), report.Err())
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program without waiting for it to clean up.
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil {
		_, _ = io.WriteString(os.Stderr, "wardn-bench: "+err.Error()+"\n")
		os.Exit(1)
	}
}
