package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/tungsort/tungsort/internal/testkit"
)

const sortCSV, reduceCSV = "sort --format csv ", "reduce --format csv "

func TestFieldsBetweenBlanks(t *testing.T) {
	play(t, []scenario{
		{name: "as in awk", args: "sort --blanks -k 2:num", stdin: "  a\t 10 \nb 9\nc\n", want: "b 9\n  a\t 10 \nc\n"},
		{name: "sums", args: "reduce --blanks -k 1 --sum 2", stdin: "a  1\n a\t2\n", want: "a 3\n"},
		{name: "empty results keep their place", args: "reduce --blanks -k 1 --sum 2 --count", stdin: "a\nb 1\n", want: "a - 1\nb 1 1\n"},
		{name: "whole rows", args: "reduce --blanks --count", stdin: "a  1\n a\t1 \n", want: "a 1 2\n"},
		{name: "header and quotes", args: reduceCSV + "--blanks -k k --sum n", stdin: " k   n\n\t\"a\t\nb\"  1\n  \n\"a\t\nb\"\t2\n", want: "k sum_n\n\"a\t\nb\" 3\n"},
		{name: "trimmed", args: sortCSV + "--trim -k b", stdin: "a , b\n1, \"z,\n\" \n2,\t y \n3,\" y\"\n", want: "a , b\n3,\" y\"\n2,\t y \n1, \"z,\n\" \n"},
		{name: "trimmed tsv keeps its tabs", args: "reduce --format tsv --trim -k b --count", stdin: "a\tb\n\t x \n1\tx\n", want: "b\tcount\nx\t2\n"},
		{name: "trimmed lines", args: "reduce --trim --count", stdin: "a \n a\n \n", want: "\t1\na\t2\n"},
		{name: "blanks and a delimiter", args: "sort --blanks -d ,", status: exitUsage, says: []string{"choose one"}},
		{name: "trimmed jsonl", args: "sort --trim --format jsonl", status: exitUsage, says: []string{"--trim"}},
	})
}

func TestLinesThatAreNotRows(t *testing.T) {
	notes := strings.Repeat("# a;b;\"c\n", 9000)
	const padded = "k,n\nb,1\n \t\n,\n\"\", \"\"\na,2\n"
	play(t, []scenario{
		{name: "comments", args: sortCSV + "--comment # -k 1", stdin: notes + "k,n\nb,1\n#,\"\n\"a\n# row\",2\n# end", want: notes + "k,n\n\"a\n# row\",2\nb,1\n"},
		{name: "a longer prefix", args: "sort --format tsv --comment ## -k #k", stdin: "##x\n#k\nb\n##y\n#a\n", want: "##x\n#k\n#a\nb\n"},
		{name: "comments among lines", args: "sort --comment //", stdin: "// x\nb\n\n//\n/a\n", want: "// x\n\n/a\nb\n"},
		{name: "comments among JSON", args: "sort --format jsonl --comment #", stdin: "# x\n2\n#\n1\n", want: "# x\n1\n2\n"},
		{name: "other comments in a later input", args: "sort --comment # a.csv b.csv", files: files{"a.csv": "#1\nk\nb\n", "b.csv": "#2\nk\na\n"}, want: "#1\nk\na\nb\n"},
		{name: "two prefixes", args: "sort --comment # --comment ;", status: exitUsage, says: []string{"one prefix"}},

		{name: "sort keeps separators", args: sortCSV + "--trim -k k", stdin: padded, want: "k,n\n,\n\"\", \"\"\na,2\nb,1\n"},
		{name: "reduce does not", args: reduceCSV + "-k k --count", stdin: padded, want: "k,count\na,1\nb,1\n"},
		{name: "nor does join", args: "join --left -k k a.csv a.csv", files: files{"a.csv": "k,n\n,\na,1\n"}, want: "k,n,n_2\na,1,1\n"},
		{name: "spaces in one column", args: reduceCSV + "-k k --count", stdin: "k\n \n\"\"\n", want: "k,count\n,1\n ,1\n"},
		{name: "empty rows above the header", args: sortCSV + "-k 1", stdin: "  \n,\nk,n\nb,1\na,2\n", want: "  \n,\nk,n\na,2\nb,1\n"},
		{name: "nothing but empty rows", args: sortCSV, stdin: ",\n,\n", want: ",\n,\n"},

		{name: "last rows of each input", args: "sort --skip-last 2 a.csv b.csv c.csv", want: "k\na\nb\n",
			files: files{"a.csv": "k\nb\n\"x\ny\"\n\nz\n\n", "b.csv": "k\nx\n", "c.csv": "k\na\ny\nz"}},
		{name: "too many last rows", args: "sort --skip-last 10001", status: exitUsage, says: []string{"10000"}},
	})
}

