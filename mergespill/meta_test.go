package mergespill_test

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// typedFile has those keys, each with a zero value.
func typedFile[V any](t *testing.T, keys tungsort.Serializer[int], values tungsort.Serializer[V], numbers ...int) *partfile.File {
	s, err := tungsort.New(t.Context(), keys, values, tungsort.Options{})
	testkit.Must(t, err)
	defer s.Close()
	for _, n := range numbers {
		testkit.Must(t, s.Add(n, *new(V)))
	}
	prefix := filepath.Join(t.TempDir(), "typed")
	return open(t, prefix, s.Commit(t.Context(), prefix, tungsort.CommitOptions{}))
}

var reversed = tungsort.OrderedBy(tungsort.Int, func(a, b int) int { return cmp.Compare(b, a) })

func compareReversed(a, b []byte) int { return slices.Compare(b, a) }

func TestMergedTypedFilesOpen(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keys tungsort.Serializer[int]
		opts mergespill.Options
		want []int
	}{
		"in byte order":     {tungsort.Int, mergespill.Options{ByKey: true}, []int{1, 2, 3, 4}},
		"in a custom order": {reversed, mergespill.Options{Compare: compareReversed}, []int{4, 3, 2, 1}},
	} {
		prefix := filepath.Join(t.TempDir(), "merged")
		files := []*partfile.File{typedFile(t, c.keys, tungsort.String, 1, 3), typedFile(t, c.keys, tungsort.String, 2, 4)}
		_, err := mergespill.Commit(t.Context(), prefix, files, c.opts)
		testkit.Must(t, err)
		merged, err := tungsort.Open(t.Context(), prefix, c.keys, tungsort.String, tungsort.OpenOptions{})
		testkit.Must(t, err)
		var got []int
		for pair, err := range merged.All(t.Context()) {
			testkit.Must(t, err)
			got = append(got, pair.Key)
		}
		if _, found, err := merged.Get(t.Context(), 3); !found || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v; Get has found its key: %t, %v", name, got, found, err)
		}
		testkit.Must(t, merged.Close())
	}
}

// Each file has one record, so that no key is ever seen out of order.
func TestTypedFilesThatDifferAreRefused(t *testing.T) {
	t.Parallel()
	first, custom := typedFile(t, tungsort.Int, tungsort.String, 1), typedFile(t, reversed, tungsort.String, 2)
	for name, c := range map[string]struct {
		files []*partfile.File
		want  error
	}{
		"other values": {[]*partfile.File{first, typedFile(t, tungsort.Int, tungsort.Int, 2)}, tungsort.ErrOtherEncoding},
		"descending":   {[]*partfile.File{first, typedFile(t, tungsort.Descending(tungsort.Int), tungsort.String, 2)}, tungsort.ErrOtherOrder},
		"custom order": {[]*partfile.File{first, first, custom}, tungsort.ErrOtherOrder},
		"no Compare":   {[]*partfile.File{custom, typedFile(t, reversed, tungsort.String, 3)}, tungsort.ErrOtherOrder},
		"not typed":    {[]*partfile.File{output(t, unsafesort.KeyOptions{}, row{0, "k", "v"}), first}, mergespill.ErrMismatch},
	} {
		dir, opts := t.TempDir(), mergespill.Options{ByKey: true}
		_, committing := mergespill.Commit(t.Context(), filepath.Join(dir, "merged"), c.files, opts)
		rows, reading := collect(mergespill.Records(t.Context(), c.files, 0, 1, opts))
		for _, err := range []error{committing, reading} {
			if !errors.Is(err, c.want) || !errors.Is(err, mergespill.ErrMismatch) || len(rows)+len(testkit.Names(t, dir)) > 0 {
				t.Errorf("%s: error %v", name, err)
			}
		}
	}
}

func TestOtherMetaIsKeptIfAllAgree(t *testing.T) {
	t.Parallel()
	withMeta := func(meta string) *partfile.File {
		s, err := unsafesort.New(t.Context(), unsafesort.Options{})
		testkit.Must(t, err)
		defer s.Close()
		prefix := filepath.Join(t.TempDir(), "in")
		_, err = s.CommitWith(t.Context(), prefix, partfile.CommitOptions{Meta: []byte(meta)})
		return open(t, prefix, err)
	}
	for second, want := range map[string]string{"id,name": "id,name", "other": "", "": ""} {
		prefix := filepath.Join(t.TempDir(), "merged")
		files := []*partfile.File{withMeta("id,name"), withMeta(second), withMeta("id,name")}
		_, err := mergespill.Commit(t.Context(), prefix, files, mergespill.Options{})
		if got := string(open(t, prefix, err).Meta()); got != want {
			t.Errorf("with %q: got %q, want %q", second, got, want)
		}
	}
}
