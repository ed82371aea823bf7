package access

import "slices"

// Token stands for one reading of a credential without revealing it. It is stored as JSON.
type Token struct {
	Key   []byte `json:"key"`
	Shape []byte `json:"shape,omitempty"`
}

func (t Token) matches(other Token) bool {
	return slices.Equal(t.Key, other.Key) && Shape(t.Shape).Fits(Shape(other.Shape))
}

// Token returns the token of one form of a credential.
func (k HashKey) Token(form Normal) Token {
	key := k.Lookup(form)
	return Token{Key: key[:], Shape: []byte(form.Shape)}
}

// Tokens returns the token of each reading of some credentials.
func (k HashKey) Tokens(credentials []Credential) []Token {
	var tokens []Token
	for _, reading := range allReadings(credentials) {
		tokens = append(tokens, k.Token(reading.Normal))
	}
	return tokens
}

// exceptTokens returns the tokens that match none of the others.
func exceptTokens(tokens, others []Token) []Token {
	return slices.DeleteFunc(slices.Clone(tokens), func(t Token) bool { return slices.ContainsFunc(others, t.matches) })
}

// SameTokens reports whether two lists stand for the same credentials, in any order.
func SameTokens(a, b []Token) bool {
	return len(exceptTokens(a, b)) == 0 && len(exceptTokens(b, a)) == 0
}

// TokensOverlap reports whether some credential is in both lists.
func TokensOverlap(a, b []Token) bool { return len(exceptTokens(a, b)) < len(a) }
