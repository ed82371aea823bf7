package cabinet

import (
	"context"
	"crypto/ed25519"
	"fmt"

	"wardn/hardware/store"
	"wardn/transport/client"
)

// Enrolment is what an installer gives to [Enrol].
type Enrolment struct {
	ServerURL, Token string
	Wipe             bool
	// Publisher, if set, must have signed all firmware from now on. With none, a
	// key that the store holds stays until a wipe.
	Publisher ed25519.PublicKey
}

// Enrol makes the store in dir that of the cabinet which a token names. A new
// token for the same cabinet keeps what the store holds. For another cabinet it
// returns [store.ErrOtherCabinet] unless Wipe is set, and the same token can
// then be used again. Nothing is wiped before the server has taken the token.
func Enrol(ctx context.Context, dir string, e Enrolment) (client.Identity, error) {
	s, err := store.Open(dir)
	if err != nil {
		return client.Identity{}, err
	}
	defer s.Close()
	key, err := s.EnrolmentKey(e.Token)
	if err != nil {
		return client.Identity{}, fmt.Errorf("make a key: %w", err)
	}
	id, err := client.Enrol(ctx, e.ServerURL, e.Token, key)
	if err != nil {
		return client.Identity{}, err
	}
	if e.Wipe {
		if err := s.Wipe(); err != nil {
			return client.Identity{}, fmt.Errorf("wipe the store: %w", err)
		}
	}
	if err := s.SaveIdentity(id); err != nil || e.Publisher == nil {
		return id, err
	}
	return id, s.SavePublisherKey(e.Publisher)
}
