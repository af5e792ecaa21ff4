package tungsort

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func openError[K, V any](t *testing.T, prefix string, keys Serializer[K], values Serializer[V], opts OpenOptions) error {
	f, err := Open(t.Context(), prefix, keys, values, opts)
	if err == nil {
		testkit.Must(t, f.Close())
	}
	return err
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	defer testkit.Leaks(t)()
	type before struct{ ID, Age int }
	type renamed struct{ ID, Age int }
	type grown struct{ ID, Age, Height int }
	s := sorterOf(t, String, For[before](), Options{}, []Pair[string, before]{{"a", before{1, 2}}})
	prefix := commitOf(t, s)
	testkit.Must(t, s.Close())
	testkit.Must(t, openError(t, prefix, String, For[renamed](), OpenOptions{}))

	bytesOnly := filepath.Join(t.TempDir(), "bytes")
	plain, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{})
	testkit.Must(t, err)
	_, err = plain.CommitWith(t.Context(), bytesOnly, partfile.CommitOptions{Seekable: true})
	testkit.Must(t, errors.Join(err, plain.Close()))

	want := func(err, target error, says string) {
		t.Helper()
		if !errors.Is(err, target) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, not %v with %q", err, target, says)
		}
	}
	testkit.Must(t, openError(t, prefix, String, For[grown](), OpenOptions{}))
	want(openError(t, prefix, Descending(String), For[before](), OpenOptions{}), ErrOtherEncoding, "Descending(String) now")
	want(openError(t, bytesOnly, Bytes, Bytes, OpenOptions{}), ErrOtherEncoding, "partfile")
	want(openError(t, prefix, JSON[string](), For[before](), OpenOptions{}), ErrUnordered, "")
	want(openError(t, prefix+"-other", String, For[before](), OpenOptions{}), fs.ErrNotExist, "")
	want(openError(t, prefix, String, For[before](), OpenOptions{Memory: 1000}), ErrBudget, "1000 bytes")
	testkit.Must(t, os.Remove(prefix+".tungsort-fences"))
	want(openError(t, prefix, String, For[before](), OpenOptions{}), ErrNotSeekable, "no fences")
}

func TestFilesOfEveryCodecOpenInAnFS(t *testing.T) {
	t.Parallel()
	input := randomPairs(testkit.Rand(20), 2000, 1500, 200)
	input[0].Value = strings.Repeat("larger than the budget", 60_000)
	want := textOrders[0].sorted(input)
	for _, codec := range []partfile.Codec{partfile.None, partfile.LZ4, partfile.Snappy, partfile.Zstd} {
		prefix := commitOf(t, sorterOf(t, String, String, Options{Codec: codec}, input))
		files := fstest.MapFS{}
		for _, name := range testkit.Names(t, filepath.Dir(prefix)) {
			content, err := os.ReadFile(filepath.Join(filepath.Dir(prefix), name))
			testkit.Must(t, err)
			files["in/"+name] = &fstest.MapFile{Data: content}
		}
		opts := OpenOptions{FS: files, Memory: 1 << 20}
		testkit.Must(t, differs(opened(t, "in/pairs", String, String, opts).All(t.Context()), want))

		data := files["in/pairs.data"].Data
		data[len(data)/2] ^= 1
		wantFailure(t, opened(t, "in/pairs", String, String, opts).All(t.Context()), ErrCorrupt)
	}
}

