package arrowsort

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tungsort/tungsort/table"
)

// A dictionary is what the batches of one field have in common. Where each has the same values, or more at the end,
// the output's batches share those. Otherwise each gets its own.
type dictionary struct {
	last    arrow.ArrayData // only to tell that a batch has it again
	values  [][]byte
	differs bool

	// These are made for the first batch of the output.
	shared  arrow.ArrayData
	indexes map[string]int
}

// note takes the dictionary of another batch, and an encoder of its values.
func (f *field) note(values arrow.Array, encode encoder) error {
	d := &f.dictionary
	if d.differs || d.last == values.Data() {
		return nil
	}
	d.last = values.Data()
	var room []byte
	for i := range values.Len() {
		room = encode(room[:0], i)
		content, _ := cutValue(room)
		switch {
		case i == len(d.values):
			d.values = append(d.values, bytes.Clone(content))
		case bytes.Equal(content, d.values[i]) && (content == nil) == (d.values[i] == nil):
		case f.Type.(*arrow.DictionaryType).Ordered:
			return fmt.Errorf("%w: the ordered dictionary of %q differs between batches, so no order holds for all", table.ErrInput, f.Name)
		default:
			*d = dictionary{differs: true}
			return nil
		}
	}
	return nil
}

// errFull means that a batch needs more distinct values or runs than its type can count.
var errFull = errors.New("a row has more values than the indexes or run ends of its type can count")

func (f *field) buildDictionary(t *arrow.DictionaryType, values [][]byte) (_ arrow.ArrayData, err error) {
	d := &f.dictionary
	if d.differs {
		d = new(dictionary)
	}
	if d.indexes == nil {
		d.indexes = map[string]int{}
		for i, content := range slices.Backward(d.values) {
			if content != nil {
				d.indexes[string(content)] = i
			}
		}
	}
	indexes := newIntegers(t.IndexType, len(values))
	for _, content := range values {
		index, found := d.indexes[string(content)]
		if !found && content != nil {
			index, d.indexes[string(content)], d.values = len(d.values), len(d.values), append(d.values, content)
		}
		if !indexes.add(index) {
			return nil, errFull
		}
	}
	if d.shared == nil {
		if d.shared, err = f.children[0].build(d.values); err != nil {
			return nil, err
		}
	}
	validity, nulls := validityOf(values)
	return array.NewDataWithDictionary(t, len(values), buffers(validity, indexes.bytes), nulls, 0, d.shared.(*array.Data)), nil
}