func TestSkippedRowsMaySpanBlocks(t *testing.T) {
	var rows []string
	for i := range 12_000 {
		rows = append(rows, fmt.Sprintf("%060d\n", i))
	}
	for _, skipped := range []int{1, 2148, 2149, 10_000} {
		if succeed(t, strings.Join(rows, ""), "sort", "--skip-last", fmt.Sprint(skipped)) != strings.Join(rows[:len(rows)-skipped], "") {
			t.Errorf("--skip-last %d leaves the wrong rows", skipped)
		}
	}
}

func TestSeparatorIsGuessed(t *testing.T) {
	const second = "reduce --format csv --no-header -k 2"
	play(t, []scenario{
		{name: "rows agree", args: second, stdin: "1,x,A|B|C|D\n2,y,A\n", want: "x\ny\n"},
		{name: "the comma wins a tie", args: second + " --strict=false", stdin: "1,x,A|B|C|D\n2,y,A|B|C|D\n", want: "x\ny\n", says: []string{"'|'"}},
		{name: "but not one before a space", args: second, stdin: "2|Doe, Al|5\n1|Roe, Bo|6\n", want: "Doe, Al\nRoe, Bo\n"},
		{name: "nor a decimal one", args: second, stdin: "a;x;1,5\nb;y;2,5\n", want: "x\ny\n"},
		{name: "header has the name", args: reduceCSV + "-k b", stdin: "a,x,y;b\n1,2,3;4\n", want: "b\n4\n"},
		{name: "comma in a name", args: reduceCSV + "-k 1", stdin: "Name;Price, EUR\nBo;9,5\n", want: "Name\nBo\n"},
		{name: "commas in names only", args: reduceCSV + "-k 2", stdin: "a,b,c;d\nx;y\n", want: "d\ny\n"},
		{name: "one column", args: reduceCSV + "-k a,b", stdin: "a,b\nx\n", want: "a,b\nx\n"},
	})
}

func TestColumnsInAnotherOrder(t *testing.T) {
	both := files{"a.csv": "k,n,x\na,1,p\n", "b.csv": "X,k,N\n\"q\n\",a,2\n#\np,a,1\r\nr,b\n"}
	play(t, []scenario{
		{name: "by name", args: "reduce --comment # -k k --sum n --ragged a.csv b.csv", files: both, want: "k,sum_n\na,4\nb,\n"},
		{name: "by the first one's positions", args: "reduce --comment # -k 1 --max 3:text a.csv b.csv", files: both, want: "k,max_x\na,\"q\n\"\nb,r\n"},
		{name: "whole rows", args: "reduce --comment # --count a.csv b.csv", files: both, want: "k,n,x,count\na,1,p,2\na,2,\"q\n\",1\nb,,r,1\n"},
		{name: "a field that is no comment", args: "reduce --comment # -k k a.csv b.csv", files: files{"a.csv": "k,n\n", "b.csv": "n,k\n1,#a\n"}, want: "k\n#a\n"},
		{name: "lines keep their numbers", args: "reduce -k k --sum n a.csv b.csv", files: files{"a.csv": "k,n\n", "b.csv": "n,k\n1,\"a\nb\"\n\nx,c\n"},
			status: exitFailure, says: []string{"b.csv, line 5"}},
		{name: "sort refuses", args: "sort a.csv b.csv", files: both, status: exitFailure, says: []string{"only the order"}},
		{name: "a name used twice", args: "reduce a.csv b.csv", files: files{"a.csv": "a,a,b\n", "b.csv": "a,b,a\n"}, status: exitFailure, says: []string{"inputs differ"}},
	})
}

func TestEncodingsAndMarks(t *testing.T) {
	wide, err := utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewEncoder().String("ö\na\n")
	testkit.Must(t, err)
	const latin = "Gr\xf6\xdfe\n\x80\nb\n"
	play(t, []scenario{
		{name: "Windows", args: sortCSV + "--encoding windows-1252 -k Größe", stdin: latin, want: "Größe\nb\n€\n"},
		{name: "not named", args: sortCSV + "-k Größe", stdin: latin, status: exitFailure, says: []string{"--encoding"}},
		{name: "DOS", args: "sort --encoding cp437", stdin: "\x94\n", want: "ö\n"},
		{name: "a second byte that is a bar", args: "reduce --encoding Shift_JIS -d | -k 1", stdin: "\x83\x7c|x\n", want: "ポ\n"},
		{name: "UTF-8 keeps invalid bytes", args: "sort --encoding utf8", stdin: "\xff\n", want: "\xff\n"},
		{name: "a mark outranks the name", args: "sort --encoding latin1", stdin: "\ufeffö\n", want: "ö\n"},
		{name: "UTF-32", args: "sort --encoding UTF-32", stdin: wide, want: "a\nö\n"},
		{name: "UTF-32, not named", args: "sort", stdin: wide, status: exitFailure, says: []string{"--encoding utf-32"}},
		{name: "unknown", args: "sort --encoding klingon", status: exitUsage, says: []string{"windows-1252"}},

		{name: "mark kept", args: sortCSV + "--keep-bom", stdin: "\ufeffk\nb\na\n", want: "\ufeffk\na\nb\n"},
		{name: "mark of UTF-16", args: "reduce --keep-bom", stdin: "\xff\xfea\x00", want: "\ufeffa\n"},
		{name: "no mark to keep", args: "sort --keep-bom", stdin: "a\n", want: "a\n"},
	})
}

