package sheet

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"wardn/access"
)

const (
	separators = ",;\t|"
	// maxLines leaves room for all the rows of a spreadsheet, should it save its empty ones.
	maxLines = 1 << 21
)

// csvText is a CSV file that has been decoded.
type csvText struct {
	text      string
	separator rune
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func openCSV(file []byte, options Options) (*table, error) {
	// What is not valid becomes U+FFFD, which fails its row.
	decoded, _, err := transform.Bytes(unicode.BOMOverride(cmp.Or(options.Encoding, unicode.UTF8).NewDecoder()), file)
	if err != nil {
		return nil, access.Invalid("body", "%s", badText)
	}
	text := lineEnds.Replace(string(decoded))
	if strings.Count(text, "\n") > maxLines {
		return nil, access.Invalid("body", "has more lines than the limit of %d", maxLines)
	}

	if strings.Contains(text[:min(len(text), 4)], "\x00") {
		return nil, access.Invalid("body", "%s", badText)
	}

	// The separator is the one that gives the best header. That passes over a line such as "sep=;".
	var best csvText
	var header record
	most := 0
	for _, separator := range separators {
		candidate := csvText{text: text, separator: separator}
		rec, score := findHeader(candidate.after(record{}))
		if score > most {
			best, header, most = candidate, rec, score
		}
	}
	if most == 0 && strings.HasPrefix(strings.TrimSpace(text), "<") {
		return nil, access.Invalid("body", "is a web page or XML, as some exports named .xls are; %s", saveAgain)
	}
	if most == 0 {
		return nil, access.Invalid("body", noHeader)
	}
	t := &table{header: header, below: best.after(header), separator: best.separator}
	return t, t.nameColumns(options.Ignore)
}

// after yields the records that follow one, but for the empty ones.
func (t csvText) after(rec record) iter.Seq[record] {
	return func(yield func(record) bool) {
		buffer := bufio.NewReader(nil)
		for rec := rec; rec.end < len(t.text); {
			if t.text[rec.end] == '\n' {
				rec.number, rec.end = rec.number+1, rec.end+1
				continue
			}
			rec = t.next(rec, buffer)
			if !rec.isEmpty() && !yield(rec) {
				return
			}
		}
	}
}

// next reads one record through a reader of its own, which bounds its size and
// lets a row with a stray quote fail alone.
func (t csvText) next(previous record, buffer *bufio.Reader) record {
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
		rec.flaw = rowTooLong
	default:
		rec.unended = rec.end == len(t.text) && !strings.HasSuffix(t.text, "\n")
		for i, cell := range cells {
			cells[i] = tidy(cell)
		}
		return rec
	}
	line, _, _ := strings.Cut(rest, "\n")
	rec.cells, rec.end = nil, previous.end+len(line)+1
	return rec
}
