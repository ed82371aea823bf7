package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/checks"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

const (
	// A door that opens much later than the click opens for someone else.
	openDeadline    = 5 * time.Second
	commandDeadline = 15 * time.Second
	// answerGrace is how long after its deadline a command's result is waited for.
	answerGrace = 3 * time.Second
	// backstopDelay lets the cabinet's actor, which knows more, settle an operation first.
	backstopDelay = 30 * time.Second
)

// order is a command before it has an id.
type order struct {
	action  string
	command *wire.Command
	// deadline is how long the cabinet may still start it, and proof how long it
	// then has to come back and show that it did.
	deadline, proof time.Duration
}

// OpenDoor releases a door now: for a user if their rights allow it, or for
// [access.None] on the caller's own authority. direction is the way that the user
// is going. If it is empty, the door's readers tell it where they can.
func OpenDoor(id, user access.ID, direction access.Direction) control.Change[access.Operation] {
	if user == access.None && direction != "" {
		return control.Refuse[access.Operation](access.Invalid("direction", "needs a userId"))
	}
	var enrolment access.ID
	var away error
	return control.On(persistence.Doors, id, func(ctx context.Context, tx *control.Tx, door access.Door) (access.Operation, error) {
		reader, err := readerFor(ctx, tx.Tx, door, user, direction)
		if err != nil {
			return access.Operation{}, err
		}
		open, refusal := allowOpen(ctx, tx.Tx, tx.Scope, door, reader, user, tx.Now)
		// A refusal says more than that the cabinet is away.
		if err := cmp.Or(refusal, away); err != nil {
			return access.Operation{}, err
		}
		operation, err := dispatch(ctx, tx, door.Cabinet, enrolment, order{
			action: "open", deadline: openDeadline, command: &wire.Command{Action: &wire.Command_OpenDoor{OpenDoor: open}},
		})
		if reader.Direction != "" {
			tx.SetDirection(operation.ID, access.Direction(reader.Direction))
		}
		return operation, err
	}).Before(func(ctx context.Context, env *control.Env, scope access.Scope) error {
		door, err := persistence.Doors.Get(ctx, env.DB, scope, id)
		if err == nil {
			enrolment, away = present(ctx, env, scope, door.Cabinet)
		}
		return err
	})
}

// readerFor returns the reader that a user's remote opening is decided as. It
// allows an overstay if one of the door's exit readers does.
func readerFor(
	ctx context.Context, src persistence.Source, door access.Door, user access.ID, asked access.Direction,
) (*wire.Reader, error) {
	if user == access.None {
		return &wire.Reader{}, nil
	}
	readers, err := persistence.Readers.All(ctx, src, access.KeyScope{Tenant: door.Tenant}, persistence.OfDoor(door.ID))
	if err != nil {
		return nil, fmt.Errorf("read the door's readers: %w", err)
	}
	direction := cmp.Or(asked, access.DirectionOf(readers))
	if direction != access.DirectionOut {
		return &wire.Reader{Direction: string(direction)}, nil
	}
	exits := slices.DeleteFunc(readers, func(r access.Reader) bool { return r.Direction != access.DirectionOut })
	if len(exits) == 0 {
		return nil, access.Invalid("direction", "can be out only at a door that has a reader whose direction is out")
	}
	overstay := slices.ContainsFunc(exits, func(r access.Reader) bool { return r.Overstay })
	return &wire.Reader{Direction: string(direction), Overstay: overstay}, nil
}

// allowOpen returns the command that opens a door, or the reason against it as a fault's code.
func allowOpen(
	ctx context.Context, src persistence.Source, scope access.Scope, door access.Door, reader *wire.Reader, user access.ID, now time.Time,
) (*wire.OpenDoor, error) {
	open := &wire.OpenDoor{Door: door.ID[:], User: wire.IDBytes(user)}
	if user == access.None {
		if door.Mode == access.ModeLocked {
			return nil, errDoorLocked
		}
		lockdown, err := persistence.ZoneLockdown(ctx, src, door.Zone)
		if lockdown.Active {
			err = access.Conflict(string(access.ReasonLockdown), "the zone is in lockdown, and opens only for a user with an emergency right")
		}
		return open, err
	}
	tenant := access.KeyScope{Tenant: door.Tenant}
	if _, err := persistence.Users.Get(ctx, src, scope, user, persistence.InTenant(door.Tenant)); err != nil {
		return nil, err
	}
	if err := refuseHeld(ctx, src, door.Cabinet); err != nil {
		return nil, err
	}
	rights, err := persistence.Rights.All(ctx, src, tenant, persistence.OfUser(user), persistence.InZone(door.Zone), persistence.StillHeld())
	if err != nil {
		return nil, err
	}
	decision, err := checks.User(ctx, src, door, reader, rights, now)
	if err == nil && !decision.Reason.Opens() {
		err = access.Conflict(string(decision.Reason), "the door does not open for this user: %s", decision.Reason)
	}
	open.Right = wire.IDBytes(decision.Right)
	if decision.Reason == access.ReasonGranted || decision.Reason == access.ReasonOverstay {
		leaving := access.Direction(reader.Direction) == access.DirectionOut
		emergency := slices.ContainsFunc(rights, func(r access.Right) bool { return r.ID == decision.Right && r.Emergency })
		open.Emergency = leaving || emergency
	}
	return open, err
}

// refuseHeld keeps the rights of a restored database from acting at a cabinet that knows more.
func refuseHeld(ctx context.Context, src persistence.Source, cabinet access.ID) error {
	row, err := persistence.FleetRow(ctx, src, access.Everywhere, cabinet)
	if row.Held {
		return access.Conflict("zone_held", "the database was restored, and its rights do not count at device %s until its zone is released", cabinet)
	}
	return err
}

