package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) {
	defer testkit.Watchdog()() // not testkit.Main, since Pebble keeps goroutines for the life of the process
	m.Run()
}

func TestPebbleHasTheLastValueOfEveryKey(t *testing.T) {
	random, dir := testkit.Rand(1), t.TempDir()
	want := map[string]string{}
	var input strings.Builder
	for i := range 10_000 {
		key := fmt.Sprint("key", random.IntN(8000))
		want[key] = fmt.Sprintf("%300d", i)
		fmt.Fprintf(&input, "%s\t%s\n", key, want[key])
	}
	testkit.Must(t, run(t.Context(), strings.NewReader(input.String()), dir, 1<<20, 1<<20))
	testkit.Must(t, run(t.Context(), strings.NewReader(""), dir, 1<<20, 1<<20))

	db, err := pebble.Open(dir, &pebble.Options{ReadOnly: true})
	testkit.Must(t, err)
	defer db.Close()
	if tables := db.Metrics().Total().TablesCount; tables != 3 {
		t.Errorf("%d tables", tables)
	}
	pairs, err := db.NewIter(nil)
	testkit.Must(t, err)
	for ok := pairs.First(); ok; ok = pairs.Next() {
		if key := string(pairs.Key()); string(pairs.Value()) != want[key] {
			t.Errorf("%s has the value %q", key, strings.TrimSpace(string(pairs.Value())))
		}
		delete(want, string(pairs.Key()))
	}
	testkit.Must(t, pairs.Close())
	if len(want) > 0 {
		t.Errorf("%d keys are missing", len(want))
	}
}

func TestLongKeysAndValuesAreLoaded(t *testing.T) {
	long, dir := strings.Repeat("x", 2<<20), t.TempDir()
	testkit.Must(t, run(t.Context(), strings.NewReader("a\t"+long+"\n"+long+"\tb\nz\tc"), dir, 1<<20, 1<<20))
	db, err := pebble.Open(dir, &pebble.Options{ReadOnly: true})
	testkit.Must(t, err)
	defer db.Close()
	for key, want := range map[string]string{"a": long, long: "b", "z": "c"} {
		got, closer, err := db.Get([]byte(key))
		testkit.Must(t, err)
		if string(got) != want {
			t.Errorf("%.10s has a value of %d bytes, want %d", key, len(got), len(want))
		}
		testkit.Must(t, closer.Close())
	}
}
