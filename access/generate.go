package access

import (
	"crypto/rand"
	"fmt"
	"math"
	"math/big"
	"slices"
)

// toBeGenerated is a credential's value until a plan has chosen one.
const toBeGenerated = "(generated)"

// spareDigits are the lengths of the PINs that are drawn for one, of which the
// first that is free is taken. Only a crowded zone gets a long one.
var spareDigits = []int{6, 6, 8, 10}

func (c Credential) canBeGenerated() bool { return c.IsPIN() || c.IsQRCode() }

// Generating returns the terms with one more credential, whose value wardn chooses.
func (t Terms) Generating(kind string) Terms {
	return t.with(Credential{Type: kind, Value: toBeGenerated}, true)
}

// with returns the terms with one more credential.
func (t Terms) with(c Credential, generated bool) Terms {
	if generated {
		t.Generated |= 1 << len(t.Credentials)
	}
	t.Credentials = append(slices.Clip(t.Credentials), c)
	return t
}

func (t Terms) generates(i int) bool { return t.Generated>>i&1 == 1 }

// asSent returns the credentials as they were asked for.
func (t Terms) asSent() []Credential {
	sent := slices.Clone(t.Credentials)
	for i := range sent {
		if t.generates(i) {
			sent[i].Value = toBeGenerated
		}
	}
	return sent
}

// DrawPINs draws the candidates for the PINs that a wish wants generated, so
// that they can be looked up with its others.
func (w *Wish) DrawPINs() {
	w.SparePINs = nil
	for i, c := range w.Terms.Credentials {
		if !w.Terms.generates(i) || !c.IsPIN() {
			continue
		}
		for _, digits := range spareDigits {
			n, _ := rand.Int(rand.Reader, big.NewInt(int64(math.Pow10(digits)))) // The system's source does not fail.
			w.SparePINs = append(w.SparePINs, Credential{Type: typePIN, Value: fmt.Sprintf("%0*d", digits, n)})
		}
	}
}

// generate returns some terms of a wish with a value for every credential. A stay
// that goes on keeps the values that its last revision was given.
func (p *planner) generate(w Wish, terms Terms, head *Right) (Terms, error) {
	if terms.Generated == 0 {
		return terms, nil
	}
	var kept []Credential
	if head != nil && head.User == terms.User && head.Status == RightActive {
		for i, c := range head.Credentials {
			if head.generates(i) {
				kept = append(kept, c)
			}
		}
	}
	terms.Credentials = slices.Clone(terms.Credentials)
	spare := w.SparePINs
	for i := range terms.Credentials {
		c := &terms.Credentials[i]
		switch earlier := slices.IndexFunc(kept, func(k Credential) bool { return k.IsPIN() == c.IsPIN() }); {
		case !terms.generates(i), c.Value != toBeGenerated:
		case earlier >= 0:
			c.Value = kept[earlier].Value
			kept = slices.Delete(kept, earlier, earlier+1)
		case !c.IsPIN():
			c.Value = rand.Text()
		default:
			free := slices.IndexFunc(spare[:len(spareDigits)], func(pin Credential) bool {
				return len(p.PINs[ZoneKey{terms.Zone, w.HashKey.Lookup(pin.Normal())}]) == 0
			})
			if free < 0 {
				return terms, Conflict("credential_in_use", "no free PIN was found; try again")
			}
			c.Value, spare = spare[free].Value, spare[len(spareDigits):]
		}
	}
	return terms, nil
}
