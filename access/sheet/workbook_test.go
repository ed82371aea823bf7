package sheet

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"wardn/access"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// shown is a value with a number format: the id of a built-in one, or a code.
type shown struct{ value, format any }

func addRows(book *excelize.File, sheet string, rows ...[]any) {
	must(book.NewSheet(sheet))
	for r, row := range rows {
		for c, value := range row {
			place := must(excelize.CoordinatesToCellName(c+1, r+1))
			if s, ok := value.(shown); ok {
				style := &excelize.Style{}
				if code, isCode := s.format.(string); isCode {
					style.CustomNumFmt = &code
				} else {
					style.NumFmt = s.format.(int)
				}
				check(book.SetCellStyle(sheet, place, place, must(book.NewStyle(style))))
				value = s.value
			}
			check(book.SetCellValue(sheet, place, value))
		}
	}
}

func bookOf(rows ...[]any) *excelize.File {
	book := excelize.NewFile()
	addRows(book, "Sheet1", rows...)
	return book
}

func saved(book *excelize.File) string { return must(book.WriteToBuffer()).String() }

var smallWorkbook = saved(bookOf([]any{"badge", "to"}, []any{shown{7, "000"}, shown{46418, 14}}))

// withPart returns a small workbook in which one part is replaced or added.
func withPart(name, content string) string {
	file := smallWorkbook
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, part := range must(zip.NewReader(strings.NewReader(file), int64(len(file)))).File {
		if part.Name != name {
			check(w.Copy(part))
		}
	}
	must(io.WriteString(must(w.Create(name)), content))
	check(w.Close())
	return out.String()
}

const firstSheet = "xl/worksheets/sheet1.xml"

func sheetXML(rows string) string {
	return "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"
}

func textXML(text string) string { return `<c t="inlineStr"><is><t>` + text + `</t></is></c>` }

func TestAWorkbookGivesTheRowsOfItsCSV(t *testing.T) {
	for _, sample := range must(filepath.Glob("../../docs/samples/*.csv")) {
		file := "Staff list\n,\n" + string(must(os.ReadFile(sample)))
		r := csv.NewReader(strings.NewReader(file))
		r.FieldsPerRecord = -1
		book := excelize.NewFile()
		for i, cells := range must(r.ReadAll()) {
			check(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &cells))
		}
		check(book.MergeCell("Sheet1", "A1", "Z1"))
		if got, want := read(t, saved(book), Options{}), read(t, file, Options{}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, want %+v", sample, got, want)
		}
	}
}

