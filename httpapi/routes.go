package httpapi

import (
	"slices"

	"wardn/access"
	"wardn/actors/control/callers"
	"wardn/actors/control/estate"
	"wardn/actors/control/fleet"
	"wardn/actors/control/rights"
	"wardn/actors/control/rollouts"
	"wardn/actors/control/users"
	db "wardn/persistence"
)

// routes is the route table. Unless its entry says otherwise, a route is for
// any verified caller; a read needs the scope "read" and a change "manage".
func (s *Server) routes() []*route {
	table := slices.Concat(
		signInRoutes(s), accountRoutes(), tenantRoutes(), zoneRoutes(), doorRoutes(), deviceRoutes(), actionRoutes(),
		installRoutes(), rolloutRoutes(), userRoutes(), searchRoutes(), rightRoutes(), ruleRoutes(), activityRoutes(), webhookRoutes(), dataFileRoutes(), serviceRoutes())
	if s.Simulator != nil {
		table = append(table, simulatorRoutes()...)
	}
	return table
}

func signInRoutes(s *Server) []*route {
	own := func(r *route, b budget) *route { return r.only(localAccounts).needs(access.MayAnything).within(b) }
	return group("Signing in",
		read("/auth/options getSignInOptions", "Say how people sign in", getSignInOptions).only(anyone),
		change("POST /auth/login login", "Sign in for a token", 200, login, showLogin).only(anyone).within(logins).answers(401).
			about("The token lasts 30 days, and counts towards the account's 50."),
		change("POST /auth/session openSession", "Sign in for a cookie session", 200, openSession, s.showSession).only(anyone).within(logins).answers(401, 403).
			about("For wardn's own pages. The session lasts 12 hours."),
		change("POST /auth/setup setUp", "Create the first administrator", 201, setUp, showLogin).only(anyone).within(logins).answers(401),
		own(remove("POST /auth/logout logout", "End the token or session that is presented", logout), revocations).cutsSockets(),
		read("/me getMe", "Show the caller", getMe).needs(access.MayAnything).within(accountReads),
		own(remove("POST /me/password changePassword", "Change the caller's password", changePassword), logins).cutsSockets().
			about("It ends the account's other sessions and tokens."),
		own(read("/me/tokens listTokens", "List the caller's active tokens", listTokens), accountReads),
		own(read("/me/tokens/{id} getToken", "Show a token", getToken), accountReads),
		own(change("POST /me/tokens createToken", "Create a personal token", 201, createToken, showIssuedToken), accountChanges).
			about("An account holds at most 50 active tokens; one more is 409 token_limit."),
		own(remove("DELETE /me/tokens/{id} revokeToken", "Revoke a token", byID(callers.RevokeToken)), revocations).cutsSockets(),
	)
}

func accountRoutes() []*route {
	routes := group("Accounts",
		read("/accounts listAccounts", "List local accounts", listAll(db.Accounts, showAccount)).within(accountReads),
		read("/accounts/{id} getAccount", "Show an account", getOne(db.Accounts, showAccount)).within(accountReads),
		change("POST /accounts createAccount", "Create an account", 201, createAccount, showAccount).within(accountChanges),
		change("PATCH /accounts/{id} updateAccount", "Change an account", 200, patchAccount, showAccount).within(accountChanges).cutsSockets(),
		remove("DELETE /accounts/{id} deleteAccount", "Delete an account", byID(callers.DeleteAccount)).revokes().cutsSockets(),
		read("/accounts/{id}/tenants listAssignments", "List a member's tenants", listAssignments).within(accountReads),
		change("PUT /accounts/{id}/tenants/{tenantId} assignTenant", "Assign a member to a tenant", 200, assign, showAssignment).within(accountChanges).cutsSockets(),
		remove("DELETE /accounts/{id}/tenants/{tenantId} unassignTenant", "Take a tenant from a member", byIDs(callers.Unassign)).revokes().cutsSockets().
			about("It also cuts the member's replays, operations and sockets there, and revokes the keys that they minted."),
	)
	for _, r := range routes {
		r.only(administrators)
	}
	return routes
}

