package actors

import (
	"slices"

	"wardn/actors/control"
)

// changeQueue holds the changes that wait for one tenant's actor, in the order of their arrival.
type changeQueue []*submission

func (q *changeQueue) add(sub *submission) {
	arrived := sub.Arrival.At
	place := len(*q)
	for place > 0 && (*q)[place-1].Arrival.At.After(arrived) {
		place--
	}
	*q = slices.Insert(*q, place, sub)
}

// take removes up to limit changes, and returns them in the order of their
// arrival: those that are wanted, and every earlier one that is related to one
// that is taken. So no change is taken while an earlier, related one stays.
func (q *changeQueue) take(limit int, wanted func(*submission) bool) []*submission {
	chosen := make([]bool, len(*q))
	var needed control.SubjectSet
	for i, sub := range slices.Backward(*q) {
		if wanted(sub) || needed.Relates(sub.Subjects()) {
			chosen[i] = true
			needed.Add(sub.Subjects())
		}
	}
	var taken []*submission
	staying := (*q)[:0]
	for i, sub := range *q {
		if chosen[i] && len(taken) < limit {
			taken = append(taken, sub)
		} else {
			staying = append(staying, sub)
		}
	}
	clear((*q)[len(staying):])
	*q = staying
	return taken
}

// nextTurn removes the changes of one turn, and returns them in the order in
// which to make them. Lockdowns come apart, to be committed first. Urgent and
// ordinary changes each get a share of the rest, so that neither starves the other.
func (q *changeQueue) nextTurn(share int) (lockdowns, rest []*submission) {
	lockdowns = q.take(share, func(sub *submission) bool { return sub.StartsLockdown() })
	urgent := q.take(share, func(sub *submission) bool { return sub.Urgent })
	return lockdowns, append(urgent, shift((*[]*submission)(q), share)...)
}
