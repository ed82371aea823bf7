package httpapi

import "wardn/access"

func dataFileRoutes() []*route {
	const formats = csvMedia + " " + linesMedia
	exported := func(r *route, list string) *route {
		return r.within(bulk).about("Every page of " + list + ", streamed. An export that fails part-way closes the connection before its last chunk.")
	}
	return group("Import, export and reports",
		change("POST /imports importFile", "Import people and rights from a CSV file or an .xlsx workbook", 202, importFile, showBatchAccepted).needs(access.MayProvision).takesFile().
			about("It starts a batch, whose results give each row's fate. A bad row fails alone, and importing the same file again changes nothing."),

		exported(stream("/exports/activity-logs exportActivity", "Export activity", formats, exportActivity), "/activity-logs"),
		exported(stream("/exports/access-rights exportAccessRights", "Export rights", formats, exportRights), "/access-rights"),
		exported(stream("/exports/audit-logs exportAuditLogs", "Export the audit trail", formats, exportAudit), "/audit-logs").needs(access.MayManage),

		read("/doors/{id}/openers reportOpeners", "List who can open a door", reportOpeners).
			about("There is an item for each right that opens it, decided as its cabinet would."),
		read("/users/{id}/doors reportDoors", "List the doors that a user can open", reportDoors).
			about("There is an item for each door, with the right that lasts longest."),
		read("/zones/{id}/passages reportPassages", "Count a zone's passages by the hour", reportPassages).
			about("The period is at most 32 days. With one end it is 24 hours long, and with neither it is the last 24 hours."),
	)
}
