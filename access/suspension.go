package access

import "time"

// SuspensionSource is who suspended a user. Its values are stored.
type SuspensionSource string

// The sources.
const (
	// SuspendedByPeople is any person. Only a person lifts it.
	SuspendedByPeople SuspensionSource = "people"
	// SuspendedByKeys is the tenant's keys together.
	SuspendedByKeys SuspensionSource = "keys"
)

// Suspension keeps a user's grants from opening anything. A user has at most
// one from each source, and any one bars them.
type Suspension struct {
	User, Tenant ID
	Source       SuspensionSource
	Reason       string
	CreatedAt    time.Time
}

// SuspensionSource returns the source of the suspensions that a caller starts.
func (c Caller) SuspensionSource() SuspensionSource {
	if c.IsPerson() {
		return SuspendedByPeople
	}
	return SuspendedByKeys
}

// MayLift reports whether a caller may end the suspensions of a source.
func (c Caller) MayLift(source SuspensionSource) bool {
	return c.IsPerson() || source == SuspendedByKeys
}
