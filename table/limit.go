package table

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
)

// checkPer finds whether the columns of Job.Per are the first keys, in any order.
func checkPer(per []Column, keys []column.Column) error {
	leading := slices.Clone(keys[:min(len(per), len(keys))])
	for _, given := range per {
		c, err := given.parse(column.Text)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(leading, func(key column.Column) bool {
			sameColumn := key.Position == c.Position && (c.Position > 0 || strings.EqualFold(key.Name, c.Name))
			return sameColumn && (!c.Typed || key.ComparesAs(&c))
		})
		if i < 0 {
			return diag.Jobf("--per %s must name one of the first columns of the key, and each -k before it needs a --per too, "+
				"as in -k city -k price:num:desc --limit 3 --per city", given)
		}
		leading = slices.Delete(leading, i, i+1)
	}
	return nil
}

// limitPrefix returns the length of the part of a key whose rows Job.Limit counts.
func (v *sortVerb) limitPrefix(key []byte) int {
	return column.FieldsSize(key, v.order.columns[:len(v.Per)])
}

// withinLimit is for records that no sorter has limited. It reads on past the limit, since a later row of a merge
// may be out of order, and then belong before it.
func (v *sortVerb) withinLimit(all records) records {
	return func(yield func(partfile.Record, error) bool) {
		var prefix []byte
		count := 0
		for record, err := range all {
			if err != nil {
				yield(record, err)
				return
			}
			if own := record.Key[:v.limitPrefix(record.Key)]; !bytes.Equal(own, prefix) {
				prefix, count = append(prefix[:0], own...), 0
			}
			if count++; count <= *v.Limit && !yield(record, nil) {
				return
			}
		}
	}
}
