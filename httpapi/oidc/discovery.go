package oidc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
)

const (
	fetchTimeout     = 4 * time.Second
	maxDocumentBytes = 1 << 20
)

// algorithms leaves out "none" and the HMACs, whose key would be public.
var algorithms = []jwa.SignatureAlgorithm{
	jwa.RS256, jwa.RS384, jwa.RS512, jwa.PS256, jwa.PS384, jwa.PS512, jwa.ES256, jwa.ES384, jwa.ES512, jwa.EdDSA,
}

// client follows no redirect, which could lead from HTTPS to HTTP.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// fetchKeys finds the issuer's signing keys by OpenID Connect Discovery.
func fetchKeys(issuer string) (jwk.Set, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()

	var metadata struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if err := getJSON(ctx, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration", &metadata); err != nil {
		return nil, err
	}
	if metadata.Issuer != issuer {
		return nil, fmt.Errorf("the provider calls itself %q, not %q", metadata.Issuer, issuer)
	}
	if strings.HasPrefix(issuer, "https:") && !strings.HasPrefix(metadata.KeysURL, "https:") {
		return nil, fmt.Errorf("the keys at %q are not served over HTTPS", metadata.KeysURL)
	}

	var published struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := getJSON(ctx, metadata.KeysURL, &published); err != nil {
		return nil, err
	}
	if published.Keys == nil {
		return nil, fmt.Errorf("%s is not a key set", metadata.KeysURL)
	}
	// Keys are parsed one by one, because jwk.Parse gives up on a whole set
	// for one key of a kind that it does not know.
	keys := jwk.NewSet()
	for _, text := range published.Keys {
		if key, ok := signingKey(text); ok {
			if err := keys.AddKey(key); err != nil {
				return nil, err
			}
		}
	}
	return keys, nil
}

// signingKey parses a key, if it is for signatures by one of the algorithms.
func signingKey(text []byte) (jwk.Key, bool) {
	key, err := jwk.ParseKey(text)
	if err != nil || key.KeyID() == "" || key.KeyUsage() != "" && key.KeyUsage() != string(jwk.ForSignature) {
		return nil, false
	}
	// jwx skips a key that names no algorithm. RS256 is OpenID's default.
	if key.Algorithm().String() == "" && key.KeyType() == jwa.RSA {
		return key, key.Set(jwk.AlgorithmKey, jwa.RS256) == nil
	}
	return key, slices.Contains(algorithms, jwa.SignatureAlgorithm(key.Algorithm().String()))
}

func getJSON(ctx context.Context, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(into); err != nil {
		return fmt.Errorf("read %s: %w", url, err)
	}
	return nil
}