func tenantRoutes() []*route {
	return group("Tenants",
		read("/tenants listTenants", "List tenants", listAll(db.Tenants, showTenant)),
		read("/tenants/{id} getTenant", "Show a tenant", getOne(db.Tenants, showTenant)),
		change("POST /tenants createTenant", "Create a tenant", 201, createTenant, showTenant).only(operators),
		change("PATCH /tenants/{id} updateTenant", "Change a tenant", 200, patchTenant, showTenant),
		remove("DELETE /tenants/{id} deleteTenant", "Delete a tenant and all its data", deleteTenant).only(administrators).cutsSockets().
			about("Only the audit trail remains. Its cabinets hear nothing more, and decide from what they hold until they are wiped."),
		read("/tenants/{id}/api-keys listAPIKeys", "List a tenant's API keys", listUnder(db.Tenants, db.Keys, db.InTenant, showKey)).needs(access.MayManage),
		read("/tenants/{id}/api-keys/{keyId} getAPIKey", "Show an API key", getUnder(db.Keys, db.InTenant, showKey)).needs(access.MayManage),
		change("POST /tenants/{id}/api-keys createAPIKey", "Create an API key", 201, createKey, showMintedKey).within(accountChanges).
			about("plainKey is in this answer and nowhere else. A key that a key mints cannot outlive it, exceed its scopes or survive its revocation."),
		remove("DELETE /tenants/{id}/api-keys/{keyId} revokeAPIKey", "Revoke an API key", byIDs(callers.RevokeKey)).revokes().cutsSockets().
			about("It fails from the next request on, and its sockets close."),
	)
}

func zoneRoutes() []*route {
	return group("Zones",
		read("/zones listZones", "List zones", listZones),
		read("/zones/{id} getZone", "Show a zone", getOne(db.Zones, showZone)),
		read("/zones/{id}/instant getInstant", "Turn a time on a zone's clock into an instant", getInstant).
			about("It follows the time zone rules that doors follow, which may be newer than a client's own."),
		change("POST /zones createZone", "Create a zone", 201, createZone, showZone),
		change("PATCH /zones/{id} updateZone", "Change a zone", 200, patchZone, showZone),
		remove("DELETE /zones/{id} deleteZone", "Delete an empty zone", byID(estate.DeleteZone)).
			about("A zone that has devices, door groups, schedules or active rights is 409 zone_not_empty. Its activity stays."),
	)
}

func doorRoutes() []*route {
	return group("Doors",
		read("/doors listDoors", "List doors", listDoors),
		read("/doors/{id} getDoor", "Show a door", getDoor),
		change("POST /doors createDoor", "Create a door", 201, createDoor, showDoor).needs(access.MayInstall),
		change("PATCH /doors/{id} updateDoor", "Change a door's mode or settings", 200, patchDoor, itself).needs(access.MayAnything).
			about("The change is stored, and reaches an offline cabinet when it is back. mode needs the scope `doors`, and the rest `install`."),
		remove("DELETE /doors/{id} deleteDoor", "Delete a door and its readers", byID(estate.DeleteDoor)).needs(access.MayInstall),
		change("POST /doors/{id}/actions/open openDoor", "Open a door now", 202, openDoor, showAccepted).needs(access.MayOperate).selectsBy("userId").
			about("A locked door is 409 door_locked, and an offline cabinet 503 cabinet_offline. The command lapses after 5 seconds. "+
				"A lockdown is 409 lockdown. With userId it opens only if that user's rights do, and a refusal is 409 with the reason as its code. "+
				"At an exit it is decided as at the reader, and the user is counted out."),

		read("/identification-devices listIdentificationDevices", "List readers", listReaders),
		read("/identification-devices/{id} getIdentificationDevice", "Show a reader", getOne(db.Readers, showReader)),
		change("POST /identification-devices createIdentificationDevice", "Create a reader", 201, createReader, showReader).needs(access.MayInstall),
		change("PATCH /identification-devices/{id} updateIdentificationDevice", "Change a reader", 200, patchReader, showReader).needs(access.MayInstall),
		remove("DELETE /identification-devices/{id} deleteIdentificationDevice", "Delete a reader", byID(estate.DeleteReader)).needs(access.MayInstall),

		read("/door-groups listDoorGroups", "List door groups", listDoorGroups),
		read("/door-groups/{id} getDoorGroup", "Show a door group", getOne(db.DoorGroups, showDoorGroup)),
		change("POST /door-groups createDoorGroup", "Create a door group", 201, createDoorGroup, showDoorGroup),
		change("PATCH /door-groups/{id} updateDoorGroup", "Change a door group", 200, patchDoorGroup, showDoorGroup),
		remove("DELETE /door-groups/{id} deleteDoorGroup", "Delete a door group", byID(estate.DeleteDoorGroup)).
			about("A group that an active right uses is 409 door_group_in_use."),
	)
}

