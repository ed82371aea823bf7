// Package mail holds the messages of a cabinet actor. They are protobuf, so
// that the actor can live on any node.
package mail

import "log/slog"

// LogValue keeps the payload, which can hold a badge number, out of the log of
// dead letters.
func (*Frame) LogValue() slog.Value { return slog.StringValue("a frame from a cabinet") }

// LogValue keeps the command, which can hold a token, out of the log of dead letters.
func (d *Dispatch) LogValue() slog.Value { return slog.StringValue("the command " + d.GetAction()) }
