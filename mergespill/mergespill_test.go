package mergespill_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type row struct {
	partition  int
	key, value string
}

func open(t *testing.T, prefix string, err error) *partfile.File {
	t.Helper()
	testkit.Must(t, err)
	f, err := partfile.Open(prefix)
	testkit.Must(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func output(t *testing.T, opts unsafesort.KeyOptions, rows ...row) *partfile.File {
	return open(t, commit(t, opts, rows...), nil)
}

func commit(t *testing.T, opts unsafesort.KeyOptions, rows ...row) (prefix string) {
	s, err := unsafesort.NewKeySorter(t.Context(), opts)
	testkit.Must(t, err)
	defer s.Close()
	for _, r := range rows {
		testkit.Must(t, s.Add(r.partition, []byte(r.key), []byte(r.value)))
	}
	prefix = filepath.Join(t.TempDir(), "in")
	_, err = s.Commit(t.Context(), prefix)
	testkit.Must(t, err)
	return prefix
}

func collect(records iter.Seq2[partfile.Record, error]) (rows []row, err error) {
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{r.Partition, string(r.Key), string(r.Value)})
	}
	return rows, nil
}

func join(dst, _, older, newer []byte) ([]byte, error) {
	return append(append(dst, older...), newer...), nil
}

func model(rows []row, opts mergespill.Options) (want []row) {
	order := func(a, b row) int {
		if !opts.ByKey && opts.Combine == nil {
			return cmp.Compare(a.partition, b.partition)
		}
		return cmp.Or(cmp.Compare(a.partition, b.partition), strings.Compare(a.key, b.key))
	}
	for _, r := range slices.SortedStableFunc(slices.Values(rows), order) {
		if last := len(want) - 1; opts.Combine != nil && last >= 0 && order(want[last], r) == 0 {
			want[last].value += r.value
		} else {
			want = append(want, r)
		}
	}
	return want
}

func TestMergesOutputsOfEveryFormat(t *testing.T) {
	t.Cleanup(testkit.Leaks(t))
	const partitions = 6
	random := testkit.Rand(1)
	var files []*partfile.File
	var all []row
	for i := range 150 { // more than the smallest budget has buffers for
		rows := make([]row, random.IntN(3)*100)
		for j := range rows {
			rows[j] = row{random.IntN(partitions - 1), fmt.Sprint(random.IntN(500)), fmt.Sprint(i, ".", j, " ")}
		}
		opts := unsafesort.Options{Partitions: partitions, Codec: partfile.Codec(1 + i%4), Checksum: partfile.Checksum(i % 3)}
		files = append(files, output(t, unsafesort.KeyOptions{Options: opts}, rows...))
		all = append(all, model(rows, mergespill.Options{ByKey: true})...)
	}
	pool, err := pagealloc.NewPool(8 << 20)
	testkit.Must(t, err)
	defer pool.Close()
	for name, opts := range map[string]mergespill.Options{
		"concatenate":           {},
		"concatenate in passes": {Pool: pool, Codec: partfile.None},
		"by key":                {ByKey: true, Codec: partfile.Zstd},
		"compare in passes":     {ByKey: true, Compare: bytes.Compare, Memory: 2 << 20},
		"combine in passes":     {Combine: join, Pool: pool, Workers: 1},
	} {
		t.Run(name, func(t *testing.T) {
			opts.TempDir = t.TempDir()
			want, spilled := model(all, opts), false
			ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
				if call.Path == opts.TempDir && (call.Op == sys.OpUnnamed || call.Op == sys.OpCreate) {
					spilled = true
				}
				return nil
			})
			prefix := filepath.Join(t.TempDir(), "out")
			_, err := mergespill.Commit(ctx, prefix, files, opts)
			got, err := collect(open(t, prefix, err).Records(t.Context(), 0, partitions))
			if err != nil || !slices.Equal(got, want) || spilled != strings.HasSuffix(name, "passes") {
				t.Errorf("Commit: %d records, want %d; spilled: %t; %v", len(got), len(want), spilled, err)
			}
			want = slices.DeleteFunc(want, func(r row) bool { return r.partition < 2 || r.partition >= 4 })
			if got, err := collect(mergespill.Records(t.Context(), files, 2, 4, opts)); err != nil || !slices.Equal(got, want) {
				t.Errorf("Records: %d records, want %d; %v", len(got), len(want), err)
			}
			if used := pool.Stats().Used; used != 0 {
				t.Errorf("%d bytes were not returned", used)
			}
		})
	}
}

