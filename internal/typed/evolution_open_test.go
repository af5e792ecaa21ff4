package typed_test

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
)

func TestFilesOfRandomStructsOpenAfterChanges(t *testing.T) {
	t.Parallel()
	typed.CheckRandomChanges(t, testkit.Rand(8), testkit.Size(60, 20), throughAFile)
}

func throughAFile(t *testing.T, old, now typed.Serializer[reflect.Value], values []reflect.Value) (got []reflect.Value, _ error) {
	type public = tungsort.Serializer[reflect.Value]
	ctx, prefix := t.Context(), filepath.Join(t.TempDir(), "values")
	s, err := tungsort.New(ctx, tungsort.Int, typed.Wrap[public](old), tungsort.Options{Memory: 1 << 20})
	testkit.Must(t, err)
	defer s.Close()
	for i, v := range values {
		testkit.Must(t, s.Add(i, v))
	}
	testkit.Must(t, s.Commit(ctx, prefix, tungsort.CommitOptions{}))
	f, err := tungsort.Open(ctx, prefix, tungsort.Int, typed.Wrap[public](now), tungsort.OpenOptions{})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for pair, err := range f.All(ctx) {
		testkit.Must(t, err)
		got = append(got, pair.Value)
	}
	return got, nil
}
