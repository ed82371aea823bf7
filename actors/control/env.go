// Package control is the one way in which anything is changed. Its subpackages
// hold the use cases, each of which is a [Change].
//
// # Guarantees
//
//   - A change, its audit entry and its idempotency receipt commit in one
//     transaction, or none of them does. Success is reported only after that.
//   - Changes share transactions, and one that fails fails alone: the others are
//     run again. So a change's Apply has no effect outside its transaction.
//   - A request whose key has a receipt gets the recorded answer and changes
//     nothing, provided that the caller can still reach what it was about.
//   - Changes take effect in the order in which they arrived, but for an urgent
//     one, which passes those that it is not related to by its [Subjects].
//   - The last change to arrive for a subject is the one in force. One that was
//     overtaken, by another sender or on another node, is refused as changed_later.
//     A change that was sent after the answer to another is never refused so.
package control

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"google.golang.org/protobuf/proto"

	"wardn/access"
	"wardn/persistence"
	"wardn/persistence/files"
	"wardn/transport/pki"
)

// Env is what the use cases work with.
type Env struct {
	DB        *persistence.DB
	Files     files.Store
	Jobs      *river.Client[pgx.Tx]
	Authority *pki.Authority
	Master    MasterKey
	Log       *slog.Logger
	// Actors is set when the actor system starts.
	Actors Actors
	// Clustered is set when the actor system starts, if other nodes make changes too.
	Clustered bool
	// Arrivals has the changes that are under way.
	Arrivals Arrivals

	// Awaiting counts the requests that wait for a cabinet's confirmation.
	Awaiting atomic.Int64

	// running holds the idempotency keys of the requests under way.
	running  sync.Map
	hashKeys sync.Map
	recent   recentChanges
}

// Actors is the actor system, which imports this package.
type Actors interface {
	// Commit hands a request to its tenant's actor, and returns when it has an outcome.
	// It calls [Arrival.LeaveLine] once the request is in the actor's mailbox.
	Commit(*Request)
	// Ask sends a message of package mail to the actor of an enrolment, and
	// reports whether its cabinet is online.
	Ask(ctx context.Context, enrolment access.ID, message proto.Message) bool
}

// MasterKey is the server's one stored secret, from which the others derive.
type MasterKey []byte

// Derive returns the secret for a purpose and, within it, for a subject.
func (k MasterKey) Derive(purpose string, subject ...[]byte) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write(append([]byte(purpose), 0))
	for _, part := range subject {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// HashKey returns the key with which a tenant's credentials are hashed.
func (env *Env) HashKey(tenant access.ID) access.HashKey {
	if key, ok := env.hashKeys.Load(tenant); ok {
		return key.(access.HashKey)
	}
	key := access.HashKey(env.Master.Derive("credentials", tenant[:]))
	env.hashKeys.Store(tenant, key)
	return key
}
