package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) {
	serveIfChild()
	defer testkit.Watchdog()()
	m.Run()
}

// TestEveryJobRunsWithoutPeers takes the whole path at a tiny scale. It asserts no time.
func TestEveryJobRunsWithoutPeers(t *testing.T) {
	if testkit.Thin() {
		t.Skip("starts a process for every side")
	}
	t.Setenv("SPARK_HOME", t.TempDir())
	r := request{lab: lab{Dir: t.TempDir(), Scale: 0.0005}, sides: regexp.MustCompile(""), runs: 1, report: t.TempDir()}
	testkit.Must(t, r.do(t.Context()))
	page, err := os.ReadFile(filepath.Join(r.report, "README.md"))
	testkit.Must(t, err)
	want := []string{"Spark unsafe was not run. Spark is not installed"}
	for _, j := range r.catalog() {
		want = append(want, "### "+j.name+":")
	}
	for _, c := range charts {
		want = append(want, "("+c.file+")")
	}
	for _, text := range want {
		if !bytes.Contains(page, []byte(text)) {
			t.Errorf("the report lacks %q", text)
		}
	}
}

// The baseline here is this checkout again.
func TestTheBaselineRunsBesideOurs(t *testing.T) {
	if testkit.Thin() {
		t.Skip("builds the command and this program")
	}
	l := lab{Dir: t.TempDir(), Baseline: "..", Scale: 0.0005}
	r := request{lab: l, jobs: []string{"W5", "rows", "small/key", "full-pool", "base"}, sides: regexp.MustCompile("tungsort"), runs: 1, report: t.TempDir()}
	testkit.Must(t, r.do(t.Context()))
	page, err := os.ReadFile(filepath.Join(r.report, "README.md"))
	testkit.Must(t, err)
	for _, name := range []string{"tungsort, 2 workers", "tungsort sort", "tungsort"} {
		if !bytes.Contains(page, []byte("| "+baselineName(name)+" |")) {
			t.Errorf("the report lacks the baseline of %q", name)
		}
	}
	r.Baseline = t.TempDir()
	for _, name := range []string{"W5", "rows"} {
		r.jobs = []string{name}
		if r.do(t.Context()) == nil {
			t.Errorf("%s took an empty directory for a checkout", name)
		}
	}
}

// A scripted process is a function of the test.
type scripted func() (sample, error)

func (s scripted) run(context.Context) (sample, error) { return s() }
func (scripted) stop() error                           { return nil }

func TestRoundsRotatePauseAndRemoveOutputs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lab{Scratch: t.TempDir(), Pause: 4 * time.Second}
		testkit.Must(t, emptyDir(l.outputDir()))
		order, lastCheck := "", time.Now()
		check := func(context.Context) error {
			lastCheck = time.Now()
			_, err := os.Stat(l.output())
			return err
		}
		var contestants []*contestant
		for _, name := range []string{"a", "b", "c"} {
			write := func() (sample, error) {
				order += name
				if left := testkit.Names(t, l.outputDir()); len(left) > 0 || time.Since(lastCheck) != l.Pause {
					t.Errorf("run %s began after %v of the test's clock, beside %v", order, time.Since(lastCheck), left)
				}
				return sample{}, os.WriteFile(l.output(), nil, 0o666)
			}
			contestants = append(contestants, &contestant{side: side{name: name, check: check}, process: scripted(write)})
		}
		testkit.Must(t, l.runRounds(t.Context(), job{columns: timesAnd()}, contestants, 4))
		if want := "abc" + "bca" + "cab" + "abc"; order != want {
			t.Errorf("the order was %s, want %s", order, want)
		}
	})
}

func TestInputsNeverChange(t *testing.T) {
	for shape, want := range map[string]string{
		"tera": "cd52b6e58dac330a", "tiny": "82f63de4e68d0f3f", "urls": "f1bdffb9f4b9c9ed", "words": "8830e83e1d5f037b",
		"uneven": "2b02424dada99f9e", "sales": "246c36a0a421a78b", "parts": "a34789be449f47ef", "events": "3b1e0c34b44120e0",
	} {
		sum := sha256.New()
		testkit.Must(t, lab{Scale: 1}.input(shape, 1000).writeTo(sum))
		if got := fmt.Sprintf("%x", sum.Sum(nil)[:8]); got != want {
			t.Errorf("%s sums to %s, want %s", shape, got, want)
		}
	}
}

