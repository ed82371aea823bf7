// Package transport is the server's side of the link to its cabinets.
//
// # Guarantees
//
// The link is only a pipe. A payload may be lost, repeated or reordered, and is
// never kept for a cabinet that is away; the protocol in [wardn/transport/wire]
// confirms and retries end to end. What the pipe does promise is identity: a
// payload attributed to an enrolment came from the holder of its certificate.
package transport

import (
	"context"

	"github.com/google/uuid"
)

// Receiver takes what cabinets send.
type Receiver interface {
	// Admit reports whether an enrolment may connect. It may block. Only the
	// embedded broker asks, so Receive must not rely on it.
	Admit(ctx context.Context, enrolment uuid.UUID) bool
	// Receive takes one payload and owns it from then on. It does not block,
	// and is called concurrently for different enrolments.
	Receive(enrolment uuid.UUID, payload []byte)
}

// Pipe is an MQTT broker as the server sees it, embedded or external.
type Pipe interface {
	// Start begins to deliver to r, and returns once cabinets can be heard.
	Start(ctx context.Context, r Receiver) error
	// Send queues a payload for a cabinet without blocking, and drops it if the
	// cabinet is away or far behind. It never changes the payload, which may be
	// shared between cabinets.
	Send(enrolment uuid.UUID, payload []byte)
	// Disconnect ends an enrolment's connection, where the broker allows that.
	Disconnect(enrolment uuid.UUID)
	// Close stops the pipe. No call to the Receiver begins after it returns.
	Close() error
}
