package access

// FindingKind is what an upgrade noticed about a right. Its values are stored.
type FindingKind string

// The kinds of finding.
const (
	// FindingNowMatches is a right that readers now match in a spelling in which they did not.
	FindingNowMatches FindingKind = "now_matches"
	// FindingBadPIN is a grant with a PIN that would be refused today. It is left as it is.
	FindingBadPIN FindingKind = "bad_pin"
)

// UpgradeFinding is a right that an operator should look at after an upgrade.
type UpgradeFinding struct {
	ID, Tenant, Zone, Right ID
	Kind                    FindingKind
}
