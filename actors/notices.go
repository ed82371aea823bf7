package actors

import (
	"context"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

// tellOthers sends a notice to every other node. It is made only if there is one.
func (s *System) tellOthers(notice func() proto.Message) {
	if _, others := s.placement.Gateways(); len(others) > 0 {
		message := notice()
		for _, other := range others {
			s.root.Send(other, message)
		}
	}
}

// hearNotice hands a notice to the actor that it is for.
func (s *System) hearNotice(notice any) {
	switch msg := notice.(type) {
	case *mail.ZonesMoved:
		if moved, err := readZonesMoved(msg); err == nil {
			s.root.Send(s.herald, moved)
		}
	case *mail.ActivityStored, *mail.FleetChanged, *mail.DebugLine:
		if s.admitted.subscribers.Load() > 0 {
			s.tellHub(1, msg)
		}
	}
}

func activityNotice() proto.Message { return &mail.ActivityStored{} }

func (z *zonesMoved) notice() proto.Message {
	size := 0
	for _, move := range z.moves {
		for _, r := range move.Records {
			size += len(r.Key) + len(r.Value)
		}
	}
	notice := &mail.ZonesMoved{Urgent: z.urgent, Bare: size > maxPushBytes}
	for _, move := range z.moves {
		step := &wire.Sync{From: &wire.Revision{Stamp: move.Parent}, To: wireRevision(move.To), Digest: move.To.Digest}
		for i := 0; i < len(move.Records) && !notice.Bare; i++ {
			step.Records = append(step.Records, wireRecord(move.Records[i]))
		}
		notice.Moves = append(notice.Moves, &mail.ZonesMoved_Move{Zone: move.Zone[:], Step: wire.Encode(step)})
	}
	return notice
}

func readZonesMoved(notice *mail.ZonesMoved) (*zonesMoved, error) {
	moved := &zonesMoved{urgent: notice.Urgent, bare: notice.Bare}
	for _, move := range notice.Moves {
		var step wire.Sync
		if err := step.UnmarshalVT(move.Step); err != nil {
			return nil, err
		}
		records := make([]access.Record, len(step.Records))
		for i, r := range step.Records {
			records[i] = access.Record{Kind: r.Kind, Key: r.Key, Value: r.Value}
		}
		moved.moves = append(moved.moves, &persistence.ZoneMove{
			Zone: wire.ID(move.Zone), To: readRevision(step.To, step.Digest), Parent: step.From.GetStamp(), Records: records,
		})
	}
	return moved, nil
}

// fleetNews is the cabinets whose state the hub has yet to read for its
// subscribers. It has one read under way at a time.
type fleetNews struct {
	changed map[access.ID]bool
	reading bool
}

// fleetRead is what such a read found.
type fleetRead []access.FleetRow

func (f *fleetNews) add(cabinets [][]byte) {
	if f.changed == nil {
		f.changed = map[access.ID]bool{}
	}
	for _, cabinet := range cabinets {
		f.changed[wire.ID(cabinet)] = true
	}
}

func (f *fleetNews) read(s *System, hub *actor.PID) {
	if f.reading || len(f.changed) == 0 {
		return
	}
	cabinets := slices.Collect(maps.Keys(f.changed))
	f.changed, f.reading = nil, true
	var rows []access.FleetRow
	s.background(hub, func(ctx context.Context) (err error) {
		rows, err = persistence.Fleet(ctx, s.env.DB, access.Everywhere, persistence.Page{}, persistence.WithIDs(cabinets))
		return err
	}, func(err error) any {
		if err != nil {
			s.log.Warn("fleet changes not announced", "err", err)
		}
		return fleetRead(rows)
	})
}