func TestTheCellsOfAWorkbook(t *testing.T) {
	const day = 46418 // 31 January 2027.
	for _, c := range []struct {
		heading string
		cell    any
		want    string
	}{
		{"to", shown{day, 14}, "|2027-02-01 00:00"},
		{"to", shown{46480, "mm/dd/yy"}, "|2027-04-04 00:00"},
		{"to", shown{day, `[$-40C]d\ mmmm;@`}, "|2027-02-01 00:00"},
		{"to", shown{day, "mmm"}, "|2027-02-01 00:00"},
		{"to", shown{day, 22}, "|2027-01-31 00:00"},
		{"to", shown{day + 0.75, 14}, "|2027-01-31 18:00"},
		{"to", shown{day + 11.0/24, "d/m/yy h:mm AM/PM"}, "|2027-01-31 11:00"},
		{"to", shown{73050, "dd/mm/yy"}, "|2100-01-01 00:00"},
		{"to", day, "|2027-02-01 00:00"},
		{"to", 20270131, "|2027-02-01 00:00"},
		{"to", "31.01.2027", "|2027-02-01 00:00"},
		{"to", shown{0.5, 20}, "is not a date"},
		{"to", shown{-3, 14}, "spreadsheet's error"},
		{"badge", 123456789012, "{badge 123456789012}"},
		{"badge", shown{123456789012, 11}, "{badge 123456789012}"},
		{"badge", shown{1234567, "#,##0.00"}, "{badge 1234567}"},
		{"badge", 999999999999999, "{badge 999999999999999}"},
		{"badge", "1234567890123456789", "{badge 1234567890123456789}"},
		{"badge", "12E45678", "{badge 12E45678}"},
		{"badge", "1234E5", "{badge 1234E5}"},
		{"badge", shown{4001234, "0000000000"}, "{badge 0004001234}"},
		{"badge", shown{2105890, `000\/00000`}, "{badge 021/05890}"},
		{"badge", shown{42, `[Red]0_ `}, "{badge 42}"},
		{"badge", shown{0, "000000"}, "|[{qrCode Q1}]"},
		{"badge", 1234567890123456, "lost digits"},
		{"badge", 1.2e45, "lost digits"},
		{"badge", shown{123400000, 11}, "lost digits"},
		{"badge", 21.0 / 15890, "into a fraction"},
		{"badge", shown{162534, 17}, "into a date"},
		{"badge", shown{0.915, "[h]:mm:ss"}, "into a date"},
		{"badge", true, "is a remark"},
		{"pin", shown{42, "0000"}, "{pin 0042}"},
		{"pin", shown{4711, "d-mmm"}, "into a date"},
		{"pin", 0, "|[{qrCode Q1}]"},
		{"staff id", shown{42, `"E-"0000`}, "E-0042|"},
		{"staff id", shown{42, `0" days"`}, "42 days|"},
		{"granted", "maybe", "must be yes or no"},
	} {
		file := saved(bookOf([]any{"qr", c.heading}, []any{"Q1", c.cell}))
		if got := summary(read(t, file, until2030)[0]); !strings.Contains(got, c.want) {
			t.Errorf("%v under %s gives %s, want %s", c.cell, c.heading, got, c.want)
		}
	}
}

func TestBooleansAndTimesInAWorkbook(t *testing.T) {
	book := bookOf(
		[]any{"badge", "granted", "emergency", "Check-out", "Check-out time"},
		[]any{7, false, true, shown{46418, 14}, shown{11.0 / 24, 20}},
	)
	row := read(t, saved(book), Options{})[0]
	if row.Err != nil || row.Terms.Granted || !row.Terms.Emergency || !row.Terms.To.Equal(utc("2027-01-31T10:00:00Z")) {
		t.Errorf("got %+v, %v", row.Terms, row.Err)
	}
}

