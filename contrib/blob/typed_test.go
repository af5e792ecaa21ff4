package blobstore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort"
	blobstore "github.com/tungsort/tungsort/contrib/blob"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
)

type typedFile = tungsort.File[string, string]

// sortedPairs makes pairs whose values no codec shrinks.
func sortedPairs(stream uint64, count, valueSize int) []pair {
	random, pairs := testkit.Rand(stream), make([]pair, count)
	noise := make([]byte, 64<<10+valueSize)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	for i := range pairs {
		pairs[i] = pair{Key: fmt.Sprintf("k%07d", 2*i), Value: string(noise[i*valueSize%(64<<10):][:valueSize])}
	}
	return pairs
}

func writeLocal(t testing.TB, pairs []pair) (prefix string) {
	t.Helper()
	prefix = filepath.Join(t.TempDir(), "local")
	must(t, tungsort.Write(t.Context(), prefix, tungsort.String, tungsort.String, func(yield func(pair, error) bool) {
		_ = slices.ContainsFunc(pairs, func(p pair) bool { return !yield(p, nil) })
	}, tungsort.WriteOptions{}))
	return prefix
}

func commitPairs(t testing.TB, bucket *blob.Bucket, key string, pairs []pair, replace bool) error {
	t.Helper()
	return blobstore.Commit(t.Context(), bucket, key, writeLocal(t, pairs), blobstore.CommitOptions{Replace: replace})
}

func tryOpen(t testing.TB, bucket *blob.Bucket, key string, opts tungsort.OpenOptions) (*typedFile, error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // it bounds only the call
	f, err := blobstore.Open(ctx, bucket, key, tungsort.String, tungsort.String, opts)
	if err == nil {
		t.Cleanup(func() { must(t, f.Close()) })
	}
	return f, err
}

func openTyped(t testing.TB, bucket *blob.Bucket, key string) *typedFile {
	t.Helper()
	f, err := tryOpen(t, bucket, key, tungsort.OpenOptions{})
	must(t, err)
	return f
}

func collectPairs(seq iter.Seq2[pair, error]) (pairs []pair, _ error) {
	for p, err := range seq {
		if err != nil {
			return pairs, err
		}
		pairs = append(pairs, p)
	}
	return pairs, nil
}

func wantPairs(t *testing.T, seq iter.Seq2[pair, error], want []pair) {
	t.Helper()
	if got, err := collectPairs(seq); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %d pairs and %v, which differ from the %d written", len(got), err, len(want))
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, not %v", err, want)
	}
}

// keepsTypedFiles is what every kind of bucket must do.
func keepsTypedFiles(t *testing.T, bucket *blob.Bucket) {
	ctx, p := t.Context(), place{bucket: bucket, prefix: rand.Text() + "/"}
	key := p.prefix + "events"
	_, err := tryOpen(t, bucket, key, tungsort.OpenOptions{})
	wantError(t, err, fs.ErrNotExist)

	large := sortedPairs(1, 1700, 10_000) // S3 takes it in parts
	must(t, commitPairs(t, bucket, key, large, false))
	wantError(t, commitPairs(t, bucket, key, nil, false), fs.ErrExist)
	old := openTyped(t, bucket, key)
	wantPairs(t, old.All(ctx), large)
	wantPairs(t, old.Prefix(ctx, "k000020", 7), large[100:105])

	// A compaction replaces its input, and the next one has just its size.
	compacted := filepath.Join(t.TempDir(), "compacted")
	must(t, tungsort.Compact(ctx, compacted, []tungsort.Sorted[string, string]{old, old}, func(v, _ string) string { return v[:9] }, tungsort.WriteOptions{}))
	for range 2 {
		must(t, blobstore.Commit(ctx, bucket, key, compacted, blobstore.CommitOptions{Replace: true}))
		_, _, err = old.Get(ctx, large[1500].Key)
		wantError(t, err, blobstore.ErrReplaced)
		old = openTyped(t, bucket, key)
	}
	if value, _, err := old.Get(ctx, large[7].Key); err != nil || value != large[7].Value[:9] {
		t.Errorf("got %.20q, %v", value, err)
	}
	must(t, bucket.Delete(ctx, key))
	_, err = collectPairs(old.All(ctx))
	wantError(t, err, blobstore.ErrReplaced)
	p.checkEmpty(t)

	for i, pairs := range [][]pair{nil, large[:20]} {
		local, key := writeLocal(t, pairs), fmt.Sprint(p.prefix, i)
		must(t, blobstore.Commit(ctx, bucket, key, local, blobstore.CommitOptions{}))
		wantPairs(t, openTyped(t, bucket, key).All(ctx), pairs)
		for _, name := range testkit.Names(t, filepath.Dir(local)) {
			content, err := os.ReadFile(filepath.Join(filepath.Dir(local), name))
			must(t, errors.Join(err, bucket.WriteAll(ctx, key+"-"+name, content, nil)))
		}
		wantPairs(t, openTyped(t, bucket, key+"-local").All(ctx), pairs)
		wantError(t, commitPairs(t, bucket, key+"-local", nil, false), fs.ErrExist)
	}

	var racers errgroup.Group
	var winner atomic.Int32
	for i := range 3 {
		local := writeLocal(t, large[i:])
		racers.Go(func() error {
			err := blobstore.Commit(ctx, bucket, key, local, blobstore.CommitOptions{})
			if errors.Is(err, fs.ErrExist) || err == nil && winner.CompareAndSwap(0, int32(i+1)) {
				return nil
			}
			return fmt.Errorf("a second winner, or %w", err)
		})
	}
	must(t, racers.Wait())
	wantPairs(t, openTyped(t, bucket, key).All(ctx), large[winner.Load()-1:])
}