func TestShuffleKeepsTheMark(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, "\ufeffa\n", "shuffle", "--keep-bom", "-p", "2", "-o", "out")
	if got := succeed(t, "", "cat", "out"); got != "\ufeffa\n" {
		t.Errorf("got %q", got)
	}
}

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	const sum, sort = "reduce --total --sum 1 ", "sort -k 1:num "
	refused := func(args, cell string, says ...string) scenario {
		return scenario{name: args + cell, args: args, stdin: cell + "\n", status: exitFailure, says: says}
	}
	play(t, []scenario{
		{name: "groups", args: sum, stdin: "12,500.00\n-1,234,567\n1 000\n2\u202f000\n1'000.5\n12,34,567\n", want: "16500.50\n"},
		{name: "points", args: sum + "--decimal-comma", stdin: "12.500,00\n1.000.000\n1,500\n", want: "1012501,500\n"},
		{name: "thousands", args: sum + "--thousands", stdin: "12,500\n1.5\n", want: "12501.5\n"},
		{name: "points for thousands", args: sum + "--thousands --decimal-comma", stdin: "12.500\n", want: "12500\n"},
		refused(sort, "12,500", "--thousands", "--decimal-comma"),
		refused(sort, "1.234.567", "pass --decimal-comma"),
		refused(sort+"--thousands", "0,500", "pass --decimal-comma"),
		refused(sort+"--thousands", "1,50", "pass --decimal-comma"),
		refused(sort+"--thousands", "1,234,56", "not a number"),
		refused(sort+"--thousands", "1234,567.0", "not a number"),
		refused(sort+"--thousands", "1,234 567", "not a number"),

		{name: "infinities", args: sort, stdin: "\ninf\n9e999\n-Infinity\n-9e999\n+INF\n", want: "-Infinity\n-9e999\n9e999\ninf\n+INF\n\n"},
		{name: "sums of infinities", args: "reduce -d , -k 1 --sum 2", stdin: "a,inf\na,1\na,inf\nb,-inf\nc,inf\nc,-inf\nc,1\n", want: "a,Infinity\nb,-Infinity\nc,NaN\n"},
		{name: "an infinity that is missing", args: sum + "--missing inf", stdin: "inf\n1\n", want: "1\n"},
	})
}

func TestTextKeysOfOtherKinds(t *testing.T) {
	const jsonl = "reduce --format jsonl -k 1 --count"
	play(t, []scenario{
		{name: "fold", args: "reduce -k 1:fold --count", stdin: "fig\nÉclair\nSTRASSE\ne\u0301CLAIR\nstraße\nÉ\xff\nÉ\xfe\nEgg\n",
			want: "Egg\t1\nÉclair\t2\nÉ\xfe\t1\nÉ\xff\t1\nfig\t1\nSTRASSE\t2\n"},
		{name: "natural", args: "sort -k 1:natural", stdin: "v1.10\nv1.9b\nv\nv1.09\nva\nv-\nv1.9\nv0\n", want: "v\nv-\nv0\nv1.09\nv1.9\nv1.9b\nv1.10\nva\n"},
		{name: "both, descending", args: "sort -k 1:fold:natural:desc", stdin: "a2\nA10\nb1\n", want: "b1\nA10\na2\n"},
		{name: "greatest", args: "reduce --total --max 1:natural", stdin: "v9\nv10\n", want: "v10\n"},
		{name: "surrogates", args: jsonl, stdin: `["\uDCE9\n"]` + "\n" + `["\udce9\u000a"]` + "\n" + `["\ud83d"]` + "\n" + `["\ufffd\\udce9\ud83d\ude00"]` + "\n" + `["�\\udce9😀"]`,
			want: `{"1":"\ud83d","count":1}` + "\n" + `{"1":"\uDCE9\n","count":2}` + "\n" + `{"1":"\ufffd\\udce9\ud83d\ude00","count":2}` + "\n"},
	})
}

func TestOtherKindsOfFileAreRefused(t *testing.T) {
	play(t, []scenario{
		{name: "output", args: "sort -o b.orc", stdin: "a\n", status: exitUsage, says: []string{"b.orc", "cannot be written"}},
		{name: "input", args: "sort a.XLSX", files: files{"a.XLSX": ""}, status: exitFailure, says: []string{"xlsx"}},
		{name: "text named as a workbook", args: "sort a.xls", files: files{"a.xls": "b\na\n"}, want: "a\nb\n"},
	})
}
