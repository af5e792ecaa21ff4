package store

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func newBatch(codec serde.Codec) *Batch {
	size := BatchSize{Frames: 16 << 10, Codec: codec}
	b := NewBatch(make([]byte, size.Memory()), size)
	b.Reset(100)
	return &b
}

func TestBatchCutsBlocksAtTheirSizeAndAtPartitions(t *testing.T) {
	b := newBatch(serde.None)
	check := func(want ...Span) {
		t.Helper()
		if !slices.Equal(b.Spans, want) {
			t.Errorf("got spans\n%+v, want\n%+v", b.Spans, want)
		}
	}
	for _, item := range []struct{ partition, size int }{{0, 60}, {0, 40}, {0, 10}, {3, 10}, {3, 500}} {
		b.Add(item.partition, make([]byte, item.size), false)
	}
	large := make([]byte, 20<<10)
	taken := b.Add(3, large, false)
	check(
		Span{Partition: 0, First: true, Last: true, Start: 0, End: 100},
		Span{Partition: 0, First: true, Last: true, Start: 100, End: 110},
		Span{Partition: 3, First: true, Last: true, Start: 110, End: 120},
		Span{Partition: 3, First: true, Last: true, Start: 120, End: 620},
		Span{Partition: 3, First: true, Start: 620, End: 16 << 10},
	)

	b.Reset(100)
	b.Add(3, large[taken:][:10], true)
	b.Add(3, make([]byte, 10), false)
	check(Span{Partition: 3, Last: true, End: 10}, Span{Partition: 3, First: true, Last: true, Start: 10, End: 20})
}

func TestEncodedBatchesReadBackThroughTheirIndex(t *testing.T) {
	want := []Record{
		{0, []byte("a"), []byte("short")},
		{2, []byte("b"), bytes.Repeat([]byte("several batches "), 3000)},
		{2, []byte("c"), []byte{}},
	}
	for _, format := range []Format{{serde.None, serde.Adler32}, {serde.LZ4, serde.CRC32}, {serde.Zstd, serde.CRC32C}, {serde.Snappy, serde.CRC32}} {
		b, indexer := newBatch(format.Codec), NewIndexer(Layout{Format: format, Partitions: 4, Keyed: true})
		var encoder serde.Encoder
		var data []byte
		for _, r := range want {
			b.Reset(100)
			testkit.Must(t, b.AddRecord(r.Partition, serde.Record{Key: r.Key, Value: r.Value, Keyed: true}, func() error {
				b.Encode(format, &encoder)
				indexer.Add(b)
				data = append(data, b.Stored...)
				return nil
			}))
		}
		index := indexer.Finish()
		read := func() (got []Record, _ error) {
			scan := func() (*Scanner, error) {
				return index.Scan(t.Context(), "data", bytes.NewReader(data), 0, 4, nil), nil
			}
			for r, err := range Records[Record](scan, true) {
				if err != nil {
					return got, err
				}
				got = append(got, Record{r.Partition, bytes.Clone(r.Key), bytes.Clone(r.Value)})
			}
			return got, nil
		}
		if got, err := read(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: the %d records differ, with error %v", format, len(got), err)
		}
		data[len(data)/2] ^= 1
		got, err := read()
		if damage, ok := errors.AsType[*errs.CorruptError](err); !ok || damage.Partition != 2 || len(got) != 1 {
			t.Errorf("%+v: damage in partition 2 gives %d records and error %v", format, len(got), err)
		}
	}
}

