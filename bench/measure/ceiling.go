package measure

import "math"

// precision is how close the rates that hold and fail are when a search ends.
const precision = 1.06

// Ceiling looks for the highest rate that holds, up to a limit. From a guess it
// moves by a factor, which grows, until it has a rate that holds and one that
// fails, and then narrows the gap. It returns 0 if even the least rate fails.
func Ceiling(guess, factor, least, limit float64, holds func(rate float64) (bool, error)) (float64, error) {
	held, failed := 0.0, math.Inf(1)
	for rate := min(max(guess, least), limit); ; factor = min(factor*math.Sqrt(factor), 2) {
		switch ok, err := holds(rate); {
		case err != nil:
			return 0, err
		case ok:
			held = rate
		default:
			failed = rate
		}
		switch {
		case held >= limit || failed <= least || failed <= held*precision:
			return held, nil
		case held == 0:
			rate = max(rate/factor, least)
		case math.IsInf(failed, 1):
			rate = min(rate*factor, limit)
		default:
			rate = math.Sqrt(held * failed)
		}
	}
}
