package parquet

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// Arrow takes the categories of a column, and their order, from its dictionary pages. So each dictionary that is
// written for such a column starts with all the values of those that were read.

// maxCategoryBytes is for all columns together.
const maxCategoryBytes = 4 << 20

// categories are those of one column.
type categories struct {
	values  []string
	known   map[string]bool
	size    int
	tooMany bool // so values is empty
}

// checkArrowSchema takes the first input's, and refuses a later one by which the same numbers mean other durations.
func (r *reader) checkArrowSchema(f *openFile) error {
	own := parseArrowSchema(valueOf(f.keyValues, arrowKey), len(r.leaves))
	if f.input == 0 {
		r.arrow = own
	}
	for i, leaf := range r.leaves {
		if first, unit := r.arrow.column(i).durationUnit, own.column(i).durationUnit; unit != first {
			return diag.Inputf("%s and %s differ: the column %q counts %s in the first, and %s in the second",
				r.scan.Inputs[0].Name, f.name, leaf.path(), cmp.Or(first, "no duration"), cmp.Or(unit, "no duration"))
		}
	}
	return nil
}

// addCategories reads the dictionaries of a row group that hold categories. Arrow does so only for strings and bytes.
func (r *reader) addCategories(f *openFile, g *rowGroup, d *decompressor) error {
	for i, leaf := range r.leaves {
		if r.scan.CellsOnly || r.arrow.column(i).dictionary == 0 || leaf.Type.V != format.ByteArray || g.Rows == 0 {
			continue
		}
		pages := f.pagesOf(&g.Columns[i].Meta)
		h, err := pages.next()
		if err == nil && h.Type == format.DictionaryPage {
			err = r.addDictionary(leaf, &pages, &h, d)
		}
		if err != nil {
			return blame(fmt.Sprintf("%s, column %q", f.name, leaf.path()), err)
		}
	}
	return nil
}

func (r *reader) addDictionary(leaf *node, pages *pageCursor, h *pageHeader, d *decompressor) error {
	c := &r.columns[leaf.first].categories
	if c.tooMany || max(h.Size, h.StoredSize) > maxDictionarySize {
		r.dropCategories(c)
		return nil
	}
	data, err := pages.read(h, make([]byte, 0, h.Size+padding), make([]byte, h.StoredSize), d)
	if err != nil {
		return err
	}
	values, next := plainValues{leaf: leaf, data: data}, make([]entry, 1)
	for range h.values() {
		if _, _, err := values.read(next); err != nil {
			return err
		}
		value := data[next[0].offset:][:next[0].size(leaf.def)]
		if c.known[string(value)] {
			continue
		}
		if c.known == nil {
			c.known = map[string]bool{}
		}
		c.values = append(c.values, string(value))
		c.known[c.values[len(c.values)-1]] = true
		c.size += len(value)
		r.categoryBytes += len(value) + categoryOverhead
	}
	if len(c.values) > maxDictionaryValues || c.size > maxDictionarySize || r.categoryBytes > maxCategoryBytes {
		r.dropCategories(c)
	}
	return nil
}

func (r *reader) dropCategories(c *categories) {
	r.categoryBytes -= c.size + len(c.values)*categoryOverhead
	*c = categories{tooMany: true}
}

// categoryOverhead is about what a value takes in a slice and a map, beside its bytes.
const categoryOverhead = 48

// fitArrowSchema follows the last input. Row groups that had a dictionary each now share one, for which their
// indexes may be too narrow.
func (r *reader) fitArrowSchema() {
	changed := false
	for i := range r.arrow.columns {
		c := &r.columns[i].categories
		count := int64(len(c.values))
		if c.tooMany {
			count = math.MaxInt32
		}
		c.known = nil
		changed = r.arrow.fit(i, count, !c.tooMany) || changed
	}
	if i := slices.IndexFunc(r.keyValues, func(pair keyValue) bool { return pair.Key == arrowKey }); changed && i >= 0 {
		r.keyValues[i].Value.V = r.arrow.text()
	}
}