// behindNetwork commits pairs to a bucket in memory, and returns the way to it.
func behindNetwork(t *testing.T, pairs []pair) (*network, *blob.Bucket) {
	n := &network{to: openBucket(t, "mem://")}
	must(t, commitPairs(t, n.to, "file", pairs, false))
	return n, blob.NewBucket(n)
}

func (n *network) countReads() *atomic.Int64 {
	requests := new(atomic.Int64)
	n.read = func(_ string, _ int64, body io.Reader) io.Reader {
		requests.Add(1)
		return body
	}
	return requests
}

func TestAReaderOfADirectorySeesOneCommitOrIsToldOfTheNext(t *testing.T) {
	bucket, err := fileblob.OpenBucket(t.TempDir(), &fileblob.Options{NoTempDir: true})
	must(t, err)
	defer bucket.Close()
	prefixes := []string{writeLocal(t, sortedPairs(1, 2000, 100)), writeLocal(t, sortedPairs(2, 3000, 100))}
	commit := func(i int) error {
		return blobstore.Commit(t.Context(), bucket, "hot", prefixes[i%2], blobstore.CommitOptions{Replace: true})
	}
	must(t, commit(0))
	var commits errgroup.Group
	var done atomic.Bool
	commits.Go(func() (err error) {
		defer done.Store(true)
		for i := 1; i < 200 && err == nil; i++ {
			err = commit(i)
		}
		return err
	})
	for !done.Load() {
		file, err := blobstore.Open(t.Context(), bucket, "hot", tungsort.String, tungsort.String, tungsort.OpenOptions{})
		if err == nil {
			_, err = collectPairs(file.All(t.Context()))
			file.Close()
		}
		if err != nil && !errors.Is(err, blobstore.ErrReplaced) {
			t.Error(err)
			break
		}
	}
	must(t, commits.Wait())
	if err := blobstore.Commit(t.Context(), bucket, "hot/", prefixes[0], blobstore.CommitOptions{}); err == nil || errors.Is(err, fs.ErrExist) {
		t.Errorf("a key that ends in a slash gave %v", err)
	}
}

func TestAGetIsOneRequest(t *testing.T) {
	for count, valueSize := range map[int]int{5000: 1500, 40: 100_000} {
		pairs := sortedPairs(2, count, valueSize)
		n, bucket := behindNetwork(t, pairs)
		requests := n.countReads()
		f := openTyped(t, bucket, "file")
		if _, _, err := f.Get(t.Context(), pairs[0].Key); err != nil || requests.Load() > 4 {
			t.Errorf("Open and the first Get made %d requests: %v", requests.Load(), err)
		}
		for i, p := range testkit.Sample(pairs, 3) {
			for key, want := range map[string]string{p.Key: p.Value, p.Key + " absent": ""} {
				requests.Store(0)
				if value, _, err := f.Get(t.Context(), key); err != nil || value != want || requests.Load() != 1 {
					t.Fatalf("Get(%q), near pair %d, made %d requests: %v", key, i, requests.Load(), err)
				}
			}
		}
	}
}

