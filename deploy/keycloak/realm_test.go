package keycloak

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"
)

type object = map[string]any

func load(t *testing.T, variant string) (realm, client object) {
	t.Helper()
	text, err := os.ReadFile(variant + "/wardn-realm.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &realm); err != nil {
		t.Fatal(err)
	}
	return realm, only(t, realm["clients"])
}

func only(t *testing.T, value any) object {
	t.Helper()
	list, _ := value.([]any)
	if len(list) != 1 {
		t.Fatalf("want a list of one, got %v", value)
	}
	return list[0].(object)
}

func wantFields(t *testing.T, got, want object) {
	t.Helper()
	for name, value := range want {
		if !reflect.DeepEqual(got[name], value) {
			t.Errorf("%s = %v, want %v", name, got[name], value)
		}
	}
}

func TestProductionHasNoKnownWayIn(t *testing.T) {
	realm, client := load(t, "production")
	wantFields(t, realm, object{"realm": "wardn", "users": nil, "registrationAllowed": false, "sslRequired": "external"})
	wantFields(t, only(t, realm["roles"].(object)["realm"]), object{"name": "wardn-admin"})
	wantFields(t, client, object{
		"clientId": "wardn-spa", "publicClient": true, "standardFlowEnabled": true,
		"directAccessGrantsEnabled": false, "implicitFlowEnabled": false, "redirectUris": []any{"${WARDN_URL}/*"},
	})
	wantFields(t, client["attributes"].(object), object{"pkce.code.challenge.method": "S256"})
}

func TestDevelopmentAddsOnlyTheLoginAndThePasswordGrant(t *testing.T) {
	realm, client := load(t, "development")
	wantFields(t, client, object{"directAccessGrantsEnabled": true})
	user := only(t, realm["users"])
	wantFields(t, user, object{"username": "operator", "enabled": true, "realmRoles": nil})
	wantFields(t, only(t, user["credentials"]), object{"type": "password", "value": "operator", "temporary": false})
	for _, field := range []string{"firstName", "lastName", "email"} {
		if user[field] == nil {
			t.Errorf("Keycloak refuses the password grant to a user with no %s", field)
		}
	}

	production, productionClient := load(t, "production")
	delete(realm, "users")
	client["directAccessGrantsEnabled"], client["redirectUris"] = false, productionClient["redirectUris"]
	if !reflect.DeepEqual(realm, production) {
		t.Errorf("the variants have drifted apart:\n%v\n%v", realm, production)
	}
}
