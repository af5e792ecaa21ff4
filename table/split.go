package table

import (
	"bytes"
	"strconv"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/fileset"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
	"github.com/tungsort/tungsort/unsafesort"
)

// A splitVerb sorts the rows by the file that they go to, so that one file is open at a time.
type splitVerb struct {
	*run
	reading   readPlan
	source    *source
	converter formatter // nil unless the rows are converted
	row       []byte
}

func planSplit(r *run) (verb, error) {
	if len(r.Keys) == 0 && r.Partitions == 0 {
		return planSort(r)
	}
	v := &splitVerb{run: r}
	keys, err := parseKeys(r.Keys)
	if err != nil {
		return nil, err
	}
	v.reading, err = r.planWithTypes(keys, textRules{Options: rows.Options{OnlyOrders: true}, dropsTitles: true})
	return v, err
}

func (v *splitVerb) do() (err error) {
	if v.source, err = v.openAndCheck(v.reading); err != nil {
		return err
	}
	write := v.writeByKey
	if v.Partitions > 0 {
		write = v.writeByPartition
	}
	stats, err := write()
	if err != nil {
		return err
	}
	return v.commit(stats)
}

// loadAll takes the records of a sorter, whose values have that many slots before the row. All files get the same columns.
func (v *splitVerb) loadAll(to destination, mapRows mapper, all records, slots int) (err error) {
	if err := v.load(v.source, to, mapRows); err != nil {
		return err
	}
	f := v.outFiles
	if f.source, f.encoder = v.source, v.source.Reader; v.converts && (v.source.rows.Load() > 0 || v.Partitions > 0) {
		appendRow := func(dst, key, value []byte) ([]byte, error) { return appendValue(dst, key, slot.Skip(value, slots)) }
		var newFormatter func() formatter
		f.encoder, newFormatter, err = v.convert(v.source, f.encoder, v.source.selection.Columns[:len(v.Keys)], all, func() formatter { return appendRow })
		if err != nil {
			return err
		}
		v.converter = newFormatter()
	}
	v.begin(Phase{Name: "writing", Total: v.source.rowBytes.Load(), Done: v.out.BytesWritten})
	return nil
}

// put writes the row that a value ends in.
func (v *splitVerb) put(value, row []byte) (err error) {
	if v.converter != nil {
		if v.row, err = v.converter(v.row[:0], nil, value); err != nil {
			return err
		}
		row = v.row
	}
	return v.outFiles.putRow(row)
}

// writeByKey names each file by its first row, since keys that are equal may be spelled differently.
func (v *splitVerb) writeByKey() (stats unsafesort.Stats, err error) {
	sorter, err := v.newKeySorter(unsafesort.KeyOptions{Options: v.opts.Sorter})
	if err != nil {
		return stats, err
	}
	if err := v.loadAll(inOrder(sorter), v.mapWithName, sorter.All(v.ctx), len(v.Keys)); err != nil {
		return stats, err
	}
	var key []byte // never empty for a row
	parts := make([][]byte, len(v.Keys))
	for record, err := range sorter.All(v.ctx) {
		if err != nil {
			return stats, err
		}
		row := record.Value
		for i := range parts {
			parts[i], row = slot.Cut(row)
		}
		if !bytes.Equal(record.Key, key) {
			key = append(key[:0], record.Key...)
			if err := v.outFiles.startSeries(parts...); err != nil {
				return stats, err
			}
		}
		if err := v.put(record.Value, row); err != nil {
			return stats, err
		}
	}
	return sorter.Stats(), nil
}

// mapWithName puts a slot for each key column before the row, with what the column adds to the file's name.
func (v *splitVerb) mapWithName(t *task) error {
	for ; t.Row < t.rows; t.Row++ {
		key := t.keep(t.AppendKey(t.room, len(v.Keys)))
		room := t.room
		for i := range v.Keys {
			room = slot.Append(room, t.namePart(i))
		}
		t.emit(0, key, t.keep(append(room, t.row()...)))
	}
	return nil
}

func (t *task) namePart(i int) []byte {
	text := t.spelling(i)
	switch {
	case len(text) == 0 && t.Value(i).Absent():
		return []byte("_absent")
	case t.Columns[i].Period != 0:
	case t.JSON && text[0] == '"':
		text = column.UnquoteJSON(text, new([]byte))
	case t.Types != nil:
		text = scalar.AppendText(nil, t.Types[i], text)
	}
	if len(text) == 0 {
		return []byte("_empty")
	}
	return text[:min(len(text), fileset.MaxPart)]
}

// writeByPartition puts rows where a shuffle does, and makes a file for an empty partition too.
func (v *splitVerb) writeByPartition() (stats unsafesort.Stats, err error) {
	sorter, err := v.newPartitionSorter()
	if err != nil {
		return stats, err
	}
	err = v.loadAll(byPartition(sorter), mapByPartition(v.Partitions, len(v.Keys), 0), sorter.All(v.ctx), 0)
	if err != nil {
		return stats, err
	}
	begun := 0
	beginUpTo := func(partition int) error {
		for ; begun <= partition; begun++ {
			if err := v.outFiles.startSeries(strconv.AppendInt(nil, int64(begun), 10)); err != nil {
				return err
			}
		}
		return v.out.Err()
	}
	for record, err := range sorter.All(v.ctx) {
		if err == nil {
			err = beginUpTo(record.Partition)
		}
		if err == nil {
			err = v.put(record.Value, record.Value)
		}
		if err != nil {
			return stats, err
		}
	}
	return sorter.Stats(), beginUpTo(v.Partitions - 1)
}
