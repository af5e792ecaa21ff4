package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestErrorsMatchTheirClassAndHaveOnlyTheirOwnText(t *testing.T) {
	at, cause := Place{Name: "a.csv"}, fs.ErrExist
	for _, c := range []struct {
		err     error
		text    string
		matches []error
	}{
		{Jobf("no %s", "key"), "no key", []error{ErrJob}},
		{Inputf("x: %w", cause), "x: " + cause.Error(), []error{ErrInput, cause}},
		{at.Refuse(errors.New("empty")), "a.csv: empty", []error{ErrInput}},
		{at.At(3).Refuse(cause), "a.csv, line 3: " + cause.Error(), []error{ErrInput, cause}},
		{Reword(at.Refuse(cause), "other %s", "words"), "other words", []error{ErrInput, cause}},
		{new(Log).Notef(ShortRow, at.At(2), "pass %s", "--ragged"), "a.csv, line 2: pass --ragged", []error{ErrInput, ErrAmbiguous}},
	} {
		if c.err.Error() != c.text {
			t.Errorf("got %q, want %q", c.err, c.text)
		}
		for _, class := range []error{ErrJob, ErrInput, ErrAmbiguous, cause} {
			if want := slices.Contains(c.matches, class); errors.Is(c.err, class) != want {
				t.Errorf("%q matches %q: %t", c.err, class, !want)
			}
		}
	}
}

func TestPlacesAreInReadingOrderAndNoPlaceIsLast(t *testing.T) {
	z := Place{Name: "z"}
	places := []Place{z, z.At(2), z.At(1 << 40), {Input: 1, Name: "a", Line: 1}, {}}
	for i, a := range places {
		for j, b := range places {
			if a.Before(b) != (i < j) {
				t.Errorf("%#v before %#v: %t", a, b, i >= j)
			}
		}
	}
}

func TestUsersTextIsQuotedAndCutShort(t *testing.T) {
	sixty := strings.Repeat("é", 60)
	for text, want := range map[string]string{
		"":            `""`,
		"a\n\x1b\xff": `"a\n\x1b\xff"`,
		sixty:         `"` + sixty + `"`,
		sixty + "é":   `"` + sixty + `"...`,
	} {
		if got := Excerpt(text); got != want || Excerpt([]byte(text)) != want {
			t.Errorf("got %s and %s, want %s", got, Excerpt([]byte(text)), want)
		}
	}
	for count, end := range map[int]string{100: `"x"`, 103: `"x", and 3 more`} {
		if got := List(slices.Repeat([]string{"x"}, count)); got != strings.Repeat(`"x", `, 99)+end {
			t.Errorf("%d names: %s", count, got)
		}
	}
}

func TestWarningsHaveTheFirstPlaceWhoeverNotesIt(t *testing.T) {
	const workers, each = 4, 200
	log, lines := Log{Lenient: true}, testkit.Rand(0).Perm(workers*each)
	at := Place{Name: "in"}
	testkit.Must(t, log.Notef(Footer, at.At(1), "a total"))
	var group sync.WaitGroup
	for share := range slices.Chunk(lines, each) {
		group.Go(func() {
			for _, line := range share {
				if err := log.Notef(ShortRow, at.At(int64(line+2)), "row %d", line+1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	testkit.Must(t, log.Note(ShortRow, at.At(9999), func() string {
		t.Error("a later place is described")
		return ""
	}))
	want := []string{fmt.Sprintf("in, line 2 (the first of %d): row 1", len(lines)+1), "in, line 1: a total"}
	if got := log.Warnings(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Another worker may note an earlier place while this one's text is being made.
func TestSlowDescriptionDoesNotReplaceThatOfAnEarlierPlace(t *testing.T) {
	log, at := Log{Lenient: true}, Place{Name: "in"}
	testkit.Must(t, log.Note(ShortRow, at.At(5), func() string {
		testkit.Must(t, log.Notef(ShortRow, at.At(2), "earlier"))
		return "later"
	}))
	if got := log.Warnings(); !slices.Equal(got, []string{"in, line 2 (the first of 2): earlier"}) {
		t.Errorf("got %q", got)
	}
}
