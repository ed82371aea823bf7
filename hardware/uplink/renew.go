package uplink

import (
	"context"
	"time"

	"wardn/transport/client"
)

// renewalRetry is the time between attempts, and bounds each so that none overlap.
const renewalRetry = time.Minute

// renew replaces the certificate in the background, if it is due or refused.
// The connection in progress goes on with the old one.
func (l *Link) renew(ctx context.Context, refused bool) {
	if time.Now().Before(l.renewAt) {
		return
	}
	id := l.Identity()
	if now, _ := l.cfg.Clock.Now(); !refused && !client.RenewalDue(id, now) {
		return
	}
	l.renewAt = time.Now().Add(renewalRetry)
	l.renewals.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, renewalRetry)
		defer cancel()
		renewed, err := client.Renew(ctx, id)
		if err == nil && l.cfg.SaveIdentity != nil {
			err = l.cfg.SaveIdentity(renewed)
		}
		if err != nil {
			l.cfg.Log.Warn("certificate not renewed", "err", err)
			return
		}
		l.mu.Lock()
		l.identity = renewed
		l.mu.Unlock()
		l.cfg.Log.Info("certificate renewed")
	})
}
