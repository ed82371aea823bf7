package access

import (
	"time"

	"wardn/access/tzdb"
)

// CheckTimezone returns a [Fault] unless name is an IANA time zone.
func CheckTimezone(field, name string) error {
	if Timezone(name) == nil {
		return Invalid(field, "is not an IANA time zone such as Europe/Brussels")
	}
	return nil
}

// Timezone returns the IANA time zone of that name, or nil. Its rules are those
// built into the program, whatever the host has.
func Timezone(name string) *time.Location { return tzdb.Location(name) }
