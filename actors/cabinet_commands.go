package actors

import (
	"time"

	"wardn/access"
	"wardn/actors/control/fleet"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

// resendInterval is how often a command is repeated until it has a result. The
// cabinet runs it once.
const resendInterval = time.Second

// command is an operation that has not ended.
type command struct {
	action  string
	payload []byte
	// session is the connection that it was sent on. It is sent on no other.
	session uint64
	// resendAt is zero once there is no more to send.
	resendAt, giveUpAt time.Time
	// needsProof is set for what ends with a new start of the cabinet.
	needsProof, resync, accepted bool
}

func (c *cabinet) dispatch(msg *mail.Dispatch, now time.Time) {
	var order wire.Command
	if err := order.UnmarshalVT(msg.Command); err != nil || c.who == nil {
		return // The operation's own job ends it.
	}
	id := wire.ID(order.Id)
	if !c.online {
		c.advance(id, access.OperationFailed, "cabinet_offline", "The cabinet went offline before the command could be sent.")
		return
	}
	order.Boot = c.boot[:]
	cmd := &command{
		action: msg.Action, payload: wire.Encode(&wire.Down{Body: &wire.Down_Command{Command: &order}}), session: c.session,
		resendAt: now.Add(resendInterval), giveUpAt: time.UnixMicro(msg.GiveUpAt),
		needsProof: order.GetRestart() != nil || order.GetReboot() != nil || order.GetUpdate() != nil, resync: order.GetResync() != nil,
	}
	if c.commands == nil {
		c.commands = map[access.ID]*command{}
	}
	c.commands[id] = cmd
	c.deliver(cmd.payload)
}

func (c *cabinet) chaseCommands(now time.Time) {
	for id, cmd := range c.commands {
		switch {
		case c.due(cmd.giveUpAt, now):
			delete(c.commands, id)
			c.s.root.Send(c.s.writer, fleet.Unconfirmed(id, c.who.Cabinet))
			c.journal(access.LevelWarning, "command", cmd.action+": not confirmed in time.", id, now)
		case !c.online || c.session != cmd.session:
			cmd.resendAt = time.Time{}
		case !cmd.resendAt.IsZero() && c.due(cmd.resendAt, now):
			c.deliver(cmd.payload)
			// An update that has begun is asked again only to hear of a failure that was lost.
			if cmd.resendAt = now.Add(resendInterval); cmd.accepted {
				cmd.resendAt = now.Add(wire.HeartbeatInterval)
			}
			c.due(cmd.resendAt, now)
		}
	}
}

func (c *cabinet) result(result *wire.CommandResult, now time.Time) {
	id := wire.ID(result.GetId())
	cmd := c.commands[id]
	switch refusal, detail := clean(result.GetRefusal(), 64), clean(result.GetDetail(), maxText); {
	case cmd == nil && refusal == wire.RefusedRolledBack && c.mayVolunteer(now):
		// The update may have been asked of a server that has since restarted.
		c.advance(id, access.OperationFailed, refusal, detail)
	case cmd == nil:
	case refusal != "":
		delete(c.commands, id)
		c.advance(id, access.OperationFailed, refusal, detail)
		c.journal(access.LevelWarning, "command", cmd.action+": refused ("+refusal+"). "+detail, id, now)
	case !cmd.needsProof:
		delete(c.commands, id)
		c.sync.forced = c.sync.forced || cmd.resync
		c.advance(id, access.OperationSucceeded, "", "")
		c.journal(access.LevelInfo, "command", cmd.action+": done.", id, now)
	case !cmd.accepted:
		cmd.accepted, cmd.resendAt = true, now.Add(wire.HeartbeatInterval)
		c.advance(id, access.OperationRunning, "", "")
		c.journal(access.LevelInfo, "command", cmd.action+": accepted.", id, now)
	}
}

// startedBy ends the operation that a new start of the cabinet proves. It may
// have been asked of a server that has since restarted.
func (c *cabinet) startedBy(id access.ID, arrived bool, now time.Time) {
	cmd := c.commands[id]
	if id == access.None || cmd == nil && !arrived {
		return
	}
	c.advance(id, access.OperationSucceeded, "", "")
	if cmd != nil {
		delete(c.commands, id)
		c.journal(access.LevelInfo, "command", cmd.action+": done, and running firmware "+c.telemetry.FirmwareVersion+".", id, now)
	}
}

func (c *cabinet) advance(operation access.ID, status access.OperationStatus, reason, detail string) {
	c.s.root.Send(c.s.writer, persistence.Progress{Operation: operation, Cabinet: c.who.Cabinet, Status: status, Reason: reason, Detail: detail})
}
