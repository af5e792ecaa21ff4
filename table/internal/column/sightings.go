package column

import (
	"bytes"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// Some cells are ambiguous or not by what the rest of their column holds. Each parser notes the first of each
// such sign, and Review judges them when all rows are read, so that the verdict does not depend on who read which.
type sign uint8

const (
	lackingRow     sign = iota // a row lacks the column
	groupingPoint              // a number's point may group thousands
	decimalPoint               // another's cannot
	builtInTime                // no given format has read a time
	otherAsBuiltIn             // a given one has, and a built-in form reads it otherwise
	number
	word
	signs
)

type sightings struct {
	hasCell bool
	seen    uint8 // a bit for each sign
	first   [signs]sighting
}

type sighting struct {
	place diag.Place
	text  []byte
}

func (s *sightings) has(g sign) bool { return s.seen>>g&1 != 0 }

func (p *Parser) sight(i int, g sign, text []byte) {
	if s := &p.sightings[i]; !s.has(g) {
		s.add(g, p.Place(), text)
	}
}

func (s *sightings) add(g sign, place diag.Place, text []byte) {
	const most = 1 << 10 // which is more than a time can have
	if place.Before(s.first[g].place) {
		s.seen |= 1 << g
		s.first[g] = sighting{place, bytes.Clone(text[:min(len(text), most)])}
	}
}

// Review combines what the parsers saw, and checks each column as a whole. Call it after the last row.
func (s *Selection) Review(parsers []*Parser) error {
	for i := range s.Columns {
		var all sightings
		for _, p := range parsers {
			all.hasCell = all.hasCell || p.sightings[i].hasCell
			for g, first := range p.sightings[i].first {
				all.add(sign(g), first.place, first.text)
			}
		}
		for _, check := range []func(int, *sightings) error{s.checkPresent, s.checkPoints, s.checkTimes, s.checkKinds} {
			if err := check(i, &all); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Selection) checkPresent(i int, all *sightings) error {
	switch c := &s.Columns[i]; {
	case all.hasCell || !all.has(lackingRow) || s.Ragged:
		return nil
	case !s.JSON:
		return s.Log.Notef(diag.NoSuchField, all.first[lackingRow].place, "no row has %s; choose another, or name the separator "+
			"with --delimiter, or pass --ragged if it is absent throughout", s.title(i))
	case c.Position > 0:
		return diag.Inputf(`no row is an array with position %d; a name made of digits is written '"%s"'`, c.Position, c.Name)
	default:
		return diag.Inputf(`no row has the path %q; case matters, and a name that holds a dot is written as in '"a.b"'`, c.Name)
	}
}

func (s *Selection) checkPoints(i int, all *sightings) error {
	if !all.has(groupingPoint) || all.has(decimalPoint) {
		return nil
	}
	first := all.first[groupingPoint]
	return s.Log.Notef(diag.ThousandsPoint, first.place, "%s: %s may be a fraction or thousands; if its point groups thousands, "+
		"pass --decimal-comma --thousands, and if it does not, --thousands alone", s.title(i), diag.Excerpt(first.text))
}

func (s *Selection) checkTimes(i int, all *sightings) error {
	if !all.has(otherAsBuiltIn) || !all.has(builtInTime) {
		return nil
	}
	first := all.first[otherAsBuiltIn]
	return s.Log.Notef(diag.TwoTimes, first.place, "%s: %s", s.title(i), s.Notation.Times.Explain(first.text))
}

func (s *Selection) checkKinds(i int, all *sightings) error {
	if !all.has(number) || !all.has(word) {
		return nil
	}
	first, other, kinds := all.first[number], all.first[word], "text, and its first value, %s, is a number"
	if other.place.Before(first.place) {
		first, other, kinds = other, first, "a number, and its first value, %s, is text"
	}
	return s.Log.Notef(diag.MixedKinds, other.place, "%s: %s is "+kinds+"; say how to compare them with :num, :natural or :text",
		s.title(i), diag.Excerpt(other.text), diag.Excerpt(first.text))
}
