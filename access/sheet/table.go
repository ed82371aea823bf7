package sheet

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
)

const (
	// headerDepth is how many rows with text may come before the header.
	headerDepth = 50
	maxRowBytes = 64 << 10
)

var rowTooLong = fmt.Sprintf("is longer than the limit of %d KiB", maxRowBytes>>10)

// record is one row of cells.
type record struct {
	number int
	cells  []string
	// flaw is why the cells cannot be trusted.
	flaw string

	// end is the offset of a CSV file's next record, and unended is whether the file stops with no line end.
	end     int
	unended bool

	// cellFaults says, by column, why a workbook's cell is not to be used.
	cellFaults map[int]string
}

func (rec record) isEmpty() bool {
	return rec.flaw == "" && len(rec.cellFaults) == 0 && !slices.ContainsFunc(rec.cells, hasContent)
}

// table is a file whose header has been found.
type table struct {
	header  record
	columns []column
	// below yields the records under the header that are not empty, as often as it is asked.
	below iter.Seq[record]
	// separator is that of a CSV file.
	separator rune
}

func openTable(file []byte, options Options) (*table, error) {
	switch {
	case bytes.HasPrefix(file, []byte("PK\x03\x04")):
		return openWorkbook(file, options)
	case bytes.HasPrefix(file, []byte("\xd0\xcf\x11\xe0")):
		return nil, refuseCompoundFile(file)
	}
	return openCSV(file, options)
}

// findHeader returns the first record with the best [headerScore], which passes over a title.
func findHeader(records iter.Seq[record]) (header record, score int) {
	seen := 0
	for rec := range records {
		if n := headerScore(rec.cells); n > score {
			header, score = rec, n
		}
		seen++
		if seen > headerDepth {
			break
		}
	}
	return header, score
}

// rows yields the records below the header that are meant as data.
func (t *table) rows() iter.Seq[record] {
	return func(yield func(record) bool) {
		for rec := range t.below {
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
	return strings.HasPrefix(first, "# ") || isTotal || slices.Equal(trimEmpty(rec.cells), trimEmpty(t.header.cells))
}

func trimEmpty(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// hasContent is false for an empty cell, and for one of a ruled line.
func hasContent(cell string) bool { return strings.Trim(cell, "-=_` ") != "" }
