// Package access is wardn's domain: who may pass which door, and when.
//
// # Guarantees
//
//   - Nothing here touches the network or stores anything. Apart from new ids
//     and secrets, the same input always gives the same result, on the server
//     and on a cabinet.
//   - [Decide] refuses unless a right grants, and always gives a [Reason]. A
//     denial beats a grant, in whatever order the rights are given.
//   - [Plan] gives every wish one fate, as if the wishes had come one by one,
//     and never leaves a booking with two live rights. [PlanSet] differs only in
//     that a PIN is free if the set as a whole frees it.
//   - No message of a booking system lifts a person's restriction: see [Override].
//   - [Credential.Readings] is the one place where what was typed becomes what
//     readers give.
//   - The zero value of a [Scope] reaches nothing.
package access

import "github.com/google/uuid"

// ID identifies anything in wardn. Its zero value, [None], stands for absence.
type ID = uuid.UUID

// None is the absent id.
var None ID

// NewID returns an id that sorts after those made before it, which keeps
// inserts at the end of an index and gives lists a stable order.
func NewID() ID { return uuid.Must(uuid.NewV7()) }
