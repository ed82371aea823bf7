package uplink

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

// The codes with which the link itself refuses a command.
const (
	RefusedWrongBoot      = "wrong_boot"
	RefusedClockUntrusted = "clock_untrusted"
	RefusedExpired        = "expired"
	RefusedUnsupported    = "unsupported"
	// RefusedInterrupted is what is remembered of a command while it runs, and so
	// the answer if the power failed then. It may or may not have acted.
	RefusedInterrupted = "interrupted"
)

// resultMemory is how long a result outlives its command's deadline.
const resultMemory = 24 * time.Hour

// Refusal says why a command did not run. Its zero value means that it did.
type Refusal struct {
	Code, Detail string
}

func (r Refusal) result(command uuid.UUID) *wire.CommandResult {
	return &wire.CommandResult{Id: command[:], Refusal: r.Code, Detail: r.Detail}
}

// obey runs a command at most once and returns its result. A refusal is
// remembered like a success, or a repeat could act after the operator was told
// that it had not. For the same reason an error gets no answer at all.
func (l *Link) obey(command *wire.Command) (*wire.CommandResult, error) {
	id := wire.ID(command.GetId())
	if id == uuid.Nil {
		return nil, errors.New("the command has no id")
	}
	if result, err := l.cfg.Results.Recall(id); result != nil || err != nil {
		return result, err
	}
	deadline := time.UnixMicro(command.GetDeadline())
	until := deadline.Add(resultMemory)
	if err := l.cfg.Results.Remember(Refusal{Code: RefusedInterrupted}.result(id), until); err != nil {
		return nil, fmt.Errorf("claim command %s: %w", id, err)
	}

	// The clock is read after the claim, which a slow disk can hold up.
	var refusal Refusal
	switch now, trusted := l.cfg.Clock.Now(); {
	case wire.ID(command.GetBoot()) != l.boot:
		refusal = Refusal{RefusedWrongBoot, "the cabinet has restarted since the command was issued"}
	case !trusted:
		refusal = Refusal{RefusedClockUntrusted, "the cabinet does not have the server's time yet"}
	case !now.Before(deadline):
		refusal = Refusal{RefusedExpired, "the command arrived after its deadline"}
	case command.GetResync() != nil:
	case l.cfg.Execute == nil || command.GetAction() == nil:
		refusal = Refusal{RefusedUnsupported, "the cabinet does not know this command"}
	default:
		refusal = l.cfg.Execute(command)
	}
	result := refusal.result(id)
	l.remember(result, until)
	return result, nil
}

func (l *Link) remember(result *wire.CommandResult, until time.Time) {
	if err := l.cfg.Results.Remember(result, until); err != nil {
		l.cfg.Log.Error("command result not saved", "command", wire.ID(result.GetId()), "err", err)
	}
}
