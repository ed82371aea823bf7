package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/persistence/baseline"
)

const (
	// revocationGap is the time between two single revocations.
	revocationGap = 50 * time.Millisecond
	// spareRights are there to be revoked, and last for 100 seconds of a round.
	spareRights = 2000
)

// Bulk measures a large batch and its resend, and single revocations meanwhile.
type Bulk struct {
	Rights int `default:"100000" help:"Rights in the batch."`
	Load   `embed:""`
}

// Validate refuses flags that make no run.
func (b *Bulk) Validate() error {
	if b.Rights < 1 || b.Rights > 100_000 {
		return errors.New("--rights must be from 1 to 100,000")
	}
	return b.Load.Validate()
}

// Measure runs the scenario.
func (b *Bulk) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return b.drive(ctx, progress, "bulk", b.run)
}

// bulkRun gathers the figures of all rounds. Times are in seconds.
type bulkRun struct {
	*run
	first, again, copied []float64
	revocations          measure.Latency
	tally                measure.Tally
}

func (b *Bulk) run(ctx context.Context, r *run) error {
	all := &bulkRun{run: r}
	for round := range b.Rounds {
		if err := b.round(ctx, all); err != nil {
			return err
		}
		r.Say("Round %v: %v seconds, and %v for the resend", round+1, all.first[round], all.again[round])
	}
	first, again, figures := measure.Median(all.first), measure.Median(all.again), r.report.Figures
	table := r.report.Table(fmt.Sprintf("Bulk, rights: %d", b.Rights), "Seconds", "Rounds")
	table.Row("wardn, new", first, all.first)
	table.Row("wardn, unchanged", again, all.again)
	figures["rate"], figures["seconds"], figures["resendSeconds"] = float64(b.Rights)/first, first, again
	if all.copied != nil {
		copied := measure.Median(all.copied)
		table.Row("Bare COPY", copied, all.copied)
		figures["baselineRate"], figures["ratio"] = float64(b.Rights)/copied, copied/first
		r.report.Note("The batch takes %.2f times as long as the COPY.", first/copied)
	}
	r.report.Latencies().Latency("A single revocation meanwhile", &all.revocations)
	r.report.Headline(&all.revocations)
	r.report.Usage(&r.meter, 2*b.Rounds*b.Rights, "item")
	r.report.Check(all.tally, "bookings")
	return nil
}

// bookings returns a booker that has made n bookings, and their terms.
func (b *Bulk) bookings(estate *rig.Estate, index, n int) (*booker, []baseline.Terms) {
	k := newBookers(b.seed(), estate, 2)[index]
	terms := make([]baseline.Terms, n)
	for i := range terms {
		k.serial += k.stride
		k.bookings = append(k.bookings, booking{zone: estate.Cabinets[k.dice.roll(len(estate.Cabinets))].Zone, serial: k.serial, revision: k.serial})
		terms[i] = k.bookings[i].terms()
	}
	return k, terms
}

func (b *Bulk) round(ctx context.Context, r *bulkRun) error {
	estate := b.plan(1, 20)
	if err := r.Build(ctx, estate, r.Progress); err != nil {
		return err
	}
	stop, err := estate.Connect(ctx, r.Progress, nil)
	defer stop()
	if err != nil {
		return err
	}
	key := estate.Tenants[0].Key
	spare, spareTerms := b.bookings(estate, 0, min(spareRights, b.Rights))
	if _, err := r.submit(ctx, key, batchOf(spareTerms), spare, "created"); err != nil {
		return err
	}
	booked, terms := b.bookings(estate, 1, b.Rights)
	body := batchOf(terms)

	took, _, err := r.amidRevocations(ctx, key, spare, func() (time.Duration, error) { return r.submit(ctx, key, body, booked, "created") })
	if r.first = append(r.first, took.Seconds()); err != nil {
		return err
	}
	before, err := r.revisions(ctx, key)
	if err != nil {
		return err
	}
	took, revoked, err := r.amidRevocations(ctx, key, spare, func() (time.Duration, error) { return r.submit(ctx, key, body, booked, "unchanged") })
	if r.again = append(r.again, took.Seconds()); err != nil {
		return err
	}
	if after, err := r.revisions(ctx, key); err != nil || after != before+revoked {
		return cmp.Or(err, fmt.Errorf("the resend pushed %d revisions", after-before-revoked))
	}
	tally, err := checkBookings(ctx, r.run, estate, []*booker{spare, booked})
	if r.tally.Add(tally); err != nil || r.DatabaseURL == "" {
		return err
	}

	twin := b.plan(1, 20)
	if err := r.BuildTenants(ctx, twin); err != nil {
		return err
	}
	_, terms = b.bookings(twin, 1, b.Rights)
	took, err = baseline.CopyRights(ctx, r.DatabaseURL, twin.Tenants[0].ID, terms, rightRecords)
	r.copied = append(r.copied, took.Seconds())
	return err
}