func TestCommitReplacesOnlyWhenAsked(t *testing.T) {
	ctx, input := t.Context(), []textPair{{"a", "1"}}
	prefix := commitOf(t, sorterOf(t, String, String, Options{}, nil))
	empty := opened(t, prefix, String, String, OpenOptions{})
	_, found, errGet := empty.Get(ctx, "")
	bounds, errSplit := empty.Split(ctx, 4)
	if err := errors.Join(errGet, errSplit, differs(empty.All(ctx), nil), empty.Close()); err != nil || found || len(bounds) > 0 {
		t.Errorf("an empty file gave %t, %q, %v", found, bounds, err)
	}
	wantFailure(t, empty.All(ctx), ErrClosed)

	s := sorterOf(t, String, String, Options{}, input)
	if err := s.Commit(ctx, prefix, CommitOptions{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a name in use: %v", err)
	}
	testkit.Must(t, s.Commit(ctx, prefix, CommitOptions{Replace: true, Sync: true}))
	opening, cancel := context.WithCancel(ctx)
	f, err := Open(opening, prefix, String, String, OpenOptions{})
	testkit.Must(t, err)
	defer f.Close()
	cancel()
	testkit.Must(t, differs(f.All(ctx), input))
	if _, err := Open(opening, prefix, String, String, OpenOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Open with a context that has ended: %v", err)
	}
}

func TestReadersOfAFileShareItsBudget(t *testing.T) {
	const readers, budget, outsideBudget = 100, 1 << 20, 24 << 10 // a paused loop keeps the pairs of its latest step
	input := randomPairs(testkit.Rand(21), 5000, 1500, 200)
	want := textOrders[0].sorted(input)
	prefix := commitOf(t, sorterOf(t, String, String, Options{}, input))
	pool, err := pagealloc.NewPool(64 << 20)
	testkit.Must(t, err)
	f := opened(t, prefix, String, String, OpenOptions{Memory: budget, Pool: pool})
	_, _, err = f.Get(t.Context(), "") // has the pool map its memory, which some builds do on the heap
	testkit.Must(t, err)
	before := liveHeap()
	var nexts []func() (textPair, error, bool)
	for range readers {
		next, stop := iter.Pull2(f.Range(t.Context(), nil, nil))
		defer stop()
		nexts = append(nexts, next)
	}
	for _, pair := range want[:300] {
		for _, next := range nexts {
			if got, err, _ := next(); got != pair {
				t.Fatalf("got %.20v, %v", got, err)
			}
		}
	}
	if grown := liveHeap() - before; grown > budget+readers*outsideBudget {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	testkit.Must(t, f.Close())
	if stats := pool.Stats(); stats.Peak < budget/2 || stats.Peak > budget || stats.Used != 0 {
		t.Errorf("the pool has %+v", stats)
	}
}

func TestClosingAFileEndsItsReads(t *testing.T) {
	input := randomPairs(testkit.Rand(22), 2000, 1500, 200)
	f := opened(t, commitOf(t, sorterOf(t, String, String, Options{}, input)), String, String, OpenOptions{})
	var last error
	for _, last = range f.All(t.Context()) {
		testkit.Must(t, f.Close())
	}
	if _, _, err := f.Get(t.Context(), ""); !errors.Is(last, ErrClosed) || !errors.Is(err, ErrClosed) {
		t.Errorf("All ended in %v, and Get gave %v", last, err)
	}
}

// The watchdog fails this test if the memory never comes back.
func TestADroppedFileIsClosed(t *testing.T) {
	prefix := commitOf(t, sorterOf(t, String, String, Options{}, []textPair{{"a", "1"}}))
	pool := poolOf(t, 1<<20)
	f, err := Open(t.Context(), prefix, String, String, OpenOptions{Pool: pool})
	testkit.Must(t, err)
	c, err := f.Cursor(t.Context())
	testkit.Must(t, err)
	if !c.Next() || pool.Stats().Used == 0 {
		t.Error("a cursor takes nothing from the pool")
	}
	runtime.KeepAlive(c)
	for pool.Stats().Used > 0 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

type storedKey struct {
	User string
	At   time.Time `tungsort:"desc"`
}

type storedValue struct {
	Page  string
	Score float64
}

var storedPairs = []Pair[storedKey, storedValue]{
	{storedKey{"ada", time.Unix(1714726800, 5).UTC()}, storedValue{"/logout", -0.5}},
	{storedKey{"ada", time.Unix(1714554000, 0).UTC()}, storedValue{"/login", 2}},
	{storedKey{"bob", time.Unix(1714640400, 0).UTC()}, storedValue{}},
}

// The files are a Commit of storedPairs, and are never written again.
func TestAStoredFileStillOpens(t *testing.T) {
	f := opened(t, "testdata/typed-v1/pairs", For[storedKey](), For[storedValue](), OpenOptions{})
	testkit.Must(t, differs(f.All(t.Context()), storedPairs))
	testkit.Must(t, differs(f.Range(t.Context(), &storedPairs[1].Key, &storedPairs[2].Key), storedPairs[1:2]))
}
