package measure

import (
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestCeilingEndsJustBelowTheHighestRateThatHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const least, limit = 10, 100_000
		truth, trials := math.Pow(10, rapid.Float64Range(0, 6).Draw(t, "truth")), 0
		got, err := Ceiling(rapid.Float64Range(0, 1e6).Draw(t, "guess"), 1.1, least, limit, func(rate float64) (bool, error) {
			trials++
			return rate <= truth, nil
		})
		want := min(truth, limit)
		if truth < least {
			want = 0
		}
		if err != nil || got > want || got*precision < want || trials > 25 {
			t.Fatalf("found %v in %d trials, want %v (%v)", got, trials, want, err)
		}
	})
}

func TestPlotDrawsTheMediansToScale(t *testing.T) {
	run := func(rate float64) map[string]any {
		return map[string]any{"scenario": "fanout", "rate": rate, "peer": "<Peer> 1.0", "peerRate": 500.0}
	}
	var out strings.Builder
	if err := Plot(&out, []map[string]any{run(9000), {"scenario": "fleet"}, run(1000), run(2000)}); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"g>text"`
		Bars  []struct {
			Width int `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(out.String()), &svg); err != nil {
		t.Fatal(err)
	}
	want := []string{"fanout: deliveries a second", "wardn", "2,000", "<Peer> 1.0", "500"}
	if !slices.Equal(svg.Texts, want) || svg.Bars[0].Width != 4*svg.Bars[1].Width {
		t.Errorf("drew %+v", svg)
	}
	if Plot(&out, []map[string]any{{"scenario": "fleet"}}) == nil {
		t.Error("a plot of nothing was drawn")
	}
}

func TestPageHasCurvesTablesAndAFailedCheck(t *testing.T) {
	var latency, none Latency
	latency.Add(time.Millisecond, 40*time.Millisecond)
	r := NewReport("propagate")
	table := r.Latencies()
	table.Latency("<script>", &latency)
	table.Latency("empty", &none)
	r.Check(Tally{Checked: 2, Lost: 1}, "rights")
	var out strings.Builder
	if err := r.Page(&out, ""); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"<polyline": 1, "<script>": 0, "<td>&lt;script&gt;</td>": 1, "do not count": 1, ">100 ms<": 1} {
		if got := strings.Count(out.String(), text); got != want {
			t.Errorf("the page has %q %d times, want %d", text, got, want)
		}
	}
}
