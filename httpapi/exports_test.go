package httpapi

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"wardn/access"
)

func TestACellStaysText(t *testing.T) {
	for _, text := range []string{"=1+1", "+32", "-x", "@SUM(A1)", "\tx", "\rx", " =1", "007", "123456789012", "12E45", "'a"} {
		if got := asText(text); got != "'"+text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
	for _, text := range []string{"", "4711", "0", "a=b", "2027-01-31T07:00:00Z", "0b000000-0000-4000-8000-000000000001"} {
		if got := asText(text); got != text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		if text := rapid.StringMatching(`['=0-9a ]{0,4}`).Draw(t, "text"); strings.TrimPrefix(asText(text), "'") != text {
			t.Fatalf("%q does not come back", text)
		}
		if text := rapid.StringMatching(`[-+=@'\s019eEa]{0,5}`).Draw(t, "cell"); (asText(text) != text) != reinterpreted.MatchString(text) {
			t.Fatalf("%q is written as %q", text, asText(text))
		}
	})
}

func TestAPageThatFailsIsNeverTheEnd(t *testing.T) {
	body := &pagedBody{more: true, next: func() (bool, error) { return false, io.EOF }}
	body.WriteString("first page")
	if got, err := io.ReadAll(body); string(got) != "first page" || !errors.Is(err, errCutShort) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHoursFollowTheZonesClock(t *testing.T) {
	for _, c := range []struct {
		zone, from string
		want       []string
	}{
		{"Europe/Brussels", "2024-03-31T00:10:00Z", []string{"01:00+0100", "03:00+0200", "04:00+0200", "05:00+0200"}},
		{"Europe/Brussels", "2024-10-27T00:00:00Z", []string{"02:00+0200", "02:00+0100", "03:00+0100"}},
		{"Asia/Kathmandu", "2024-01-01T00:00:00Z", []string{"05:00+0545", "06:00+0545", "07:00+0545", "08:00+0545"}},
		{"Australia/Lord_Howe", "2024-10-05T14:30:00Z", []string{"01:00+1030", "03:00+1100", "04:00+1100"}},
	} {
		location, err := time.LoadLocation(c.zone)
		var from time.Time
		if err := errors.Join(err, parseInstant(c.from, &from)); err != nil {
			t.Fatal(err)
		}
		got := each(hourEdges(access.Window{From: from, To: from.Add(2 * time.Hour)}, location), func(at time.Time) string { return at.In(location).Format("15:04-0700") })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s from %s: %v", c.zone, c.from, got)
		}
	}
}
