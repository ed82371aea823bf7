package e2e

import (
	"net/url"
	"testing"
)

func (w *world) block(kind, value string) *reply {
	w.t.Helper()
	return w.acme.post("/blocked-credentials?wait=20s", obj{"tenantId": acme, "credential": obj{"type": kind, "value": value}})
}

func TestACredentialOpensAndIsBlockedHoweverItWasTyped(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ kind, typed, blockedAs, readerKind, read string }{
		{"badge", "001:11572", "1-11572", "badge", "1/11572"},
		{"badge", "021/05890", "21/5890", "badge", "21/5890"},
		{"badge", "0004001234", "004001234", "badge", "4001234"},
		{"badge", "04:A2:3B:1C", "04 a2 3b 1c", "badge", "04A23B1C"},
		{"badge", "0A1B7733", "0A:1B:77:33", "badge", "0A1B7733"},
		{"card", "400000777", "0400000777", "badge", "400000777"},
		{"pin", "123 456", "123456#", "pin", "123456"},
		{"licensePlate", "А123ВС77", "a123bc77", "licensePlate", "A123BC77"},
		{"licensePlate", "К001МН77", "K001MH77", "licensePlate", "К001МН77"},
	} {
		w.part(c.typed, func(_ *testing.T, w *world) {
			right := w.acme.provision(booking(c.typed, c.kind, c.typed)).is(201).has("credentials.0.value", c.typed, "warnings", nil).id()
			w.decides("granted", entranceReader, c.readerKind, c.read)
			w.asFirstRelease("granted", c.readerKind, c.read)
			w.acme.post("/access-checks", obj{"doorId": entrance, "credential": obj{"type": c.kind, "value": c.blockedAs}}).has("accessRightId", right)
			if c.kind != "pin" {
				w.acme.get("/search?q="+url.QueryEscape(c.blockedAs)).has("accessRights.0.id", right)
			}

			block := w.block(c.kind, c.blockedAs).is(201).
				has("matchedRights", 1, "holders", []obj{{"userId": visitor, "fullName": "Demo visitor"}}, "delivery", obj{"state": "delivered", "confirmed": 2, "total": 2})
			w.decides("credential_blocked", entranceReader, c.readerKind, c.read)
			w.asFirstRelease("credential_blocked", c.readerKind, c.read)
			w.block(c.readerKind, c.read).is(200).has("id", block.id())
			w.acme.provision(booking(c.typed, c.kind, c.typed)).is(200).has("warnings.0.code", "credential_blocked")

			w.acme.delete("/blocked-credentials/"+block.id()+"?wait=20s").is(200).has("delivery.state", "delivered")
			w.decides("granted", entranceReader, c.readerKind, c.read)
		})
	}
	w.block("badge", "no one's").is(201).has("matchedRights", 0, "holders", []any{})
	w.acme.provision(booking("letters", "pin", "12AB")).blames("credentials[0].value")
	w.block("pin", "12").is(201)
}

func TestAZonesReadersDecideBetweenTwoReadings(t *testing.T) {
	w := newWorld(t)
	wire := func(format string) {
		w.acme.put("/devices/"+edge1+"/wiring", obj{"readers": []obj{
			{"readerId": carParkReader, "driver": "wiegand", "chip": "gpiochip0", "d0": 5, "d1": 6, "format": format},
		}}).is(200)
		w.synced(edge1)
	}
	w.acme.provision(booking("two", "badge", "00123456")).is(201)
	w.synced(edge1)
	w.expect(map[string]string{"00123456": "granted", "123456": "granted"})
	wire("uid")
	w.expect(map[string]string{"00123456": "granted", "123456": "unknown_credential"})
	wire("wiegand34")
	w.expect(map[string]string{"00123456": "unknown_credential", "123456": "granted"})
	w.acme.post("/access-checks", obj{"doorId": entrance, "credential": obj{"type": "badge", "value": "00123456"}}).has("reason", "granted")
	w.block("badge", "00123456").is(201)
	w.expect(map[string]string{"00123456": "credential_blocked", "123456": "credential_blocked"})
}

func TestABlockSaysThatACabinetHasNotHeardOfIt(t *testing.T) {
	w := newWorld(t)
	w.cut(edge2)
	waiting := obj{"state": "offline", "confirmed": 1, "total": 2}
	block := w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "badge", "value": "LOST"}}).is(201).id()
	w.acme.put("/users/"+visitor+"/suspension?wait=10ms", nil).is(200).has("delivery.state", "offline")
	w.synced(edge1)
	w.acme.get("/blocked-credentials/"+block).has("delivery", waiting)
	w.acme.get("/users/"+visitor+"/suspension").has("delivery", waiting)
	w.reconnect(edge2)
	w.acme.get("/blocked-credentials/"+block).has("delivery.state", "delivered")
	w.acme.delete("/users/"+visitor+"/suspension?wait=20s").is(200).has("suspended", false, "delivery.state", "delivered")
}

func TestABlockBarsEveryReadingOfTheRightsThatItMatches(t *testing.T) {
	w := newWorld(t)
	block := func(value string) *reply {
		return w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "badge", "value": value}}).is(201)
	}
	w.acme.provision(booking("before", "badge", "04007100")).is(201)
	block("4007100").has("matchedRights", 1)
	w.decides("credential_blocked", entranceReader, "badge", "04007100")

	block("0000123458").has("matchedRights", 0)
	w.acme.provision(booking("after", "fob", "00123458")).is(201).has("warnings.0.code", "credential_blocked")
	w.decides("credential_blocked", entranceReader, "badge", "00123458")

	w.acme.provision(booking("bystander", "badge", "4001234")).is(201)
	block("04:00:12:34").has("matchedRights", 0)
	w.acme.provision(booking("ended", "badge", "04001234", obj{"validFrom": today.AddDate(-1, 0, 0), "validTo": today.AddDate(0, -9, 0)})).is(201)
	w.decides("granted", entranceReader, "badge", "4001234")
}
