package httpapi

import (
	"wardn/access"
	"wardn/persistence"
)

type upgradeFindingView struct {
	ID            access.ID          `json:"id"`
	TenantID      access.ID          `json:"tenantId"`
	ZoneID        access.ID          `json:"zoneId"`
	AccessRightID access.ID          `json:"accessRightId"`
	Kind          access.FindingKind `json:"kind" doc:"now_matches: readers now match a credential that they did not, so that a grant opens or a denial bars. bad_pin: a PIN is too short, or cannot be typed." example:"now_matches"`
}

func showUpgradeFinding(f access.UpgradeFinding) upgradeFindingView {
	return upgradeFindingView{ID: f.ID, TenantID: f.Tenant, ZoneID: f.Zone, AccessRightID: f.Right, Kind: f.Kind}
}

func listUpgradeFindings(r *request, q *Placing) (pageView[upgradeFindingView], error) {
	return list(r, persistence.UpgradeFindings, q.Paging, showUpgradeFinding, q.filters()...)
}
