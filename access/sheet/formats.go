package sheet

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// numberFormat is what matters of the way in which a cell shows its number.
type numberFormat struct {
	showsDate, showsTime bool
	scientific           bool
	// digitPattern is a format such as 0000 or "E-"000, which is part of how a code is written.
	digitPattern string
}

// formats turns the cells of one workbook into text.
type formats struct {
	byStyle []numberFormat
	// dayZero is the day from which the workbook counts its dates.
	dayZero time.Time
	// scratch has a cell in which excelize applies a digit pattern.
	scratch       *excelize.File
	scratchStyles map[string]int
}

func newFormats(book *excelize.File) *formats {
	all := &formats{dayZero: time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC), scratchStyles: map[string]int{}}
	if book.WorkBook != nil && book.WorkBook.WorkbookPr != nil && book.WorkBook.WorkbookPr.Date1904 {
		all.dayZero = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	if book.Styles == nil || book.Styles.CellXfs == nil {
		return all
	}
	custom := map[int]numberFormat{}
	if book.Styles.NumFmts != nil {
		for _, format := range book.Styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = customFormat(format.FormatCode)
		}
	}
	for _, style := range book.Styles.CellXfs.Xf {
		id := 0
		if style.NumFmtID != nil {
			id = *style.NumFmtID
		}
		format, isCustom := custom[id]
		if !isCustom {
			format = builtInFormat(id)
		}
		all.byStyle = append(all.byStyle, format)
	}
	return all
}

// builtInFormat goes by the ids of ECMA-376, which include East Asian and Thai formats.
func builtInFormat(id int) numberFormat {
	in := func(first, last int) bool { return first <= id && id <= last }
	return numberFormat{
		showsDate:  in(14, 17) || id == 22 || in(27, 31) || id == 36 || in(50, 58) || in(71, 74) || id == 77 || id == 81,
		showsTime:  in(18, 22) || in(32, 35) || in(45, 47) || in(75, 80),
		scientific: id == 11 || id == 48,
	}
}

var (
	// formatLiteral matches what a format shows as it is, and its colours, conditions and locale.
	formatLiteral = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|\[magenta\]|general`)
	digitsOnly    = regexp.MustCompile(`^[-/: ()]*[0#][-/: ()0#]*$|^00+\.0+$`)
)

// maxFormatSize is Excel's own limit.
const maxFormatSize = 255

func customFormat(code string) numberFormat {
	symbols := formatLiteral.ReplaceAllString(strings.ToLower(code), "")
	symbols, _, _ = strings.Cut(symbols, ";")
	format := numberFormat{
		showsTime:  strings.ContainsAny(symbols, "hs"),
		scientific: strings.Contains(symbols, "e+") || strings.Contains(symbols, "e-"),
	}
	format.showsDate = strings.ContainsAny(symbols, "dy") || strings.Contains(symbols, "m") && !format.showsTime
	if digitsOnly.MatchString(symbols) && len(code) <= maxFormatSize {
		format.digitPattern = code
	}
	return format
}

// text returns what a cell in a column of field f says, and a fault if that is not to be used.
func (all *formats) text(c cell, f field) (text, fault string) {
	var format numberFormat
	if c.style >= 0 && int(c.style) < len(all.byStyle) {
		format = all.byStyle[c.style]
	}
	switch c.kind {
	case textCell:
		return tidy(c.raw), ""
	case boolCell:
		return strings.ToUpper(strconv.FormatBool(c.raw == "1" || c.raw == "true")), ""
	case errorCell:
		return "#N/A", ""
	case uncomputedCell:
		return "", "holds a formula whose result was not saved; open the workbook in a spreadsheet, and save it again"
	case coveredCell:
		if f == unknown || f == description || f == firstName || f == lastName {
			return "", ""
		}
		return "", "is merged with the cell to its left; give it a cell of its own"
	case isoDateCell:
		if f.isCode() {
			return c.raw, becameDate
		}
		if format.showsTime {
			return c.raw, ""
		}
		return isoMidnight.ReplaceAllString(c.raw, ""), ""
	}
	value, err := strconv.ParseFloat(c.raw, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return tidy(c.raw), ""
	}
	return all.number(value, format, f)
}

var isoMidnight = regexp.MustCompile(`T00:00:00(\.0+)?Z?$`)

// The numbers that a date column is taken to hold days in, when their format does not say so.
const (
	firstBareDay = 30_000
	lastBareDay  = 99_999
)

func (all *formats) number(value float64, format numberFormat, f field) (text, fault string) {
	// A spreadsheet shows 15 digits, and the rest is the noise of binary fractions.
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 15, 64), 64)
	digits := strconv.FormatFloat(value, 'f', -1, 64)
	isCode := f.isCode() || f == member
	isDate := format.showsDate || format.showsTime
	switch {
	case isDate && isCode:
		return digits, becameDate
	case isDate, f.isDate() && firstBareDay <= value && value <= lastBareDay:
		return all.date(value, format), ""
	// Typing 1234E5 gives a cell the scientific format, and so does opening a CSV file that has 1.23E+11.
	case isCode && (value >= 1e15 || format.scientific && strings.HasSuffix(digits, "00")):
		return digits, becameRounded
	case isCode && (value < 0 || value != math.Trunc(value)):
		return digits, "has been turned by a spreadsheet into a fraction or a negative number" + enterAsText
	case format.digitPattern == "" || value == 0 && f != pin:
		return digits, ""
	}
	shown, err := all.applyPattern(value, format.digitPattern)
	if err != nil {
		return digits, "has a number format that cannot be read" + enterAsText
	}
	return tidy(shown), ""
}

// lastDay is the number of 31 December 9999.
const lastDay = 2_958_465

// date writes a number of days in ISO 8601, with its time if it has or shows one.
func (all *formats) date(days float64, format numberFormat) string {
	if days < 0 || days >= lastDay+1 {
		return "########" // A spreadsheet shows the same.
	}
	const secondsInDay = 24 * 60 * 60
	seconds := int64(math.Round(days * secondsInDay))
	at := time.Unix(all.dayZero.Unix()+seconds, 0).UTC()
	switch {
	case days == 1 && !format.showsDate:
		return "24:00:00"
	case days < 1:
		return at.Format(time.TimeOnly)
	case format.showsTime || seconds%secondsInDay != 0:
		return at.Format(time.DateTime)
	}
	return at.Format(time.DateOnly)
}

// applyPattern returns a number as a spreadsheet shows it in a format.
func (all *formats) applyPattern(value float64, pattern string) (string, error) {
	const sheet, place = "Sheet1", "A1"
	if all.scratch == nil {
		all.scratch = excelize.NewFile()
	}
	style, known := all.scratchStyles[pattern]
	if !known {
		var err error
		style, err = all.scratch.NewStyle(&excelize.Style{CustomNumFmt: &pattern})
		if err != nil {
			return "", fmt.Errorf("add the format: %w", err)
		}
		all.scratchStyles[pattern] = style
	}
	err := errors.Join(
		all.scratch.SetCellFloat(sheet, place, value, -1, 64),
		all.scratch.SetCellStyle(sheet, place, place, style),
	)
	if err != nil {
		return "", fmt.Errorf("set the cell: %w", err)
	}
	return all.scratch.GetCellValue(sheet, place)
}