func deviceRoutes() []*route {
	return group("Fleet",
		read("/devices listDevices", "List cabinets", listDevices),
		read("/devices/fleet listFleet", "List cabinets with their last reports", listFleet),
		read("/devices/{id} getDevice", "Show a cabinet", getDevice),
		change("POST /devices createDevice", "Create a cabinet", 201, createDevice, showDevice).needs(access.MayInstall),
		change("PATCH /devices/{id} updateDevice", "Change a cabinet", 200, patchDevice, showDevice).needs(access.MayInstall),
		remove("DELETE /devices/{id} deleteDevice", "Delete a cabinet", byID(estate.DeleteCabinet)).needs(access.MayInstall).
			about("A cabinet that still has doors, or is offline and has not heard that they are gone, is 409 device_in_use."),
		read("/devices/{id}/telemetry getTelemetry", "Show a cabinet's last report", getTelemetry).about("404 if it has never reported."),
		read("/devices/{id}/journal listJournal", "Read a cabinet's technical journal, newest first", listUnder(db.Cabinets, db.Journal, db.OfCabinet, showJournalEntry)),

		read("/alerts listAlerts", "List alerts, newest first", listAlerts).about("limit is capped at 200, and total stops at 1,000."),
		read("/alerts/{id} getAlert", "Show an alert", getOne(db.Alerts, showAlert)),
		change("POST /alerts/{id}/acknowledge acknowledgeAlert", "Acknowledge an alert", 200, byID(fleet.Acknowledge), showAlert).needs(access.MayOperate).
			about("It stays open until its cause ends."),

		read("/firmware listFirmware", "List firmware releases, newest first", acrossTenants(listAll(db.Firmware, showFirmware))),
		read("/firmware/{id} getFirmware", "Show a firmware release", acrossTenants(getOne(db.Firmware, showFirmware))),
		stream("/firmware/{id}/content downloadFirmware", "Download a firmware release", fileMedia, downloadFirmware).only(operators),
		change("POST /firmware publishFirmware", "Publish a firmware release", 201, publishFirmware, showFirmware).only(administrators).takesFile(),
	)
}

func actionRoutes() []*route {
	action := func(r *route, text string) *route {
		return r.needs(access.MayInstall).about(text + " An offline cabinet is 503 cabinet_offline: a command is never queued.")
	}
	const proved = "The operation succeeds on the heartbeat of the new start."
	return group("Actions",
		action(change("POST /devices/{id}/actions/log-level setLogLevel", "Set a cabinet's log level", 202, setLogLevel, showAccepted), "It applies without a restart."),
		action(change("POST /devices/{id}/actions/debug setDebug", "Turn a cabinet's debug console on or off", 202, setDebug, showAccepted), "The console ends by itself."),
		action(change("POST /devices/{id}/actions/full-resync fullResync", "Send a cabinet all its rights again", 202, byID(fleet.Resync), showAccepted), "Its doors keep answering."),
		action(change("POST /devices/{id}/actions/restart restartDevice", "Restart a cabinet's program", 202, byID(fleet.Restart), showAccepted), proved),
		action(change("POST /devices/{id}/actions/reboot rebootDevice", "Reboot a cabinet's board", 202, byID(fleet.Reboot), showAccepted), proved),
		action(change("POST /devices/{id}/actions/ota updateFirmware", "Install a firmware release", 202, updateFirmware, showAccepted), proved).only(administrators),
		read("/operations listOperations", "List operations, newest first", listOperations).needs(access.MayAnything).
			about("A member, and a key without the scope `read`, sees only those that it asked for."),
		read("/operations/{id} getOperation", "Follow an operation", getOperation).needs(access.MayAnything),
	)
}

