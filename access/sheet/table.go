package sheet

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"wardn/access"
)

const (
	separators = ",;\t|"
	// headerDepth is how many rows with text may come before the header.
	headerDepth = 50
	// maxLines leaves room for all the rows of a spreadsheet, should it save its empty ones.
	maxLines    = 1 << 21
	maxRowBytes = 64 << 10
)

// record is one row of cells.
type record struct {
	number int
	cells  []string
	// end is the offset of the next record.
	end int
	// flaw is why the cells cannot be trusted.
	flaw string
}

// table is a file whose header has been found.
type table struct {
	text      string
	separator rune
	header    record
	columns   []column
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func openTable(file []byte, options Options) (*table, error) {
	if start := string(file[:min(len(file), 4)]); start == "PK\x03\x04" || start == "\xd0\xcf\x11\xe0" {
		return nil, access.Invalid("body", "is a workbook; save its sheet as CSV")
	}
	// What is not valid becomes U+FFFD, which fails its row.
	decoded, _, err := transform.Bytes(unicode.BOMOverride(cmp.Or(options.Encoding, unicode.UTF8).NewDecoder()), file)
	if err != nil {
		return nil, access.Invalid("body", "%s", badText)
	}
	text := lineEnds.Replace(string(decoded))
	if strings.Count(text, "\n") > maxLines {
		return nil, access.Invalid("body", "has more lines than the limit of %d", maxLines)
	}

	// The header is the row that names the most columns, under the separator that
	// gives the most. That passes over a title, and a line such as "sep=;".
	var best *table
	most := 0
	for _, separator := range separators {
		t, seen := table{text: text, separator: separator}, 0
		for rec := range t.after(record{}) {
			if n := countKnown(rec.cells); n > most {
				best, most = &table{text: text, separator: separator, header: rec}, n
			}
			if seen++; seen > headerDepth {
				break
			}
		}
	}
	switch {
	case strings.Contains(text[:min(len(text), 4)], "\x00"):
		return nil, access.Invalid("body", "%s", badText)
	case best == nil:
		return nil, access.Invalid("body", "has no header: a row of column names, with externalSubjectId or email among them")
	}
	return best, best.nameColumns(options.Ignore)
}

// after yields the records that follow one, but for the empty ones.
func (t *table) after(rec record) iter.Seq[record] {
	return func(yield func(record) bool) {
		buffer := bufio.NewReader(nil)
		for rec := rec; rec.end < len(t.text); {
			if t.text[rec.end] == '\n' {
				rec.number, rec.end = rec.number+1, rec.end+1
				continue
			}
			rec = t.next(rec, buffer)
			if (rec.flaw != "" || slices.ContainsFunc(rec.cells, hasContent)) && !yield(rec) {
				return
			}
		}
	}
}

// next reads one record through a reader of its own, which bounds its size and
// lets a row with a stray quote fail alone.
func (t *table) next(previous record, buffer *bufio.Reader) record {
	rest := t.text[previous.end:]
	read := func(text string, lazily bool) ([]string, int, error) {
		buffer.Reset(strings.NewReader(text[:min(len(text), maxRowBytes)]))
		r := csv.NewReader(buffer)
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = t.separator, lazily, t.separator != '\t'
		cells, err := r.Read()
		return cells, int(r.InputOffset()), err
	}
	cells, size, err := read(rest, false)
	if errors.Is(err, csv.ErrBareQuote) { // As in Ana "Nan" Silva.
		cells, _, err = read(rest[:size], true)
	}
	rec := record{number: previous.number + 1, cells: cells, end: previous.end + size}
	switch {
	case err != nil:
		rec.flaw = "has a quote that is not closed, or text after a closing quote"
	case size == maxRowBytes:
		rec.flaw = fmt.Sprintf("is longer than the limit of %d KiB", maxRowBytes>>10)
	default:
		for i, cell := range cells {
			cells[i] = tidy(cell)
		}
		return rec
	}
	line, _, _ := strings.Cut(rest, "\n")
	rec.cells, rec.end = nil, previous.end+len(line)+1
	return rec
}

// rows yields the records below the header that are meant as data.
func (t *table) rows() iter.Seq[record] {
	return func(yield func(record) bool) {
		for rec := range t.after(t.header) {
			if !t.isDecoration(rec) && !yield(rec) {
				return
			}
		}
	}
}

var totalLabel = regexp.MustCompile(`(?i)^(grand |sub)?totals?:?$`)

// isDecoration reports whether a record is a comment, a total, or the header again.
func (t *table) isDecoration(rec record) bool {
	if rec.flaw != "" {
		return false
	}
	first := rec.cells[0]
	// Total is also a company, but a sum has no letters beside it.
	isTotal := totalLabel.MatchString(first) && !slices.ContainsFunc(rec.cells[1:], hasLetters)
	return strings.HasPrefix(first, "# ") || isTotal || slices.Equal(rec.cells, t.header.cells)
}

// hasContent is false for an empty cell, and for one of a ruled line.
func hasContent(cell string) bool { return strings.Trim(cell, "-=_` ") != "" }
