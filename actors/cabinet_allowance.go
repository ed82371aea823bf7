package actors

import "time"

// A cabinet may announce a new connection, or a result that nobody waits for,
// unaskedBurst times at once and then once in each unaskedInterval. Each makes
// work for the database that no window bounds.
const (
	unaskedBurst    = 20
	unaskedInterval = time.Second
)

// mayVolunteer spends from the cabinet's allowance. What is ignored, an honest cabinet says again.
func (c *cabinet) mayVolunteer(now time.Time) bool {
	if earliest := now.Add(-unaskedBurst * unaskedInterval); c.volunteered.Before(earliest) {
		c.volunteered = earliest
	}
	if !c.volunteered.Before(now) {
		c.s.meters.refused.WithLabelValues("unasked").Inc()
		return false
	}
	c.volunteered = c.volunteered.Add(unaskedInterval)
	return true
}
