package sheet

import (
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"wardn/access"
)

// workbook is an .xlsx file that is being read.
type workbook struct {
	file          *excelize.File
	formats       *formats
	sharedStrings int
	// cellsLeft and textLeft are what remains of the limits.
	cellsLeft, textLeft int
}

// headedSheet is a sheet in which a header has been found.
type headedSheet struct {
	*grid
	header record
}

func openWorkbook(file []byte, options Options) (*table, error) {
	book, err := unpack(file)
	if err != nil {
		return nil, err
	}
	defer book.Close() // It has no file to remove.
	w := workbook{file: book, formats: newFormats(book), cellsLeft: maxCells, textLeft: maxText}
	w.sharedStrings, err = countSharedStrings(book)
	if err != nil {
		return nil, err
	}
	sheets, err := w.headedSheets(options.Sheet)
	if err != nil {
		return nil, err
	}
	sheet, err := chooseSheet(sheets)
	if err != nil {
		return nil, err
	}
	t := &table{header: sheet.header}
	if err := t.nameColumns(options.Ignore); err != nil {
		return nil, err
	}
	var records []record
	for _, row := range sheet.rows {
		if row.number > t.header.number {
			records = append(records, w.record(row, t.columns))
		}
	}
	t.below = slices.Values(slices.DeleteFunc(records, record.isEmpty))
	return t, nil
}

// headedSheets reads the sheet with the wanted name, or all the visible ones, and returns those that have a header.
func (w *workbook) headedSheets(wanted string) ([]headedSheet, error) {
	parts, err := linkedParts(w.file)
	if err != nil {
		return nil, err
	}
	if len(w.file.GetSheetList()) == 0 {
		return nil, errDamaged
	}
	var names []string
	var headed []headedSheet
	read := map[string]bool{}
	for _, s := range w.file.WorkBook.Sheets.Sheet {
		part := parts[s.ID]
		if strings.Contains(part, "chartsheets/") {
			continue
		}
		names = append(names, s.Name)
		visible := s.State == "" || s.State == "visible"
		if wanted == "" && !visible || wanted != "" && nameKey(wanted) != nameKey(s.Name) {
			continue
		}
		if read[part] {
			return nil, errDamaged
		}
		read[part] = true
		g, err := w.readSheet(s.Name, partOf(w.file, part))
		if err != nil {
			return nil, err
		}
		if header, found := w.headerOf(g); found {
			headed = append(headed, headedSheet{grid: g, header: header})
		}
	}
	if wanted != "" && len(read) == 0 {
		return nil, access.Invalid("sheet", "is not in the workbook, whose sheets are %.40q", names[:min(len(names), 20)])
	}
	if wanted == "" && len(headed) == 0 && len(read) < len(names) {
		return nil, access.Invalid("body", "%s; a hidden sheet is read only if it is given as sheet", noHeader)
	}
	return headed, nil
}

func (w *workbook) readSheet(name string, part []byte) (*grid, error) {
	if len(part) == 0 {
		return nil, errDamaged
	}
	g, err := scan(name, part, w.sharedStrings, &w.cellsLeft)
	if err != nil {
		return nil, err
	}
	if err := g.readValues(w.file, &w.textLeft); err != nil {
		return nil, err
	}
	return g, g.spreadMerges(&w.cellsLeft)
}

func (w *workbook) headerOf(g *grid) (header record, found bool) {
	header, score := findHeader(func(yield func(record) bool) {
		for _, row := range g.rows {
			rec := w.record(row, nil)
			if !rec.isEmpty() && !yield(rec) {
				return
			}
		}
	})
	// As in a CSV file that a spreadsheet saved, the header is as wide as the widest row.
	for _, row := range g.rows {
		for len(header.cells) < len(row.cells) {
			header.cells = append(header.cells, "")
		}
	}
	return header, score > 0
}

// chooseSheet returns the only sheet that has a header.
func chooseSheet(sheets []headedSheet) (headedSheet, error) {
	// A sheet of instructions has rows such as "email, The person's address".
	convincing := slices.DeleteFunc(slices.Clone(sheets), func(s headedSheet) bool {
		hasOtherText := slices.ContainsFunc(s.header.cells, func(text string) bool {
			return text != "" && fieldOf(text) == unknown
		})
		return hasOtherText && headerScore(s.header.cells) == 1
	})
	if len(convincing) > 0 {
		sheets = convincing
	}
	switch len(sheets) {
	case 0:
		return headedSheet{}, access.Invalid("body", noHeader)
	case 1:
		return sheets[0], nil
	}
	var names []string
	for _, s := range sheets[:min(len(sheets), 20)] {
		names = append(names, s.name)
	}
	return headedSheet{}, access.Invalid("body", "has several sheets with a header: %.40q; give one of them as sheet", names)
}

// record turns a row into the text that a CSV file would have, less what its formats would lose.
func (w *workbook) record(row gridRow, columns []column) record {
	rec := record{number: row.number, cells: make([]string, len(row.cells))}
	size := 0
	for i, c := range row.cells {
		f := unknown
		if i < len(columns) {
			f = columns[i].field
		}
		text, fault := w.formats.text(c, f)
		rec.cells[i] = text
		size += len(text)
		if fault == "" {
			continue
		}
		if rec.cellFaults == nil {
			rec.cellFaults = map[int]string{}
		}
		rec.cellFaults[i] = fault
	}
	if size > maxRowBytes {
		return record{number: row.number, flaw: rowTooLong}
	}
	return rec
}
