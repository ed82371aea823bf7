package httpapi

import (
	"encoding/binary"
	"time"

	"wardn/access"
	"wardn/actors"
	"wardn/actors/control"
	"wardn/persistence"
)

// socketMessageView is every message of a socket.
type socketMessageView[V any] struct {
	Type   string `json:"type"`
	Data   V      `json:"data"`
	Cursor string `json:"cursor,omitzero" doc:"On ready and activity: where /activity-logs/feed goes on from."`
}

type readyView struct {
	Cursor       string     `json:"cursor,omitzero"`
	ControllerID *access.ID `json:"controllerId,omitzero" doc:"On the debug socket."`
}

type debugLineView struct {
	ControllerID access.ID `json:"controllerId"`
	At           time.Time `json:"at"`
	Level        string    `json:"level"`
	Message      string    `json:"message"`
}

// NewFramer returns what spells socket messages for the actors.
func NewFramer(master control.MasterKey) actors.Framer { return framer{newCursors(master)} }

type framer struct{ cursors cursors }

func (f framer) Ready(buf []byte, at persistence.FeedCursor, console access.ID) []byte {
	if console != access.None {
		return appendFrame(buf, "ready", readyView{ControllerID: &console}, "")
	}
	cursor := f.cursors.sealFeed(at)
	return appendFrame(buf, "ready", readyView{Cursor: cursor}, cursor)
}

func (f framer) Activity(buf []byte, event *access.Activity, at persistence.FeedCursor) []byte {
	return appendFrame(buf, "activity", showActivity(*event), f.cursors.sealFeed(at))
}

func (framer) Fleet(buf []byte, row *access.FleetRow) []byte {
	return appendFrame(buf, "fleet", showFleetRow(*row), "")
}

func (framer) Debug(buf []byte, line *actors.DebugLine) []byte {
	return appendFrame(buf, "debug", debugLineView{line.Cabinet, line.At, line.Level, line.Text}, "")
}

// appendFrame appends a final text frame, as RFC 6455 section 5.2 lays it out.
// The library writes one frame a system call; these go out many at a time.
func appendFrame[V any](buf []byte, kind string, data V, cursor string) []byte {
	const finalText = 0x81
	text := encode(&socketMessageView[V]{kind, data, cursor})
	switch n := len(text); {
	case n < 126:
		buf = append(buf, finalText, byte(n))
	case n < 1<<16:
		buf = binary.BigEndian.AppendUint16(append(buf, finalText, 126), uint16(n))
	default:
		buf = binary.BigEndian.AppendUint64(append(buf, finalText, 127), uint64(n))
	}
	return append(buf, text...)
}
