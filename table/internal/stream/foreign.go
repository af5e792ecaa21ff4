package stream

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// foreignKinds are files that hold tables but are not text, by their extension.
var foreignKinds = map[string]string{
	".zip":     "a zip archive",
	".7z":      "a 7z archive",
	".tar":     "a tar archive",
	".parquet": "a Parquet file",
	".xlsx":    "an xlsx workbook",
	".xls":     "an xls workbook",
	".ods":     "an ods workbook",
}

// The extensions that no output may have. Readers of .bgz expect blocks that plain gzip lacks.
var (
	otherCompressions = strings.Fields(`.bgz .bgzf .br .brotli .bz .bz3 .deflate .lz .lzip .lzma .lzo .lzop .s2 .snappy .sz .z .zlib .zz`)
	binaryFormats     = strings.Fields(`
		.7z .cab .cpio .rar .tar .taz .tb2 .tbz .tbz2 .tgz .tlz .txz .tzst .zip .zipx
		.arrow .avro .duckdb .feather .ods .orc .parquet .sqlite .sqlite3 .xlsb .xlsm .xlsx`)
)

// CheckName refuses the name of an input that would not be rows of text. Many programs export text
// as .xls, so that name is no proof.
func CheckName(name string) error {
	if ext := extension(Uncompressed(name)); slices.Contains([]string{".zip", ".parquet", ".xlsx"}, ext) {
		return errForeign(name, "named as "+foreignKinds[ext])
	}
	return nil
}

// checkName refuses a name that promises what the output would not be.
func (o OutputOptions) checkName(name string) error {
	if o.KnownFormat || !slices.Contains(otherCompressions, extension(name)) && !slices.Contains(binaryFormats, extension(Uncompressed(name))) {
		return nil
	}
	var usual []string
	for _, c := range compressions {
		usual = append(usual, c.extensions[0])
	}
	return diag.Jobf("%s is named as a kind of file that cannot be written: an output is Parquet, or text that is plain or compressed as one of %s",
		name, strings.Join(usual, ", "))
}

// checkContent refuses an input whose decompressed start is not text.
func checkContent(name string, head []byte, anyContent bool) error {
	if what := binaryKind(head); what != "" && !anyContent {
		return diag.Inputf("%s is %s, but only text is read: convert it, or pass --format lines to read its bytes as they are", name, what)
	}
	if bytes.IndexByte(head, 0) < 0 { // Each kind below has a NUL, unlike text that starts with the same letters.
		return nil
	}
	if bytes.HasPrefix(head, []byte("PARE")) { // Its footer is encrypted too.
		return errForeign(name, foreignKinds[".parquet"])
	}
	if inner := compressionOf(head); inner != nil {
		return diag.Inputf("%s is compressed twice, the first time with %s: decompress it once", name, inner.name)
	}
	for kind := mimetype.Detect(head); kind != nil; kind = kind.Parent() {
		if what, foreign := foreignKinds[kind.Extension()]; foreign {
			return errForeign(name, what)
		}
	}
	return nil
}

func errForeign(name, what string) error {
	if strings.HasSuffix(what, foreignKinds[".parquet"]) {
		return diag.Inputf("%s is %s, but was to be read as text: pass --format parquet", name, what)
	}
	return diag.Inputf("%s is %s, but only text is read: use lines, csv, tsv or jsonl, plain or compressed", name, what)
}

// binaryKind names the kind of file that starts with head, among those that AnyContent admits, or returns "".
func binaryKind(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("SQLite format 3\x00")):
		return "an SQLite database"
	case bytes.HasPrefix(head, []byte("Obj\x01")) && bytes.Contains(head, []byte("avro.")): // Hive's text has \x01 too.
		return "an Avro file"
	case isORC(head):
		return "an ORC file"
	case isLZMA(head):
		return "an .lzma file"
	}
	return ""
}

// isORC goes by what follows the three letters, since the rest of ORC's signature is at the end of the file.
func isORC(head []byte) bool {
	rest, ok := bytes.CutPrefix(head, []byte("ORC"))
	if !ok || len(rest) < 3 || bytes.IndexByte(rest, 0) < 0 {
		return false
	}
	compressed := rest[2] < 8 // the high byte of a chunk's length
	rowIndex := rest[0] == 0x0a && (rest[2] == 0x0a || rest[2] == 0x12)
	footer := rest[0] == 0x08 // of a file with no rows
	return compressed || rowIndex || footer
}

// isLZMA looks for a plausible header, since the format has no signature: the coder's properties, a round
// dictionary size, a text size that is unknown or under 1 TiB, and the zero that starts the data.
func isLZMA(head []byte) bool {
	if len(head) < 14 {
		return false
	}
	dictionary, size := binary.LittleEndian.Uint32(head[1:]), binary.LittleEndian.Uint64(head[5:])
	return head[0] < 9*5*5 && dictionary > 0 && dictionary%2048 == 0 && (size == math.MaxUint64 || size < 1<<40) && head[13] == 0
}