func TestIndexRoundTripsAndRefusesDamage(t *testing.T) {
	index := NewIndex(5, serde.Adler32, true)
	index.Add(Range{Partition: 1, Size: 5 << 30, Sum: 7})
	index.Add(Range{Partition: 3, Size: 9, Sum: 8})
	index.Finish()
	if got, want := index.Range(3), (Range{Partition: 3, Offset: 5 << 30, Size: 9, Sum: 8}); got != want || index.Partitions() != 5 {
		t.Errorf("got %+v of %d partitions, want %+v of 5", got, index.Partitions(), want)
	}
	encoded := index.Append([]byte("x"))[1:]
	if got, err := ParseIndex(encoded); err != nil || !reflect.DeepEqual(got, index) {
		t.Errorf("got %+v and error %v, want %+v", got, err, index)
	}
	for i := range encoded {
		flipped := slices.Clone(encoded)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, encoded[:i]} {
			if _, err := ParseIndex(damaged); !errors.Is(err, errs.ErrCorrupt) {
				t.Errorf("%x: error %v", damaged, err)
			}
		}
	}
}

func TestPrefixOf(t *testing.T) {
	for _, suffix := range []string{"", ".index", ".data", ".meta", ".checksum.CRC32C", ".tungsort-fences", ".tungsort-work"} {
		if got := PrefixOf("a.data/b.1" + suffix); got != "a.data/b.1" {
			t.Errorf("with suffix %q, the prefix is %q", suffix, got)
		}
	}
}

// publish commits an output whose data and meta are both content.
func publish(ctx context.Context, t *testing.T, p Publication, content string) error {
	defer p.Close()
	index := NewIndex(1, serde.CRC32, false)
	index.Add(Range{Size: int64(len(content)), Sum: serde.CRC32.Update(0, []byte(content))})
	file, err := p.Create(ctx, DataSuffix)
	testkit.Must(t, err)
	_, err = file.Write([]byte(content))
	testkit.Must(t, err)
	testkit.Must(t, p.Describe(ctx, &index, []byte(content)))
	return p.Publish(ctx)
}

func TestPublicationIsWholeOrAbsent(t *testing.T) {
	ctx, checkLeaks := testkit.LeaksUnder(t.Context(), t)
	defer checkLeaks()
	dir := t.TempDir()
	prefix := filepath.Join(dir, "out")
	check := func(err, wantErr error, content string, names ...string) {
		t.Helper()
		if got := testkit.Names(t, dir); !errors.Is(err, wantErr) || !slices.Equal(got, names) {
			t.Fatalf("got %q and error %v, want %q and %v", got, err, names, wantErr)
		}
		if data, _ := os.ReadFile(prefix + DataSuffix); string(data) != content {
			t.Fatalf("the data is %q, want %q", data, content)
		}
	}
	whole := []string{"out.checksum.CRC32", "out.data", "out.index", "out.meta"}

	errFault := errors.New("injected fault")
	noIndex := sys.WithHook(ctx, func(call sys.Call) error {
		if call.Op != sys.OpHardLink || call.Path != prefix+IndexSuffix {
			return nil
		}
		if _, err := os.Stat(prefix + MetaSuffix); err != nil {
			t.Errorf("the index is not the last to be named: %v", err)
		}
		return errFault
	})
	check(publish(noIndex, t, Publication{Prefix: prefix}, "failed"), errFault, "")
	check(publish(ctx, t, Publication{Prefix: prefix}, "first"), nil, "first", whole...)
	check(publish(ctx, t, Publication{Prefix: prefix}, "second"), fs.ErrExist, "first", whole...)
	check(publish(ctx, t, Publication{Prefix: prefix, Replace: true}, "third"), nil, "third", whole...)
	output, err := Open(ctx, prefix)
	testkit.Must(t, err)
	if string(output.Meta()) != "third" {
		t.Errorf("the meta is %q after a replacement", output.Meta())
	}
	testkit.Must(t, output.Close())
	check(Remove(ctx, prefix), nil, "")

	testkit.Must(t, os.WriteFile(prefix+DataSuffix, []byte("unrelated"), 0o600))
	check(publish(ctx, t, Publication{Prefix: prefix}, "fourth"), ErrInTheWay, "unrelated", "out.data")
	check(Remove(ctx, prefix), ErrInTheWay, "unrelated", "out.data")
}
