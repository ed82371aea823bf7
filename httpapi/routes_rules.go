package httpapi

import (
	"slices"

	"wardn/access"
	"wardn/actors/control/estate"
	db "wardn/persistence"
)

func ruleRoutes() []*route { return slices.Concat(scheduleRoutes(), siteRuleRoutes()) }

func scheduleRoutes() []*route {
	return group("Schedules",
		read("/schedules listSchedules", "List schedules", listSchedules),
		read("/schedules/{id} getSchedule", "Show a schedule", getOne(db.Schedules, showSchedule)),
		change("POST /schedules createSchedule", "Create a weekly schedule", 201, createSchedule, showSchedule).
			about("Its times and dates are in its zone's time zone. Cabinets follow it offline."),
		change("PATCH /schedules/{id} updateSchedule", "Change a schedule", 200, patchSchedule, showSchedule),
		remove("DELETE /schedules/{id} deleteSchedule", "Delete a schedule", byID(estate.DeleteSchedule)).
			about("A schedule that an active right or a door uses is 409 schedule_in_use."),
		change("PUT /doors/{id}/unlock-schedule setUnlockSchedule", "Unlock a door on a schedule", 200, setUnlockSchedule, itself).needs(access.MayOperate).
			about("It applies in mode normal, and only while the cabinet has the server's time."),
		remove("DELETE /doors/{id}/unlock-schedule clearUnlockSchedule", "Stop unlocking a door on a schedule", clearUnlockSchedule).needs(access.MayOperate).revokes(),
	)
}

func siteRuleRoutes() []*route {
	const operating, provisioning = access.MayOperate, access.MayProvision
	return group("Site rules",
		read("/zones/{id}/lockdown getLockdown", "Show a zone's lockdown, and which cabinets have confirmed it", getLockdown),
		change("PUT /zones/{id}/lockdown startLockdown", "Lock a zone down", 200, setLockdown(true), showLockdown).needs(operating).revokes().
			about("It beats schedules and unlocked doors, and reaches an offline cabinet when it is back. Emergency rights, exits and the fire alarm still open."),
		change("DELETE /zones/{id}/lockdown endLockdown", "End a zone's lockdown", 200, setLockdown(false), showLockdown).needs(operating),
		remove("POST /zones/{id}/release releaseZone", "Release a zone after a restore", byID(estate.ReleaseZone)).only(administrators).
			about("Every cabinet of the zone, also one that is away, takes the database's state in place of its own. "+
				"First repeat the revocations that the restore undid, or those rights open doors again."),
		read("/zones/{id}/occupants listOccupants", "List who is inside a zone", listOccupants).
			about("They are the users whose last passage at a reader with a direction went in."),

		read("/blocked-credentials listBlockedCredentials", "List blocked credentials", listBlocks),
		read("/blocked-credentials/{id} getBlockedCredential", "Show a block, and its delivery", getBlock),
		change("POST /blocked-credentials blockCredential", "Block a lost credential", 201, blockCredential, showBlockedWithHolders).
			needs(provisioning).revokes().hides("description").answers(200).canWait(awaiting(followBlock)).
			about("It beats present and future rights in every zone of the tenant, in every reading of the value. "+
				"The answer says whose it is. A credential that is blocked already answers 200 with its block."),
		change("DELETE /blocked-credentials/{id} unblockCredential", "Lift a block", 204, unblockCredential, showBlocked).
			needs(provisioning).answers(200).canWait(awaiting(followBlock)).
			about("With wait, the answer is 200 with the block and the delivery of its end."),

		read("/users/{id}/suspension getSuspension", "Show whether a user is suspended", getSuspension),
		change("PUT /users/{id}/suspension suspendUser", "Suspend a user", 200, suspendUser, showStanding).
			needs(provisioning).revokes().hides("reason").canWait(awaiting(followStanding)).
			about("Their present and future rights open nothing in any zone of the tenant. People and the tenant's keys each have a suspension of their own."),
		change("DELETE /users/{id}/suspension resumeUser", "End a user's suspension", 204, resumeUser, showStanding).
			needs(provisioning).answers(200).canWait(awaiting(followStanding)).
			about("A key lifts only the keys' suspension. If the user is still suspended, or with wait, the answer is 200 with their suspensions."),

		change("POST /access-checks checkAccess", "Ask whether a door would open", 200, checkAccess, showVerdict).needs(access.MayRead).within(guessing).
			about("It decides as a cabinet that is in sync would. Nothing happens at the door, and the activity log has no row for it."),
	)
}

func simulatorRoutes() []*route {
	routes := group("Simulator",
		change("POST /simulator/identification-devices/{id}/present presentCredential", "Present a credential at a reader", 200, present, showDecision).
			about("The answer is the simulated cabinet's own decision, also while its uplink is down."),
		remove("PUT /simulator/identification-devices/{id}/link setReaderLink", "Silence a reader, or bring it back", setReaderLink),
		remove("PUT /simulator/devices/{id}/uplink setUplink", "Cut, restore or impair a cabinet's connection", setUplink),
		remove("PUT /simulator/devices/{id}/clock setClock", "Skew a cabinet's clock", setClock).
			about("A running cabinet keeps the server's time and reports the skew. One whose clock is set ahead during a power cut wakes that much ahead, until it hears the server."),
		remove("PUT /simulator/devices/{id}/power setPower", "Cut or restore a cabinet's power", setPower),
		remove("POST /simulator/doors/{id}/exit-button pressExitButton", "Press a door's exit button", pressExit),
		remove("PUT /simulator/doors/{id}/contact setDoorContact", "Open or shut a door by hand", setContact).
			about("Opening one that is not released forces it, and one that is left open comes to be held."),
	)
	for _, r := range routes {
		r.needs(access.MayOperate)
	}
	return routes
}