func TestThe1904DateSystem(t *testing.T) {
	book := bookOf([]any{"badge", "from", "to"}, []any{7, shown{44956, 14}, 44957})
	check(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
	if got := summary(read(t, saved(book), Options{})[0]); !strings.HasSuffix(got, "|2027-01-31 00:00|2027-02-02 00:00") {
		t.Errorf("got %s", got)
	}
}

func TestFormulasAndOtherWaysToStoreACell(t *testing.T) {
	for _, c := range []struct{ heading, cell, want string }{
		{"badge", `<c><f>A1*2</f><v>4711.0000000000009</v></c>`, "{badge 4711}"},
		{"badge", `<c><v>1.23456789012E+11</v></c>`, "{badge 123456789012}"},
		{"badge", `<c t="str"><f>TEXT(7,"000")</f><v>007</v></c>`, "{badge 007}"},
		{"badge", `<c t="inlineStr"><is><r><t>0A</t></r><r><t>1B</t></r></is></c>`, "{badge 0A1B}"},
		{"badge", `<c t="d"><v>2345-01-01T00:00:00</v></c>`, "into a date"},
		{"to", `<c t="d" s="2"><v>2027-01-31T00:00:00</v></c>`, "|2027-02-01 00:00"},
		{"doorGroup", `<c t="str"><f>""</f><v></v></c>`, "{qrCode Q1}"},
		{"doorGroup", `<c t="e"><f>FILTER()</f><v>#CALC!</v></c>`, "doorGroup: holds a spreadsheet's error"},
		{"doorGroup", `<c><f>Z1</f><v/></c>`, "doorGroup: holds a formula whose result was not saved"},
		{"doorGroup", `<c t="str"><f>Z1</f></c>`, "doorGroup: holds a formula whose result was not saved"},
		{"doorGroup", `<c t="s"><v>99</v></c>`, "is damaged"},
		{"Hours", `<c><f>Z1</f></c>`, "result was not saved"},
		{"Phone", `<c><f>Z1</f></c>`, "{qrCode Q1}"},
	} {
		rows := "<row>" + textXML("qr") + textXML(c.heading) + `</row><row r="9">` + textXML("Q1") + c.cell + "</row>"
		all, err := Read([]byte(withPart(firstSheet, sheetXML(rows))), brussels, until2030)
		got := fmt.Sprint(err)
		if err == nil && all[0].Number == 9 {
			got = summary(all[0])
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s under %s gives %s, want %s", c.cell, c.heading, got, c.want)
		}
	}
}

func TestMergedCells(t *testing.T) {
	book := bookOf(
		[]any{"Badge", "Door group", "Valid"},
		[]any{nil, nil, "From", "To"},
		[]any{1, "Car park"},
		[]any{2},
		[]any{},
		[]any{3, nil, "2027-01-31"},
		[]any{"Total"},
	)
	for _, merge := range [][2]string{{"A1", "A2"}, {"B1", "B2"}, {"C1", "D1"}, {"B3", "B5"}, {"C6", "D6"}, {"A7", "D7"}} {
		check(book.MergeCell("Sheet1", merge[0], merge[1]))
	}
	rows := read(t, saved(book), until2030)
	if len(rows) != 3 || rows[0].Terms.DoorGroup != carPark || rows[1].Terms.DoorGroup != carPark {
		t.Fatalf("got %+v", rows)
	}
	if !failsWith(rows[2].Err, "validTo: is merged") {
		t.Errorf("one date for both ends gives %v", rows[2].Err)
	}
}

func TestWhichSheetIsRead(t *testing.T) {
	book := bookOf([]any{"How to fill this in"}, []any{"email", "The person's address"})
	addRows(book, "Old", []any{"badge"}, []any{1})
	addRows(book, "Staff", []any{"badge"}, []any{2})
	check(book.SetSheetVisible("Old", false))
	one := saved(book)
	addRows(book, "Guests", []any{"badge"}, []any{3})
	two := saved(book)
	for _, c := range []struct{ file, sheet, want string }{
		{one, "", "{badge 2}"},
		{one, "Old", "{badge 1}"},
		{two, "", `several sheets with a header: ["Staff" "Guests"]`},
		{two, " guests", "{badge 3}"},
		{two, "Visitors", `sheet: is not in the workbook, whose sheets are ["Sheet1" "Old" "Staff" "Guests"]`},
		{saved(excelize.NewFile()), "", "has no header"},
	} {
		rows, err := Read([]byte(c.file), brussels, Options{Sheet: c.sheet, ValidTo: until2030.ValidTo})
		got := fmt.Sprint(err)
		if err == nil {
			got = summary(rows[0])
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("the sheet %q gives %s, want %s", c.sheet, got, c.want)
		}
	}
}

func TestWorkbooksThatAreRefused(t *testing.T) {
	header := "<row>" + textXML("badge") + "</row>"
	sound := saved(bookOf([]any{"badge"}, []any{1}))
	var sparse, long strings.Builder
	for row := 2; row <= maxSheetRows+1; row++ {
		fmt.Fprintf(&long, `<row r="%d"><c><v>1</v></c></row>`, row)
		fmt.Fprintf(&sparse, `<row><c r="ALL%d"><v>1</v></c></row>`, row)
	}
	var huge bytes.Buffer
	w := zip.NewWriter(&huge)
	must(w.CreateRaw(&zip.FileHeader{Name: firstSheet, Method: zip.Deflate, UncompressedSize64: 1 << 40}))
	check(w.Close())

	for _, c := range []struct{ file, want string }{
		{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is an .xls workbook"},
		{string(must(excelize.Encrypt([]byte(sound), &excelize.Options{Password: "secret"}))), "is an encrypted workbook"},
		{withPart("content.xml", ""), ".ods"},
		{withPart("xl/workbook.bin", ""), ".xlsb"},
		{"<html><table><tr><td>badge</td></tr></table></html>", "is a web page"},
		{sound[:len(sound)/2], "is damaged"},
		{withPart(firstSheet, "<worksheet><sheetData>"+header+"<row><c><v>1</v></c></row>"), "is damaged"},
		{withPart(firstSheet, sheetXML(header+`<row r="9999999999"/>`)), "is damaged"},
		{withPart(firstSheet, sheetXML(header+`<row r="1"/>`)), "is damaged"},
		{withPart(firstSheet, sheetXML(header+`<row><c r="XFD2"><v>1</v></c></row>`)), "more columns"},
		{withPart(firstSheet, sheetXML(header+long.String())), "more rows"},
		{withPart(firstSheet, sheetXML(header+sparse.String())), "more cells"},
		{withPart(firstSheet, sheetXML(header+strings.Repeat("<row/>", 1<<20))), "times its size"},
		{withPart("xl/sharedStrings.xml", "<sst><si><t>"+strings.Repeat("a", 1<<19)+"</t></si></sst>"), "more text"},
		{withPart(firstSheet, sheetXML(header+"<row><c><v>1</v></c><c><v>2</v></c></row>")), `["column 2"]`},
		{huge.String(), "limit of 128 MiB"},
	} {
		_, err := Read([]byte(c.file), brussels, until2030)
		if !access.IsFault(err, access.FaultInvalid) || !failsWith(err, c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// FuzzWorkbook changes the XML of a part, since changed bytes of an archive only fail its checksum.
func FuzzWorkbook(f *testing.F) {
	parts := []string{firstSheet, "xl/styles.xml", "xl/sharedStrings.xml", "xl/workbook.xml", workbookLinks, "[Content_Types].xml"}
	f.Add(uint8(0), `<worksheet><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c>`+textXML("to")+`</row><row><c s="1"><v>7</v></c>`+
		`<c s="2"><f>A1</f><v>46418.5</v></c></row></sheetData><mergeCell ref="B2:C3"/></worksheet>`)
	f.Add(uint8(1), `<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><numFmts>`+
		`<numFmt numFmtId="164" formatCode="[Red]00\-0;0"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`)
	f.Add(uint8(2), `<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><r><t>pin</t></r></si></sst>`)
	f.Add(uint8(3), `<workbook xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheets><sheet name="a"/></sheets></workbook>`)
	f.Add(uint8(4), `<Relationships><Relationship Id="rId1" Target="/xl/worksheets/sheet1.xml"/></Relationships>`)
	f.Add(uint8(5), `<Types/>`)
	f.Fuzz(func(t *testing.T, part uint8, content string) {
		checkStorable(t, []byte(withPart(parts[int(part)%len(parts)], content)))
	})
}

// BenchmarkRead reads the largest file that is allowed, in both formats.
func BenchmarkRead(b *testing.B) {
	book := excelize.NewFile()
	date := must(book.NewStyle(&excelize.Style{NumFmt: 14}))
	padded := must(book.NewStyle(&excelize.Style{CustomNumFmt: new("000000")}))
	stream := must(book.NewStreamWriter("Sheet1"))
	check(stream.SetRow("A1", []any{"Staff id", "Name", "Email", "Badge", "PIN", "From", "To"}))
	text := bytes.NewBufferString("Staff id,Name,Email,Badge,PIN,From,To\n")
	for i := 1; i <= MaxRows; i++ {
		id, name, address := fmt.Sprint("E", i), fmt.Sprint("Person ", i), fmt.Sprintf("p%d@x.example", i)
		check(stream.SetRow(fmt.Sprint("A", i+1), []any{
			id, name, address, 4000000 + i, excelize.Cell{StyleID: padded, Value: i},
			excelize.Cell{StyleID: date, Value: 46388}, excelize.Cell{StyleID: date, Value: 46418},
		}))
		fmt.Fprintf(text, "%s,%s,%s,%d,%06d,2027-01-01,2027-01-31\n", id, name, address, 4000000+i, i)
	}
	check(stream.Flush())
	for format, file := range map[string][]byte{"csv": text.Bytes(), "xlsx": []byte(saved(book))} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				rows := must(Read(file, brussels, Options{}))
				check(rows[MaxRows-1].Err)
			}
		})
	}
}
