package main

import (
	"bytes"
	"hash/crc32"
	"io"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestHugeLineAmongShortOnes(t *testing.T) {
	const lineSize, budget = 100_000_000, 8 << 20
	t.Chdir(t.TempDir())
	line := bytes.Repeat([]byte{'m'}, lineSize)
	around := func(before, after string) io.Reader {
		return io.MultiReader(strings.NewReader(before), bytes.NewReader(line), strings.NewReader(after))
	}
	cmd := process(t, "sort", "-m", strconv.Itoa(budget), "-T", ".")
	cmd.Stdin = around("z\nb\n", "\ny\na\n")
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())

	// The peak is read while the last megabytes keep the process alive. Its rusage would count ours too.
	got, want := crc32.NewIEEE(), crc32.NewIEEE()
	_, err = io.CopyN(got, stdout, lineSize-4<<20)
	testkit.Must(t, err)
	_, peak, _ := strings.Cut(readFile(t, "/proc/"+strconv.Itoa(cmd.Process.Pid)+"/status"), "VmHWM:")
	peakKiB, err := strconv.Atoi(strings.Fields(peak)[0])
	testkit.Must(t, err)
	_, err = io.Copy(got, stdout)
	testkit.Must(t, err)
	testkit.Must(t, cmd.Wait())

	if _, err := io.Copy(want, around("a\nb\n", "\ny\nz\n")); err != nil || got.Sum32() != want.Sum32() {
		t.Error("the output is wrong")
	}
	if limit := budget + 32<<20 + 4*lineSize; peakKiB > limit>>10 && !raceDetector() {
		t.Errorf("peak RSS is %d KiB, over %d", peakKiB, limit>>10)
	}
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
