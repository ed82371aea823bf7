package actors

import (
	"context"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

// retiredStay is how long the actor of a revoked enrolment stays to ignore its
// board, which an external broker still lets in.
const retiredStay = time.Minute

// cabinet speaks for one enrolment. It holds no rights, and nothing that the
// cabinet's next heartbeat and PostgreSQL cannot give it again.
type cabinet struct {
	s    *System
	id   access.ID
	self *actor.PID
	// forget takes the actor out of a lone server's directory. It is nil in a
	// cluster, where an actor is told its id when it starts, and may be moved.
	forget func(access.ID)
	taken  *mail.Taken
	// gateway is the node that holds the cabinet's connection, if that is known.
	gateway *actor.PID
	alarm   alarm

	// who is nil until the enrolment has been read; early waits for that.
	who       *access.Enrolment
	early     []frame
	loading   bool
	retiredAt time.Time

	online         bool
	seenAt         time.Time
	boot           access.ID
	count, session uint64
	telemetry      *access.Telemetry
	badFrameAt     time.Time
	// volunteered is up to when the allowance has been spent.
	volunteered time.Time

	sync     syncState
	window   eventWindow
	commands map[access.ID]*command
}

// frame is a payload, and the gateway that it came through.
type frame struct {
	payload []byte
	through *actor.PID
}

type identified struct {
	who *access.Enrolment
	err error
}

func (c *cabinet) Receive(ctx actor.Context) {
	now := time.Now()
	switch msg := ctx.Message().(type) {
	case *actor.Started:
		if c.forget == nil {
			c.id = identityOf(ctx)
		}
		c.self, c.taken = ctx.Self(), &mail.Taken{Enrolment: c.id[:]}
		c.identify()
	case identified:
		c.identified(msg, now)
	case *mail.Frame:
		c.s.root.Send(ctx.Sender(), c.taken)
		c.frame(frame{msg.Payload, ctx.Sender()}, now)
	case nodesLeft:
		if slices.Contains(msg, c.gateway.GetAddress()) {
			// The address may already be that of the node's next start.
			c.leave()
			c.gateway = nil
			c.deliver(reportNow)
		}
	case *mail.ZoneChanged:
		c.zoneChanged(msg, now)
	case standing:
		c.standing(msg, now)
	case logRead:
		c.logRead(msg, now)
	case closuresRead:
		c.closuresRead(msg, now)
	case *eventsStored:
		c.eventsStored(msg)
	case *mail.AskPresence:
		ctx.Respond(&mail.Presence{Online: c.online})
	case *mail.Dispatch:
		c.dispatch(msg, now)
		ctx.Respond(&mail.Presence{Online: c.online})
	case *mail.Retire:
		c.retire(now)
		ctx.Respond(&mail.Presence{})
	case wake:
		c.alarm.rang()
		if !c.retiredAt.IsZero() && now.Sub(c.retiredAt) >= retiredStay {
			if c.forget != nil {
				c.forget(c.id)
			}
			ctx.Poison(c.self)
		}
	case *actor.Restarting, *actor.Stopping:
		if c.forget != nil {
			c.leave()
		} else if c.online {
			c.setOnline(false) // The cabinet has not left, and its next actor reports it.
		}
		c.alarm.stop()
		return
	default:
		return
	}
	c.attend(now)
}

// attend does what is due. It compares state, so a lost message only delays it.
func (c *cabinet) attend(now time.Time) {
	if c.online && !c.due(c.seenAt.Add(access.PresenceTimeout), now) {
		c.reconcile(now)
	} else {
		c.leave()
	}
	c.chaseCommands(now)
	if !c.retiredAt.IsZero() {
		c.due(c.retiredAt.Add(retiredStay), now)
	}
}

// due reports whether an instant has come, and otherwise has the actor woken for it.
func (c *cabinet) due(at, now time.Time) bool {
	if at.After(now) {
		c.alarm.set(c.s, c.self, at)
	}
	return !at.After(now)
}

func (c *cabinet) identify() {
	c.loading = true
	var who *access.Enrolment
	c.s.background(c.self, func(ctx context.Context) (err error) {
		who, err = c.s.enrolments.Find(ctx, c.id)
		return err
	}, func(err error) any { return identified{who, err} })
}

func (c *cabinet) identified(msg identified, now time.Time) {
	early := c.early
	c.early, c.loading = nil, false
	if msg.err != nil {
		return // The next frame tries again.
	}
	if c.who = msg.who; c.who == nil {
		c.retire(now)
		return
	}
	for _, f := range early {
		c.frame(f, now)
	}
	// The actor may have been restarted or moved while its cabinet stayed.
	if !c.online {
		c.deliver(reportNow)
	}
}

func (c *cabinet) retire(now time.Time) {
	c.leave()
	c.retiredAt = now
	c.s.tellGateways(&mail.Expel{Enrolment: c.id[:]})
}

func (c *cabinet) frame(f frame, now time.Time) {
	if !c.retiredAt.IsZero() {
		return
	}
	if c.who == nil {
		if len(c.early) < maxCabinetFrames {
			c.early = append(c.early, f)
		}
		if !c.loading {
			c.identify()
		}
		return
	}
	var up wire.Up
	if err := up.UnmarshalVT(f.payload); err != nil || len(f.payload) > wire.MaxUpBytes {
		c.badFrame("it is not a message of protocol version 1", now)
		return
	}
	switch body := up.Body.(type) {
	case *wire.Up_Heartbeat:
		c.heartbeat(body.Heartbeat, f.through, now)
	case *wire.Up_Farewell:
		// The will of an earlier connection can arrive after the next has begun.
		if body.Farewell.GetSession() == c.session {
			c.leave()
		}
	case *wire.Up_Events:
		c.events(body.Events, len(f.payload), now)
	case *wire.Up_SyncAck:
		c.chunkConfirmed(body.SyncAck, now)
	case *wire.Up_Result:
		c.result(body.Result, now)
	case *wire.Up_Debug:
		c.s.tellGateways(&mail.DebugLine{Cabinet: c.who.Cabinet[:], At: body.Debug.GetAt(), Level: clean(body.Debug.GetLevel(), 16), Text: clean(body.Debug.GetText(), maxText)})
	}
}

// badFrame journals a malformed message, but not a flood of them.
func (c *cabinet) badFrame(why string, now time.Time) {
	c.s.meters.refused.WithLabelValues("malformed").Inc()
	if now.Sub(c.badFrameAt) > time.Minute {
		c.badFrameAt = now
		c.journal(access.LevelWarning, "malformed_message", "A message was ignored: "+why+".", access.None, now)
	}
}

func (c *cabinet) heartbeat(beat *wire.Heartbeat, through *actor.PID, now time.Time) {
	boot := wire.ID(beat.GetBoot())
	if boot == c.boot && beat.GetCount() <= c.count {
		return
	}
	arrived := !c.online || boot != c.boot || beat.GetSession() != c.session
	if arrived && !c.mayVolunteer(now) {
		return
	}
	c.boot, c.count, c.session, c.seenAt = boot, beat.GetCount(), beat.GetSession(), now
	// Only the latest heartbeat says where the cabinet is: its old connection can still be heard from.
	if c.gateway = through; !c.online {
		c.setOnline(true)
	}
	if arrived {
		c.sync = syncState{}
	}
	c.sync.confirm(readRevision(beat.GetRevision(), beat.GetDigest()))

	status := beat.GetStatus()
	if status == nil {
		if c.report(nil, arrived, now); arrived {
			c.deliver(reportNow)
		}
		return
	}
	c.send(&wire.Down{Body: &wire.Down_Pulse{Pulse: &wire.Pulse{ServerTime: now.UnixMicro(), Boot: beat.Boot, Count: beat.Count}}})
	telemetry := telemetryOf(status, now)
	c.report(telemetry, arrived || differs(c.telemetry, telemetry), now)
	c.telemetry = telemetry
	c.startedBy(wire.ID(status.StartedBy), arrived, now)
}

func (c *cabinet) setOnline(online bool) {
	if c.online = online; online {
		c.s.admitted.online.Add(1)
	} else {
		c.s.admitted.online.Add(-1)
	}
	c.s.root.Send(c.s.herald, follow{c.who.Zone, c.self, !online})
}

func (c *cabinet) leave() {
	if !c.online {
		return
	}
	c.setOnline(false)
	c.report(nil, true, time.Now())
	c.sync = syncState{}
}

// report has the cabinet's state stored: soon if it is news, and otherwise with the next batch.
func (c *cabinet) report(telemetry *access.Telemetry, news bool, now time.Time) {
	c.s.root.Send(c.s.writer, &report{from: c.self, news: news, Report: persistence.Report{
		Enrolment: c.id, Cabinet: c.who.Cabinet, Place: access.Place{Tenant: c.who.Tenant, Zone: c.who.Zone},
		Online: c.online, SeenAt: c.seenAt, Confirmed: c.sync.confirmed, Telemetry: telemetry, Lagging: c.sync.lagging(now),
	}})
}

func (c *cabinet) journal(level access.Level, kind, message string, operation access.ID, now time.Time) {
	c.s.root.Send(c.s.writer, journalEntry(c.who, level, kind, message, operation, now))
}

func (c *cabinet) send(down *wire.Down) { c.deliver(wire.Encode(down)) }

func (c *cabinet) deliver(payload []byte) {
	if letter := (&mail.Deliver{Enrolment: c.id[:], Payload: payload}); c.gateway != nil {
		c.s.root.Send(c.gateway, letter)
	} else {
		c.s.tellGateways(letter)
	}
}
