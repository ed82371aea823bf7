package sheet

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"wardn/access"
)

// Limits on the sheets of one workbook.
const (
	maxColumns = 1024
	// maxCells counts each row up to its last value, and the cells that a merge covers in such rows.
	maxCells = 5_000_000
	// maxSheetRows leaves room for a title, totals and repeated headers.
	maxSheetRows = MaxRows + MaxRows/10
	// maxText is that of the largest CSV file.
	maxText = 64 << 20
)

// cellKind is what a workbook says that a cell holds.
type cellKind uint8

const (
	textCell cellKind = iota
	numberCell
	boolCell
	isoDateCell
	errorCell
	// uncomputedCell is a formula whose result was not saved.
	uncomputedCell
	// coveredCell is hidden by a merge with the cell to its left.
	coveredCell
)

type cell struct {
	// raw is the value as it is stored, with no format applied.
	raw   string
	style int32
	kind  cellKind
}

type gridRow struct {
	number int
	cells  []cell
}

// area is a range of cells, counted from 1.
type area struct{ left, top, right, bottom int }

// grid has the rows of a sheet that hold a value, in order.
type grid struct {
	name   string
	rows   []gridRow
	merges []area
}

// scanner notes the place, kind and style of each cell, and the merges.
//
// excelize's stream of rows gives none of these, and passes over damage in
// silence. Its other calls fill in the whole rectangle of a sheet, however sparse.
type scanner struct {
	*grid
	// cellsLeft is what remains of the workbook's [maxCells].
	cellsLeft     *int
	sharedStrings int
	row, column   int

	// These describe the cell that is being read.
	cellType                       string
	style                          int
	hasFormula, hasResult, hasText bool
	inValue                        bool
}

