package run

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// writeTree returns the fences of blocks that start with those keys. The offset of each is its index.
func writeTree(t *testing.T, keys []string) (*treeCursor, Summary) {
	var file []byte
	fencer := Fencer{Tree: TreeWriter{
		End: func() int64 { return int64(len(file)) },
		Append: func(node []byte) error {
			file = append(file, node...)
			return nil
		},
	}}
	for i, key := range keys {
		fence := Fence{Range: store.Range{Offset: int64(i), Size: 1}}
		fencer.setKey(&fence, serde.Record{Key: []byte(key), Keyed: true}.AppendFrame(nil))
		testkit.Must(t, fencer.Tree.Add(&fence))
	}
	root, err := fencer.Tree.Finish()
	testkit.Must(t, err)
	return &treeCursor{ctx: context.Background(), tree: &Tree{File: bytes.NewReader(file), Root: root}, buffer: make([]byte, NodeSize)}, fencer.Summary
}

func TestFencesHoldEnoughOfTheirKeysToDiffer(t *testing.T) {
	random := testkit.Rand(1)
	for _, c := range []struct{ groups, prefix, tail int }{{1, 0, 9}, {1, 505, 9}, {1, 600, 2000}, {9, 2000, 0}, {300, 4080, 0}, {3, 5000, 0}} {
		keys := make([]string, 1000)
		for i := range keys {
			keys[i] = fmt.Sprintf("%03d%s%04d%s", random.IntN(c.groups), strings.Repeat("p", c.prefix), i, strings.Repeat("t", random.IntN(c.tail+1)))
		}
		slices.Sort(keys)
		cursor, _ := writeTree(t, keys)
		testkit.Must(t, cursor.seek(func(*Fence) (bool, error) { return false, nil }))
		var f Fence
		for i, key := range keys {
			testkit.Must(t, cursor.next(&f))
			if !strings.HasPrefix(key, string(f.Key)) || f.Cut != (len(f.Key) < len(key)) {
				t.Fatalf("%+v: fence %d has another key", c, i)
			}
			if i > 0 && len(f.Key) < maxFenceKey && keys[i-1] >= string(f.Key) {
				t.Fatalf("%+v: the %d bytes in fence %d are not after the previous key", c, len(f.Key), i)
			}
		}
		if err := cursor.next(&f); err != io.EOF {
			t.Errorf("%+v: error %v after the last fence", c, err)
		}
	}
}

func TestLongKeysThatDifferEarlyStayInVersion1(t *testing.T) {
	tail := strings.Repeat("t", 3000)
	if _, summary := writeTree(t, []string{"a" + tail, "b" + tail, "c" + tail}); summary.longestKey != shortFenceKey {
		t.Errorf("a fence holds %d bytes", summary.longestKey)
	}
}

func TestSharedBytesOutsideTheNodeAreDamage(t *testing.T) {
	forged := Fence{Range: store.Range{Size: 1}, Key: make([]byte, 600), shared: 590, sharedAt: 1}
	node := forged.append([]byte{0}, true)
	node = binary.BigEndian.AppendUint32(node, nodeSum(0, node))
	cursor := treeCursor{ctx: context.Background(), tree: &Tree{File: bytes.NewReader(node), Root: Node{Size: len(node)}}, buffer: make([]byte, NodeSize)}
	if err := cursor.seek(func(*Fence) (bool, error) { return true, nil }); !errors.Is(err, errs.ErrCorrupt) {
		t.Errorf("error %v", err)
	}
}