func TestChecksRefuseWrongOutputs(t *testing.T) {
	for _, c := range []struct {
		rule         func() rule
		input, right string
		wrong        []string
	}{
		{inByteOrder, "b\na\nb\n", "a\nb\nb\n", []string{"b\na\nb\n", "a\nb\n", "a\na\nb\n", "a\nb\nb", ""}},
		{countedOnce, "b\na\nb\n", "a\t1\nb\t2\n", []string{"a\t2\nb\t1\n", "a\t1\nb\t1\nb\t1\n", "b\t2\na\t1\n"}},
		{countedOnce, "b\na\nb\n", "  1 a\n  2 b\n", []string{"  1 a\n"}},
	} {
		l := lab{Scratch: t.TempDir()}
		in := input{path: filepath.Join(l.Scratch, "input")}
		testkit.Must(t, os.WriteFile(in.path, []byte(c.input), 0o666))
		testkit.Must(t, emptyDir(l.outputDir()))
		check := l.fileJob("", "", in, c.rule, side{}).sides[0].check
		for _, output := range append(c.wrong, c.right) {
			testkit.Must(t, os.WriteFile(l.output(), []byte(output), 0o666))
			if err := check(t.Context()); (err == nil) != (output == c.right) {
				t.Errorf("output %q of input %q: error %v", output, c.input, err)
			}
		}
	}
}

func TestShuffleCheckRefusesWrongPartitions(t *testing.T) {
	l := lab{Dir: t.TempDir(), Scale: 0.0001}
	l.Scratch = l.Dir
	right := l.teraWrite(0)
	wrong := right
	wrong.hot = true
	testkit.Must(t, right.input().generate())
	prefix := filepath.Join(l.Dir, "wrong")
	testkit.Must(t, emptyDir(l.tempDir()))
	write, err := wrong.writer(t.Context(), 1, prefix)
	testkit.Must(t, err)
	_, err = write()
	testkit.Must(t, err)
	testkit.Must(t, wrong.check(prefix)(t.Context()))
	if right.check(prefix)(t.Context()) == nil {
		t.Error("records in other partitions passed")
	}
}

func TestCostsAreWithinOneCheckout(t *testing.T) {
	user := func(side string, baseline bool, seconds float64) row {
		return row{Side: side, Baseline: baseline, Samples: []sample{{userTime: seconds}}}
	}
	res := result{Cost: cost{userTime, "a"}, Rows: []row{
		user("a", false, 2), user(baselineName("a"), true, 4), user("b", false, 3), user(baselineName("b"), true, 12),
	}}
	for i, want := range []string{"1.00×", "1.00×", "1.50×", "3.00×"} {
		if got := res.costOf(res.Rows[i]); got != want {
			t.Errorf("%s costs %s, want %s", res.Rows[i].Side, got, want)
		}
	}
}

func TestRatiosAreOfMedians(t *testing.T) {
	times := func(seconds ...float64) (samples []sample) {
		for _, s := range seconds {
			samples = append(samples, sample{wallTime: s})
		}
		return samples
	}
	table := result{Columns: []measure{wallTime}, Rows: []row{
		{Side: "peer", Threads: 1, Reference: true, Samples: times(60, 6, 5)},
		{Side: "ours", Threads: 2, Samples: times(2, 1, 9)},
		{Side: baselineName("ours"), Threads: 2, Baseline: true, Samples: times(3, 30, 1)},
	}}.markdown()
	if want := "| ours | 2 | 2.00 s | 1.00 s to 9.00 s | 3.00× | 1.50× |"; !strings.Contains(table, want) {
		t.Errorf("%s\nlacks %s", table, want)
	}
}

func TestRatiosAreToTheFasterSQLPeer(t *testing.T) {
	for _, seconds := range [][2]float64{{6, 8}, {8, 6}} {
		res := result{Job: "T1", Columns: []measure{wallTime}, Rows: []row{
			{Side: "DuckDB", Reference: true, SQLPeer: true, Samples: []sample{{wallTime: seconds[0]}}},
			{Side: "ClickHouse", Reference: true, SQLPeer: true, Samples: []sample{{wallTime: seconds[1]}}},
			{Side: "tungsort", Samples: []sample{{wallTime: 2}}},
		}}
		if table := res.markdown(); !strings.HasSuffix(table, "| 3.00× |\n") || strings.Count(table, "×") != 1 {
			t.Errorf("the only ratio should be 3.00×:\n%s", table)
		}
		if bars := charts[0].layOut([]result{res}).Bars; len(bars) != 3 || bars[2].Ratio != "3.00×" {
			t.Errorf("the bars are %v", bars)
		}
	}
}

func TestASideOutOfMemoryGetsMoreOnce(t *testing.T) {
	l := lab{Scratch: t.TempDir()}
	shell := func(script string) func(context.Context) ([]string, error) {
		return func(context.Context) ([]string, error) { return []string{"sh", "-c", script}, nil }
	}
	const outOfMemory = "echo Out of Memory Error >&2; exit 1"
	for _, c := range []struct {
		first, second string
		ends          bool
	}{{outOfMemory, "true", true}, {outOfMemory, outOfMemory, false}, {"exit 1", "true", false}} {
		j := job{columns: timesAnd(), sides: []side{{command: shell(c.first), withMoreMemory: shell(c.second)}}}
		res, err := l.measure(t.Context(), j, 2)
		if (err == nil) != c.ends || c.ends && (len(res.Notes) != 1 || len(res.Rows[0].Samples) != 2) {
			t.Errorf("%q and then %q: result %v, error %v", c.first, c.second, res, err)
		}
	}
}
