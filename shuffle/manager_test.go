package shuffle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
)

func TestChoiceOfWriter(t *testing.T) {
	for _, test := range []struct {
		storage    string
		opts       Options
		partitions int
		mapSide    bool
		forced     WriterKind
		want       Choice
	}{
		{"sort", Options{}, 200, false, Auto, Choice{Bypass, "at most 200"}},
		{"", Options{}, 201, false, Auto, Choice{Tungsten, "more than 200"}},
		{"tungsten-sort", Options{}, 1, true, Auto, Choice{Base, "map-side combining"}},
		{"sort", Options{BypassThreshold: 300}, 300, false, Auto, Choice{Bypass, "at most 300"}},
		{"sort", Options{BypassThreshold: -1}, 1, false, Auto, Choice{Tungsten, "more than 0"}},
		{"hash", Options{}, 1000, true, Auto, Choice{Hash, "storage"}},
		{"sort", Options{Writer: Base}, 1, true, Tungsten, Choice{Tungsten, "forces"}},
		{"sort", Options{Writer: Bypass}, 1000, false, Auto, Choice{Bypass, "options"}},
		{"sort", Options{Writer: Bypass}, 1, true, Auto, Choice{Base, "map-side combining"}},
	} {
		d := dependency(test.forced, test.partitions)
		d.Aggregator, d.MapSideCombine = joining, test.mapSide
		got := register(t, managerIn(t, storageIn(t, test.storage, t.TempDir()), test.opts), 1, d).Choice()
		if got.Writer != test.want.Writer || !strings.Contains(got.Reason, test.want.Reason) {
			t.Errorf("%+v: the choice is %+v", test, got)
		}
	}
}

func checkRefused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("the error is %v, and should say %q", err, cause)
	}
}

