package gather

import (
	"context"
	"errors"
	"time"

	"wardn/persistence"
)

// lookupTimeout bounds one query, which no single caller may cancel.
const lookupTimeout = 10 * time.Second

// Lookup finds rows by key, in one query for all the callers that wait.
type Lookup[K comparable, V any] struct {
	group *Group[*question[K, V]]
}

type question[K comparable, V any] struct {
	ctx    context.Context
	key    K
	answer *V
	err    error
}

// NewLookup returns a lookup that reads with find, and knows a row's key by keyOf.
func NewLookup[K comparable, V any](find func(context.Context, []K) ([]V, error), keyOf func(*V) K) *Lookup[K, V] {
	return &Lookup[K, V]{New(1, func(questions []*question[K, V]) {
		rows := make(map[K]*V, len(questions))
		keys, askers := make([]K, 0, len(questions)), make([]context.Context, len(questions))
		for i, q := range questions {
			if _, asked := rows[q.key]; !asked {
				rows[q.key], keys = nil, append(keys, q.key)
			}
			askers[i] = q.ctx
		}
		ctx, cancel := context.WithTimeout(persistence.OnBehalfOf(context.Background(), askers...), lookupTimeout)
		defer cancel()
		found, err := find(ctx, keys)
		for i := range found {
			rows[keyOf(&found[i])] = &found[i]
		}
		for _, q := range questions {
			q.answer, q.err = rows[q.key], err
		}
	})}
}

var errUnanswered = errors.New("the shared lookup was interrupted")

// Find returns the row of a key, or nil. Callers share the row, and may not change it.
func (l *Lookup[K, V]) Find(ctx context.Context, key K) (*V, error) {
	q := &question[K, V]{ctx: ctx, key: key, err: errUnanswered}
	l.group.Do(q)
	return q.answer, q.err
}
