package oidc

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"wardn/httpapi/oidc/oidctest"
	"wardn/httpapi/oidc/providertest"
)

// signIn goes through the authorization code flow with PKCE, as a browser would.
func signIn(t *testing.T, issuer string) (accessToken, idToken string) {
	t.Helper()
	landing := func(response *http.Response, err error) url.Values {
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.Request.URL.Query()
	}
	config := oauth2.Config{
		ClientID: oidctest.Client, RedirectURL: issuer + "/callback", Scopes: []string{"openid"},
		Endpoint: oauth2.Endpoint{AuthURL: issuer + "/auth", TokenURL: issuer + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	proof := oauth2.GenerateVerifier()
	form := landing(http.Get(config.AuthCodeURL("state", oauth2.S256ChallengeOption(proof)))) //nolint:bodyclose // landing closes it.
	login := url.Values{"id": {form.Get("authRequestID")}, "username": {"test-user@127.0.0.1"}, "password": {"verysecure"}}
	callback := landing(http.PostForm(issuer+"/login/username", login)) //nolint:bodyclose // landing closes it.
	tokens, err := config.Exchange(t.Context(), callback.Get("code"), oauth2.VerifierOption(proof))
	if err != nil {
		t.Fatal(err)
	}
	return tokens.AccessToken, tokens.Extra("id_token").(string)
}

func TestIndependentProvider(t *testing.T) {
	t.Parallel()
	var provider atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		provider.Load().(http.Handler).ServeHTTP(w, r)
	}))
	defer server.Close()
	startWithNewKey := func() { provider.Store(providertest.New(server.URL, server.URL+"/callback")) }

	startWithNewKey()
	first, idToken := signIn(t, server.URL)
	r := newRig(t, server.URL)
	if claims := r.accepts(first); claims.Subject != "id1" || !claims.Admin || !claims.Expires.After(r.now()) {
		t.Errorf("claims = %+v", claims)
	}
	r.refuses(idToken, "not an access token")

	startWithNewKey()
	second, _ := signIn(t, server.URL)
	r.advance(refreshAge) // However long signing in took, the token is not from the future.
	r.accepts(second)
	r.refuses(first, "does not publish")
}
