package actors

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

// askTimeout bounds the wait for an actor that is being restarted.
const askTimeout = 2 * time.Second

// gateway is this node as an address that actors, here or elsewhere, can send to.
// Nothing that it does blocks, so it needs no mailbox.
type gateway struct{ s *System }

func (g gateway) SendUserMessage(_ *actor.PID, message any) {
	switch msg := actor.UnwrapEnvelopeMessage(message).(type) {
	case *mail.Deliver:
		g.s.pipe.Send(wire.ID(msg.Enrolment), msg.Payload)
	case *mail.Taken:
		if gate, known := g.s.cabinets.find(wire.ID(msg.Enrolment)); known {
			gate.taken()
		}
	case *mail.Expel:
		g.s.pipe.Disconnect(wire.ID(msg.Enrolment))
		g.s.cabinets.remove(wire.ID(msg.Enrolment))
	default:
		g.s.hearNotice(msg)
	}
}

func (gateway) SendSystemMessage(*actor.PID, any) {}
func (gateway) Stop(*actor.PID)                   {}

// tellGateways sends a message to every node, this one too.
func (s *System) tellGateways(message proto.Message) {
	gateway{s}.SendUserMessage(nil, message)
	s.tellOthers(func() proto.Message { return message })
}

// receiver hands what cabinets send to their actors.
type receiver struct{ s *System }

func (r receiver) Admit(ctx context.Context, enrolment access.ID) bool {
	found, _ := r.s.enrolments.Find(ctx, enrolment) // After an error the cabinet tries again.
	return found != nil
}

func (r receiver) Receive(enrolment access.ID, payload []byte) {
	if !r.s.cabinets.open(enrolment, func() *cabinetGate { return &cabinetGate{s: r.s, id: enrolment} }).pass(payload) {
		r.s.meters.refused.WithLabelValues("frame").Inc()
	}
}

// Ask implements [control.Actors].
func (s *System) Ask(ctx context.Context, enrolment access.ID, message proto.Message) bool {
	switch message.(type) {
	case *mail.Dispatch:
		defer publishSpan(trace.SpanFromContext(ctx), attribute.String("messaging.destination.name", wire.DownTopic(enrolment))).End()
	case *mail.Retire:
		defer s.tellGateways(&mail.Expel{Enrolment: enrolment[:]})
	}
	// An actor that has just moved has not had the message, so a second try repeats nothing.
	var answer any
	for tries, err := 0, actor.ErrDeadLetter; tries < 2 && errors.Is(err, actor.ErrDeadLetter); tries++ {
		pid := s.placement.Locate(enrolment.String())
		if pid == nil {
			return false
		}
		answer, err = s.placement.Request(pid, message, askTimeout) // No answer is no presence.
	}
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

// nodesChanged has this node's cabinets report to wherever their actors now are.
// That also brings them whatever a node that died had committed and not announced.
func (s *System) nodesChanged(left []string) {
	if len(left) > 0 {
		s.root.Send(s.herald, nodesLeft(left))
	}
	for _, gate := range s.cabinets.all() {
		gate.reset()
		s.pipe.Send(gate.id, reportNow)
	}
}
