package sheet

import (
	"slices"

	"wardn/access"
)

// Absent is what a file has no column for. Its rows then have a default, which is not a decision.
type Absent struct {
	fields []field
}

func absentFrom(columns []column) *Absent {
	absent := &Absent{}
	for _, f := range []field{granted, schedule, badge, pin, qrCode, plate} {
		has := func(c column) bool {
			return c.field == f || f == badge && c.field == card || f.isCredential() && c.field == credentialValue
		}
		if !slices.ContainsFunc(columns, has) {
			absent.fields = append(absent.fields, f)
		}
	}
	return absent
}

// Needed names a column that the file would need to say what some terms say, or returns "".
func (a *Absent) Needed(terms access.Terms) string {
	for _, f := range a.fields {
		ofKind := func(c access.Credential) bool { return kindOf(c.Type) == f }
		if f == granted && !terms.Granted || f == schedule && terms.Schedule != access.None || slices.ContainsFunc(terms.Credentials, ofKind) {
			return string(f)
		}
	}
	return ""
}
