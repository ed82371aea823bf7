package measure

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// Report is the outcome of a scenario.
type Report struct {
	// Figures is the object of the last line, with --json.
	Figures map[string]any
	tables  []*Table
	notes   []string
	faults  []string
	// stolenBefore is the host's count when the scenario began.
	stolenBefore time.Duration
}

// NewReport begins the report of a scenario.
func NewReport(scenario string) *Report {
	return &Report{Figures: map[string]any{"scenario": scenario}, stolenBefore: stolen()}
}

// Table is rows of text and numbers.
type Table struct {
	rows      [][]any
	latencies []namedLatency
}

// Table adds a table with some headings.
func (r *Report) Table(headings ...any) *Table {
	t := &Table{rows: [][]any{headings}}
	r.tables = append(r.tables, t)
	return t
}

// Row adds a row.
func (t *Table) Row(cells ...any) { t.rows = append(t.rows, cells) }

// Note adds a sentence below the tables.
func (r *Report) Note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// Latencies adds a table for [Table.Latency].
func (r *Report) Latencies() *Table {
	return r.Table("Latency", "Samples", "p50 ms", "p99 ms", "Max ms")
}

// Latency adds a row to a table from [Report.Latencies].
func (t *Table) Latency(name string, l *Latency) {
	t.Row(name, l.Count(), l.Ms(50), l.Ms(99), l.Ms(100))
	t.latencies = append(t.latencies, namedLatency{name, l})
}

// Headline makes a latency the one in the figures.
func (r *Report) Headline(l *Latency) { r.Figures["p50Ms"], r.Figures["p99Ms"] = l.Ms(50), l.Ms(99) }

// Usage adds what a meter has gathered over some units of work, such as events.
func (r *Report) Usage(m *Meter, units int, unit string) {
	r.usage("Process", m, units, unit)
	if r.Figures["processes"] = m.Usage(); m.Server != 0 {
		r.Figures["rssMiB"] = m.Usage()[1].PeakMiB
	}
}

// PeerUsage is [Report.Usage] for a peer's turns.
func (r *Report) PeerUsage(m *Meter, units int, unit string) {
	r.usage("Process, in the peer's turn", m, units, unit)
	r.Figures["peerProcesses"] = m.Usage()
}

func (r *Report) usage(heading string, m *Meter, units int, unit string) {
	table := r.Table(heading, "CPU seconds", "CPU µs per "+unit, "Peak MiB")
	for _, u := range m.Usage() {
		table.Row(u.Name, u.CPUSeconds, 1e6*u.CPUSeconds/float64(max(units, 1)), u.PeakMiB)
	}
}

// Tally counts what a check found amiss.
type Tally struct{ Checked, Lost, Repeated, Wrong int }

// Add adds another tally.
func (t *Tally) Add(other Tally) {
	*t = Tally{t.Checked + other.Checked, t.Lost + other.Lost, t.Repeated + other.Repeated, t.Wrong + other.Wrong}
}

// Check adds the result of checking some things, such as events. It fails the
// report if any is amiss, or if there were none.
func (r *Report) Check(t Tally, things string) {
	r.Figures["checked"], r.Figures["lost"], r.Figures["repeated"], r.Figures["wrong"] = t.Checked, t.Lost, t.Repeated, t.Wrong
	found := fmt.Sprintf("%s %s: %d lost, %d repeated, %d wrong", cell(t.Checked), things, t.Lost, t.Repeated, t.Wrong)
	r.Note("Checked %s.", found)
	if t.Checked == 0 || t.Lost+t.Repeated+t.Wrong > 0 {
		r.faults = append(r.faults, found)
	}
}

// Err returns an error if a check failed.
func (r *Report) Err() error {
	if len(r.faults) == 0 {
		return nil
	}
	return fmt.Errorf("the check failed: %s", strings.Join(r.faults, "; "))
}

// Print writes the tables and notes, and then, if asked, the figures as one line.
func (r *Report) Print(w io.Writer, withJSON bool) error {
	if lost := (stolen() - r.stolenBefore).Seconds(); lost > 0 {
		r.Figures["stolenSeconds"] = lost
		r.Note("This machine's host withheld %s CPU seconds during the run, which can show as slow samples.", cell(lost))
	}
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, table := range r.tables {
		for _, row := range table.rows {
			cells := make([]string, len(row))
			for i, value := range row {
				cells[i] = cell(value)
			}
			fmt.Fprintln(out, strings.Join(cells, "\t"))
		}
		fmt.Fprintln(out)
	}
	for _, note := range r.notes {
		fmt.Fprintln(out, note)
	}
	if err := out.Flush(); err != nil || !withJSON {
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r.Figures)
}

// cell writes a number with about three significant digits, or in groups.
func cell(value any) string {
	switch v := value.(type) {
	case float64:
		switch size := math.Abs(v); {
		case size >= 100:
			return cell(int64(math.Round(v)))
		case size >= 10:
			return strconv.FormatFloat(v, 'f', 1, 64)
		case size >= 0.1:
			return strconv.FormatFloat(v, 'f', 2, 64)
		}
		return strconv.FormatFloat(v, 'f', 3, 64)
	case int:
		return cell(int64(v))
	case int64:
		if v >= 1000 {
			return fmt.Sprintf("%s,%03d", cell(v/1000), v%1000)
		}
	case []float64:
		cells := make([]string, len(v))
		for i := range v {
			cells[i] = cell(v[i])
		}
		return strings.Join(cells, "  ")
	}
	return fmt.Sprint(value)
}
