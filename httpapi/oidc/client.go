package oidc

// Issuer returns the realm's URL.
func (v *Verifier) Issuer() string { return v.issuer }

// Client returns the client that a browser signs in as: the first of the audiences.
func (v *Verifier) Client() string {
	if len(v.audiences) == 0 {
		return ""
	}
	return v.audiences[0]
}
