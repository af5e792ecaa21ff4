package table

import (
	"cmp"
	"slices"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/convert"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

// A target is a Format that the rows of others can be converted to.
type target interface {
	// EncodersFor returns the writer of a file with rows of a shape, and a function that makes such rows on one
	// goroutine. Its SortedBy.Column is an index in paths.
	EncodersFor(shape *convert.Shape, paths [][]string) (Encoder, func() convert.Encoder, error)
}

// EncodersFor implements target.
func (f textFormat) EncodersFor(shape *convert.Shape, _ [][]string) (Encoder, func() convert.Encoder, error) {
	if f == textFormat(rows.JSONL) {
		return preamble(nil), func() convert.Encoder { return new(convert.JSONEncoder) }, nil
	}
	table := convert.NewTable(rows.Format(f), shape)
	return preamble(table.Header()), table.NewEncoder, nil
}

// A conversion turns the rows that a verb makes into those of the output's format.
type conversion struct {
	Encoder
	source     convert.Source
	types      convert.Types
	like       column.Selection // says how text is read
	newEncoder func() convert.Encoder
}

// convert returns the encoder and the formatters that take the place of a verb's own. keys are the output's
// columns that the verb has read as numbers or times. If the output's columns depend on its rows, it reads all of them.
func (r *run) convert(s *source, from Encoder, keys []column.Column, all records, newFormatter func() formatter) (Encoder, func() formatter, error) {
	c := &conversion{like: *s.selection}
	if pairs, isText := from.(textPairs); isText {
		c.source = pairs.source()
	} else {
		c.source = from.(convert.Source) // as chooseOutput has found the reader to be
	}
	shape, complete := c.source.Shape()
	flat := r.outputFormat == textFormat(rows.CSV) || r.outputFormat == textFormat(rows.TSV)
	paths, err := c.setTypes(shape, complete, keys, r.types)
	if err != nil {
		return nil, nil, err
	}
	if flat {
		c.types = convert.Types{} // The cells keep their text.
	}
	if r.Verb != Reduce && r.Verb != Join { // The columns have been read as the input's, with their lines.
		c.like.Log = &diag.Log{Lenient: true}
	}
	switch {
	case c.like.Log == &r.log && len(r.types) > 0,
		r.outputFormat != textFormat(rows.JSONL) && !complete,
		!isText(r.outputFormat) && (c.types.Len() > 0 || r.Verb == Reduce):
		r.begin(Phase{Name: "surveying", Done: func() int64 { return 0 }})
		err = c.survey(convert.NewSurvey(shape, flat), s.places[0], all, newFormatter())
	}
	if err != nil {
		return nil, nil, err
	}
	c.like.Log = &diag.Log{Lenient: true}
	if c.Encoder, c.newEncoder, err = r.outputFormat.(target).EncodersFor(shape, paths); err != nil {
		return nil, nil, err
	}
	return c.Encoder, func() formatter { return c.newFormatter(s.places[0], newFormatter()) }, nil
}

// setTypes returns the paths of the first keys, as far as the output has them with the type that they were sorted by.
func (c *conversion) setTypes(shape *convert.Shape, complete bool, keys, given []column.Column) (sorted [][]string, _ error) {
	for _, key := range keys {
		path, err := convert.Locate(shape, complete, &key)
		if err != nil {
			return nil, err
		}
		if sorted = append(sorted, path); key.Type == column.Number || key.Type == column.Time {
			c.types.Set(shape, path, key)
		}
	}
	for _, typed := range given {
		path, err := convert.Locate(shape, complete, &typed)
		if err != nil {
			return nil, err
		}
		c.types.Set(shape, path, typed)
		i := slices.IndexFunc(sorted, func(key []string) bool { return slices.Equal(key, path) })
		if i >= 0 && (keys[i].Type != typed.Type || !keys[i].Typed) {
			sorted = sorted[:i]
		}
	}
	return sorted, nil
}

func (c *conversion) survey(survey *convert.Survey, place diag.Place, all records, format formatter) error {
	decode, typed := c.source.NewDecoder(), c.types.NewRetyper(c.like, place, survey)
	var row []byte
	for record, err := range all {
		if err == nil {
			row, err = format(row[:0], record.Key, record.Value)
		}
		if err == nil {
			err = cmp.Or(decode(row, typed), typed.Err(), survey.EndRow())
		}
		if err != nil {
			return err
		}
	}
	return typed.Review()
}

func (c *conversion) newFormatter(place diag.Place, format formatter) formatter {
	decode, encoder := c.source.NewDecoder(), c.newEncoder()
	typed := c.types.NewRetyper(c.like, place, encoder)
	visitor := convert.Visitor(typed)
	if c.types.Len() == 0 {
		visitor = encoder
	}
	var row []byte
	return func(dst, key, value []byte) (_ []byte, err error) {
		if row, err = format(row[:0], key, value); err != nil {
			return dst, err
		}
		if err := cmp.Or(decode(row, visitor), typed.Err()); err != nil {
			return dst, err
		}
		return encoder.AppendRow(dst)
	}
}