func batchOf(terms []baseline.Terms) []byte {
	body := []byte(`{"items":[`)
	for i := range terms {
		body = append(appendTerms(body, &terms[i]), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}

// submit returns the time from sending a batch to its end, and then checks that
// each of a booker's bookings had an outcome.
func (r *bulkRun) submit(ctx context.Context, key rig.Caller, body []byte, k *booker, outcome string) (time.Duration, error) {
	began := time.Now()
	var answer rig.Answer
	err := r.Insist(ctx, rig.Request{As: key, Method: http.MethodPost, Path: rig.Prefix + "/provisioning/batches", Body: body}, &answer)
	if err != nil {
		return 0, err
	}
	path := "/provisioning/batches/" + answer.Get("operationId").Str
	stalled := rig.Drain(ctx, 20*time.Millisecond, func() int64 {
		if err = r.Insist(ctx, rig.Request{As: key, Method: http.MethodGet, Path: rig.Prefix + path}, &answer); err != nil {
			return 0
		}
		return answer.Get("total").Int() - answer.Get("done").Int()
	})
	took := time.Since(began)
	if err := cmp.Or(err, stalled); err != nil {
		return 0, err
	}
	return took, r.Each(ctx, key, path+"/results", func(item gjson.Result) {
		b := &k.bookings[item.Get("index").Int()]
		right, _ := uuid.Parse(item.Get("accessRightId").Str)
		if item.Get("outcome").Str != outcome || b.right != uuid.Nil && b.right != right {
			k.wrong++
		}
		b.right = right
	})
}

// amidRevocations revokes spare rights, one by one at a fixed pace, while some
// work runs. It counts the latencies of those that were due in the time that the work reports.
func (r *bulkRun) amidRevocations(ctx context.Context, key rig.Caller, spare *booker, work func() (time.Duration, error)) (took time.Duration, revoked int64, err error) {
	var calls errgroup.Group
	latencies, done := make([]time.Duration, len(spare.bookings)), make(chan struct{})
	calls.Go(func() error {
		defer close(done)
		return r.meter.During(func() (err error) { took, err = work(); return err })
	})
	for began, working := time.Now(), true; working && len(spare.bookings) > 0; {
		due := began.Add(time.Duration(revoked) * revocationGap)
		select {
		case <-done:
			working = false
			continue
		case <-time.After(time.Until(due)):
		}
		right, latency := spare.bookings[0].right, &latencies[revoked]
		spare.bookings, revoked = spare.bookings[1:], revoked+1
		calls.Go(func() error {
			_, err := r.Send(ctx, key, http.MethodDelete, "/access-rights/"+right.String(), nil)
			*latency = time.Since(due)
			return err
		})
	}
	err = calls.Wait()
	for _, latency := range latencies[:min(revoked, int64(took/revocationGap)+1)] {
		r.revocations.Add(latency)
	}
	return took, revoked, err
}

// revisions sums the revisions of a tenant's zones.
func (r *bulkRun) revisions(ctx context.Context, key rig.Caller) (sum int64, err error) {
	seen := map[string]bool{}
	err = r.Each(ctx, key, "/devices", func(item gjson.Result) {
		if zone := item.Get("zoneId").Str; !seen[zone] {
			seen[zone], sum = true, sum+item.Get("zoneRevision").Int()
		}
	})
	return sum, err
}
