package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"wardn/bench/measure"
	"wardn/hardware/cabinet"
	"wardn/hardware/door"
	"wardn/hardware/store"
	"wardn/hardware/uplink"
	"wardn/persistence/baseline"
	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	// decisionRate and cardRate are far above what the doors of one cabinet see.
	decisionRate = 2000
	cardRate     = 50
	changes      = 100
)

// Decide measures one cabinet's real store and door logic, with no server.
type Decide struct {
	Credentials int           `default:"2000000" help:"Credentials in the cabinet's zone."`
	Seed        uint64        `default:"1" help:"Seed of the rights and of the cards presented."`
	Duration    time.Duration `default:"20s" help:"About how long to measure for, without the set-up and the resync."`
	Dir         string        `type:"existingdir" placeholder:"DIR" help:"A folder on the disk to measure (default: the temporary folder)."`
}

// Validate refuses flags that make no run.
func (d *Decide) Validate() error {
	if d.Credentials < 1 || d.Credentials > 1e8 || d.Duration <= 0 {
		return errors.New("--credentials must be from 1 to 100,000,000, and --duration above zero")
	}
	return nil
}

// Measure runs the scenario.
func (d *Decide) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	dir, err := os.MkdirTemp(d.Dir, "wardn-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	b := &board{
		Progress: progress, site: newSite(d.Seed, d.Credentials), dice: dice(d.Seed), report: measure.NewReport("decide"),
		dir: filepath.Join(dir, "cabinet"), snapshot: filepath.Join(dir, "snapshot"),
	}
	b.Say("Storing %v credentials", d.Credentials)
	if err := b.install(ctx); err != nil {
		return nil, err
	}
	// From here on this process does only what a cabinet does.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.report.Note("The peak of memory includes the set-up: %v.", err)
	}
	if err := b.run(ctx, d.Duration); err != nil {
		return nil, err
	}
	return b.report, nil
}

// board is the cabinet under test, and its relay.
type board struct {
	*measure.Progress
	site          *site
	dice          dice
	dir, snapshot string
	report        *measure.Report
	tally         measure.Tally

	mu         sync.Mutex
	releasedAt time.Time
}

func (b *board) IsOpen(uuid.UUID) bool   { return false }
func (b *board) Responds(uuid.UUID) bool { return true }

func (b *board) SetLock(_ uuid.UUID, released bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if released {
		b.releasedAt = time.Now()
	}
}

func (b *board) install(ctx context.Context) error {
	if err := b.site.writeSnapshot(ctx, b.snapshot); err != nil {
		return err
	}
	s, err := store.Open(b.dir)
	if err != nil {
		return err
	}
	return errors.Join(s.SaveIdentity(client.Identity{Cabinet: b.site.cabinet}), b.site.resync(ctx, s.Zone, b.snapshot), s.Close())
}

// eachFile opens each file of the store.
func (b *board) eachFile(use func(*os.File) error) error {
	entries, err := os.ReadDir(b.dir)
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(b.dir, entry.Name()))
		if err != nil {
			return err
		}
		if err := errors.Join(use(file), file.Close()); err != nil {
			return err
		}
	}
	return err
}

// coldStart returns the time from the start of the cabinet's program to its
// first decision, with nothing of the store in the kernel's cache.
func (b *board) coldStart() (time.Duration, error) {
	if err := b.eachFile(func(f *os.File) error { return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }); err != nil {
		return 0, err
	}
	began := time.Now()
	c, err := cabinet.Open(cabinet.Config{Dir: b.dir, Board: cabinet.Board{Driver: b}})
	if err != nil {
		return 0, err
	}
	_, err = b.present(c.Doors, 0, true)
	took := time.Since(began)
	return took, errors.Join(err, c.Close())
}

