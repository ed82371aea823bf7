package httpapi

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"wardn/access"
)

func TestAFloodOfGuessesCostsFewChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{limiters: newLimiters(Limits{Window: time.Minute, Logins: 3})}
		from := func(address string) *request {
			return &request{s: s, ctx: t.Context(), address: netip.MustParseAddr(address)}
		}
		checks, release := 0, make(chan struct{})
		wrong := func() error {
			checks++
			<-release
			return access.NewFault(access.FaultUnauthenticated, "unauthenticated", "wrong")
		}
		right := func() error { return nil }

		for range 100 {
			go func() { _ = from("192.0.2.1").guessKey(wrong) }()
		}
		synctest.Wait()
		for range 10 {
			if err := from("192.0.2.2").guessKey(right); err != nil {
				t.Fatalf("a good key from another address got %v", err)
			}
		}
		close(release)
		synctest.Wait()
		if checks != 1 {
			t.Errorf("100 guesses at once cost %d checks", checks)
		}

		var err error
		for range 100 {
			err = from("192.0.2.1").guessKey(wrong)
		}
		if refusal, _ := errors.AsType[httpFault](err); checks != 3 || refusal.status != 429 {
			t.Errorf("guesses in turn cost %d checks, and ended in %v", checks, err)
		}
	})
}
