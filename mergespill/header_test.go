package mergespill_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestTablesKeepTheirHeaderOrAreRefused(t *testing.T) {
	file := func(meta string, records ...string) *partfile.File {
		s, err := unsafesort.New(t.Context(), unsafesort.Options{})
		testkit.Must(t, err)
		defer s.Close()
		for _, record := range records {
			testkit.Must(t, s.Add(0, []byte(record)))
		}
		prefix := filepath.Join(t.TempDir(), "in")
		_, err = s.CommitWith(t.Context(), prefix, partfile.CommitOptions{Meta: []byte(meta)})
		return open(t, prefix, err)
	}
	table := func(members string) *partfile.File { return file(`{"tungsort_rows":{`+members+`}}`, "1,x") }
	first := table(`"top":"aWQsbmFtZQo=","columns":["id","name"],"delimiter":44`)
	for name, c := range map[string]struct {
		other *partfile.File
		want  []byte
		err   error
	}{
		"another spelling":  {other: table(`"columns":["ID"," name"],"delimiter":44`), want: first.Meta()},
		"an empty output":   {other: file(""), want: first.Meta()},
		"no table":          {other: file("mine", "2,y")},
		"other columns":     {other: table(`"columns":["name","id"],"delimiter":44`), err: mergespill.ErrMismatch},
		"another delimiter": {other: table(`"columns":["id","name"],"delimiter":9`), err: mergespill.ErrMismatch},
		"other line breaks": {other: table(`"columns":["id","name"],"delimiter":44,"cr":true`), err: mergespill.ErrMismatch},
	} {
		prefix, files := filepath.Join(t.TempDir(), "merged"), []*partfile.File{file(""), first, c.other}
		_, err := mergespill.Commit(t.Context(), prefix, files, mergespill.Options{})
		if names := testkit.Names(t, filepath.Dir(prefix)); !errors.Is(err, c.err) || err != nil && len(names) > 0 {
			t.Errorf("%s: error %v, and the directory holds %q", name, err, names)
		} else if err == nil && string(open(t, prefix, nil).Meta()) != string(c.want) {
			t.Errorf("%s: the meta is not %q", name, c.want)
		}
		if _, err := collect(mergespill.Records(t.Context(), files, 0, 1, mergespill.Options{})); err != nil {
			t.Errorf("%s: reading, which yields no header, fails: %v", name, err)
		}
	}
}
