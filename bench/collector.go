package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/persistence/baseline"
)

// Mosquitto's defaults drop most of a burst.
const mosquittoConfig = `listener %s %s
allow_anonymous true
user root
persistence false
max_queued_messages 100000000
log_type error
log_type warning
log_type subscribe
`

// Telegraf takes its own line protocol, which it parses fastest, and no tags,
// which it would sort.
const telegrafConfig = `[agent]
omit_hostname = true
flush_interval = "100ms"
metric_batch_size = 5000
metric_buffer_limit = %d
skip_processors_after_aggregators = true

[[inputs.mqtt_consumer]]
servers = ["tcp://%s"]
topics = [%q]
topic_tag = ""
qos = 0
max_undelivered_messages = %d
data_format = "influx"

[[outputs.postgresql]]
connection = %q
timestamp_column_name = "occurred_at"
timestamp_column_type = "timestamp with time zone"
create_templates = []
add_column_templates = []
`

const (
	peerTopics = "events/+"
	// peerUndelivered is the events that Telegraf may hold. More make it slower.
	peerUndelivered = 30_000
	// peerPoll is the precision of the end of the peer's round.
	peerPoll = 10 * time.Millisecond
)

// collector is ingest's peer: Mosquitto, and Telegraf writing what it delivers
// to a table like activity, in wardn's own database. It runs in its fastest
// mode, with no TLS and no acknowledgements, so a crash would lose events.
type collector struct {
	db         *baseline.Copier
	perMessage int
	// programs are Mosquitto and Telegraf.
	programs  []*rig.Peer
	cabinets  []*peerCabinet
	meter     measure.Meter
	published int64
}

func (c *collector) String() string { return fmt.Sprintf("%s and %s", c.programs[0], c.programs[1]) }

// start leaves what it has started to [collector.close], also after an error.
func (c *collector) start(ctx context.Context, i *ingestRun) error {
	i.Say("Starting Mosquitto and Telegraf")
	address, err := rig.FreeAddress()
	if err = errors.Join(err, c.db.AddPeerTable(ctx, i.PeerTextIDs)); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	undelivered := peerUndelivered / c.perMessage
	database := fmt.Sprintf("%s&application_name=%s&pool_max_conns=2", i.DatabaseURL, baseline.PeerApplication)
	c.meter.Server = i.PID
	for _, setup := range []rig.PeerSetup{
		rig.Mosquitto(i.Mosquitto, address, map[string]string{"mosquitto.conf": fmt.Sprintf(mosquittoConfig, port, host)}),
		{
			Name: "Telegraf", Program: i.Telegraf, VersionArgs: []string{"--version"}, Args: []string{"--config", "telegraf.conf"}, Env: []string{"GOGC=800"},
			Files: map[string]string{"telegraf.conf": fmt.Sprintf(telegrafConfig,
				2*peerUndelivered, address, peerTopics, undelivered, database)},
		},
	} {
		program, err := rig.StartPeer(ctx, setup)
		if err != nil {
			return err
		}
		c.programs, c.meter.Peers = append(c.programs, program), append(c.meter.Peers, program.Process)
	}
	if err := c.programs[1].Await(ctx, func() bool { return strings.Contains(c.programs[0].Log(), peerTopics) }); err != nil {
		return err
	}
	for _, s := range i.traffic.streams {
		p, err := dialPeerCabinet(ctx, address, s)
		if err != nil {
			return fmt.Errorf("connect to Mosquitto: %w", err)
		}
		c.cabinets = append(c.cabinets, p)
	}
	return nil
}

func (c *collector) close() (err error) {
	for _, p := range c.cabinets {
		p.conn.Close()
	}
	for _, program := range c.programs {
		err = errors.Join(err, program.Close())
	}
	return err
}

// round publishes the events after some marks, and returns the rate at which they were committed.
func (c *collector) round(ctx context.Context, marks []int, metered bool) (rate float64, err error) {
	events, meter := 0, new(measure.Meter)
	for i, p := range c.cabinets {
		events += p.prepare(marks[i], c.perMessage)
	}
	if c.published += int64(events); metered {
		meter = &c.meter
	}
	err = meter.During(func() error {
		began := time.Now()
		group, ctx := errgroup.WithContext(ctx)
		for _, p := range c.cabinets {
			group.Go(func() error { return p.publish(ctx) })
		}
		group.Go(func() error { return c.awaitCommit(ctx) })
		err := group.Wait()
		rate = float64(events) / time.Since(began).Seconds()
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("run the peer: %w; Telegraf's log ends with:\n%s", err, c.programs[1].Log())
	}
	return rate, nil
}

func (c *collector) awaitCommit(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := rig.Drain(ctx, peerPoll, func() int64 {
		owed, err := c.db.PeerOwes(ctx, c.published)
		if err != nil {
			fail(err)
		}
		return owed
	})
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// check fails unless the peer has stored all the traffic so far, each event once.
func (c *collector) check(ctx context.Context, t *traffic) error {
	ledger := newLedger(t)
	if err := c.db.Each(ctx, baseline.PeerTable, ledger.seeStored); err != nil {
		return err
	}
	if found := ledger.tally; found != (measure.Tally{Checked: found.Checked}) {
		return fmt.Errorf("of %d events the peer has %d lost, %d repeated and %d wrong", found.Checked, found.Lost, found.Repeated, found.Wrong)
	}
	return nil
}
