// Package persistence holds all of wardn's SQL.
//
// # Guarantees
//
//   - A read on behalf of a caller takes an [access.Scope] and applies it inside
//     the query. What lies outside is reported exactly as what does not exist.
//   - A [Tx] commits whole or not at all, and holds the locks of its tenants
//     until then, so two servers cannot interleave changes to one tenant.
//   - Zone revisions, stream marks and feed positions move only under the
//     database's locks, and become visible in order.
//   - Queries run as a role that owns nothing, and that cannot update, delete or
//     truncate the audit trail.
//   - [access.None] is stored as NULL, and instants are read in UTC.
package persistence
