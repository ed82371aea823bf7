// Package demo is a server with example data and simulated cabinets.
//
// # Guarantees
//
//   - Its passwords are public, so it listens on loopback only.
//   - A simulated cabinet is the cabinet's own code with virtual readers. It
//     enrols with a token, keeps its own disk, and connects with mutual TLS.
//   - /health/ready is 503 until the data is loaded and the cabinets have started.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/actors/control/fleet"
	"wardn/cmd/internal/server"
	"wardn/hardware/sim"
	"wardn/httpapi"
	"wardn/persistence"
)

// readyPatience is how long a cabinet is given to connect. One that does not,
// as when its enrolment has been revoked, still answers at its doors.
const readyPatience = 10 * time.Second

// Demo is a running demo.
type Demo struct {
	*server.Server
	dir     string
	started chan struct{}
	ready   atomic.Bool
	stop    context.CancelFunc
	traffic sync.WaitGroup

	mu       sync.Mutex
	cabinets map[access.ID]func() (*sim.Cabinet, error)
}

// CheckLocal refuses settings with which another machine could reach a demo.
func CheckLocal(settings *server.Settings) error {
	if !server.IsLoopback(settings.Listen) || !server.IsLoopback(settings.MQTTListen) {
		return errors.New("the demo's passwords are public, so --listen and --mqtt-listen must be loopback addresses, such as 127.0.0.1:3000")
	}
	if settings.TLSCert != "" {
		return errors.New("the demo is for this machine alone, and takes no TLS_CERT")
	}
	return nil
}

