package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// filled returns text, with each * replaced by the next size of letters.
func filled(text string, letters []byte, sizes ...int) io.Reader {
	var parts []io.Reader
	for _, size := range sizes {
		var before string
		before, text, _ = strings.Cut(text, "*")
		parts = append(parts, strings.NewReader(before), bytes.NewReader(letters[:size]))
	}
	return io.MultiReader(append(parts, strings.NewReader(text))...)
}

// checkPeak runs the command, whose output must be want and whose memory must keep to its promise.
func checkPeak(t *testing.T, args string, stdin, want io.Reader, largestRecord int) {
	t.Helper()
	const budget = 8 << 20
	wantSum, gotSum := crc32.NewIEEE(), crc32.NewIEEE()
	size, err := io.Copy(wantSum, want)
	testkit.Must(t, err)
	cmd := process(t, append(strings.Fields(args), "-m", strconv.Itoa(budget), "-T", t.TempDir())...)
	cmd.Stdin = stdin
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())

	// The peak is read while the last megabytes keep the process alive. Its rusage would count ours too.
	_, err = io.CopyN(gotSum, stdout, size-4<<20)
	testkit.Must(t, err)
	_, peak, _ := strings.Cut(readFile(t, "/proc/"+strconv.Itoa(cmd.Process.Pid)+"/status"), "VmHWM:")
	peakKiB, err := strconv.Atoi(strings.Fields(peak)[0])
	testkit.Must(t, err)
	_, err = io.Copy(gotSum, stdout)
	testkit.Must(t, err)
	testkit.Must(t, cmd.Wait())

	if gotSum.Sum32() != wantSum.Sum32() {
		t.Errorf("%s: the output is wrong", args)
	}
	t.Logf("%s: peak RSS is %d KiB", args, peakKiB)
	if limit := budget + 32<<20 + 4*largestRecord; peakKiB > limit>>10 && !testkit.Race {
		t.Errorf("that is over %d KiB", limit>>10)
	}
}

func TestHugeLinesAmongShortOnes(t *testing.T) {
	unit := testkit.Size(1_000_000, 100_000)
	huge, a, b, c := 100*unit, 18*unit, 19*unit, 20*unit
	letters := bytes.Repeat([]byte{'m'}, huge)
	checkPeak(t, "sort", filled("z\nb\n*\ny\na\n", letters, huge), filled("a\nb\n*\ny\nz\n", letters, huge), huge)
	nine := strings.Repeat("*\n", 9)
	checkPeak(t, "sort", filled(nine+"a\n", letters, a, b, c, a, b, c, a, b, c), filled("a\n"+nine, letters, a, a, a, b, b, b, c, c, c), c)
}

func TestAThousandColumnsOfParquet(t *testing.T) {
	var header, rest strings.Builder
	for i := range 1000 {
		fmt.Fprint(&header, ",c", i)
		fmt.Fprint(&rest, ",", i)
	}
	rows := make([]string, testkit.Size(10_000, 1500))
	for i := range rows {
		rows[i] = fmt.Sprintf("%05d%s\n", i, &rest)
	}
	want := "k" + header.String() + "\n" + strings.Join(rows, "")
	slices.Reverse(rows)
	file := filepath.Join(t.TempDir(), "wide.parquet")
	succeed(t, "k"+header.String()+"\n"+strings.Join(rows, ""), "convert", "--header", "--row-group-size", "64M", "-o", file)
	checkPeak(t, "sort -k k --to csv --workers 4 "+file, nil, strings.NewReader(want), 0)
}

func TestHugeRowsUnderKeysOnManyWorkers(t *testing.T) {
	size := testkit.Size(20_000_000, 2_000_000)
	letters, sizes := bytes.Repeat([]byte{'m'}, size), slices.Repeat([]int{size}, 8)
	var rows []string
	for key := range sizes {
		rows = append(rows, strconv.Itoa(key)+",*\n")
	}
	want := filled(strings.Join(rows, ""), letters, sizes...)
	slices.Reverse(rows)
	checkPeak(t, "sort -d , -k 1 --workers 8", filled(strings.Join(rows, ""), letters, sizes...), want, size)
}
