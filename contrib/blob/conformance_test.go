package blobstore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tungsort/tungsort/contrib/internal/servers"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
)

// TestConformance holds the built-in storage and this package's to the one contract of shuffle.Storage.
func TestConformance(t *testing.T) {
	conform := func(t *testing.T, newPlace func(*testing.T) place) {
		for name, test := range map[string]func(*testing.T, place){
			"every writer":       testEveryWriter,
			"ranges":             testRanges,
			"large output":       testLargeOutput,
			"first attempt wins": testFirstAttemptWins,
			"racing attempts":    testRacingAttempts,
			"failed output":      testFailedOutput,
			"cancelled commit":   testCancelledCommit,
			"remove":             testRemove,
			"damaged data":       testDamagedData,
			"damaged commit":     testDamagedCommit,
			"marshalled status":  testMarshalledStatus,
		} {
			t.Run(name, func(t *testing.T) { test(t, newPlace(t)) })
		}
	}
	inBucket := func(t *testing.T, url string) {
		bucket := openBucket(t, url)
		conform(t, func(t *testing.T) place { return placeIn(t, bucket) })
		t.Run("typed files", func(t *testing.T) { keepsTypedFiles(t, bucket) })
	}
	t.Run("built in", func(t *testing.T) { conform(t, builtIn) })
	t.Run("memory", func(t *testing.T) { inBucket(t, "mem://") })
	t.Run("directory", func(t *testing.T) { inBucket(t, directoryURL(t.TempDir())) })
	t.Run("directory with sidecars", func(t *testing.T) { inBucket(t, withSidecars(directoryURL(t.TempDir()))) })
	t.Run("S3", func(t *testing.T) { inBucket(t, servers.S3(t)) })
}

// builtIn has a bucket only so that tests can look into its directory.
func builtIn(t *testing.T) place {
	dir := t.TempDir()
	storage, err := shuffle.NewStorage("sort", dir)
	must(t, err)
	return place{
		Storage: storage, bucket: openBucket(t, directoryURL(dir)),
		dataKey:   func(s shuffle.MapStatus) string { return filepath.Base(s.Location) },
		commitKey: func(s shuffle.MapStatus) string { return s.ID.String() + ".index" },
	}
}

func testEveryWriter(t *testing.T, p place) {
	writers := []shuffle.WriterKind{shuffle.Tungsten, shuffle.Bypass, shuffle.Base, shuffle.Bypass}
	inputs := [][]pair{generate(1, 300, 5000), generate(2, 300, 5000), generate(3, 300, 5000), nil}
	for mapID, kind := range writers {
		_, h := register(t, p, len(inputs), shuffle.Options{Memory: 1 << 20, Writer: kind})
		runMap(t, h, mapID, inputs[mapID])
	}
	m, h := register(t, p, len(inputs), shuffle.Options{})
	if missing := h.Tracker().Missing(); len(missing) > 0 {
		t.Fatalf("another manager misses the outputs %v", missing)
	}
	checkRead(t, h, 0, partitions, inputs...)
	checkRead(t, h, 2, 3, inputs...)
	must(t, m.Unregister(t.Context(), shuffleID))
	p.checkEmpty(t)
}

func testRanges(t *testing.T, p place) {
	const empty = 1
	_, h := register(t, p, 1, shuffle.Options{})
	status := runMap(t, h, 0, slices.DeleteFunc(generate(1, 100, 50), func(x pair) bool { return partitioner.Partition(x.Key) == empty }))
	data, err := p.bucket.ReadAll(t.Context(), p.dataKey(status))
	must(t, err)
	for from := range partitions + 1 {
		var want []byte
		for to := from; to <= partitions; to++ {
			if to > from {
				want = append(want, data[status.Index.Offset(to-1):][:status.Index.Size(to-1)]...)
			}
			r, err := p.Fetch(t.Context(), status, from, to)
			must(t, err)
			got, err := io.ReadAll(r)
			must(t, errors.Join(err, r.Close()))
			if !bytes.Equal(got, want) {
				t.Errorf("partitions [%d, %d) are %d bytes, which differ from the %d stored", from, to, len(got), len(want))
			}
		}
	}
	for _, bad := range [][2]int{{-1, 1}, {2, 1}, {0, partitions + 1}} {
		if _, err := p.Fetch(t.Context(), status, bad[0], bad[1]); !errors.Is(err, shuffle.ErrPartition) {
			t.Errorf("fetching partitions %v: %v", bad, err)
		}
	}
}

// testLargeOutput passes the 16 MiB from which S3's driver uploads in parts.
func testLargeOutput(t *testing.T, p place) {
	input := generate(1, 360, 64<<10)
	_, h := register(t, p, 1, shuffle.Options{Codec: partfile.None})
	runMap(t, h, 0, input)
	checkRead(t, h, 0, partitions, input)
}

// An interceptor lets a test see and change what a map task hands to a storage.
type interceptor struct {
	shuffle.Storage
	change func(shuffle.Output) shuffle.Output
	err    error // of the last Store
}

