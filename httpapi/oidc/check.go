package oidc

import "errors"

// CheckIssuer says why no token of an issuer could be verified now.
func CheckIssuer(issuer string) error {
	keys, err := fetchKeys(issuer)
	if err == nil && keys.Len() == 0 {
		return errors.New("the issuer publishes no signing key that wardn can use")
	}
	return err
}