// scan returns the grid of a sheet's XML, as yet without values.
func scan(name string, part []byte, sharedStrings int, cellsLeft *int) (*grid, error) {
	s := scanner{grid: &grid{name: name}, cellsLeft: cellsLeft, sharedStrings: sharedStrings}
	decoder := xml.NewDecoder(bytes.NewReader(part))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return s.grid, nil
		}
		if err != nil {
			return nil, errDamaged
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = s.start(token)
		case xml.CharData:
			err = s.characters(token)
		case xml.EndElement:
			s.inValue = false
			if token.Name.Local == "c" {
				err = s.endCell()
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (s *scanner) start(element xml.StartElement) error {
	switch element.Name.Local {
	case "row":
		row := cmp.Or(number(attribute(element, "r")), s.row+1)
		if row <= s.row || row > excelize.TotalRows {
			return errDamaged
		}
		s.row, s.column = row, 0
	case "c":
		return s.startCell(element)
	case "f":
		s.hasFormula = true
	case "v", "t":
		s.hasResult, s.inValue = true, true
	case "mergeCell":
		return s.addMerge(attribute(element, "ref"))
	}
	return nil
}

func (s *scanner) startCell(element xml.StartElement) error {
	column := s.column + 1
	if name := attribute(element, "r"); name != "" {
		var err error
		column, _, err = excelize.CellNameToCoordinates(name)
		if err != nil {
			return errDamaged
		}
	}
	if s.row == 0 || column <= s.column || column > excelize.MaxColumns {
		return errDamaged
	}
	s.column = column
	s.cellType = attribute(element, "t")
	s.style = number(attribute(element, "s"))
	s.hasFormula, s.hasResult, s.hasText = false, false, false
	return nil
}

func (s *scanner) characters(text []byte) error {
	if !s.inValue || len(text) == 0 {
		return nil
	}
	s.hasText = true
	if s.cellType != "s" {
		return nil
	}
	// excelize takes a text that is missing for an empty cell, which may mean every door.
	index, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil || index < 0 || index >= s.sharedStrings {
		return errDamaged
	}
	return nil
}

var cellKinds = map[string]cellKind{"": numberCell, "n": numberCell, "b": boolCell, "d": isoDateCell, "e": errorCell}

func (s *scanner) endCell() error {
	c := cell{kind: cellKinds[s.cellType], style: int32(min(s.style, excelize.MaxCellStyles))}
	switch {
	case s.hasText:
	case s.hasFormula && (!s.hasResult || c.kind != textCell):
		c.kind = uncomputedCell
	default:
		return nil
	}
	if len(s.rows) == 0 || s.rows[len(s.rows)-1].number != s.row {
		s.rows = append(s.rows, gridRow{number: s.row})
	}
	if len(s.rows) > maxSheetRows {
		return access.Invalid("body", "has more rows in the sheet %.40q than the limit of %d", s.name, MaxRows)
	}
	if s.column > maxColumns {
		return access.Invalid("body", "has more columns in the sheet %.40q than the limit of %d", s.name, maxColumns)
	}
	row := &s.rows[len(s.rows)-1]
	if s.column <= len(row.cells) {
		return errDamaged
	}
	if err := spend(s.cellsLeft, s.column-len(row.cells)); err != nil {
		return err
	}
	row.widen(s.column)
	row.cells[s.column-1] = c
	return nil
}

func (s *scanner) addMerge(ref string) error {
	first, last, _ := strings.Cut(ref, ":")
	left, top, firstErr := excelize.CellNameToCoordinates(first)
	right, bottom, lastErr := excelize.CellNameToCoordinates(cmp.Or(last, first))
	if firstErr != nil || lastErr != nil || right < left || bottom < top {
		return errDamaged
	}
	s.merges = append(s.merges, area{left: left, top: top, right: right, bottom: bottom})
	return spend(s.cellsLeft, 1)
}

func spend(cellsLeft *int, cells int) error {
	*cellsLeft -= cells
	if *cellsLeft < 0 {
		return access.Invalid("body", "has more cells than the limit of %d for a workbook; save the sheet as CSV", maxCells)
	}
	return nil
}

func (r *gridRow) widen(width int) {
	if width > len(r.cells) {
		r.cells = append(r.cells, make([]cell, width-len(r.cells))...)
	}
}

// readValues streams the values of the grid's rows from the workbook, and takes their size from textLeft.
func (g *grid) readValues(book *excelize.File, textLeft *int) error {
	stream, err := book.Rows(g.name)
	if err != nil {
		return errDamaged
	}
	defer stream.Close() // It has no file to close.
	at := 0
	for _, row := range g.rows {
		var values []string
		// The stream has a step for each empty row too, and loses its place if one is not read.
		for ; at < row.number; at++ {
			if !stream.Next() {
				return errDamaged
			}
			values, err = stream.Columns(excelize.Options{RawCellValue: true})
			if err != nil {
				return errDamaged
			}
		}
		for i, value := range values[:min(len(values), len(row.cells))] {
			row.cells[i].raw = value
			*textLeft -= len(value)
		}
		if *textLeft < 0 {
			return access.Invalid("body", "has more text than the limit of %d MiB", maxText>>20)
		}
	}
	return nil
}

// spreadMerges gives a merged cell's value to each row that it spans, as the eye
// does, and marks the cells that it covers in the columns to its right.
func (g *grid) spreadMerges(cellsLeft *int) error {
	for _, m := range g.merges {
		first, found := slices.BinarySearchFunc(g.rows, m.top, func(row gridRow, number int) int { return row.number - number })
		if !found || m.left > len(g.rows[first].cells) {
			continue
		}
		value := g.rows[first].cells[m.left-1]
		if value.raw == "" && value.kind != uncomputedCell {
			continue
		}
		right := min(m.right, maxColumns)
		for i := first; i < len(g.rows) && g.rows[i].number <= m.bottom; i++ {
			row := &g.rows[i]
			if err := spend(cellsLeft, right+1-min(m.left, len(row.cells))); err != nil {
				return err
			}
			row.widen(right)
			row.cells[m.left-1] = value
			for column := m.left; column < right; column++ {
				row.cells[column] = cell{kind: coveredCell}
			}
		}
	}
	return nil
}
