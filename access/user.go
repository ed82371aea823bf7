package access

import (
	"cmp"
	"strings"
)

// Correct takes over the details that another system has for a user, and reports
// whether any differed. A detail that is absent there erases nothing.
func (u *User) Correct(from User) bool {
	before := *u
	if from.Email != "" && !strings.EqualFold(from.Email, u.Email) {
		u.Email = from.Email
	}
	u.FullName = cmp.Or(from.FullName, u.FullName)
	u.Description = cmp.Or(from.Description, u.Description)
	u.ExternalSubjectID = cmp.Or(from.ExternalSubjectID, u.ExternalSubjectID)
	return *u != before
}
