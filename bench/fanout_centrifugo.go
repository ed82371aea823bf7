package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

const (
	// centrifugoConfig has no authentication, history, presence or pings, and lets
	// a subscriber fall as far behind as wardn does.
	centrifugoConfig = `{
  "http_server": {"address": "127.0.0.1", "port": %s},
  "http_api": {"insecure": true},
  "client": {"insecure": true, "queue_max_size": 33554432, "ping_interval": "1h"},
  "websocket": {"write_buffer_size": 65536, "use_write_buffer_pool": true, "write_timeout": "30s"},
  "usage_stats": {"disabled": true},
  "log": {"level": "error"}
}`
	centrifugoGreeting = `{"id":1,"connect":{}}` + "\n" + `{"id":2,"subscribe":{"channel":"a"}}`
	// A delivery is wardn's message between these two.
	pushStart, pushEnd = `{"push":{"channel":"a","pub":{"data":`, `}}}`
)

// lingers are the times that events may gather for one request. Centrifugo packs
// at most 16 waiting messages into a frame, so bursts fill its frames, but they
// also use up the time allowed. These two did better than 5 and 50 ms.
var lingers = []time.Duration{20 * time.Millisecond, 35 * time.Millisecond}

// centrifugo is the peer of the fanout scenario.
type centrifugo struct {
	broadcaster
	peer *rig.Peer
}

// startCentrifugo starts it with its audience. It will be sent the given messages, over and over.
func startCentrifugo(ctx context.Context, program string, sockets int, messages [][]byte) (*centrifugo, error) {
	address, err := rig.FreeAddress()
	if err != nil {
		return nil, err
	}
	api, err := rig.NewAPI("http://"+address, nil)
	if err != nil {
		return nil, err
	}
	_, port, _ := strings.Cut(address, ":")
	peer, err := rig.StartPeer(ctx, rig.PeerSetup{
		Name: "Centrifugo", Program: program, VersionArgs: []string{"version"}, Address: address,
		Files: map[string]string{"config.json": fmt.Sprintf(centrifugoConfig, port)},
		Args:  []string{"--config", "config.json"}, Env: []string{"GOGC=400"},
	})
	if err != nil {
		return nil, err
	}
	c := &centrifugo{peer: peer, broadcaster: broadcaster{name: peer.String(), meter: &measure.Meter{Peers: []measure.Process{peer.Process}}}}
	for _, linger := range lingers {
		c.sources = append(c.sources, func(ctx context.Context, pace measure.Pace) source {
			return newPublisher(ctx, api, messages, pace.Calls(), linger)
		})
	}
	c.audience, err = gather(ctx, sockets, dialect{`{"id":2,"subscribe"`, pushStart}, func(ctx context.Context) (*rig.Socket, error) {
		return rig.DialSocket(ctx, api.URL+"/connection/websocket", nil, centrifugoGreeting)
	})
	if err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func (c *centrifugo) stop() error {
	c.close()
	return c.peer.Close()
}

// publisher sends one trial's events to /api/batch, one request at a time, which keeps their order.
type publisher struct {
	messages [][]byte
	// due has each event's time, as the distance from began.
	due   []atomic.Int64
	began time.Time
	// waiting has the number of each event that is due. It has room for all.
	waiting chan int
	ended   chan error
}

func newPublisher(ctx context.Context, api *rig.API, messages [][]byte, events int, linger time.Duration) *publisher {
	p := &publisher{messages, make([]atomic.Int64, events), time.Now(), make(chan int, events), make(chan error, 1)}
	go func() { p.ended <- p.publish(ctx, api, linger) }()
	return p
}

func (p *publisher) publish(ctx context.Context, api *rig.API, linger time.Duration) error {
	var body []byte
	var answer rig.Answer
	for first := range p.waiting {
		time.Sleep(time.Until(p.began.Add(time.Duration(p.due[first].Load()) + linger)))
		body = p.appendCommand(append(body[:0], `{"commands":[`...), first)
		for range len(p.waiting) {
			body = p.appendCommand(append(body, ','), <-p.waiting)
		}
		if err := api.Insist(ctx, rig.Request{Method: http.MethodPost, Path: "/api/batch", Body: append(body, "]}"...)}, &answer); err != nil {
			return err
		}
		if bytes.Contains(answer.Body, []byte(`"error"`)) {
			return fmt.Errorf("a publication was refused: %.300s", answer.Body)
		}
	}
	return nil
}

func (p *publisher) appendCommand(body []byte, event int) []byte {
	return append(append(append(body, `{"publish":{"channel":"a","data":`...), p.messages[event%len(p.messages)]...), "}}"...)
}

func (p *publisher) send(call measure.Call) error {
	p.due[call.N].Store(int64(call.Due.Sub(p.began)))
	p.waiting <- call.N
	return nil
}

func (p *publisher) finish(context.Context) error {
	close(p.waiting)
	return <-p.ended
}

func (p *publisher) dueAt(place int, _ []byte) (time.Time, bool) {
	return p.began.Add(time.Duration(p.due[place].Load())), true
}

func (p *publisher) check(messages [][]byte) (wrong int) {
	for i, message := range messages {
		if string(message) != pushStart+string(p.messages[i%len(p.messages)])+pushEnd {
			wrong++
		}
	}
	return wrong
}
