package webhooks

import (
	"testing"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/webhook"
)

func TestAMessageBacksOffAndFailsWithinItsLifetime(t *testing.T) {
	queued := time.Now()
	m := access.WebhookMessage{Status: access.MessagePending, DueAt: queued}
	for waited := time.Duration(0); m.Status == access.MessagePending; {
		now := m.DueAt
		m = attempted(m, webhook.Outcome{Status: 500, Failure: webhook.Rejected}, now)
		if wait := m.DueAt.Sub(now); m.Status == access.MessagePending && wait <= waited*9/10 {
			t.Fatalf("attempt %d waits %v, after %v", m.Attempts, wait, waited)
		}
		waited = m.DueAt.Sub(now)
	}
	if took := m.AttemptedAt.Sub(queued); m.Status != access.MessageFailed || m.Attempts != 12 || took < 48*time.Hour || took > persistence.WebhookLogLifetime/2 {
		t.Errorf("%s after %d attempts in %v", m.Status, m.Attempts, took)
	}
}

func TestThePauseDoublesUpToItsCap(t *testing.T) {
	for failures, least := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 9: 256 * time.Second, 10: maxPause, 1 << 20: maxPause} {
		if pause := pauseAfter(failures); pause < least || pause > least*11/10 {
			t.Errorf("after %d failures: %v", failures, pause)
		}
	}
}
