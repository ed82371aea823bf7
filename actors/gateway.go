package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport"
	"wardn/transport/wire"
)

// askTimeout bounds the wait for an actor that is being restarted.
const askTimeout = 2 * time.Second

// gateway is this node's broker as an address that actors can send to. The pipe
// never blocks, so it needs no mailbox.
type gateway struct{ pipe transport.Pipe }

func (g gateway) SendUserMessage(_ *actor.PID, message any) {
	if deliver, ok := actor.UnwrapEnvelopeMessage(message).(*mail.Deliver); ok {
		g.pipe.Send(wire.ID(deliver.Enrolment), deliver.Payload)
	}
}

func (gateway) SendSystemMessage(*actor.PID, any) {}
func (gateway) Stop(*actor.PID)                   {}

// cabinetGate is the way into one enrolment's actor.
type cabinetGate struct {
	pid    *actor.PID
	frames quota
}

// receiver hands what cabinets send to their actors.
type receiver struct{ s *System }

func (r receiver) Admit(ctx context.Context, enrolment access.ID) bool {
	found, _ := r.s.enrolments.Find(ctx, enrolment) // After an error the cabinet tries again.
	return found != nil
}

func (r receiver) Receive(enrolment access.ID, payload []byte) {
	s := r.s
	gate := s.cabinets.open(enrolment, func() *cabinetGate {
		gate := &cabinetGate{}
		gate.pid = s.spawn("cabinet", func() actor.Actor { return &cabinet{s: s, id: enrolment, frames: &gate.frames} })
		return gate
	})
	if !gate.frames.take(1, maxCabinetFrames) {
		s.meters.refused.WithLabelValues("frame").Inc()
		return
	}
	s.root.RequestWithCustomSender(gate.pid, &mail.Frame{Payload: payload}, s.gateway)
}

// Ask implements [control.Actors].
func (s *System) Ask(ctx context.Context, enrolment access.ID, message proto.Message) bool {
	switch message.(type) {
	case *mail.Dispatch:
		defer publishSpan(trace.SpanFromContext(ctx), attribute.String("messaging.destination.name", wire.DownTopic(enrolment))).End()
	case *mail.Retire:
		defer s.pipe.Disconnect(enrolment)
	}
	gate, known := s.cabinets.find(enrolment)
	if !known {
		return false
	}
	answer, _ := s.root.RequestFuture(gate.pid, message, askTimeout).Result() // No answer is no presence.
	presence, _ := answer.(*mail.Presence)
	return presence.GetOnline()
}

var reportNow = wire.Encode(&wire.Down{Body: &wire.Down_Pulse{Pulse: &wire.Pulse{Report: true}}})

// callRoll asks every cabinet to report. Those on an external broker stay
// connected while the server restarts, and would be silent until their next heartbeat.
func (s *System) callRoll(ctx context.Context) error {
	enrolments, err := persistence.Enrolments.IDs(ctx, s.env.DB, access.Everywhere, persistence.Unrevoked())
	for _, enrolment := range enrolments {
		s.pipe.Send(enrolment, reportNow)
	}
	return err
}
