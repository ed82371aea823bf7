package callers

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"wardn/access"
)

// Limits on a password, in bytes. bcrypt reads no more than the second.
const (
	MinPassword = 12
	MaxPassword = 72
)

// hashPatience is how long a request waits for its turn at bcrypt.
const hashPatience = 10 * time.Second

// Hasher runs bcrypt on at most half of the cores, so that a flood of guesses
// leaves the rest to callers who are known already.
type Hasher struct {
	cost  int
	slots chan struct{}
	decoy func() []byte
}

// NewHasher returns a hasher. A cost of 0 is bcrypt's default.
func NewHasher(cost int) *Hasher {
	return &Hasher{cost: cost, slots: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)), decoy: sync.OnceValue(func() []byte {
		hash, _ := bcrypt.GenerateFromPassword([]byte(access.RandomText("")), cost) // Only a long text fails.
		return hash
	})}
}

func (h *Hasher) inTurn(ctx context.Context, work func()) error {
	ctx, cancel := context.WithTimeout(ctx, hashPatience)
	defer cancel()
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
		work()
		return nil
	case <-ctx.Done():
		return access.NewFault(access.FaultUnavailable, "overloaded", "too many keys and passwords are being checked")
	}
}

// Hash returns the bcrypt hash of a key.
func (h *Hasher) Hash(ctx context.Context, text string) (hash []byte, err error) {
	if busy := h.inTurn(ctx, func() { hash, err = bcrypt.GenerateFromPassword([]byte(text), h.cost) }); busy != nil {
		return nil, busy
	}
	return hash, err
}

// HashPassword checks a new password, given in a field, and returns its hash.
func (h *Hasher) HashPassword(ctx context.Context, field, password string) ([]byte, error) {
	if len(password) < MinPassword || len(password) > MaxPassword {
		return nil, access.Invalid(field, "must be from %d to %d bytes long", MinPassword, MaxPassword)
	}
	return h.Hash(ctx, password)
}

// Matches reports whether text is what was hashed. With no hash it takes as long
// and says no, so that the time does not tell whether an account exists.
func (h *Hasher) Matches(ctx context.Context, hash []byte, text string) (matches bool, err error) {
	if len(text) > MaxPassword {
		return false, nil
	}
	err = h.inTurn(ctx, func() {
		if hash == nil {
			hash = h.decoy()
		}
		matches = bcrypt.CompareHashAndPassword(hash, []byte(text)) == nil
	})
	return matches, err
}