func installRoutes() []*route {
	const install = access.MayInstall
	return group("Installing",
		change("POST /devices/{id}/enrolment-tokens createEnrolmentToken", "Create a token to enrol a board", 201, byID(fleet.IssueToken), showEnrolmentToken).needs(install).
			about("It is good once, for 7 days, and replaces any earlier one. The board that enrols with it replaces the cabinet's present board."),
		read("/devices/{id}/enrolments listEnrolments", "List a cabinet's enrolments, newest first", listUnder(db.Cabinets, db.Enrolments, db.OfCabinet, showEnrolment)),
		read("/devices/{id}/enrolments/{enrolmentId} getEnrolment", "Show an enrolment", getUnder(db.Enrolments, db.OfCabinet, showEnrolment)),
		remove("DELETE /devices/{id}/enrolments/{enrolmentId} revokeEnrolment", "Revoke an enrolment", byIDs(fleet.RevokeEnrolment)).needs(install).revokes().
			about("The board is shut out at once. It goes on deciding from what it holds."),
		change("POST /enrolments enrol", "Enrol a board", 201, enrol, itself).only(anyone).within(enrolments).answers(401).
			about("For cabinets. The token is the credential."),
		change("POST /enrolments/{id}/certificates renewCertificate", "Renew a board's certificate", 201, renewCertificate, itself).only(anyone).within(enrolments).answers(401).
			about("For cabinets. The request's signature, by the key that enrolled, is the credential."),
		stream("/updates/{id} downloadUpdate", "Download an update", fileMedia, downloadUpdate).only(anyone).within(enrolments).answers(401).
			about("For cabinets. The bearer token comes with the command."),

		socket("/ws/cabinet openTunnel", "Reach the broker through a WebSocket", openTunnel).only(anyone).within(enrolments).
			about("For cabinets behind a firewall that allows only HTTPS. It carries their MQTT connection, with its mutual TLS, in binary messages."),

		read("/devices/{id}/wiring getWiring", "Show what is attached to a cabinet's board", getWiring).about("Keys and secrets are left out."),
		change("PUT /devices/{id}/wiring setWiring", "Say what is attached to a cabinet's board", 200, putWiring, access.Wiring.WithoutSecrets).needs(install).
			about("It replaces the whole wiring, and reaches the cabinet as its rights do. A key or secret that is left out stays as it is."),

		read("/devices/{id}/links listLinks", "List a cabinet's links", listUnder(db.Cabinets, db.Links, db.OfCabinet, showLink)),
		read("/devices/{id}/links/{linkId} getLink", "Show a link", getUnder(db.Links, db.OfCabinet, showLink)),
		change("POST /devices/{id}/links createLink", "Add a link", 201, addLink, showLink).needs(install),
		change("PATCH /devices/{id}/links/{linkId} updateLink", "Change a link", 200, patchLink, showLink).needs(install),
		remove("DELETE /devices/{id}/links/{linkId} deleteLink", "Delete a link", byIDs(fleet.DeleteLink)).needs(install),

		read("/devices/{id}/documentation listDocuments", "List a cabinet's documents", listUnder(db.Cabinets, db.Documents, db.OfCabinet, showDocument)),
		read("/devices/{id}/documentation/{documentId} getDocument", "Show a document", getUnder(db.Documents, db.OfCabinet, showDocument)),
		stream("/devices/{id}/documentation/{documentId}/content downloadDocument", "Download a document", fileMedia, downloadDocument),
		change("POST /devices/{id}/documentation createDocument", "Add a document", 201, addDocument, showDocument).needs(install).takesFile(),
		change("PATCH /devices/{id}/documentation/{documentId} updateDocument", "Rename a document", 200, patchDocument, showDocument).needs(install),
		remove("DELETE /devices/{id}/documentation/{documentId} deleteDocument", "Delete a document", byIDs(fleet.DeleteDocument)).needs(install),
	)
}

