// Package providertest is an OpenID provider that wardn did not write: that of
// zitadel/oidc, set up as a Keycloak realm is.
package providertest

import (
	"context"
	"net/http"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/op"

	"wardn/httpapi/oidc/oidctest"
)

// New returns a provider with a new key. Its one client may be sent back to a
// URL, on any port of loopback, and everyone who signs in is an administrator.
func New(issuer, redirect string) http.Handler {
	clients := map[string]*storage.Client{oidctest.Client: storage.NativeClient(oidctest.Client, redirect)}
	return exampleop.SetupServer(issuer, realmStorage{storage.NewStorageWithClients(storage.NewUserStore(issuer), clients)}, nil, false)
}

// realmStorage makes access tokens JWTs, which carry the claims that are Keycloak's own.
type realmStorage struct{ *storage.Storage }

type jwtClient struct{ op.Client }

func (jwtClient) AccessTokenType() op.AccessTokenType { return op.AccessTokenTypeJWT }

func (s realmStorage) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	client, err := s.Storage.GetClientByClientID(ctx, id)
	return jwtClient{client}, err
}

func (realmStorage) GetPrivateClaimsFromScopes(context.Context, string, string, []string) (map[string]any, error) {
	return map[string]any{"typ": "Bearer", "realm_access": map[string]any{"roles": []string{"wardn-admin"}}}, nil
}
