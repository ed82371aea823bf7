package sheet

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"

	"wardn/access"
)

// Limits on what a workbook unpacks to. 100,000 rows of ten columns take about 60 MiB.
const (
	maxParts        = 10_000
	maxUnpackedSize = 128 << 20
	// maxSettingsSize bounds each part that holds no cells, such as the styles.
	maxSettingsSize = 8 << 20
	// maxPacking is how many times a part over 1 MiB may have shrunk. Sheets shrink 10 to 40 times.
	maxPacking = 200
	// maxStringElements bounds the XML elements of the texts that cells share, which excelize holds in memory.
	maxStringElements = 4_000_000
	// maxStringSize leaves room for the 32,767 characters that a cell can hold.
	maxStringSize = 256 << 10
)

const saveAgain = "open it in a spreadsheet, and save it as .xlsx or CSV"

var errDamaged = access.Invalid("body", "is damaged, or is not an .xlsx workbook; %s", saveAgain)

// refuseCompoundFile names a file in the container that Excel uses for .xls, and for any encrypted workbook.
func refuseCompoundFile(file []byte) error {
	streamName := strings.Join(strings.Split("EncryptedPackage", ""), "\x00") // Names are in UTF-16.
	if bytes.Contains(file, []byte(streamName)) {
		return access.Invalid("body", "is an encrypted workbook; save a copy without a password")
	}
	return access.Invalid("body", "is an .xls workbook, of the old format; %s", saveAgain)
}

// unpack opens a workbook in memory, once the sizes that it declares are known
// to be within the limits. archive/zip holds each part to its declared size.
func unpack(file []byte) (*excelize.File, error) {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, errDamaged
	}
	parts, err := neededParts(archive)
	if err != nil {
		return nil, err
	}
	// excelize unpacks every part, and parses some that are of no use here, so it gets a copy without them.
	var slim bytes.Buffer
	w := zip.NewWriter(&slim)
	for _, part := range parts {
		if err := w.Copy(part); err != nil {
			return nil, errDamaged
		}
	}
	if err := w.Close(); err != nil {
		return nil, errDamaged
	}
	// With both limits equal, excelize writes no temporary file.
	book, err := excelize.OpenReader(&slim, excelize.Options{UnzipSizeLimit: maxUnpackedSize, UnzipXMLSizeLimit: maxUnpackedSize})
	if err != nil {
		return nil, errDamaged
	}
	return book, nil
}

// neededParts returns the parts with the sheets, their texts and their formats.
func neededParts(archive *zip.Reader) ([]*zip.File, error) {
	if len(archive.File) > maxParts {
		return nil, access.Invalid("body", "has more parts than the limit of %d", maxParts)
	}
	var parts []*zip.File
	var unpacked, packed uint64
	for _, part := range archive.File {
		name := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
		limit := uint64(maxSettingsSize)
		switch name {
		case "content.xml":
			return nil, access.Invalid("body", "is an OpenDocument file, such as .ods; %s", saveAgain)
		case "xl/workbook.bin":
			return nil, access.Invalid("body", "is an .xlsb workbook; %s", saveAgain)
		case "[content_types].xml", "_rels/.rels", "xl/workbook.xml", workbookLinks, "xl/styles.xml":
		default:
			if name != "xl/sharedstrings.xml" && path.Dir(name) != "xl/worksheets" {
				continue
			}
			limit = maxUnpackedSize
		}
		size := part.UncompressedSize64
		unpacked += size
		packed += part.CompressedSize64
		if size > limit || unpacked > maxUnpackedSize || packed > maxUnpackedSize {
			return nil, access.Invalid("body",
				"unpacks to more than the limit of %d MiB, or of %d MiB for its styles; save the sheet as CSV",
				maxUnpackedSize>>20, maxSettingsSize>>20)
		}
		if size > 1<<20 && size/maxPacking > part.CompressedSize64 {
			return nil, access.Invalid("body",
				"unpacks to more than the limit of %d times its size; save the sheet as CSV", maxPacking)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func partOf(book *excelize.File, name string) []byte {
	stored, _ := book.Pkg.Load(name)
	content, _ := stored.([]byte)
	return content
}

// countSharedStrings returns how many texts the cells can refer to, and checks their limits before excelize loads them.
func countSharedStrings(book *excelize.File) (int, error) {
	decoder := xml.NewDecoder(bytes.NewReader(partOf(book, "xl/sharedStrings.xml")))
	count, elements := 0, 0
	var start int64
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return count, nil
		}
		if err != nil {
			return 0, errDamaged
		}
		if element, ok := token.(xml.StartElement); ok {
			elements++
			if element.Name.Local == "si" {
				count++
				start = decoder.InputOffset()
			}
		}
		if elements > maxStringElements || decoder.InputOffset()-start > maxStringSize {
			return 0, access.Invalid("body", "has more text than the limit for a workbook; save the sheet as CSV")
		}
	}
}

const workbookLinks = "xl/_rels/workbook.xml.rels"

// linkedParts returns the names of the parts that the workbook refers to, by the id of each link.
func linkedParts(book *excelize.File) (map[string]string, error) {
	var links struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := xml.Unmarshal(partOf(book, workbookLinks), &links); err != nil {
		return nil, errDamaged
	}
	names := map[string]string{}
	for _, link := range links.All {
		name, isAbsolute := strings.CutPrefix(strings.ReplaceAll(link.Target, `\`, "/"), "/")
		if !isAbsolute {
			name = path.Join("xl", name)
		}
		names[link.ID] = name
	}
	return names, nil
}
