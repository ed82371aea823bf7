package uplink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	// firstRepeat is the wait before an unanswered first heartbeat is repeated.
	firstRepeat = time.Second
	// promptAnswer is the longest round trip from which time is taken. Half of it
	// bounds the clock's error.
	promptAnswer = 2 * time.Second
	// statusGap lets a burst of changes share a heartbeat.
	statusGap = 100 * time.Millisecond
	// probeInterval bounds how long a quiet cabinet takes to notice a database
	// that was put back under a running server.
	probeInterval = 15 * time.Minute
	// inboxSize is how many messages wait before the connection's reader does.
	inboxSize = 8
)

// session is one connection. It belongs to Run's goroutine.
type session struct {
	*Link
	id   uint64
	conn *client.Conn
	// The lanes are used only while the link is impaired.
	outward, inward lane
	// err is the first failure to send, which ends the session.
	err error
	// events is nil until the server has answered.
	events  *sender
	probeAt time.Time
	// asked holds the latest heartbeats that a Pulse may answer.
	asked [4]question
	// repeat is the wait between heartbeats with a status.
	repeat   time.Duration
	statusAt time.Time
}

type question struct {
	count uint64
	at    time.Time
}

// connect serves one connection, and reports whether the server answered on it.
func (l *Link) connect(ctx context.Context) (answered bool, err error) {
	s := &session{Link: l, id: rand.Uint64(), repeat: firstRepeat}
	farewell := &wire.Up{Body: &wire.Up_Farewell{Farewell: &wire.Farewell{Session: s.id}}}
	inbox, dialled, over := make(chan []byte, inboxSize), make(chan struct{}), make(chan struct{})
	s.outward.over, s.inward.over = over, over
	deliver := func(payload []byte) {
		select {
		case inbox <- payload:
		case <-over:
		}
	}
	receive := func(payload []byte) {
		select {
		case <-dialled:
		default:
			return // Waiting here could hold up the subscription's own answer.
		}
		if impairment := l.impairment.Load(); impairment != nil {
			s.inward.carry(impairment, func() { deliver(payload) })
		} else {
			deliver(payload)
		}
	}
	if s.conn, err = l.cfg.Route.Dial(ctx, l.Identity(), wire.Encode(farewell), receive); err != nil {
		return false, err
	}
	close(dialled)
	// A cut must also end a send that is stuck.
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), errCut) {
			s.conn.Drop()
		}
	})()

	err = s.serve(ctx, inbox)
	close(over)
	if ctx.Err() != nil && !errors.Is(context.Cause(ctx), errCut) {
		if s.err == nil {
			_ = s.conn.Send(wire.Encode(farewell)) // Unheard, it leaves the server to notice the silence.
		}
		s.conn.Close()
	} else {
		s.conn.Drop()
	}
	if s.events != nil && l.cfg.Hooks.Connected != nil {
		l.cfg.Hooks.Connected(false)
	}
	return s.events != nil, err
}