func TestAScanReadsAheadWithinItsBudget(t *testing.T) {
	const size = 16 << 20
	pairs := sortedPairs(3, size/1000, 1000)
	n, bucket := behindNetwork(t, pairs)
	for budget, most := range map[int64]int64{1 << 20: 32, 64 << 20: 20} {
		pool, err := pagealloc.NewPool(256 << 20)
		must(t, err)
		f, err := tryOpen(t, bucket, "file", tungsort.OpenOptions{Memory: budget, Pool: pool})
		must(t, err)
		requests := n.countReads()
		wantPairs(t, f.All(t.Context()), pairs)
		if stats := pool.Stats(); requests.Load() > most || stats.Peak > budget || stats.Used != 0 {
			t.Errorf("in %d bytes, a scan made %d requests, and the pool has %+v", budget, requests.Load(), stats)
		}
		must(t, pool.Close())
	}
}

func TestReadsOfATypedFileMeetTheNetwork(t *testing.T) {
	pairs := sortedPairs(4, 300, 1000)
	n, bucket := behindNetwork(t, pairs)
	f := openTyped(t, bucket, "file")
	n.read = func(_ string, _ int64, body io.Reader) io.Reader {
		return io.MultiReader(io.LimitReader(body, 150_000), iotest.ErrReader(errNetwork))
	}
	wantPairs(t, f.All(t.Context()), pairs)

	for _, broken := range []error{errNetwork, io.ErrUnexpectedEOF} {
		n.read = func(string, int64, io.Reader) io.Reader { return iotest.ErrReader(broken) }
		_, errScan := collectPairs(f.All(t.Context()))
		_, errOpen := tryOpen(t, bucket, "file", tungsort.OpenOptions{})
		if err := errors.Join(errScan, errOpen); !errors.Is(errScan, broken) || !errors.Is(errOpen, broken) || errors.Is(err, partfile.ErrCorrupt) {
			t.Errorf("a connection that keeps breaking gave %v", err)
		}
	}

	n.read = nil
	ctx, cancel := context.WithCancel(t.Context())
	n.stall = cancel
	_, _, err := f.Get(ctx, pairs[200].Key)
	wantError(t, err, context.Canceled)
}

func TestADamagedObjectIsAnError(t *testing.T) {
	pairs := sortedPairs(5, 3, 20)
	n, _ := behindNetwork(t, pairs)
	sound, err := n.to.ReadAll(t.Context(), "file")
	must(t, err)
	for at := range testkit.Sample(sound, 5) {
		flipped := slices.Clone(sound)
		flipped[at] ^= 0x11
		for _, content := range [][]byte{flipped, sound[:at]} {
			must(t, n.to.WriteAll(t.Context(), "file", content, nil))
			f, err := tryOpen(t, n.to, "file", tungsort.OpenOptions{})
			got := pairs
			if err == nil {
				got, err = collectPairs(f.All(t.Context()))
			}
			if err == nil && (!slices.Equal(got, pairs) || len(content) < len(sound)) || errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("damage at byte %d of %d gave %q, %v", at, len(content), got, err)
			}
		}
	}
}

func TestCommitOfATypedFileMeetsFaults(t *testing.T) {
	pairs := sortedPairs(6, 100, 1000)
	n, bucket := behindNetwork(t, pairs)
	n.write = func(_ context.Context, _ string, send func() error) error { return errors.Join(send(), errNetwork) }
	must(t, commitPairs(t, bucket, "answer lost", pairs, false))
	n.write = func(context.Context, string, func() error) error { return errNetwork }
	wantError(t, commitPairs(t, bucket, "request lost", pairs, false), errNetwork)
	wantError(t, commitPairs(t, bucket, "file", nil, true), errNetwork)
	n.write = nil

	replace := blobstore.CommitOptions{Replace: true}
	local := writeLocal(t, pairs[:50])
	wantError(t, blobstore.Commit(t.Context(), bucket, "file", local+"-absent", replace), fs.ErrNotExist)
	data, err := os.ReadFile(local + ".data")
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(local+".data", data, 0o600))
	wantError(t, blobstore.Commit(t.Context(), bucket, "file", local, replace), partfile.ErrCorrupt)
	must(t, os.Remove(local+".tungsort-fences"))
	wantError(t, blobstore.Commit(t.Context(), bucket, "file", local, replace), partfile.ErrNotSeekable)
	wantPairs(t, openTyped(t, bucket, "file").All(t.Context()), pairs)
}
