package rows

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

// repeating reads as its text, over and over.
type repeating struct {
	text string
	read int
}

func (r *repeating) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.read%len(r.text):])
	r.read += n
	return n, nil
}

func TestEndlessStartIsRefusedAtItsLimit(t *testing.T) {
	for _, c := range testkit.Sample([]struct {
		format     Format
		text, says string
		within     int
	}{
		{CSV, strings.Repeat("\r\n", 512), "line 100001: the input's start is over the limit of 100000 blank lines", 2 * maxBlankLines},
		{TSV, strings.Repeat("x", 1024), "line 1: the header is over the limit of 32 MiB", maxTop},
		{JSONL, strings.Repeat(" ", 1023) + "\n", "limit of 32 MiB", maxTop},
	}, 3) {
		src := &repeating{text: c.text}
		_, err := open(Options{Format: c.format}, textOf(src))
		if !says(err, c.says) || !errors.Is(err, diag.ErrInput) || src.read > c.within+2*sniffSize {
			t.Errorf("%s, after %d bytes: %v", c.format, src.read, err)
		}
	}
}

func TestOnlyAHeaderHasAHeadersLimits(t *testing.T) {
	wide := strings.Repeat(",", maxColumns) + "x\n"
	if got := read(Options{Format: CSV, Delimiter: ','}, wide); !errors.Is(got.err, errColumns) {
		t.Errorf("as a header: %v", got.err)
	}
	wide = strings.Repeat("x", testkit.Size(maxTop, 0)) + wide
	r, err := openStrings(Options{Format: CSV, Delimiter: ',', NoHeader: true}, wide)
	testkit.Must(t, err)
	r.Close()
}

func TestRowPastTheLimitIsRefusedAtTheLimit(t *testing.T) {
	const limit = 1 << 20
	for start, want := range map[string]string{
		"a\nb\n":     "in1, line 3: the row is over the limit of 1 MiB",
		"a\nb\nc,\"": "in1, line 3: a quote opens here and does not close within a row's limit of 1 MiB",
	} {
		for skipLast := range 2 {
			rest := &repeating{text: strings.Repeat("x", 1024)}
			r, err := open(Options{Format: CSV, SkipLast: skipLast}, textOf(io.MultiReader(strings.NewReader(start), rest)))
			testkit.Must(t, err)
			r.first.maxRow = limit
			if got := inTurn(r); !says(got.err, want) || rest.read > limit+2*sniffSize {
				t.Errorf("without the last %d, after %d bytes: %v, want %s", skipLast, rest.read, got.err, want)
			}
		}
	}
}

func TestQuoteOfATSVClosesWithinOneMiB(t *testing.T) {
	for size, closes := range map[int]bool{1<<20 - 100: true, 1<<20 + 100: false} {
		field := "x\ny\n" + strings.Repeat("z", size)
		got := checkSizes(t, keyed(Options{Format: TSV}, "b"), "a\tb\n1\t\""+field+"\"\n2\tz\n", 300_000)
		if closes && (got.err != nil || got.String() != "2:"+field+" 5:z") || !closes && !says(got.err, "line 2:", "--format csv") {
			t.Errorf("after %d bytes: %d rows, %v", size, len(got.rows), got.err)
		}
	}
}

func TestDepthOfJSON(t *testing.T) {
	for depth, fits := range map[int]bool{10_000: true, 10_001: false} {
		got := read(keyed(Options{Format: JSONL}, "2"), strings.Repeat("[", depth)+strings.Repeat("]", depth-1)+",7]")
		if fits && got.String() != "1:7" || !fits && !says(got.err, "line 1:", "limit of 10000 levels") {
			t.Errorf("%d levels: %q, %v", depth, got, got.err)
		}
	}
}

func TestHeaderIsAmongTheFirstTwentyRows(t *testing.T) {
	for titles, found := range map[int]bool{19: true, 20: false} {
		if got := read(keyed(Options{Format: CSV}, "k"), strings.Repeat("title\n\n", titles)+"k,v\n"); (got.err == nil) != found {
			t.Errorf("under %d titles: %v", titles, got.err)
		}
	}
}

func TestFieldsThatArePassedTakeNoMemory(t *testing.T) {
	const passed = 1 << 20
	body := []byte(strings.Repeat(",", passed) + "far")
	var fields [][]byte
	taken := testkit.Allocated(func() { fields, _ = commas.pick(nil, body, []int{0, passed, passed + 1}) })
	if len(fields) != 2 || string(fields[1]) != "far" || taken > passed {
		t.Errorf("picked %q with %d bytes", fields, taken)
	}
}

func TestReadingAllocatesNothingPerRow(t *testing.T) {
	const runs = 10
	for _, c := range []struct {
		format      Format
		header, row string
	}{
		{CSV, "a,b,c\n", "abc,\"d\"\"e\",f\n"},
		{TSV, "a\tb\tc\n", "abc\t\"d\"\tf\n"},
		{JSONL, "", `{"a":"x\"","c":[1],"b":2}` + LF},
	} {
		r, err := openStrings(keyed(Options{Format: c.format, SplitSize: 1 << 20}, "a", "b"), c.header+strings.Repeat(c.row, 2*runs*batchRows))
		testkit.Must(t, err)
		s, err := r.Next()
		testkit.Must(t, err)
		var b Batch
		if allocations := testing.AllocsPerRun(runs, func() { testkit.Must(t, s.Read(&b)) }); allocations > 0 || len(b.Rows) != batchRows {
			t.Errorf("%s: %v allocations for %d rows", c.format, allocations, len(b.Rows))
		}
		s.Close()
	}
}

func TestManyColumnsMakeBatchesShort(t *testing.T) {
	names := make([]string, 1000)
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	r, err := openStrings(jsonlBy(names...), strings.Repeat("{}\n", 100))
	testkit.Must(t, err)
	defer r.Close()
	s, err := r.Next()
	testkit.Must(t, err)
	defer s.Close()
	var b Batch
	if err := s.Read(&b); err != nil || len(b.Rows) == 0 || cap(b.Cells[0])*len(names) > 2*batchCells {
		t.Errorf("got %d rows with room for %d, and %v", len(b.Rows), cap(b.Cells[0]), err)
	}
}