func (i *interceptor) Store(ctx context.Context, id shuffle.OutputID, output shuffle.Output) (status shuffle.MapStatus, _ error) {
	if i.change != nil {
		output = i.change(output)
	}
	status, i.err = i.Storage.Store(ctx, id, output)
	return status, i.err
}

// A hookedOutput calls hook when a storage has begun to take it: after a stream, and before files.
type hookedOutput struct {
	shuffle.Output
	hook func() error
}

func hooked(storage shuffle.Storage, hook func() error) *interceptor {
	return &interceptor{Storage: storage, change: func(output shuffle.Output) shuffle.Output { return hookedOutput{output, hook} }}
}

func (o hookedOutput) WriteOutput(ctx context.Context, w io.Writer) (partfile.Index, error) {
	index, err := o.Output.WriteOutput(ctx, w)
	return index, errors.Join(err, o.hook())
}

func (o hookedOutput) Commit(ctx context.Context, prefix string) (partfile.Index, error) {
	if err := o.hook(); err != nil {
		return partfile.Index{}, err
	}
	return o.Output.Commit(ctx, prefix)
}

func sameStatus(t *testing.T, a, b shuffle.MapStatus) bool {
	x, errA := a.MarshalBinary()
	y, errB := b.MarshalBinary()
	must(t, errors.Join(errA, errB))
	return bytes.Equal(x, y)
}

func testFirstAttemptWins(t *testing.T, p place) {
	_, first := register(t, p, 1, shuffle.Options{})
	var (
		input  = generate(1, 50, 50)
		winner shuffle.MapStatus
		keys   []string
	)
	overtaken := hooked(p, func() error {
		winner = runMap(t, first, 0, input)
		return nil
	})
	late := &interceptor{Storage: p}
	for _, loser := range []*interceptor{overtaken, late} {
		_, h := register(t, loser, 1, shuffle.Options{})
		status := runMap(t, h, 0, generate(2, 80, 50))
		if !errors.Is(loser.err, fs.ErrExist) || !sameStatus(t, status, winner) {
			t.Fatalf("a later attempt's Store gave %v, and its Commit %q for %q", loser.err, status.Location, winner.Location)
		}
		checkRead(t, h, 0, partitions, input)
		keys = p.keys(t)
	}
	// What one attempt alone leaves is the measure of what three may leave.
	must(t, first.Invalidate(t.Context(), 0))
	runMap(t, first, 0, input)
	if alone := p.keys(t); len(keys) != len(alone) {
		t.Errorf("three attempts left %q, and one leaves %q", keys, alone)
	}
}

func testRacingAttempts(t *testing.T, p place) {
	const attempts = 4
	maps := testkit.Size(3, 1) // SeaweedFS keeps each loser waiting for a second
	var handles [attempts]*handle
	for i := range handles {
		_, handles[i] = register(t, p, maps, shuffle.Options{})
	}
	var winners [][]pair
	for mapID := range maps {
		var (
			writers  [attempts]*shuffle.Writer[string, string]
			statuses [attempts]shuffle.MapStatus
			failures [attempts]error
			group    sync.WaitGroup
		)
		for i, h := range handles {
			writers[i] = startMap(t, h, mapID, generate(uint64(i), 20+i, 30))
		}
		for i, w := range writers {
			group.Go(func() { statuses[i], failures[i] = w.Commit(t.Context()) })
		}
		group.Wait()
		must(t, errors.Join(failures[:]...))
		for i, w := range writers {
			if w.Metrics().BytesWritten > 0 {
				winners = append(winners, generate(uint64(i), 20+i, 30))
			}
			if !sameStatus(t, statuses[i], statuses[0]) {
				t.Errorf("attempts %d and 0 report different outputs", i)
			}
		}
		if len(winners) != mapID+1 {
			t.Fatalf("%d attempts have won %d races", len(winners), mapID+1)
		}
	}
	checkRead(t, handles[0], 0, partitions, winners...)
	data := slices.DeleteFunc(p.keys(t), func(key string) bool { return filepath.Ext(key) != ".data" })
	if len(data) != maps {
		t.Errorf("%d outputs have the data %q", maps, data)
	}
}

func (p place) checkNothingStored(t *testing.T) {
	t.Helper()
	if _, err := p.Status(t.Context(), shuffle.OutputID{Shuffle: shuffleID}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the status of an output that was not stored: %v", err)
	}
	p.checkEmpty(t)
}

func testFailedOutput(t *testing.T, p place) {
	broken := errors.New("broken")
	_, h := register(t, hooked(p, func() error { return broken }), 1, shuffle.Options{})
	if _, err := startMap(t, h, 0, generate(1, 50, 50)).Commit(t.Context()); !errors.Is(err, broken) {
		t.Errorf("committing an output that fails: %v", err)
	}
	p.checkNothingStored(t)
}

