package tungsort

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/testkit"
)

// checkCursor moves a cursor at random through s, whose pairs are want.
func checkCursor(ctx context.Context, s Sorted[string, string], order textOrder, want []textPair, random *rand.Rand) error {
	c, err := s.Cursor(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	at, steps := -1, 0
	for range 1000 {
		var moved bool
		if steps > 0 || at < 0 && random.IntN(2) == 0 {
			steps--
			at = min(at+1, len(want))
			moved = c.Next()
		} else {
			key := randomKey(random, 2000)
			if near := at + random.IntN(2<<random.IntN(8)) - 3; random.IntN(4) > 0 && 0 <= near && near < len(want) {
				key = want[near].Key
			}
			at, _ = slices.BinarySearchFunc(want, key, func(p textPair, key string) int { return order.compare(p.Key, key) })
			steps = []int{0, 0, 0, 1, 2, 40}[random.IntN(6)]
			moved = c.Seek(key)
		}
		if moved != (at < len(want)) || moved && c.Pair() != want[at] || !moved && c.Pair() != (textPair{}) {
			return fmt.Errorf("at pair %d of %d, the cursor has %t, %.20v: %w", at, len(want), moved, c.Pair(), c.Close())
		}
	}
	return c.Close()
}

func TestCursorsAgreeWithModel(t *testing.T) {
	t.Parallel()
	input := withHotKey(randomPairs(testkit.Rand(34), 6000, 1500, 300))
	for i := 1; i < len(input); i += 500 {
		input[i].Value = strings.Repeat("large", 5000+i*2)
	}
	for i, order := range textOrders[:3] {
		want := order.sorted(input)
		for _, h := range testkit.Size([]holder{inMemory, inSpills, inFile}, []holder{holder(i)}) {
			t.Run(order.name+"/"+h.String(), func(t *testing.T) {
				s := h.hold(t, order, input)
				var cursors errgroup.Group
				for i := range testkit.Size(uint64(8), 3) { // in 1 MiB, they take turns
					cursors.Go(func() error { return checkCursor(t.Context(), s, order, want, testkit.Rand(50+i)) })
				}
				testkit.Must(t, cursors.Wait())
			})
		}
	}
}

func TestACursorSeesCombinedPairs(t *testing.T) {
	t.Parallel()
	input := withHotKey(randomPairs(testkit.Rand(35), 9000, 2000, 600))
	s, err := NewCombining(t.Context(), String, String, func(_, newer string) string { return newer }, Options{Memory: 1 << 20, TempDir: t.TempDir()})
	testkit.Must(t, err)
	defer s.Close()
	for _, pair := range input {
		testkit.Must(t, s.Add(pair.Key, pair.Value))
	}
	slices.Reverse(input)
	want := slices.CompactFunc(textOrders[0].sorted(input), func(a, b textPair) bool { return a.Key == b.Key })
	testkit.Must(t, checkCursor(t.Context(), s, textOrders[0], want, testkit.Rand(36)))
}

func TestASeekReadsOnlyWhatItMust(t *testing.T) {
	const count, perBlock = 20_000, 32 << 10 / 113
	var pairs []Pair[int, string]
	for i := range count {
		pairs = append(pairs, Pair[int, string]{i, strings.Repeat(".", 100)})
	}
	ctx, reads := countingReads(t.Context(), "")
	f, err := Open(ctx, written(t, Int, String, pairs, WriteOptions{}), Int, String, OpenOptions{})
	testkit.Must(t, err)
	defer f.Close()
	reads.Store(0)
	c, err := f.Cursor(ctx)
	testkit.Must(t, err)
	defer c.Close()
	readsOf := func(keys ...int) int64 {
		for _, key := range keys {
			if !c.Seek(key) || c.Pair().Key != key {
				t.Fatalf("Seek(%d) is at %d: %v", key, c.Pair().Key, c.Close())
			}
		}
		return reads.Swap(0)
	}
	const block = 30 * perBlock
	if first := readsOf(block + 100); first != 2 {
		t.Errorf("the first seek made %d reads, and needs its fences and its block", first)
	}
	if within := readsOf(block+101, block+perBlock-1, block+1, block+200, block+200, block+3); within != 0 {
		t.Errorf("seeks within a block made %d reads", within)
	}
	if far := readsOf(5*perBlock+7, 60*perBlock+7); far != 2 {
		t.Errorf("two seeks to other blocks made %d reads", far)
	}
	for block := 0; block+perBlock <= count; block += perBlock {
		for readsOf(max(block, 1)); c.Pair().Key < block+perBlock-1 && c.Next(); {
			continue
		}
		reads.Store(0)
		if back := readsOf(block + 1); back != 0 {
			t.Errorf("from the end of a block, a seek to its start made %d reads", back)
		}
	}
	var ascending []int
	for key := 0; key < count; key += 7 {
		ascending = append(ascending, key)
	}
	if all := readsOf(ascending...); all > count/perBlock/2 {
		t.Errorf("seeks through %d blocks made %d reads", count/perBlock, all)
	}
}

func TestACursorKeepsItsError(t *testing.T) {
	errOurs := errors.New("ours")
	input := randomPairs(testkit.Rand(37), 1000, 1500, 100)
	picky := OrderedBy(Custom(func(dst []byte, key string) ([]byte, error) {
		return append(dst, key...), map[string]error{"bad": errOurs}[key]
	}, String.DecodeKey), strings.Compare)
	for want, fault := range map[error]func(s *Sorter[string, string], c *Cursor[string, string], cancel func()){
		errOurs:          func(_ *Sorter[string, string], c *Cursor[string, string], _ func()) { c.Seek("bad") },
		context.Canceled: func(_ *Sorter[string, string], _ *Cursor[string, string], cancel func()) { cancel() },
		ErrClosed:        func(s *Sorter[string, string], _ *Cursor[string, string], _ func()) { _ = s.Close() },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		s := sorterOf(t, picky, String, Options{}, input)
		c, err := s.Cursor(ctx)
		testkit.Must(t, err)
		fault(s, c, cancel)
		if c.Next() || c.Seek("") || !errors.Is(c.Close(), want) || !errors.Is(c.Close(), want) {
			t.Errorf("got %v, not %v", c.Close(), want)
		}
		cancel()
	}

	c, err := sorterOf(t, String, String, Options{}, input).Cursor(t.Context())
	testkit.Must(t, errors.Join(err, c.Close()))
	if c.Next() || !errors.Is(c.Close(), ErrClosed) {
		t.Errorf("Next after Close: %v", c.Close())
	}
	once := sorterOf(t, String, String, Options{ReadOnce: true}, input)
	if _, err := once.Cursor(t.Context()); !errors.Is(err, ErrReadOnce) {
		t.Errorf("a cursor of a sorter with ReadOnce: %v", err)
	}
	testkit.Must(t, differs(once.All(t.Context()), textOrders[0].sorted(input)))
}

type visitKey struct {
	User  string
	At    time.Time `tungsort:"desc"`
	Score int8      `tungsort:"desc"`
}

func TestPrefixAgreesWithModel(t *testing.T) {
	t.Parallel()
	random := testkit.Rand(38)
	someKey := func() visitKey {
		user := []string{"", "hot", "hot", "hot\x00", "ho", "\xff", "\xff\xff"}[random.IntN(7)]
		return visitKey{user, time.Unix(random.Int64N(9)-4, 0).UTC(), []int8{-128, 0, 127}[random.IntN(3)]}
	}
	var input []Pair[visitKey, string]
	for i := range 4000 {
		input = append(input, Pair[visitKey, string]{someKey(), fmt.Sprint(i, strings.Repeat(".", 400))})
	}
	byFields := func(a, b visitKey) int {
		return cmp.Or(cmp.Compare(a.User, b.User), b.At.Compare(a.At), cmp.Compare(b.Score, a.Score))
	}
	byScore := func(a, b visitKey) int { return cmp.Compare(a.Score, b.Score) }
	for name, c := range map[string]struct {
		keys    Serializer[visitKey]
		compare func(a, b visitKey) int
	}{
		"by fields":  {For[visitKey](), byFields},
		"descending": {Descending(For[visitKey]()), func(a, b visitKey) int { return byFields(b, a) }},
		"custom":     {OrderedBy(For[visitKey](), byScore), byScore},
	} {
		sorted := slices.SortedStableFunc(slices.Values(input), func(a, b Pair[visitKey, string]) int { return c.compare(a.Key, b.Key) })
		sorter := sorterOf(t, c.keys, String, Options{Memory: 1 << 20}, input)
		for _, s := range []Sorted[visitKey, string]{sorter, opened(t, commitOf(t, sorter), c.keys, String, OpenOptions{})} {
			for i := range testkit.Size(24, 4) {
				key, n := someKey(), i%4
				want := slices.DeleteFunc(slices.Clone(sorted), func(p Pair[visitKey, string]) bool {
					return n > 0 && p.Key.User != key.User || n > 1 && !p.Key.At.Equal(key.At) || n > 2 && p.Key.Score != key.Score
				})
				if err := differs(s.Prefix(t.Context(), key, n), want); err != nil {
					t.Fatalf("%s, %d fields of %#v: %v", name, n, key, err)
				}
			}
			if _, err := count(s.Prefix(t.Context(), someKey(), 4)); err == nil {
				t.Errorf("%s: a key of three fields has a prefix of four", name)
			}
		}
	}
}

func TestPrefixCountsTheBytesOfAString(t *testing.T) {
	t.Parallel()
	random := testkit.Rand(39)
	input := withHotKey(randomPairs(random, 3000, 1500, 300))
	for i, order := range textOrders {
		s, sorted := holder(i%3).hold(t, order, input), order.sorted(input)
		for range 10 {
			key := sorted[random.IntN(len(sorted))].Key
			n := random.IntN(len(key) + 1)
			want := slices.DeleteFunc(slices.Clone(sorted), func(p textPair) bool { return !strings.HasPrefix(p.Key, key[:n]) })
			testkit.Must(t, differs(s.Prefix(t.Context(), key, n), want))
		}
	}
}
