package httpapi

import "wardn/access"

func ruleRoutes() []*route { return nil }

func simulatorRoutes() []*route {
	routes := group("Simulator",
		change("POST /simulator/identification-devices/{id}/present presentCredential", "Present a credential at a reader", 200, present, showDecision).
			about("The answer is the simulated cabinet's own decision, also while its uplink is down."),
		remove("PUT /simulator/identification-devices/{id}/link setReaderLink", "Silence a reader, or bring it back", setReaderLink),
		remove("PUT /simulator/devices/{id}/uplink setUplink", "Cut or restore a cabinet's connection", setUplink),
		remove("POST /simulator/doors/{id}/exit-button pressExitButton", "Press a door's exit button", pressExit),
		remove("PUT /simulator/doors/{id}/contact setDoorContact", "Open or shut a door by hand", setContact).
			about("Opening one that is not released forces it."),
	)
	for _, r := range routes {
		r.needs(access.MayOperate)
	}
	return routes
}
