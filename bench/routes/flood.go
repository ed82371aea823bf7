package routes

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

const (
	goodRate, goodClients = 200, 64
	floodClients          = 256
	// keyPrefix is the part of a key that finds its row, after which only the
	// slow hash can tell it from the real one.
	keyPrefix = 16
	// slowHash is less than any bcrypt takes, and more than any other refusal.
	slowHash = 25 * time.Millisecond
)

type span struct{ began, ended time.Time }

func (s span) overlaps(other span) bool {
	return s.began.Before(other.ended) && other.began.Before(s.ended)
}

var flooderAddress = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}

// flood times a good key alone, and then while another address tries wrong keys
// and passwords. It starts a server of its own, with the default rate limits, and
// has one round, since the flooder's first minute is its most costly.
func (s *Scenario) flood(ctx context.Context, progress *measure.Progress, report *measure.Report) (err error) {
	progress.Say("Timing a good key alone, and during %v wrong keys and passwords a second", s.FloodRate)
	server, err := s.Start(ctx, rig.Settings{DefaultLimits: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	estate := rig.Plan(1, 1, 1)
	if err := server.BuildTenants(ctx, estate); err != nil {
		return err
	}
	flooder, err := rig.NewAPI(server.URL, flooderAddress)
	if err != nil {
		return err
	}
	tenant, duration := estate.Tenants[0], s.Duration/20
	list := rig.Request{As: tenant.Key, Method: http.MethodGet, Path: rig.Prefix + "/zones"}
	var mu sync.Mutex
	var calls, hashes []span
	note := func(spans *[]span, began time.Time) {
		mu.Lock()
		defer mu.Unlock()
		*spans = append(*spans, span{began, time.Now()})
	}
	good := func(latency *measure.Latency) error {
		return measure.Pace{Rate: goodRate, Duration: duration}.RunOn(ctx, goodClients, func(_ int, c measure.Call) error {
			var answer rig.Answer
			err := server.Insist(ctx, list, &answer)
			latency.Since(c.Due)
			note(&calls, c.Due)
			return err
		})
	}
	var alone, flooded measure.Latency
	if err := good(&alone); err != nil {
		return err
	}

	var tried, limited atomic.Int64
	var both errgroup.Group
	calls = nil
	both.Go(func() error { return good(&flooded) })
	both.Go(func() error {
		return measure.Pace{Rate: s.FloodRate, Duration: duration}.RunOn(ctx, floodClients, func(_ int, c measure.Call) error {
			var answer rig.Answer
			if err := flooder.Do(wrongGuess(list, tenant.PlainKey, c.N), &answer); err != nil {
				return err
			}
			if tried.Add(1); answer.Refused() {
				limited.Add(1)
			} else if answer.Status != http.StatusUnauthorized {
				return errors.New("a wrong key or password was answered with " + strconv.Itoa(answer.Status))
			} else if answer.Took > slowHash {
				note(&hashes, time.Now().Add(-answer.Took))
			}
			return nil
		})
	})
	if err := both.Wait(); err != nil {
		return err
	}

	table := report.Latencies()
	table.Latency("A good key alone", &alone)
	table.Latency("The same during the flood", &flooded)
	var beside, between measure.Latency
	for _, call := range calls {
		if slices.ContainsFunc(hashes, call.overlaps) {
			beside.Add(call.ended.Sub(call.began))
		} else {
			between.Add(call.ended.Sub(call.began))
		}
	}
	table.Latency("  while a guess was being hashed", &beside)
	table.Latency("  at other times", &between)
	slowdown := flooded.Ms(99) / alone.Ms(99)
	report.Figures["flood"] = map[string]any{
		"p50Ms": pair[float64]{alone.Ms(50), flooded.Ms(50)}, "p99Ms": pair[float64]{alone.Ms(99), flooded.Ms(99)}, "slowdown": slowdown,
	}
	report.Figures["refused"] = server.Refusals.Load()
	report.Note("The flood makes the good key's p99 %.2f times slower. Of %d wrong guesses %d were refused (429 or 503), and the rest got 401. The good key was refused %d times.",
		slowdown, tried.Load(), limited.Load(), server.Refusals.Load())
	return nil
}

// wrongGuess returns in turn an unknown key, a wrong key with a real prefix, and
// a wrong password for a real account. No two are the same.
func wrongGuess(list rig.Request, key string, n int) rig.Request {
	noise := strconv.Itoa(1e9 + n)
	switch n % 3 {
	case 0:
		list.As = rig.Key(key[:keyPrefix-6] + noise[4:] + key[keyPrefix:])
	case 1:
		list.As = rig.Key(key[:len(key)-len(noise)] + noise)
	default:
		return rig.Request{Method: http.MethodPost, Path: rig.Prefix + "/auth/login", Body: rig.Encode(rig.Object{"email": rig.AdminEmail, "password": "wrong-" + noise})}
	}
	return list
}
