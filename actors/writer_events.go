package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/control/fleet"
	"wardn/persistence"
	"wardn/transport/wire"
)

// eventBatch is consecutive events of one stream, still encoded.
type eventBatch struct {
	from *actor.PID
	who  *access.Enrolment
	span
	oldest  uint64
	events  [][]byte
	size    int
	heardAt time.Time
	// joined counts the later batches whose events it has taken over.
	joined int

	// decoded has one entry for each event. gap is whether they were left out
	// because earlier ones are missing.
	decoded []decodedEvent
	gap     bool
}

func (b *eventBatch) key() persistence.Stream {
	return persistence.Stream{Cabinet: b.who.Cabinet, ID: b.stream}
}

// join takes over the events of a batch that goes on from it, which spares
// live events the work that is done for each batch.
func (b *eventBatch) join(next *eventBatch) bool {
	if next.from != b.from || next.stream != b.stream || next.oldest != b.oldest || next.first != b.first+uint64(b.count) {
		return false
	}
	b.events, b.count, b.size, b.joined = append(b.events, next.events...), b.count+next.count, b.size+next.size, b.joined+1
	return true
}

// LogValue keeps badge numbers out of the log of dead letters.
func (b *eventBatch) LogValue() slog.Value { return slog.IntValue(b.count) }

// eventsStored answers the oldest open batches of a cabinet. It has no
// acknowledgements if they could not be stored.
type eventsStored struct {
	batches int
	acks    []*wire.EventAck
}

// intake stores some batches in one transaction. In a burst it follows another:
// it copies its rows beside that one, and commits and answers after it.
type intake struct {
	s       *System
	doors   *directory[access.ID]
	batches []*eventBatch
	// placed gives the next intake what to follow, or nil. answered is closed last.
	placed   chan *persistence.Intake
	answered chan struct{}
	// overtaken is set if it had to store its batches again, under the lock.
	overtaken bool

	known    *persistence.Intake
	moved    map[persistence.Stream]uint64
	activity []*access.Activity
	journal  []*access.JournalEntry
}

func newIntake(s *System, doors *directory[access.ID], batches []*eventBatch) *intake {
	return &intake{s: s, doors: doors, batches: batches, placed: make(chan *persistence.Intake, 1), answered: make(chan struct{})}
}

// store returns only after the intake before it, if there is one, has answered.
func (in *intake) store(ctx context.Context, before *intake) error {
	defer close(in.placed)
	defer before.await()
	err := in.attempt(ctx, before)
	if in.overtaken = errors.Is(err, persistence.ErrOvertaken); in.overtaken {
		err = in.attempt(ctx, nil)
	}
	if err != nil && !access.IsFault(err, access.FaultUnavailable) {
		// The likeliest cause is a month that has no partition yet.
		return errors.Join(err, in.s.env.DB.AddPartitions(ctx))
	}
	return err
}

func (in *intake) await() {
	if in != nil {
		<-in.answered
	}
}

func (in *intake) attempt(ctx context.Context, before *intake) error {
	in.known = &persistence.Intake{
		Marks: map[persistence.Stream]uint64{}, Timezones: map[access.ID]string{}, Cabinets: map[access.ID]access.ID{}, Erased: map[access.ID]time.Time{},
		Directions: map[access.ID]string{}, HashKey: in.s.env.HashKey,
	}
	in.moved, in.activity, in.journal = map[persistence.Stream]uint64{}, nil, nil
	var unknown []*decodedEvent
	for _, batch := range in.batches {
		unknown = append(unknown, in.decode(batch)...)
	}
	if err := nameHolders(ctx, in.s.env.DB, unknown); err != nil {
		return err
	}
	for _, event := range unknown {
		in.watchErasure(event.User)
	}
	var follows *persistence.Intake
	if before != nil {
		if follows = <-before.placed; follows == nil {
			before.await()
		}
	}
	_, err := in.s.env.DB.Transact(ctx, nil, func(tx *persistence.Tx) error {
		if err := tx.BeginIntake(ctx, in.known, follows); err != nil {
			return err
		}
		for door, cabinet := range in.known.Cabinets {
			if cabinet != access.None {
				in.doors.open(door, func() access.ID { return cabinet })
			}
		}
		for _, batch := range in.batches {
			in.accept(tx, batch)
		}
		persistence.Journal.InsertAll(tx, in.journal)
		if in.known.Place(in.activity); !in.overtaken {
			in.placed <- in.known
		}
		if err := tx.CopyActivity(ctx, in.activity); err != nil {
			return err
		}
		before.await()
		return tx.FinishIntake(ctx, in.known, in.activity, in.moved)
	})
	return err
}