var errDoorLocked = access.Conflict("door_locked", "the door's mode is locked; change the mode to open it")

// SetLogLevel changes what a cabinet logs.
func SetLogLevel(cabinet access.ID, level string) control.Change[access.Operation] {
	return command(cabinet, "log-level", 0, &wire.Command{Action: &wire.Command_SetLogLevel{SetLogLevel: &wire.SetLogLevel{Level: level}}})
}

// SetDebug turns a cabinet's debug console on for a while, or off for 0.
func SetDebug(cabinet access.ID, seconds int) control.Change[access.Operation] {
	capped := uint32(min(seconds, int(wire.MaxDebug.Seconds())))
	return command(cabinet, "debug", 0, &wire.Command{Action: &wire.Command_SetDebug{SetDebug: &wire.SetDebug{Seconds: capped}}})
}

// Resync sends a cabinet its zone's whole state again.
func Resync(cabinet access.ID) control.Change[access.Operation] {
	return onPresent(cabinet, func(ctx context.Context, tx *control.Tx) (order, error) {
		return order{"full-resync", &wire.Command{Action: &wire.Command_Resync{Resync: &wire.Resync{}}}, commandDeadline, 0}, refuseHeld(ctx, tx.Tx, cabinet)
	})
}

// Restart restarts a cabinet's program.
func Restart(cabinet access.ID) control.Change[access.Operation] {
	return command(cabinet, "restart", 2*time.Minute, &wire.Command{Action: &wire.Command_Restart{Restart: &wire.Restart{}}})
}

// Reboot restarts a cabinet's board.
func Reboot(cabinet access.ID) control.Change[access.Operation] {
	return command(cabinet, "reboot", 10*time.Minute, &wire.Command{Action: &wire.Command_Reboot{Reboot: &wire.Reboot{}}})
}

func command(cabinet access.ID, action string, proof time.Duration, c *wire.Command) control.Change[access.Operation] {
	return onPresent(cabinet, func(context.Context, *control.Tx) (order, error) {
		return order{action, c, commandDeadline, proof}, nil
	})
}

func onPresent(cabinet access.ID, write func(context.Context, *control.Tx) (order, error)) control.Change[access.Operation] {
	var enrolment access.ID
	return control.On(persistence.Cabinets, cabinet, func(ctx context.Context, tx *control.Tx, _ access.Cabinet) (access.Operation, error) {
		o, err := write(ctx, tx)
		if err != nil {
			return access.Operation{}, err
		}
		return dispatch(ctx, tx, cabinet, enrolment, o)
	}).Before(func(ctx context.Context, env *control.Env, scope access.Scope) (err error) {
		if _, err = persistence.Cabinets.Get(ctx, env.DB, scope, cabinet); err == nil {
			enrolment, err = present(ctx, env, scope, cabinet)
		}
		return err
	})
}

// present returns the enrolment under which a cabinet is online.
func present(ctx context.Context, env *control.Env, scope access.Scope, cabinet access.ID) (access.ID, error) {
	enrolment, err := persistence.Enrolments.Find(ctx, env.DB, scope, persistence.OfCabinet(cabinet), persistence.Unrevoked())
	if err != nil {
		return access.None, err
	}
	if enrolment == nil || !env.Actors.Ask(ctx, enrolment.ID, &mail.AskPresence{}) {
		return access.None, access.NewFault(access.FaultUnavailable, "cabinet_offline", "device %s is offline, and commands are never queued", cabinet)
	}
	return enrolment.ID, nil
}

// dispatch records an operation on the transaction's subject, and has its
// command sent after the commit.
func dispatch(ctx context.Context, tx *control.Tx, cabinet, enrolment access.ID, o order) (access.Operation, error) {
	operation := access.Operation{
		ID: access.NewID(), Tenant: tx.Subject.Tenant, Zone: tx.Subject.Zone, Cabinet: cabinet, Target: tx.Subject.ID,
		Action: o.action, RequestedBy: tx.Caller.ID, Status: access.OperationPending, CreatedAt: tx.Now,
	}
	persistence.Operations.Insert(tx.Tx, operation)
	deadline := tx.Now.Add(o.deadline)
	giveUp := deadline.Add(answerGrace + o.proof)
	o.command.Id, o.command.Deadline = operation.ID[:], deadline.UnixMicro()
	tx.Tell(enrolment, &mail.Dispatch{Command: wire.Encode(o.command), Action: o.action, GiveUpAt: giveUp.UnixMicro()})
	return operation, tx.Enqueue(ctx, giveUpOperation{operation.ID, cabinet}, giveUp.Add(backstopDelay))
}

// Unconfirmed is the end of an operation whose cabinet did not answer in time.
func Unconfirmed(operation, cabinet access.ID) persistence.Progress {
	return persistence.Progress{
		Operation: operation, Cabinet: cabinet, Status: access.OperationFailed, Reason: "unconfirmed",
		Detail: "The cabinet did not confirm the command in time. It may have run, and cannot start any more.",
	}
}

type giveUpOperation struct {
	Operation access.ID `json:"Operation"`
	Cabinet   access.ID `json:"Cabinet"`
}

func (giveUpOperation) Kind() string { return "give_up_operation" }

// AddWorkers registers the package's durable jobs.
func AddWorkers(workers *river.Workers, env *control.Env) {
	control.AddWorker(workers, control.ShortJob, func(ctx context.Context, job giveUpOperation) error {
		_, err := env.DB.Transact(ctx, nil, func(tx *persistence.Tx) error {
			tx.Advance(Unconfirmed(job.Operation, job.Cabinet))
			return nil
		})
		return err
	})
	control.AddWorker(workers, control.ShortJob, func(ctx context.Context, job deleteFile) error {
		return env.Files.Delete(ctx, job.ID.String())
	})
}
