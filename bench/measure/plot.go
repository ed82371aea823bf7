package measure

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
)

//go:embed page.html
var pageText string

var templates = template.Must(template.New("page").Funcs(template.FuncMap{"cell": cell}).Parse(pageText))

// The drawings' measures, in the units of their view box. page.html has the rest.
const (
	rowHeight, barWidth     = 24, 400
	curveWidth, curveHeight = 660, 220
)

// palette stays distinct to the colour-blind. Its first is wardn's.
var palette = [...]string{"#0072b2", "#e69f00", "#8c8c8c", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"}

// bars is a drawing of groups of bars, each group to its own scale.
type bars struct {
	Rows   []barRow
	Height int
}

// barRow is a bar or, with no colour, a group's title.
type barRow struct {
	Label, Colour string
	Value         float64
	Y, Width      int
}

func (b *bars) group(title string, rows ...barRow) {
	if len(rows) == 0 {
		return
	}
	longest := slices.MaxFunc(rows, func(a, b barRow) int { return cmp.Compare(a.Value, b.Value) }).Value
	b.Height += rowHeight / 2
	for _, row := range append([]barRow{{Label: title}}, rows...) {
		if longest > 0 {
			row.Width = int(barWidth * row.Value / longest)
		}
		row.Y, b.Height = b.Height, b.Height+rowHeight
		b.Rows = append(b.Rows, row)
	}
	b.Height += rowHeight / 4
}

// units names what the rate of each scenario counts.
var units = map[string]string{"ingest": "events", "provision": "calls", "bulk": "rights", "propagate": "rights", "fanout": "deliveries"}

// compare adds wardn's rate beside its peer's and its baseline's, as the medians
// of some runs of one scenario. It adds nothing if there is neither.
func (b *bars) compare(runs []map[string]any) {
	peer, _ := runs[0]["peer"].(string)
	var rows []barRow
	for i, contender := range [][2]string{{"wardn", "rate"}, {cmp.Or(peer, "Peer"), "peerRate"}, {"PostgreSQL alone", "baselineRate"}} {
		var rates []float64
		for _, run := range runs {
			if rate, ok := run[contender[1]].(float64); ok && rate > 0 {
				rates = append(rates, rate)
			}
		}
		if len(rates) > 0 {
			rows = append(rows, barRow{Label: contender[0], Colour: palette[i], Value: Median(rates)})
		}
	}
	if scenario, _ := runs[0]["scenario"].(string); len(rows) > 1 {
		b.group(fmt.Sprintf("%s: %s a second", titleOf(runs[0]), cmp.Or(units[scenario], "operations")), rows...)
	}
}

func titleOf(figures map[string]any) string {
	if profile, ok := figures["profile"]; ok {
		return fmt.Sprint(figures["scenario"], ", ", profile)
	}
	return fmt.Sprint(figures["scenario"])
}

// Plot writes an SVG of wardn beside its peers and baselines, from the figures of
// some runs. Several runs of one scenario give their median.
func Plot(w io.Writer, runs []map[string]any) error {
	var titles []string
	byTitle := map[string][]map[string]any{}
	for _, run := range runs {
		if run["peerRate"] == nil && run["baselineRate"] == nil {
			continue
		}
		title := titleOf(run)
		if byTitle[title] = append(byTitle[title], run); len(byTitle[title]) == 1 {
			titles = append(titles, title)
		}
	}
	var drawing bars
	for _, title := range titles {
		drawing.compare(byTitle[title])
	}
	if len(drawing.Rows) == 0 {
		return fmt.Errorf("none of the %d runs has a rate beside a peer's or a baseline's", len(runs))
	}
	return templates.ExecuteTemplate(w, "bars", drawing)
}

// curves is a drawing of latency by percentile, with both axes logarithmic.
type curves struct {
	Lines             []curve
	Percentiles, Axis []tick
	Height            int
}

type curve struct {
	Name, Colour, Points string
	LegendY              int
}

type tick struct {
	Label string
	At    int
}

// namedLatency is a row of a table of latencies.
type namedLatency struct {
	name string
	*Latency
}

// nines is how far the axis of percentiles goes: to 99.99.
const nines = 4

func drawCurves(latencies []namedLatency) *curves {
	latencies = slices.DeleteFunc(slices.Clone(latencies), func(l namedLatency) bool { return l.Count() == 0 })
	if len(latencies) == 0 {
		return nil
	}
	const leastMs = 0.001
	low, high := math.Inf(1), math.Inf(-1)
	for _, l := range latencies {
		low, high = min(low, math.Floor(math.Log10(max(l.Ms(1), leastMs)))), max(high, math.Floor(math.Log10(l.Ms(100)))+1)
	}
	y := func(ms float64) int { return int(curveHeight * (high - math.Log10(max(ms, leastMs))) / (high - low)) }
	c := &curves{Height: curveHeight + 2*rowHeight}
	for decade := low; decade <= high; decade++ {
		ms := math.Pow10(int(decade))
		c.Axis = append(c.Axis, tick{fmt.Sprint(ms, " ms"), y(ms)})
	}
	for _, percentile := range []float64{50, 90, 99, 99.9, 99.99} {
		c.Percentiles = append(c.Percentiles, tick{fmt.Sprint("p", percentile), int(-curveWidth * math.Log10(1-percentile/100) / nines)})
	}
	for i, l := range latencies {
		var points strings.Builder
		for x := 2; x <= curveWidth; x += 7 {
			fmt.Fprintf(&points, "%d,%d ", x, y(l.Ms(100-100*math.Pow(10, -nines*float64(x)/curveWidth))))
		}
		c.Lines = append(c.Lines, curve{l.name, palette[i%len(palette)], points.String(), c.Height})
		c.Height += rowHeight
	}
	c.Height += rowHeight / 2
	return c
}

// Page writes the report as one HTML page, which needs no script and no other file.
func (r *Report) Page(w io.Writer, command string) error {
	var rates, usage bars
	rates.compare([]map[string]any{r.Figures})
	processes, _ := r.Figures["processes"].([]Usage)
	var cpu, memory []barRow
	for _, u := range processes {
		cpu, memory = append(cpu, barRow{Label: u.Name, Colour: palette[0], Value: u.CPUSeconds}), append(memory, barRow{Label: u.Name, Colour: palette[0], Value: u.PeakMiB})
	}
	usage.group("CPU seconds", cpu...)
	usage.group("Peak MiB", memory...)
	var tables [][][]any
	var latencies []namedLatency
	for _, t := range r.tables {
		tables, latencies = append(tables, t.rows), append(latencies, t.latencies...)
	}
	return templates.Execute(w, map[string]any{
		"Title": titleOf(r.Figures), "Command": command, "Fault": r.Err(), "Tables": tables, "Notes": r.notes,
		"Rates": rates, "Curves": drawCurves(latencies), "Usage": usage,
	})
}
