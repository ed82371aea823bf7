// Package mail holds the messages of a cabinet actor, and the notices between
// nodes. They are protobuf, so that the actor can live on any node.
package mail

import "log/slog"

// LogValue keeps the payload, which can hold a badge number, out of the log of
// dead letters.
func (*Frame) LogValue() slog.Value { return slog.StringValue("a frame from a cabinet") }

// LogValue keeps the payload, which can hold a command, out of the log of dead letters.
func (*Deliver) LogValue() slog.Value { return slog.StringValue("a message for a cabinet") }

// LogValue keeps the command, which can hold a token, out of the log of dead letters.
func (d *Dispatch) LogValue() slog.Value { return slog.StringValue("the command " + d.GetAction()) }