func TestBadDependenciesAreRefused(t *testing.T) {
	type dep = Dependency[string, string, string]
	m, _ := newManager(t, Options{})
	for cause, spoil := range map[string]func(*dep){
		"needs an aggregator":       func(d *dep) { d.MapSideCombine = true },
		"needs CreateCombiner":      func(d *dep) { d.Aggregator = &Aggregator[string, string]{} },
		"cannot combine":            func(d *dep) { d.Aggregator, d.MapSideCombine, d.Writer = joining, true, Bypass },
		"unknown writer":            func(d *dep) { d.Writer = 9 },
		"serializer is missing":     func(d *dep) { d.Keys = tungsort.Serializer[string]{} },
		"partitioner is missing":    func(d *dep) { d.Partitioner = nil },
		"partitioner: a serializer": func(d *dep) { d.Partitioner = NewHashPartitioner(tungsort.Serializer[string]{}, 1) },
		"not 0":                     func(d *dep) { d.Partitioner = byLength(0) },
		"not 16777217":              func(d *dep) { d.Partitioner = byLength(partfile.MaxPartitions + 1) },
		"does not keep order":       func(d *dep) { d.Keys, d.Ordered = tungsort.JSON[string](), true },
	} {
		d := dependency(Auto, 1)
		spoil(&d)
		_, err := Register(t.Context(), m, 0, 1, d)
		checkRefused(t, err, cause)
	}
	_, err := Register(t.Context(), m, 0, 1, Dependency[string, string, int]{Partitioner: byLength(1), Keys: tungsort.String, Values: tungsort.String})
	checkRefused(t, err, "must be the same")
	_, err = Register(t.Context(), m, -1, 1, dependency(Auto, 1))
	checkRefused(t, err, "must be from 0")

	h := register(t, m, 1, dependency(Auto, 2))
	_, err = Register(t.Context(), m, h.ID(), 1, dependency(Auto, 2))
	checkRefused(t, err, "registered already")
	_, err = h.Writer(t.Context(), 1)
	checkRefused(t, err, "none numbered 1")
	checkRefused(t, h.Invalidate(t.Context(), -1), "none numbered -1")
	checkRefused(t, h.Tracker().Put(MapStatus{}), "no output of shuffle 7")
	for _, r := range [][2]int{{-1, 1}, {1, 0}, {0, 3}} {
		_, err = h.Reader(r[0], r[1])
		checkRefused(t, err, "partition out of range")
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for cause, opts := range map[string]Options{
		"exclude each other": {Memory: 1 << 20, Pool: new(pagealloc.Pool)},
		"must be positive":   {Memory: -1},
		"unknown codec":      {Codec: 99},
		"Tasks":              {Tasks: -1},
		"SpillAfter":         {SpillAfter: -1},
		"built-in storage":   {Writer: Hash},
	} {
		_, err := NewManager(new(memoryStorage), opts)
		checkRefused(t, err, cause)
	}
	_, err := NewManager(nil, Options{})
	checkRefused(t, err, "storage is missing")
	_, err = NewStorage("unsafe", t.TempDir())
	checkRefused(t, err, "want sort, tungsten-sort or hash")
	checkRefused(t, new(WriterKind).UnmarshalText([]byte("sort")), "want auto")
}

func TestFilesOfAnOutput(t *testing.T) {
	described := []string{"shuffle_7_1_0.checksum.CRC32", "shuffle_7_1_0.index", "shuffle_7_1_0.meta"}
	for storage, data := range map[string][]string{"sort": {"shuffle_7_1_0.data"}, "hash": {"shuffle_7_1_0", "shuffle_7_1_2"}} {
		dir := t.TempDir()
		m := managerIn(t, storageIn(t, storage, dir), Options{})
		d := dependency(Auto, 0)
		d.Partitioner = byLength(4)
		h := register(t, m, 2, d)
		// What a crash may leave is replaced, and the files of others are not touched.
		others := []string{"shuffle_71_1_0", "shuffle_7_11_0", "shuffle_7_1_notes1"}
		for _, name := range append(others, data[0]) {
			must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		status, _ := runMap(t, h, 1, []pair{{Key: "a"}, {Key: "ccc"}})
		if got, want := testkit.Names(t, dir), slices.Sorted(slices.Values(slices.Concat(described, data, others))); !slices.Equal(got, want) {
			t.Errorf("the files are %q, want %q", got, want)
		}
		if got := h.Tracker().Sizes(); got[0] == 0 || !slices.Equal(got, []int64{status.Index.Size(0), 0, status.Index.Size(2), 0}) {
			t.Errorf("the sizes are %v", got)
		}
		must(t, m.Unregister(t.Context(), 7))
		if got := testkit.Names(t, dir); !slices.Equal(got, others) {
			t.Errorf("unregistering left %q", got)
		}
	}
}

func TestEndedShuffleTakesNoCommit(t *testing.T) {
	for _, end := range []func(*Manager) error{(*Manager).Close, func(m *Manager) error { return m.Unregister(t.Context(), 7) }} {
		m, dir := newManager(t, Options{})
		h := register(t, m, 1, dependency(Auto, 1))
		w := startWriter(t, h, generate(1, 10, 10, 8))
		r, err := h.Reader(0, 1)
		must(t, errors.Join(err, end(m), end(m)))
		_, committing := w.Commit(t.Context())
		_, reading := collect(r.All(t.Context()))
		_, writing := h.Writer(t.Context(), 0)
		for _, err := range []error{committing, reading, writing} {
			if !errors.Is(err, ErrClosed) {
				t.Errorf("the error is %v", err)
			}
		}
		checkEmpty(t, dir)
	}
}

// memoryStorage is a Storage of a user's own.
type memoryStorage struct{ outputs sync.Map }

type memoryOutput struct {
	status MapStatus
	data   []byte
}

func (s *memoryStorage) Store(ctx context.Context, id OutputID, output Output) (MapStatus, error) {
	var data bytes.Buffer
	index, err := output.WriteOutput(ctx, &data)
	if err != nil {
		return MapStatus{}, err
	}
	status := MapStatus{ID: id, Location: "memory", Index: index}
	if _, lost := s.outputs.LoadOrStore(id, memoryOutput{status, data.Bytes()}); lost {
		return MapStatus{}, fs.ErrExist
	}
	return status, nil
}

func (s *memoryStorage) find(id OutputID) (memoryOutput, error) {
	if output, ok := s.outputs.Load(id); ok {
		return output.(memoryOutput), nil
	}
	return memoryOutput{}, fmt.Errorf("%s: %w", id, fs.ErrNotExist)
}

func (s *memoryStorage) Status(_ context.Context, id OutputID) (MapStatus, error) {
	output, err := s.find(id)
	return output.status, err
}

func (s *memoryStorage) Fetch(_ context.Context, status MapStatus, from, _ int) (io.ReadCloser, error) {
	output, err := s.find(status.ID)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(output.data[status.Index.Offset(from):])), nil
}

func (s *memoryStorage) Remove(_ context.Context, ids ...OutputID) error {
	for _, id := range ids {
		s.outputs.Delete(id)
	}
	return nil
}

func TestOwnStorage(t *testing.T) {
	for _, kind := range []WriterKind{Tungsten, Bypass, Base} {
		storage := new(memoryStorage)
		m := managerIn(t, storage, Options{Memory: smallBudget, TempDir: t.TempDir()})
		d, inputs := dependency(kind, 3), [][]pair{generate(1, 3000, 100, 500), generate(2, 10, 100, 8)}
		h := register(t, m, 2, d)
		first, _ := runMap(t, h, 0, inputs[0])
		runMap(t, h, 1, inputs[1])
		if second, _ := runMap(t, h, 0, inputs[1]); first.Location != "memory" || !sameStatus(t, first, second) {
			t.Errorf("%s: a second attempt has another status", kind)
		}
		checkRead(t, h, d, nil, inputs, 1, 3)

		output, err := storage.find(first.ID)
		must(t, err)
		output.data[len(output.data)-100]++
		_, _, err = tryRead(t.Context(), h, 0, 3)
		checkRefused(t, err, "fetch shuffle 7, map 0, partition 2: corrupt")
		must(t, m.Unregister(t.Context(), h.ID()))
		if _, err := storage.find(first.ID); err == nil {
			t.Errorf("%s: an output outlives its shuffle", kind)
		}
	}
}