func rolloutRoutes() []*route {
	routes := group("Rollouts",
		read("/rollouts listRollouts", "List rollouts, newest first", listRollouts),
		read("/rollouts/{id} getRollout", "Show a rollout and its progress", getRollout),
		read("/rollouts/{id}/devices listRolloutDevices", "List a rollout's cabinets", listRolloutDevices),
		change("POST /rollouts createRollout", "Roll a firmware release out in stages", 201, createRollout, showRollout).
			selectsBy("tenantId", "zoneId", "controllerIds", "fromVersion").
			about("A stage opens when every update of the one before has ended. An offline cabinet waits, and is updated when it is back."),
		change("POST /rollouts/{id}/pause pauseRollout", "Pause a rollout", 200, byID(rollouts.Pause), showRollout).revokes().
			about("No update starts after it. Those under way finish."),
		change("POST /rollouts/{id}/resume resumeRollout", "Resume a paused or halted rollout", 200, byID(rollouts.Resume), showRollout).
			about("The failures that halted it no longer count."),
		change("POST /rollouts/{id}/cancel cancelRollout", "Cancel a rollout", 200, byID(rollouts.Cancel), showRollout).revokes().
			about("Cabinets that have been updated stay so."),
	)
	for _, r := range routes {
		r.only(administrators)
	}
	return routes
}

func userRoutes() []*route {
	return group("Users",
		read("/users listUsers", "List users", listUsers),
		read("/users/{id} getUser", "Show a user", getOne(db.Users, showUser)),
		change("POST /users createUser", "Create a user", 201, createUser, showEnrolled).needs(access.MayProvision).hides("description").answers(200).
			about("A known externalSubjectId answers 200 with that user, unchanged."),
		change("PATCH /users/{id} updateUser", "Change a user", 200, patchUser, showUser).needs(access.MayProvision).hides("description"),
		remove("DELETE /users/{id} deleteUser", "Delete a user and revoke their rights", byID(users.Delete)).needs(access.MayProvision).revokes().
			about("Their rights and passages keep their id, by which their personal data can still be exported and erased. "+
				"For a key, a user whom a person suspended is 409 suspended_by_operator."),
		read("/users/{id}/personal-data exportPersonalData", "Export everything held about a user", exportUser).within(bulk),
		remove("DELETE /users/{id}/personal-data erasePersonalData", "Erase a user", byID(users.Erase)).revokes().
			about("It revokes their rights, removes their details and credentials from every table, and anonymises their passages."),
	)
}