// decode reads a batch's events, and notes what has to be looked up for them.
// It returns those that have the value of a credential.
func (in *intake) decode(batch *eventBatch) (unknown []*decodedEvent) {
	in.known.Marks[batch.key()], in.known.Timezones[batch.who.Zone] = 0, ""
	batch.decoded = make([]decodedEvent, batch.count)
	hashKey := in.s.env.HashKey(batch.who.Tenant)
	var scratch wire.Event
	for i, encoded := range batch.events {
		event := &batch.decoded[i]
		event.decode(batch, batch.first+uint64(i), encoded, &scratch, hashKey)
		if event.note != nil {
			continue
		}
		if _, cached := in.doors.find(event.Door); !cached {
			in.known.Cabinets[event.Door] = access.None
		}
		if event.Operation != access.None {
			in.known.Directions[event.Operation] = ""
		}
		in.watchErasure(event.User)
		if event.Credential.Value != "" {
			in.watchErasure(event.CredentialKey)
			unknown = append(unknown, event)
		}
	}
	return unknown
}

// watchErasure has the transaction look up whether a user or a credential's key was erased.
func (in *intake) watchErasure(subject access.ID) {
	if subject != access.None {
		in.known.Erased[subject] = time.Time{}
	}
}

// accept takes the events of a batch that follow its stream's mark without a gap.
func (in *intake) accept(tx *persistence.Tx, batch *eventBatch) {
	stream := batch.key()
	mark := in.known.Marks[stream]
	if oldest := min(batch.oldest, batch.first); oldest > mark+1 {
		in.journal = append(in.journal, journalEntry(batch.who, access.LevelError, "events_lost",
			fmt.Sprintf("Events %d to %d of stream %s are neither in the database nor on the cabinet.", mark+1, oldest-1, batch.stream), access.None, batch.heardAt))
		mark = oldest - 1
	}
	if batch.gap = batch.first > mark+1; !batch.gap {
		timezone := in.known.Timezones[batch.who.Zone]
		for ; mark+1-batch.first < uint64(batch.count); mark++ {
			if timezone != "" { // Otherwise its tenant has been deleted.
				in.take(tx, batch, mark+1, timezone)
			}
		}
	}
	if mark != in.known.Marks[stream] {
		in.known.Marks[stream], in.moved[stream] = mark, mark
	}
}

func (in *intake) take(tx *persistence.Tx, batch *eventBatch, number uint64, timezone string) {
	event := &batch.decoded[number-batch.first]
	if cabinet, _ := in.doors.find(event.Door); event.note == nil && cabinet != batch.who.Cabinet {
		event.reject(batch, number, "it names a door that is not this cabinet's")
	}
	if event.note != nil {
		event.OccurredAt = event.note.OccurredAt
	}
	// An alarm that began and ended between two heartbeats shows in no report.
	if message, sounds := access.Alarms[event.alarm.Kind]; sounds && event.alarm.Subject != access.None {
		place := access.Place{Tenant: batch.who.Tenant, Zone: batch.who.Zone}
		tx.RaiseForEvent(*fleet.NewAlert(place, batch.who.Cabinet, event.alarm, message, batch.heardAt), event.OccurredAt)
	}
	if event.note != nil {
		in.journal = append(in.journal, event.note)
		return
	}
	event.forgetErased(in.known.Erased)
	if event.Kind == access.ActivityRemoteOpen {
		event.Direction = access.Direction(in.known.Directions[event.Operation])
	}
	event.ZoneTimezone = timezone
	in.activity = append(in.activity, &event.Activity)
}

// answer tells the cabinets' actors, and then the hub, once the transaction has ended.
func (in *intake) answer(committed bool) {
	defer close(in.answered)
	answers := map[*actor.PID]*eventsStored{}
	for _, batch := range in.batches {
		in.s.admitted.eventBytes.give(batch.size)
		answer := answers[batch.from]
		if answer == nil {
			answer = &eventsStored{}
			answers[batch.from] = answer
		}
		if answer.batches += 1 + batch.joined; !committed {
			continue
		}
		mark := in.known.Marks[batch.key()]
		i := slices.IndexFunc(answer.acks, func(ack *wire.EventAck) bool { return wire.ID(ack.Stream) == batch.stream })
		if i < 0 {
			i, answer.acks = len(answer.acks), append(answer.acks, &wire.EventAck{Stream: batch.stream[:], Mark: mark})
		}
		answer.acks[i].Gap = answer.acks[i].Gap || batch.gap && batch.first+uint64(batch.count) > mark+1
	}
	for pid, answer := range answers {
		in.s.root.Send(pid, answer)
	}
	if committed && len(in.activity) > 0 {
		in.s.meters.eventBatch.Observe(float64(len(in.activity)))
		in.s.meters.eventLag.Observe(time.Since(in.batches[0].heardAt).Seconds())
		in.s.tellHub(len(in.activity), &activityStored{in.activity, in.known.Head})
		in.s.tellOthers(activityNotice)
	}
}
