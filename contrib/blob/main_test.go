package blobstore_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/memblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/tungsort/tungsort"
	blobstore "github.com/tungsort/tungsort/contrib/blob"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/shuffle"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(racerVariable); url != "" {
		race(url)
		return
	}
	testkit.Main(m)
}

type (
	pair   = tungsort.Pair[string, string]
	handle = shuffle.Handle[string, string, string]
)

const (
	shuffleID  = 7
	partitions = 4
)

var (
	must        = testkit.Must
	partitioner = shuffle.NewHashPartitioner(tungsort.String, partitions)
)

func directoryURL(dir string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "?no_tmp_dir=true&metadata=skip"
}

func openBucket(t *testing.T, url string) *blob.Bucket {
	t.Helper()
	bucket, err := blob.OpenBucket(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { must(t, bucket.Close()) })
	return bucket
}

// A place is where a storage keeps its outputs, as a test looks at it and damages it.
type place struct {
	shuffle.Storage
	bucket *blob.Bucket
	prefix string
	// dataKey and commitKey name the objects that hold an output's bytes, and that make it count.
	dataKey, commitKey func(shuffle.MapStatus) string
}

// placeIn returns this package's storage, under a prefix of its own.
func placeIn(t *testing.T, bucket *blob.Bucket) place {
	return placeAt(t, bucket, rand.Text()+"/v1.0/")
}

func placeAt(t *testing.T, bucket *blob.Bucket, prefix string) place {
	t.Helper()
	storage, err := blobstore.New(bucket, prefix, blobstore.Options{})
	must(t, err)
	return place{
		Storage: storage, bucket: bucket, prefix: prefix,
		dataKey: func(s shuffle.MapStatus) string { return prefix + s.Location },
		commitKey: func(s shuffle.MapStatus) string {
			return fmt.Sprintf("%sshuffle_%d/%d.commit", prefix, s.ID.Shuffle, s.ID.Map)
		},
	}
}

func (p place) keys(t *testing.T) (keys []string) {
	t.Helper()
	objects := p.bucket.List(&blob.ListOptions{Prefix: p.prefix})
	for {
		object, err := objects.Next(t.Context())
		if err == io.EOF {
			return keys
		}
		must(t, err)
		keys = append(keys, object.Key)
	}
}

func (p place) checkEmpty(t *testing.T) {
	t.Helper()
	if keys := p.keys(t); len(keys) > 0 {
		t.Fatalf("left behind: %q", keys)
	}
}

func (p place) rewrite(t *testing.T, key string, change func(content []byte) []byte) {
	t.Helper()
	content, err := p.bucket.ReadAll(t.Context(), key)
	must(t, err)
	must(t, p.bucket.WriteAll(t.Context(), key, change(content), nil))
}

// register starts a manager, as another machine would, and closes it with the test.
func register(t *testing.T, storage shuffle.Storage, maps int, opts shuffle.Options) (*shuffle.Manager, *handle) {
	t.Helper()
	opts.TempDir = t.TempDir()
	m, err := shuffle.NewManager(storage, opts)
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	h, err := shuffle.Register(t.Context(), m, shuffleID, maps, shuffle.Dependency[string, string, string]{
		Partitioner: partitioner, Keys: tungsort.String, Values: tungsort.String,
	})
	must(t, err)
	return m, h
}

// generate makes pairs whose values are all different.
func generate(stream uint64, count, valueSize int) []pair {
	random, pairs := testkit.Rand(stream), make([]pair, count)
	noise := make([]byte, valueSize)
	for i := range pairs {
		if i*valueSize < 1<<18 { // more would only be slow under -race
			for j := range noise {
				noise[j] = byte(random.Uint32())
			}
		}
		pairs[i] = pair{Key: fmt.Sprint("k", i), Value: fmt.Sprintf("%d.%d.%s", stream, i, noise)}
	}
	return pairs
}

func startMap(t *testing.T, h *handle, mapID int, pairs []pair) *shuffle.Writer[string, string] {
	t.Helper()
	w, err := h.Writer(t.Context(), mapID)
	must(t, err)
	t.Cleanup(func() { must(t, w.Abort()) })
	for _, pair := range pairs {
		must(t, w.Write(pair.Key, pair.Value))
	}
	return w
}

func runMap(t *testing.T, h *handle, mapID int, pairs []pair) shuffle.MapStatus {
	t.Helper()
	status, err := startMap(t, h, mapID, pairs).Commit(t.Context())
	must(t, err)
	return status
}

func tryRead(ctx context.Context, h *handle, from, to int) (pairs []pair, _ error) {
	r, err := h.Reader(from, to)
	if err != nil {
		return nil, err
	}
	for pair, err := range r.All(ctx) {
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

// checkRead compares partitions from to to-1 with what the map tasks were given.
func checkRead(t *testing.T, h *handle, from, to int, inputs ...[]pair) {
	t.Helper()
	var want []pair
	for _, input := range inputs {
		for partition := from; partition < to; partition++ {
			for _, pair := range input {
				if partitioner.Partition(pair.Key) == partition {
					want = append(want, pair)
				}
			}
		}
	}
	got, err := tryRead(t.Context(), h, from, to)
	must(t, err)
	if !slices.Equal(got, want) {
		t.Fatalf("partitions [%d, %d) have %d pairs, which differ from the %d written", from, to, len(got), len(want))
	}
}
