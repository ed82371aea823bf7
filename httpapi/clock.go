package httpapi

import (
	"time"

	"wardn/access"
)

type instantQuery struct {
	Local string `json:"local" doc:"A date and a time with no offset. In an hour that is skipped or repeated, either offset may be taken." example:"2027-01-15T16:00"`
}

type instantView struct {
	Instant time.Time `json:"instant"`
}

func getInstant(r *request, q *instantQuery) (instantView, error) {
	location, err := r.locationOf(r.id("id"))
	if err != nil {
		return instantView{}, err
	}
	at, err := time.ParseInLocation("2006-01-02T15:04", q.Local, location)
	if err != nil || at.Year() < 1000 || at.UTC().Year() > 9999 {
		return instantView{}, access.Invalid("local", "must be a date and a time such as 2027-01-15T16:00")
	}
	return instantView{Instant: at.UTC()}, nil
}