func TestOutputsThatDoNotFit(t *testing.T) {
	sorted := output(t, unsafesort.KeyOptions{}, row{key: "a"}, row{key: "c"})
	s, err := unsafesort.New(t.Context(), unsafesort.Options{})
	testkit.Must(t, err)
	defer s.Close()
	prefix := filepath.Join(t.TempDir(), "keyless")
	_, err = s.Commit(t.Context(), prefix)
	keyless := open(t, prefix, err)
	for want, files := range map[string][]*partfile.File{
		"has 2 partitions":  {sorted, output(t, unsafesort.KeyOptions{Options: unsafesort.Options{Partitions: 2}})},
		"only one has keys": {sorted, keyless},
		"no keys":           {keyless},
		"out of order":      {sorted, output(t, unsafesort.KeyOptions{ArrivalOrder: true}, row{key: "bb"}, row{key: "b"})},
	} {
		for _, opts := range []mergespill.Options{{ByKey: true}, {Compare: bytes.Compare}} {
			dir := t.TempDir()
			_, committing := mergespill.Commit(t.Context(), filepath.Join(dir, "out"), files, opts)
			_, reading := collect(mergespill.Records(t.Context(), files, 0, 1, opts))
			for _, err := range []error{committing, reading} {
				if !errors.Is(err, mergespill.ErrMismatch) || !strings.Contains(err.Error(), want) || len(testkit.Names(t, dir)) > 0 {
					t.Errorf("error is %v, want %q and no file", err, want)
				}
			}
		}
	}
	if _, err := collect(mergespill.Records(t.Context(), []*partfile.File{sorted}, 0, 2, mergespill.Options{})); !errors.Is(err, partfile.ErrPartition) {
		t.Errorf("partitions out of range: %v", err)
	}
}

func TestADamagedOutputIsNotCopied(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1000, 1 << 20} { // through a buffer, and inside the kernel
		opts := unsafesort.KeyOptions{Options: unsafesort.Options{Codec: partfile.None}}
		damaged, dir := commit(t, opts, row{0, "key", strings.Repeat("v", size)}), t.TempDir()
		data, err := os.ReadFile(damaged + ".data")
		testkit.Must(t, err)
		data[size/2]++
		testkit.Must(t, os.WriteFile(damaged+".data", data, 0o600))
		files := []*partfile.File{open(t, damaged, nil)}
		_, err = mergespill.Commit(t.Context(), filepath.Join(dir, "out"), files, mergespill.Options{Codec: partfile.None})
		if corrupt, ok := errors.AsType[*partfile.CorruptError](err); !ok || corrupt.Path != damaged+".data" || len(testkit.Names(t, dir)) > 0 {
			t.Errorf("with %d bytes: error %v", size, err)
		}
	}
}

type panickingObserver struct{}

func (panickingObserver) Observe(context.Context, unsafesort.Event) { panic("the observer's") }

func TestAPanicAfterTheCommitComesWithTheIndex(t *testing.T) {
	t.Parallel()
	files, prefix := []*partfile.File{output(t, unsafesort.KeyOptions{}, row{0, "key", "value"})}, filepath.Join(t.TempDir(), "out")
	index, err := mergespill.Commit(t.Context(), prefix, files, mergespill.Options{Observer: panickingObserver{}})
	if !errors.As(err, new(*unsafesort.PanicError)) || !strings.Contains(err.Error(), "is committed") || index.Partitions() != 1 {
		t.Errorf("%d partitions; error %v", index.Partitions(), err)
	}
	testkit.Must(t, open(t, prefix, nil).Verify(t.Context()))
}
