// Package testkit holds what the tests of several packages share.
package testkit

import (
	"context"
	"flag"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"
	_ "pgregory.net/rapid" // defines the flags that Main sets

	"github.com/tungsort/tungsort/internal/sys"
)

// Main runs a package's tests under the Watchdog, and fails them if they leave a goroutine behind.
// Property tests follow Seed, and try fewer cases in a Thin run. Rapid's own flags override both.
func Main(m *testing.M) {
	flag.Parse()
	setDefault("rapid.seed", strconv.FormatUint(Seed(), 10))
	if Thin() && !testing.Short() { // under -short, rapid tries a fifth of its cases by itself
		setDefault("rapid.checks", "20")
	}
	// The fuzzing coordinator listens for signals until it exits.
	goleak.VerifyTestMain(watched{m}, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

// setDefault sets a flag, unless the command line has.
func setDefault(name, value string) {
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	if given {
		return
	}
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

// watched stops the watchdog before goleak looks for goroutines.
type watched struct{ *testing.M }

func (m watched) Run() int {
	defer Watchdog()()
	return m.M.Run()
}

// Descriptors counts the process's open files, on Linux. Elsewhere it is 0.
func Descriptors() int {
	if runtime.GOOS != "linux" { // under Wine, the directory below is another process's
		return 0
	}
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}

// TB is the part of testing.TB that *rapid.T has too.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// LeaksUnder returns a context, and a check that every mapping and file that was opened under it has
// been closed. Unlike Leaks, it works beside other tests.
func LeaksUnder(ctx context.Context, t TB) (_ context.Context, check func()) {
	held := new(sys.Held)
	return sys.WithHeld(ctx, held), func() {
		t.Helper()
		if mappings, files := held.Mappings.Load(), held.Files.Load(); mappings != 0 || files != 0 {
			t.Fatalf("leaked %d mappings and %d files", mappings, files)
		}
	}
}

// Under returns t with another context, for helpers that use their test's.
func Under(ctx context.Context, t testing.TB) testing.TB { return underContext{t, ctx} }

type underContext struct {
	testing.TB
	ctx context.Context
}

func (t underContext) Context() context.Context { return t.ctx }

// Leaks returns a check that the process has no more mappings and descriptors open than now. A test
// that calls it cannot be parallel.
func Leaks(t TB) (check func()) {
	if t, ok := t.(testing.TB); ok {
		t.Setenv("TUNGSORT_TEST_ALONE", "1") // only because Setenv panics in a parallel test
	}
	time.AfterFunc(time.Hour, func() {}).Stop() // the first timer starts the runtime's poller, which keeps descriptors
	mappings, descriptors := sys.Mappings(), Descriptors()
	return func() {
		t.Helper()
		if m, d := sys.Mappings()-mappings, Descriptors()-descriptors; m > 0 || d > 0 {
			t.Fatalf("leaked %d mappings and %d descriptors", m, d)
		}
	}
}

// Must stops a test at an error.
func Must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Names lists a directory.
func Names(t TB, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Allocated returns how many bytes of heap the process allocates while f runs.
func Allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