func rightRoutes() []*route {
	provisioning := func(r *route) *route { return r.needs(access.MayProvision).hides("description") }
	delivered := awaiting(followRight)
	const waited = " With wait, the answer is 200 with the right and its delivery."
	return group("Rights",
		provisioning(change("POST /provisioning/access-rights provisionAccessRight", "Create or replace a booking's right", 201, wishing(access.Provision), showFate)).answers(200).canWait(delivered).
			about("It is idempotent on zoneId and externalId: the same content answers 200 with the same right, and any difference supersedes it. "+
				"Without externalId it always creates. What a person changed is kept, and the answer then has warnings. "+
				"409 is credential_in_use for a PIN that another user holds, revoked_by_operator, or changed_later for an old asOf."),
		read("/provisioning/access-rights getBooking", "Show a booking's latest right", getBooking),
		provisioning(change("DELETE /provisioning/access-rights cancelBooking", "Revoke a booking's right", 204, cancelBooking, showFate)).answers(200).canWait(delivered).revokes().
			about("Repeating it changes nothing."+waited),
		provisioning(change("POST /provisioning/batches createBatch", "Provision many rights", 202, createBatch, showBatchAccepted)).takesMany().
			about("It takes up to 100,000 rights of one tenant, in 64 MiB. A bad item fails alone. The operation's id is the batch's."),
		provisioning(change("POST /provisioning/reconciliations reconcile", "Make a zone's bookings match a full set", 202, reconcile, showBatchAccepted)).takesMany().
			about("It is a batch that also revokes the active bookings with the prefix that the set leaves out. Revoking an unusually large share is 409 too_many_revocations, and leaving out a booking that an earlier batch has yet to create is 409 batch_running."),
		read("/provisioning/batches/{id} getBatch", "Show a batch's progress", getBatch).needs(access.MayAnything),
		read("/provisioning/batches/{id}/results listBatchResults", "List what became of a batch's items", listBatchResults).needs(access.MayAnything),

		read("/access-rights listAccessRights", "List rights", listRights),
		read("/access-rights/{id} getAccessRight", "Show a right", getRight),
		read("/access-rights/{id}/missing-devices listMissingDevices", "List the cabinets that have not confirmed a right", listMissingDevices).
			about("For a right that is revoked or superseded, these are the cabinets where it may still open a door."),
		read("/upgrade-findings listUpgradeFindings", "List the rights to check after an upgrade", listUpgradeFindings).
			about("They are listed as they were when the server first started on the data of an older release."),
		stream("/access-rights/{id}/qr-code getQRCode", "Draw a right's first QR code", "image/png", getQRCode),
		provisioning(change("POST /access-rights createAccessRight", "Create a right", 201, wishing(access.Create), showFate)).canWait(delivered).
			about("An externalId that an active right of the zone has is 409 external_id_in_use."),
		provisioning(change("POST /access-rights/{id}/credentials replaceCredentials", "Supersede a right with new credentials", 201, replaceCredentials, showFate)).canWait(delivered).revokes().
			about("A right that is already superseded or revoked is 409."),
		provisioning(change("DELETE /access-rights/{id} revokeAccessRight", "Revoke a right", 204, revokeRight, showFate)).answers(200).canWait(delivered).revokes().
			about("The id of any revision revokes the latest one. Repeating it changes nothing."+waited),
		provisioning(change("POST /access-rights/{id}/actions/reinstate reinstateAccessRight", "Undo what a person did to a booking", 202, byID(rights.Reinstate), showReinstated)).
			only(persons).about("It hands the booking back to its system, whose next message is taken as it is. A right that a person revoked comes back as a new revision."),
		remove("DELETE /devices/{id}/board markBoardRemoved", "Say that a cabinet has no board", byID(rights.MarkBoardRemoved)).needs(access.MayInstall).only(persons).
			about("No right waits for the cabinet then, until a board enrols. One with an enrolment in force is 409 device_enrolled."),
	)
}

func activityRoutes() []*route {
	return group("Activity",
		read("/activity-logs listActivity", "Read the activity log, newest first", listActivity).
			about("It is ordered by occurredAt. An offline cabinet's events arrive late, so follow the feed to miss none."),
		read("/activity-logs/feed readFeed", "Follow activity in order of arrival", readFeed).answers(410).
			about("There is no gap and no repeat. A cursor from before a restore, or past retention, is 410."),
		read("/audit-logs listAuditLogs", "Read the audit trail, newest first", listAudit).needs(access.MayManage),
		socket("/ws/activity watchActivity", "Watch activity and the fleet", watchActivity).
			about("A WebSocket of `{type, data}` messages: `ready`, then `activity` with an Activity and `fleet` with a FleetRow. `ready` and `activity` also carry the feed's `cursor`."),
		socket("/ws/debug watchDebug", "Watch a cabinet's debug console", watchDebug).only(operators).
			about("A WebSocket of `{type, data}` messages: `ready`, then `debug` with `{controllerId, at, level, message}` while the console is on."),
	)
}

func serviceRoutes() []*route {
	return group("Service",
		read("/health getHealth", "Say that the process is up", getHealth).only(anyone).within(unlimited).outsideAPI(),
		read("/health/ready getReadiness", "Say that the database answers", getReadiness).only(anyone).within(unlimited).outsideAPI(),
		stream("/metrics getMetrics", "Read Prometheus metrics", "text/plain", getMetrics).only(operators),
		change("POST /maintenance/retention runRetention", "Apply retention now", 200, runRetention, showRetention).only(operators).within(bulk),
	)
}