func (b *board) run(ctx context.Context, duration time.Duration) error {
	start, err := b.coldStart()
	if err != nil {
		return err
	}
	// The rest is about a cabinet that has been running for a while.
	var storeBytes int64
	err = b.eachFile(func(f *os.File) error {
		n, err := io.Copy(io.Discard, f)
		storeBytes += n
		return err
	})
	if err != nil {
		return err
	}
	s, err := store.Open(b.dir)
	if err != nil {
		return err
	}
	defer s.Close()
	link, durable := uplink.New(uplink.Config{Store: s.Zone, Outbox: s.Outbox}), false
	recorded := 0
	doors := door.New(door.Config{
		Cabinet: b.site.cabinet, Zone: s.Zone, Driver: b, Now: func() (time.Time, bool) { return time.Now(), true },
		Changed: link.StatusChanged, Log: slog.New(slog.DiscardHandler),
		Record: func(event *wire.Event) (uint64, error) {
			if !durable {
				return 0, nil
			}
			recorded++
			return link.Record(event)
		},
	})
	defer doors.Close()
	if err := doors.Reload(); err != nil {
		return err
	}

	var decision, relay, duringResync, change measure.Latency
	b.Say("Deciding %v times a second", decisionRate)
	if err := b.presentAt(ctx, doors, measure.Pace{Rate: decisionRate, Duration: duration / 2}, &decision); err != nil {
		return err
	}
	b.Say("Presenting %v cards a second, with each event made durable", cardRate)
	durable = true
	if err := b.presentAt(ctx, doors, measure.Pace{Rate: cardRate, Duration: duration / 2}, &relay); err != nil {
		return err
	}
	self := os.Getpid()
	resident, own := measure.ProcValue(self, "status", "VmHWM")/1024, measure.ProcValue(self, "status", "RssAnon")/1024

	b.Say("Presenting cards during a full resync")
	resync, err := b.presentDuringResync(ctx, doors, s.Zone, &duringResync)
	if err != nil {
		return err
	}
	peak := measure.ProcValue(self, "status", "VmHWM") / 1024
	b.Say("Changing single rights")
	written, err := b.changeRights(doors, s.Zone, &change)
	if err != nil {
		return err
	}
	stored := int(s.Outbox.Stream(link.Boot()).Last)
	b.tally.Lost, b.tally.Repeated = max(recorded-stored, 0), max(stored-recorded, 0)

	table := b.report.Latencies()
	table.Latency("Decision", &decision)
	table.Latency("Card to relay, with the event durable", &relay)
	table.Latency("The same during a full resync", &duringResync)
	table.Latency("One changed right", &change)
	b.report.Headline(&decision)
	b.report.Figures["credentials"], b.report.Figures["relayP99Ms"] = b.site.credentials, relay.Ms(99)
	b.report.Figures["resyncRelayP99Ms"], b.report.Figures["changeP99Ms"] = duringResync.Ms(99), change.Ms(99)
	table = b.report.Table(fmt.Sprintf("A cabinet with %d credentials", b.site.credentials), "")
	for _, figure := range []struct {
		key, name string
		value     float64
	}{
		{"startSeconds", "Seconds from a cold start to the first decision", start.Seconds()},
		{"rssMiB", "Peak resident MiB while deciding, with the store's mapped pages", resident},
		{"anonymousMiB", "Resident MiB that are not mapped from files", own},
		{"resyncRssMiB", "Peak resident MiB with the resync", peak},
		{"resyncSeconds", "Seconds of a full resync", resync.Seconds()},
		{"storeMiB", "MiB on disk", float64(storeBytes) / (1 << 20)},
		{"changeKiB", "KiB written for one changed right", written / 1024},
	} {
		table.Row(figure.name, figure.value)
		b.report.Figures[figure.key] = figure.value
	}
	b.report.Check(b.tally, "decisions")
	return nil
}

// present shows the credential of a right, which the cabinet holds or not, and
// checks the answer. It returns when the relay moved, or else when the answer came.
func (b *board) present(doors *door.Controller, n int, held bool) (time.Time, error) {
	right, terms, reason := b.site.right(n)
	if !held {
		right, reason = uuid.Nil, baseline.Reason("unknown_credential")
		// Wrong PINs would lock the keypad, so a badge stands in for one.
		if terms.Credentials[0].IsPIN() {
			terms.Credentials[0].Type = "badge"
		}
	}
	began := time.Now()
	decision, err := doors.Present(b.site.reader, terms.Credentials[0])
	answeredAt := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	released := !b.releasedAt.Before(began)
	if b.tally.Checked++; decision.Reason != reason || decision.Right != right || released != (reason == "granted") {
		b.tally.Wrong++
	}
	if released {
		return b.releasedAt, err
	}
	return answeredAt, err
}

// presentAt shows random cards, of which 1 in 10 is unknown.
func (b *board) presentAt(ctx context.Context, doors *door.Controller, pace measure.Pace, latency *measure.Latency) error {
	return pace.Run(ctx, func(call measure.Call) error {
		n := b.dice.roll(b.site.credentials + b.site.credentials/9 + 1)
		at, err := b.present(doors, n, n < b.site.credentials)
		latency.Add(at.Sub(call.Due))
		return err
	})
}

func (b *board) presentDuringResync(ctx context.Context, doors *door.Controller, zone *store.Zone, latency *measure.Latency) (took time.Duration, err error) {
	during, done := context.WithCancel(ctx)
	var resync sync.WaitGroup
	resync.Go(func() {
		defer done()
		began := time.Now()
		err = b.site.resync(ctx, zone, b.snapshot)
		took = time.Since(began)
	})
	refusal := b.presentAt(during, doors, measure.Pace{Rate: cardRate, Duration: 24 * time.Hour}, latency)
	resync.Wait()
	if errors.Is(refusal, context.Canceled) {
		return took, err
	}
	return took, errors.Join(err, refusal)
}

// changeRights revokes rights and gives them back, one at a time, and returns
// the bytes written for each change.
func (b *board) changeRights(doors *door.Controller, zone *store.Zone, latency *measure.Latency) (written float64, err error) {
	for range changes / 2 {
		n := b.dice.roll(b.site.credentials)
		record := b.site.record(n)
		for _, value := range [][]byte{nil, record.Value} {
			before, began := measure.ProcValue(os.Getpid(), "io", "wchar"), time.Now()
			if err := zone.Change([]*wire.Record{{Kind: record.Kind, Key: record.Key, Value: value}}, nextRevision(zone)); err != nil {
				return 0, err
			}
			latency.Add(time.Since(began))
			written += measure.ProcValue(os.Getpid(), "io", "wchar") - before
			if _, err := b.present(doors, n, value != nil); err != nil {
				return 0, err
			}
		}
	}
	return written / changes, nil
}