func (s *session) serve(ctx context.Context, inbox <-chan []byte) error {
	timer := time.NewTimer(wire.HeartbeatInterval)
	defer timer.Stop()
	// The timer is only ever brought forward, so that it is not reset for each
	// event. Waking early is harmless.
	var armed time.Time
	for ctx.Err() == nil {
		var due time.Time
		s.conn.Together(func() { due = s.flush(time.Now()) })
		if s.err != nil {
			return s.err
		}
		if armed.IsZero() || due.Before(armed) {
			armed = due
			timer.Reset(time.Until(due))
		}
		select {
		case payload := <-inbox:
			s.receive(ctx, payload)
		case <-s.wake:
		case <-timer.C:
			armed = time.Time{}
		case <-s.conn.Done():
			return s.conn.Err()
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// flush sends all that is due, and returns when something next will be.
func (s *session) flush(now time.Time) time.Time {
	if s.changed.Swap(false) {
		s.statusBy(s.asked[0].at.Add(statusGap))
	}
	if !now.Before(s.statusAt) {
		s.sendStatus()
	}
	if s.events == nil {
		return s.statusAt
	}
	if s.hasLetters.Swap(false) {
		s.sendLetters()
	}
	if s.paused.Load() {
		return s.statusAt
	}
	if now.After(s.probeAt) && len(s.events.flights) == 0 {
		s.probe()
	}
	for s.err == nil {
		batch, err := s.events.next(now)
		if err != nil {
			// Rights and commands must go on, so this does not end the session.
			s.cfg.Log.Error("events not sent", "err", err)
		}
		if batch == nil {
			break
		}
		s.send(&wire.Up{Body: &wire.Up_Events{Events: batch}})
	}
	if len(s.events.flights) > 0 && s.events.resendAt.Before(s.statusAt) {
		return s.events.resendAt
	}
	return s.statusAt
}

func (s *session) send(up *wire.Up) {
	if s.err != nil {
		return
	}
	payload := wire.Encode(up)
	if impairment := s.impairment.Load(); impairment != nil {
		s.outward.carry(impairment, func() { _ = s.conn.Send(payload) }) // A failure is one more loss.
	} else if err := s.conn.Send(payload); err != nil {
		s.err = fmt.Errorf("send: %w", err)
	}
}

func (s *session) statusBy(at time.Time) {
	if at.Before(s.statusAt) {
		s.statusAt = at
	}
}

func (s *session) sendStatus() {
	_, trusted := s.cfg.Clock.Now()
	status := &wire.Status{
		UptimeSeconds: uint64(time.Since(s.started).Seconds()),
		SystemTime:    s.cfg.Clock.system().UnixMicro(),
		ClockTrusted:  trusted,
		LogLevel:      "info",
		Records:       s.cfg.Store.State().Records,
	}
	status.OutboxDepth, status.EventsLost = s.cfg.Outbox.Backlog()
	if s.cfg.Status != nil {
		s.cfg.Status(status)
	}
	now := time.Now()
	s.sendHeartbeat(status)
	copy(s.asked[1:], s.asked[:])
	s.asked[0] = question{s.heartbeats, now}
	s.statusAt, s.repeat = now.Add(s.repeat), min(2*s.repeat, wire.HeartbeatInterval)
}

func (s *session) sendHeartbeat(status *wire.Status) {
	s.heartbeats++
	state := s.cfg.Store.State()
	s.send(&wire.Up{Body: &wire.Up_Heartbeat{Heartbeat: &wire.Heartbeat{
		Boot: s.boot[:], Count: s.heartbeats, Session: s.id,
		Revision: state.Revision(), Digest: state.Digest, Status: status,
	}}})
}

// sendLetters sends what [Link.Fail] and [Link.Debug] have left.
func (s *session) sendLetters() {
	s.mu.Lock()
	failures, lines := s.failures, s.lines
	s.failures, s.lines = nil, nil
	s.mu.Unlock()
	for _, result := range failures {
		now, _ := s.cfg.Clock.Now()
		s.remember(result, now.Add(resultMemory))
		s.send(&wire.Up{Body: &wire.Up_Result{Result: result}})
		if s.err != nil {
			s.Fail(wire.ID(result.Id), Refusal{result.Refusal, result.Detail})
		}
	}
	for _, line := range lines {
		s.send(&wire.Up{Body: &wire.Up_Debug{Debug: line}})
	}
}

func (s *session) receive(ctx context.Context, payload []byte) {
	var down wire.Down
	if err := down.UnmarshalVT(payload); err != nil {
		s.cfg.Log.Warn("malformed message ignored", "bytes", len(payload), "err", err)
		return
	}
	switch body := down.Body.(type) {
	case *wire.Down_Pulse:
		s.takePulse(ctx, body.Pulse)
	case *wire.Down_Sync:
		s.takeSync(body.Sync)
	case *wire.Down_Closures:
		s.takeClosures(body.Closures)
	case *wire.Down_EventAck:
		s.takeAck(body.EventAck)
	case *wire.Down_Command:
		s.takeCommand(body.Command)
	}
}

func (s *session) takePulse(ctx context.Context, pulse *wire.Pulse) {
	if pulse.GetReport() {
		s.StatusChanged()
	}
	for _, q := range s.asked {
		if q.count != 0 && q.count == pulse.GetCount() && wire.ID(pulse.GetBoot()) == s.boot {
			s.takeAnswer(pulse.GetServerTime(), time.Since(q.at))
			s.renew(ctx, false)
		}
	}
}

func (s *session) takeAnswer(serverTime int64, trip time.Duration) {
	s.cfg.Log.Debug("pulse", "trip", trip)
	_, trusted := s.cfg.Clock.Now()
	prompt := trip <= promptAnswer && serverTime > 0
	if prompt {
		s.cfg.Clock.confirm(time.UnixMicro(serverTime), trip)
	}
	// Without the time, heartbeats go on being repeated.
	if (trusted || prompt) && s.repeat < wire.HeartbeatInterval {
		s.repeat = wire.HeartbeatInterval
		if s.statusAt.After(s.asked[0].at.Add(statusGap)) { // Unless a change waits.
			s.statusAt = s.asked[0].at.Add(s.repeat)
		}
	}
	if prompt && !trusted {
		s.sendStatus()
	}
	if prompt && s.cfg.Hooks.ClockConfirmed != nil {
		s.cfg.Hooks.ClockConfirmed()
	}
	if s.events == nil {
		s.probe()
		s.cfg.Log.Info("uplink is up")
		if s.cfg.Hooks.Connected != nil {
			s.cfg.Hooks.Connected(true)
		}
	}
}

func (s *session) takeSync(chunk *wire.Sync) {
	ack, err := s.follower.take(chunk)
	switch {
	case ack != nil:
		s.send(&wire.Up{Body: &wire.Up_SyncAck{SyncAck: ack}})
		return
	case err == nil:
		s.cfg.Log.Debug("zone state applied", "epoch", chunk.GetTo().GetEpoch(), "number", chunk.GetTo().GetNumber())
	case errors.Is(err, errStale):
		s.cfg.Log.Debug("zone state ignored", "err", err)
	default:
		s.cfg.Log.Error("zone state refused", "err", err)
	}
	s.sendHeartbeat(nil)
}

func (s *session) takeClosures(closures *wire.Closures) {
	if err := s.follower.close(closures); err == nil {
		s.send(&wire.Up{Body: &wire.Up_SyncAck{SyncAck: &wire.SyncAck{Transfer: closures.GetId(), Next: 1}}})
	} else if !errors.Is(err, errStale) {
		s.cfg.Log.Error("closures not stored", "err", err)
	}
}

func (s *session) takeAck(ack *wire.EventAck) {
	if s.events == nil {
		return
	}
	forgotten := ack.GetGap() && ack.GetMark() < s.cfg.Outbox.Stream(wire.ID(ack.GetStream())).Acked
	if mark, advanced := s.events.acknowledge(ack, time.Now()); advanced && s.cfg.Hooks.Acknowledged != nil {
		s.cfg.Hooks.Acknowledged(wire.ID(ack.GetStream()), mark)
	}
	if forgotten {
		s.probe() // A database that has lost some of one stream may have lost some of any.
	}
}

// probe starts sending afresh, which asks the server for the mark of every stream.
func (s *session) probe() {
	s.events, s.probeAt = newSender(s.cfg.Outbox, s.boot), time.Now().Add(probeInterval)
}

func (s *session) takeCommand(command *wire.Command) {
	result, err := s.obey(command)
	if err != nil {
		s.cfg.Log.Error("command not run", "err", err)
		return
	}
	s.cfg.Log.Info("command answered", "command", wire.ID(result.GetId()), "refusal", result.GetRefusal())
	s.send(&wire.Up{Body: &wire.Up_Result{Result: result}})
}