// Start starts a demo, and returns once its cabinets hold their rights. With
// traffic, people come and go at its doors.
func Start(ctx context.Context, settings *server.Settings, options server.Options, traffic bool) (*Demo, error) {
	if err := CheckLocal(settings); err != nil {
		return nil, err
	}
	d := &Demo{dir: filepath.Join(settings.Data, server.SimulatedFolder), started: make(chan struct{}), cabinets: map[access.ID]func() (*sim.Cabinet, error){}}
	options.Purpose, options.Simulator = "demo", d
	var err error
	if d.Server, err = server.Start(ctx, settings, options); err != nil {
		return nil, err
	}
	close(d.started)
	background, stop := context.WithCancel(context.Background())
	d.stop = stop
	if err = d.seed(ctx); err == nil {
		err = d.startCabinets(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.ready.Store(true)
	if traffic {
		d.traffic.Go(func() { d.comeAndGo(background) })
	}
	return d, nil
}

// Close stops the cabinets, and then the server.
func (d *Demo) Close() (err error) {
	d.stop()
	d.traffic.Wait()
	d.mu.Lock()
	cabinets := d.cabinets
	d.cabinets = nil
	d.mu.Unlock()
	for _, started := range cabinets {
		if cabinet, failed := started(); failed == nil {
			err = errors.Join(err, cabinet.Close())
		}
	}
	return errors.Join(err, d.Server.Close())
}

// startCabinets starts those of the demo data, and those that have been simulated before.
func (d *Demo) startCabinets(ctx context.Context) error {
	var ids []access.ID
	for n := range sites {
		ids = append(ids, ID(Cabinet, n+1))
	}
	folders, _ := os.ReadDir(d.dir) // A first start has none.
	for _, folder := range folders {
		if id, err := uuid.Parse(folder.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	existing, err := persistence.Cabinets.IDs(ctx, d.Env.DB, access.Everywhere, persistence.WithIDs(ids))
	if err != nil {
		return err
	}
	var starts errgroup.Group
	for _, id := range existing {
		starts.Go(func() error {
			_, err := d.Simulated(ctx, id)
			return err
		})
	}
	return starts.Wait()
}

// Simulated returns a cabinet's simulation, and starts it if the cabinet has no other board.
func (d *Demo) Simulated(ctx context.Context, id access.ID) (*sim.Cabinet, error) {
	<-d.started
	d.mu.Lock()
	started := d.cabinets[id]
	if d.cabinets == nil {
		d.mu.Unlock()
		return nil, access.NewFault(access.FaultUnavailable, "stopping", "the demo is stopping")
	}
	if started == nil {
		started = sync.OnceValues(func() (*sim.Cabinet, error) { return d.simulate(ctx, id) })
		d.cabinets[id] = started
	}
	d.mu.Unlock()
	cabinet, err := started()
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.cabinets, id)
	}
	return cabinet, err
}

func (d *Demo) simulate(ctx context.Context, id access.ID) (*sim.Cabinet, error) {
	dir := filepath.Join(d.dir, id.String())
	if _, err := os.Stat(dir); err != nil {
		board, err := persistence.Enrolments.Find(ctx, d.Env.DB, access.Everywhere, persistence.OfCabinet(id), persistence.Unrevoked())
		if board != nil || err != nil {
			return nil, cmp.Or(err, access.Conflict("not_simulated", "device %s has a real board enrolled", id))
		}
	}
	// A restore leaves the folder empty, and no disk is left for a hold to protect.
	if disk, err := os.ReadDir(dir); err == nil && len(disk) == 0 {
		place, err := persistence.Cabinets.Locate(ctx, d.Env.DB, access.Everywhere, id)
		if err == nil {
			_, err = control.Do(ctx, d.Env, "release the zone of a restored demo", estate.ReleaseZone(place.Zone))
		}
		if err != nil {
			return nil, err
		}
	}
	cabinet, err := sim.Start(ctx, sim.Config{
		Dir: dir, ServerURL: d.URL, BrokerURL: d.BrokerURL, Log: control.WarningsOnly(d.Env.Log).With("cabinet", id),
		Token: func(ctx context.Context) (string, error) {
			token, err := control.Do(ctx, d.Env, "enrol a simulated cabinet", fleet.IssueToken(id))
			return token.Text, err
		},
	})
	if err != nil {
		return nil, fmt.Errorf("simulate device %s: %w", id, err)
	}
	select {
	case <-cabinet.Ready():
		d.awaitInSync(ctx, id)
	case <-time.After(readyPatience):
	case <-ctx.Done():
	}
	return cabinet, nil
}

// awaitInSync lets the first request see the cabinet online, in step, and reporting its doors.
func (d *Demo) awaitInSync(ctx context.Context, id access.ID) {
	ctx, cancel := context.WithTimeout(ctx, readyPatience)
	defer cancel()
	doors, _ := persistence.Doors.IDs(ctx, d.Env.DB, access.Everywhere, persistence.OfCabinet(id)) // A failure shows again below.
	for ticks := time.Tick(10 * time.Millisecond); ; <-ticks {
		row, err := persistence.FleetRow(ctx, d.Env.DB, access.Everywhere, id)
		if err != nil || row.Held || row.Online && row.InSync() && row.Telemetry != nil && row.Telemetry.ClockTrusted && len(row.Telemetry.Doors) == len(doors) {
			return
		}
	}
}

// Ready implements [httpapi.Simulator].
func (d *Demo) Ready() bool { return d.ready.Load() }

// Cabinet implements [httpapi.Simulator].
func (d *Demo) Cabinet(ctx context.Context, id access.ID) (httpapi.SimulatedCabinet, error) {
	cabinet, err := d.Simulated(ctx, id)
	return explained{cabinet}, err
}

// explained says why a simulated cabinet cannot do what is asked of it.
type explained struct{ *sim.Cabinet }

func (c explained) Present(reader access.ID, credential access.Credential) (access.Decision, error) {
	decision, err := c.Cabinet.Present(reader, credential)
	return decision, explain(err)
}

func (c explained) PowerOn() error { return explain(c.Cabinet.PowerOn()) }

func (c explained) PressExit(door access.ID) error { return explain(c.Cabinet.PressExit(door)) }

func (c explained) SetContact(door access.ID, open bool) error {
	return explain(c.Cabinet.SetContact(door, open))
}

func (c explained) SetReaderResponding(reader access.ID, responding bool) error {
	return explain(c.Cabinet.SetReaderResponding(reader, responding))
}

func explain(err error) error {
	switch {
	case errors.Is(err, sim.ErrUnknownReader), errors.Is(err, sim.ErrUnknownDoor):
		return access.Conflict("not_delivered", "the cabinet has not received this door or reader yet")
	case errors.Is(err, sim.ErrReaderSilent):
		return access.Conflict("reader_silent", "the reader has been silenced")
	case errors.Is(err, sim.ErrStopped):
		return access.NewFault(access.FaultUnavailable, "cabinet_offline", "the cabinet has no power")
	}
	return err
}

// comeAndGo has staff, and now and then a stranger, pass the demo's doors.
func (d *Demo) comeAndGo(ctx context.Context) {
	type entrance struct{ site, reader int }
	var entrances []entrance
	for i, site := range sites {
		for range site.doors {
			entrances = append(entrances, entrance{i + 1, len(entrances) + 1})
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second + rand.N(3*time.Second)):
		}
		at := entrances[rand.N(len(entrances))]
		credential := badge(at.site)
		if rand.N(6) == 0 {
			credential.Value = fmt.Sprintf("%08X", rand.Uint32())
		}
		// Whoever uses the demo may have deleted the cabinet or the reader.
		if cabinet, err := d.Simulated(ctx, ID(Cabinet, at.site)); err == nil {
			_, _ = cabinet.Present(ID(Reader, at.reader), credential)
		}
	}
}
