package baseline

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"strings"
	"text/template"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"wardn/access"
)

//go:embed fill.sql
var fillSQL string

// History is how far back a filled estate's rows go.
const History = 24 * 24 * time.Hour

// Size counts the rows of an estate. Each cabinet has two doors with a reader each.
type Size struct {
	Tenants, Zones, Cabinets, Users            int
	Events, Rights, Audit, Operations, Journal int
	Alerts                                     int
}

// SizeOf returns an estate in which 1 stands for 50,000 events, 10,000 rights
// and 100 cabinets. Tenants and zones grow with the square root, so a larger
// estate has both more of them and larger ones.
func SizeOf(scale float64) Size {
	of := func(n, least float64) int { return int(max(n*scale, least)) }
	root := func(n, least float64) int { return int(max(n*math.Sqrt(scale), least)) }
	return Size{
		Tenants: root(4, 2), Zones: root(12, 4), Cabinets: of(100, 20), Users: of(2000, 40),
		Events: of(50_000, 100), Rights: of(10_000, 100), Audit: of(10_000, 40), Operations: of(2000, 40), Journal: of(5000, 40),
		Alerts: of(1000, 40),
	}
}

// LiveRights counts the rights that are in their zones' state.
func (s Size) LiveRights() int {
	return s.Rights/7*3 + [...]int{0, 1, 2, 2, 2, 2, 2}[s.Rights%7]
}

// Sample names the busiest row of each kind in a filled estate. The tenant owns
// half of all rows, and the cabinet and the user each have about a tenth of the
// history, so what lies behind each of them grows with the estate.
type Sample struct {
	Tenant, Zone, Cabinet, Door, User access.ID
	// OrdinaryUser has about as much history in an estate of any size.
	OrdinaryUser                            access.ID
	SiteID, SubjectID, ExternalID, Firmware string
}

// Fill writes an estate into a database that has no activity yet, as the owner
// of its tables, and tells progress, from two goroutines, of each step. The history ends at until.
//
// Estates that end at one instant spread their ids and times over the same span,
// and end at the same place in the feed, so a cursor from one marks about the
// same place in another. Their zones' records have the size of real ones and a
// true digest, but open no door.
func Fill(ctx context.Context, ownerURL string, size Size, until time.Time, progress func(step string)) (s Sample, err error) {
	var script strings.Builder
	err = template.Must(template.New("fill").Parse(fillSQL)).Execute(&script, struct {
		Size
		From, Span int64
	}{size, until.Add(-History).UnixMilli(), History.Milliseconds()})
	if err != nil {
		return s, err
	}
	parts := strings.Split(script.String(), "\n-- part\n")
	helpers, estate, activity := parts[0], parts[1], parts[2]
	group, both := errgroup.WithContext(ctx)
	group.Go(func() error { return runSteps(both, ownerURL, helpers+estate, progress, nil) })
	group.Go(func() error { return runSteps(both, ownerURL, helpers+activity, progress, &s) })
	if err := group.Wait(); err != nil {
		return s, err
	}
	return s, runSteps(ctx, ownerURL, "\n-- step: statistics\nVACUUM ANALYZE", progress, nil)
}

// runSteps runs a script on a connection of its own, and reads its sample if it is asked for one.
func runSteps(ctx context.Context, url, script string, progress func(string), sample *Sample) error {
	conn, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, step := range strings.Split(script, "\n-- step: ")[1:] {
		name, sql, _ := strings.Cut(step, "\n")
		progress(name)
		if _, err := conn.Exec(ctx, sql); err != nil {
			return fmt.Errorf("fill %s: %w", name, err)
		}
	}
	if sample != nil {
		rows, _ := conn.Query(ctx, "TABLE sample") // CollectExactlyOneRow returns the error.
		*sample, err = pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[Sample])
	}
	return err
}

// AwaitFirstRetention waits for the run of retention with which a server starts,
// which would otherwise take a part of what is filled in for a later one.
func AwaitFirstRetention(ctx context.Context, ownerURL string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := connect(ctx, ownerURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for over := false; err == nil && !over; time.Sleep(20 * time.Millisecond) {
		err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM river_job WHERE kind = 'retention' AND finalized_at IS NOT NULL)").Scan(&over)
	}
	return err
}
