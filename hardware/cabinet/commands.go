package cabinet

import (
	"errors"
	"time"

	"wardn/access"
	"wardn/hardware/door"
	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

// The codes with which a cabinet refuses a command, besides the link's own.
const (
	refusedDoorLocked  = string(access.ReasonDoorLocked)
	refusedLockdown    = string(access.ReasonLockdown)
	refusedUnknownDoor = "unknown_door"
	refusedInvalid     = "invalid"
	refusedBusy        = "busy"
	refusedStore       = "store_failed"
	refusedDownload    = "download_failed"
	refusedSize        = "size_mismatch"
	refusedDigest      = "digest_mismatch"
	refusedInstall     = "install_failed"
	refusedSignature   = "bad_signature"
	refusedReboot      = "reboot_failed"
)

var (
	accepted uplink.Refusal
	busy     = refuse(refusedBusy, "an update or a restart is in progress")
)

func refuse(code, detail string) uplink.Refusal { return uplink.Refusal{Code: code, Detail: detail} }

func (c *Cabinet) execute(command *wire.Command) uplink.Refusal {
	id := wire.ID(command.GetId())
	switch action := command.GetAction().(type) {
	case *wire.Command_OpenDoor:
		return c.openDoor(id, action.OpenDoor)
	case *wire.Command_SetLogLevel:
		level, ok := parseLevel(action.SetLogLevel.GetLevel())
		if !ok {
			return refuse(refusedInvalid, "the level is not debug, info, warn or error")
		}
		c.console.level.Set(level)
		c.Link.StatusChanged()
		return accepted
	case *wire.Command_SetDebug:
		c.console.open(time.Duration(action.SetDebug.GetSeconds()) * time.Second)
		return accepted
	case *wire.Command_Restart:
		return c.restart(id, EndRestart)
	case *wire.Command_Reboot:
		if c.cfg.Board.Reboots {
			return c.restart(id, EndReboot)
		}
	case *wire.Command_Update:
		if c.cfg.Board.Slots != nil {
			return c.beginUpdate(id, action.Update)
		}
	}
	return refuse(uplink.RefusedUnsupported, "this cabinet cannot carry out the command")
}

func (c *Cabinet) openDoor(command access.ID, open *wire.OpenDoor) uplink.Refusal {
	switch err := c.Doors.OpenRemotely(open, command); {
	case errors.Is(err, door.ErrLocked):
		return refuse(refusedDoorLocked, err.Error())
	case errors.Is(err, door.ErrLockdown):
		return refuse(refusedLockdown, err.Error())
	case err != nil:
		return refuse(refusedUnknownDoor, err.Error())
	}
	return accepted
}

func (c *Cabinet) restart(command access.ID, end End) uplink.Refusal {
	if !c.busy.CompareAndSwap(false, true) {
		return busy
	}
	if err := c.store.SaveStartedBy(command); err != nil {
		c.busy.Store(false)
		return refuse(refusedStore, err.Error())
	}
	c.endRun(end)
	return accepted
}

// endRun makes Run return. The link finishes the command in hand first, so its
// result goes out before the farewell.
func (c *Cabinet) endRun(end End) {
	c.end.Store(int32(end))
	c.stop()
}
