package bench

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/hardware/uplink"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

// campus is the tenant that [Features] works in. Its people and their passages are in one zone.
type campus struct {
	*rig.Server
	progress                 *measure.Progress
	people, events, messages int
	// history is what retention finds, in other tenants.
	history baseline.Size

	estate     *rig.Estate
	zone       *rig.Zone
	boards     []*campusBoard
	disconnect func()
	// regular is the first person, who makes a tenth of the passages.
	regular uuid.UUID
}

// campusBoard is what a cabinet has beside its link.
type campusBoard struct {
	uplink.MemoryOutbox
	synced chan struct{}
	// version and startedBy belong to the link's goroutine.
	version   string
	startedBy []byte
}

func newCampus(server *rig.Server, progress *measure.Progress, scale float64, factor int) *campus {
	of := func(usual, least float64) int { return int(max(usual*scale, least)) * factor }
	c := &campus{
		Server: server, progress: progress, people: of(2000, 2), events: 10 * of(1000, 1), messages: of(1000, 2),
		history: baseline.SizeOf(scale * float64(factor) / 5), estate: rig.Plan(1, 1, of(30, 1)), disconnect: func() {},
	}
	c.zone = c.estate.Zones[0]
	return c
}

func (c *campus) close() error {
	c.disconnect()
	return c.Close()
}

// open builds the tenant and connects its cabinets.
func (c *campus) open(ctx context.Context) (err error) {
	if err := c.Build(ctx, c.estate, c.progress); err != nil {
		return err
	}
	c.boards = make([]*campusBoard, len(c.estate.Cabinets))
	c.disconnect, err = c.estate.Connect(ctx, c.progress, func(cabinet *rig.Cabinet, cfg *uplink.Config) {
		b := &campusBoard{version: "1.0.0", synced: make(chan struct{}, 1)}
		c.boards[cabinet.Index], cfg.Outbox = b, b
		cfg.Hooks.Applied = func(_ uplink.State, snapshot bool, _ []*wire.Record) {
			if snapshot && len(b.synced) == 0 {
				b.synced <- struct{}{}
			}
		}
		cfg.Status = func(status *wire.Status) { status.FirmwareVersion, status.StartedBy = b.version, b.startedBy }
		// An update is installed at once, so a rollout's time is the server's alone.
		cfg.Execute = func(command *wire.Command) uplink.Refusal {
			b.version, b.startedBy = command.GetUpdate().GetVersion(), command.GetId()
			cabinet.Link.StatusChanged()
			return uplink.Refusal{}
		}
	})
	return err
}

// get reads a path below the prefix with the tenant's key.
func (c *campus) get(ctx context.Context, path string) (*rig.Answer, error) {
	return c.Send(ctx, c.zone.Tenant.Key, http.MethodGet, path, nil)
}

// await reads a path until left, which counts what is still to do, is zero.
func (c *campus) await(ctx context.Context, path string, left func(*rig.Answer) int64) (answer *rig.Answer, err error) {
	stalled := rig.Drain(ctx, 10*time.Millisecond, func() int64 {
		if answer, err = c.Send(ctx, c.Admin, http.MethodGet, path, nil); err != nil {
			return 0
		}
		return left(answer)
	})
	return answer, errors.Join(err, stalled)
}

// pass has the zone's cabinets record some passages, a tenth of them by one person.
func (c *campus) pass(count int, frequent uuid.UUID) error {
	for i := range count {
		cabinet, users := c.zone.Cabinets[i%len(c.zone.Cabinets)], c.zone.Tenant.Users
		door, user := cabinet.Doors[0], users[i%len(users)]
		if i%10 == 0 {
			user = frequent
		}
		_, err := cabinet.Link.Record(&wire.Event{
			Kind: "access", Reason: "granted", OccurredAt: time.Now().UnixMicro(), ClockTrusted: true,
			Door: door.ID[:], Reader: door.Reader[:], User: user[:], Right: user[:], CredentialType: "badge",
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// settle waits until the zone's cabinets hold every person, and the server every event.
func (c *campus) settle(ctx context.Context) error {
	return rig.Drain(ctx, drainInterval, func() (left int64) {
		for _, cabinet := range c.zone.Cabinets {
			depth, _ := c.boards[cabinet.Index].Backlog()
			left += int64(depth) + int64(c.zone.WiringRecords()) + int64(c.people) - int64(cabinet.Link.State().Records)
		}
		return left
	})
}

// surname is a word that only one person has.
func surname(person int) string { return "N" + strconv.FormatUint(mix(uint64(person)), 36) }

func badge(person int) string { return strconv.Itoa(70_000_000 + person) }