func testCancelledCommit(t *testing.T, p place) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, h := register(t, hooked(p, func() error {
		cancel()
		return nil
	}), 1, shuffle.Options{})
	if _, err := startMap(t, h, 0, generate(1, 50, 50)).Commit(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled commit: %v", err)
	}
	p.checkNothingStored(t)
}

// testRemove picks numbers of which one starts with another.
func testRemove(t *testing.T, p place) {
	const maps = 13
	id := func(mapID int) shuffle.OutputID { return shuffle.OutputID{Shuffle: shuffleID, Map: mapID} }
	_, h := register(t, p, maps, shuffle.Options{})
	for _, mapID := range []int{1, 2, 10, 11, 12} {
		runMap(t, h, mapID, generate(1, 5, 5))
	}
	for _, step := range []struct {
		remove []shuffle.OutputID
		left   []int
	}{
		{nil, []int{1, 2, 10, 11, 12}},
		{[]shuffle.OutputID{id(0), {Shuffle: 70, Map: 1}, {Shuffle: 70, Map: 2}}, []int{1, 2, 10, 11, 12}},
		{[]shuffle.OutputID{id(1)}, []int{2, 10, 11, 12}},
		{[]shuffle.OutputID{id(1), id(2), id(11), id(11)}, []int{10, 12}},
		{[]shuffle.OutputID{id(10), id(12)}, nil},
	} {
		must(t, p.Remove(t.Context(), step.remove...))
		for mapID := range maps {
			_, err := p.Status(t.Context(), id(mapID))
			if stays := slices.Contains(step.left, mapID); stays && err != nil || !stays && !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("after removing %v, the status of map %d: %v", step.remove, mapID, err)
			}
		}
	}
	p.checkEmpty(t)
}

func checkFetchError(t *testing.T, err error, mapID int, cause error) {
	t.Helper()
	if fetch, ok := errors.AsType[*shuffle.FetchError](err); !ok || fetch.Shuffle != shuffleID || fetch.Map != mapID || !errors.Is(err, cause) {
		t.Fatalf("want a FetchError of map %d for %q, and got: %v", mapID, cause, err)
	}
}

func testDamagedData(t *testing.T, p place) {
	_, h := register(t, p, 2, shuffle.Options{})
	inputs := [][]pair{generate(1, 50, 50), generate(2, 50, 50)}
	runMap(t, h, 0, inputs[0])
	for name, change := range map[string]func([]byte) []byte{
		"flipped":              func(data []byte) []byte { data[len(data)-40] ^= 1; return data },
		"cut in the range":     func(data []byte) []byte { return data[:len(data)-1] },
		"cut before the range": func(data []byte) []byte { return data[:1] },
		"emptied":              func([]byte) []byte { return nil },
		"extended":             func(data []byte) []byte { return append(data, 0) },
		"deleted":              nil,
	} {
		t.Run(name, func(t *testing.T) {
			key, cause := p.dataKey(runMap(t, h, 1, inputs[1])), partfile.ErrCorrupt
			if change == nil {
				cause = fs.ErrNotExist
				must(t, p.bucket.Delete(t.Context(), key))
			} else {
				p.rewrite(t, key, change)
			}
			_, err := tryRead(t.Context(), h, partitions-1, partitions)
			checkFetchError(t, err, 1, cause)
			must(t, h.Invalidate(t.Context(), 1))
			runMap(t, h, 1, inputs[1])
			checkRead(t, h, 0, partitions, inputs...)
		})
	}
}

func testDamagedCommit(t *testing.T, p place) {
	_, first := register(t, p, 1, shuffle.Options{})
	input := generate(1, 50, 50)
	p.rewrite(t, p.commitKey(runMap(t, first, 0, input)), func(commit []byte) []byte { return commit[:20] })

	m, h := register(t, p, 1, shuffle.Options{})
	_, err := tryRead(t.Context(), h, 0, 1)
	checkFetchError(t, err, 0, partfile.ErrCorrupt)
	_, err = startMap(t, h, 0, input).Commit(t.Context())
	checkFetchError(t, err, 0, partfile.ErrCorrupt)
	must(t, h.Invalidate(t.Context(), 0))
	runMap(t, h, 0, input)
	checkRead(t, h, 0, partitions, input)
	must(t, m.Unregister(t.Context(), shuffleID))
	p.checkEmpty(t)
}

// testMarshalledStatus reads without the commit, so by the status that was sent and by nothing else.
func testMarshalledStatus(t *testing.T, p place) {
	_, there := register(t, p, 1, shuffle.Options{})
	_, here := register(t, p, 1, shuffle.Options{})
	input := generate(1, 50, 50)
	sent, err := runMap(t, there, 0, input).MarshalBinary()
	must(t, err)
	var status shuffle.MapStatus
	must(t, status.UnmarshalBinary(sent))
	must(t, p.bucket.Delete(t.Context(), p.commitKey(status)))
	must(t, here.Tracker().Put(status))
	checkRead(t, here, 0, partitions, input)
}
