package access

import (
	"strings"
	"testing"
)

func TestWhichCredentialsAreTheSame(t *testing.T) {
	key := HashKey("a tenant's key")
	for _, c := range []struct {
		a, b Credential
		same bool
	}{
		{Credential{"qrCode", " Qr-1 "}, Credential{"QRCODE", "qR-1"}, true},
		{Credential{"badge", "Straße"}, Credential{"badge", "STRASSE"}, true},
		{Credential{"badge", "0042"}, Credential{"badge", "42"}, false},
		{Credential{"badge", "42"}, Credential{"pin", "42"}, false},
		{Credential{"ab", "c"}, Credential{"a", "bc"}, false},
		{Credential{"textRaw", "Abc"}, Credential{"TEXTRAW", "Abc"}, true},
		{Credential{"textRaw", "Abc"}, Credential{"textRaw", "abc"}, false},
		{Credential{"numberRaw", "42 "}, Credential{"numberRaw", "42"}, false},
		{Credential{"licensePlate", "1-ABC-123"}, Credential{"licenseplate", "1.abc 123"}, true},
		{Credential{"licensePlate", "1-ABC-123"}, Credential{"licensePlate", "1ABC123"}, true},
		{Credential{"licensePlate", "B-AB 123"}, Credential{"licensePlate", "B AB123"}, true},
		{Credential{"licensePlate", "B-AB 123"}, Credential{"licensePlate", "BA-B 123"}, false},
		{Credential{"badge", "1-2"}, Credential{"badge", "12"}, false},
	} {
		a, b := c.a.Normal(), c.b.Normal()
		atTheDoor := key.Lookup(a) == key.Lookup(b) && a.Shape.Fits(b.Shape)
		if a.Matches(b) != c.same || atTheDoor != c.same {
			t.Errorf("%v and %v: the server says %t and the door %t, want %t", c.a, c.b, a.Matches(b), atTheDoor, c.same)
		}
	}
	if normal := (Credential{"pin", "4821"}).Normal(); key.Lookup(normal) == HashKey("another's").Lookup(normal) {
		t.Error("two tenants share a lookup key")
	}
}

func TestWhichCredentialsAreRefused(t *testing.T) {
	for _, c := range []Credential{
		{"", "x"}, {"badge", "  "}, {"licensePlate", "- ."}, {"badge", "a\x00"}, {"badge", "\xff"}, {"badge", strings.Repeat("é", MaxCredentialValue/2+1)},
	} {
		if err := c.Check(); !IsFault(err, FaultInvalid) {
			t.Errorf("%q: %v", c, err)
		}
	}
}

func FuzzCredential(f *testing.F) {
	f.Add("licensePlate", "B-AB 123")
	f.Add("PIN", " 0042")
	f.Fuzz(func(t *testing.T, kind, value string) {
		c := Credential{kind, value}
		if c.Check() != nil {
			return
		}
		if n := c.Normal(); n.Value == "" || !n.Matches(n) || !SameCredentials([]Credential{c, c}, []Credential{c}) {
			t.Errorf("%q is accepted as %q", c, n)
		}
		if c.IsPIN() && c.Loggable(None).Value != "" || c.Loggable(NewID()).Value != "" {
			t.Errorf("%q would be logged", c)
		}
	})
}
