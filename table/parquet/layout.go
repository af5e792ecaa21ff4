package parquet

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// A layout is all that a file is written with, but for its rows. It is a table.Encoder, and a convert.Source.
type layout struct {
	*schema
	keyValues []keyValue
	columns   []columnLayout // of each leaf
	hasGroup  bool           // the columns are as an input's row group has them
	sortable  []int          // for each SortedBy.Column its leaf, or -1 if the order is not that leaf's own
}

type columnLayout struct {
	codec     format.CompressionCodec
	hasBloom  bool
	keyValues []keyValue
}

func newLayout(s *schema) *layout {
	return &layout{schema: s, columns: slices.Repeat([]columnLayout{{codec: format.Snappy}}, len(s.leaves))}
}

// addGroup takes the codecs and metadata of the first row group, and the bloom filters of any.
func (l *layout) addGroup(g *rowGroup) {
	for i := range l.columns {
		c, meta := &l.columns[i], &g.Columns[i].Meta
		if c.hasBloom = c.hasBloom || meta.BloomOffset > 0; l.hasGroup {
			continue
		}
		if c.codec, c.keyValues = meta.Codec, meta.KeyValues; c.codec == format.Lz4 { // which readers disagree on
			c.codec = format.Lz4Raw
		}
	}
	l.hasGroup = true
}

// addKeyValues keeps the first value of each key.
func (l *layout) addKeyValues(added []keyValue) (err error) {
	if l.keyValues == nil {
		l.keyValues = added
		return nil
	}
	indexes := map[string]int{}
	for i, pair := range l.keyValues {
		indexes[pair.Key] = i
	}
	for _, pair := range added {
		switch i, found := indexes[pair.Key]; {
		case !found && len(l.keyValues) < maxElements:
			l.keyValues = append(l.keyValues, pair)
		case found && pair.Key == "geo" && pair != l.keyValues[i]:
			if l.keyValues[i].Value.V, err = mergeGeo(l.keyValues[i].Value.V, pair.Value.V); err != nil {
				return err
			}
		}
	}
	return nil
}

var errGeo = errors.New("their GeoParquet metadata gives other columns, encodings or coordinate systems")

// mergeGeo returns GeoParquet metadata that holds for two files. What each says of its own rows is left out, since
// readers skip a file by its bounding box.
func mergeGeo(first, second string) (string, error) {
	type members = map[string]json.RawMessage
	var files [2]members
	var columns [2]map[string]members
	for i, text := range [2]string{first, second} {
		if json.Unmarshal([]byte(text), &files[i]) != nil || json.Unmarshal(files[i]["columns"], &columns[i]) != nil {
			return "", errGeo
		}
	}
	for name, a := range columns[0] {
		b := columns[1][name]
		if a == nil || b == nil || len(columns[0]) != len(columns[1]) {
			return "", errGeo
		}
		for _, member := range []string{"encoding", "crs", "edges", "epoch"} {
			if !sameJSON(a[member], b[member]) {
				return "", errGeo
			}
		}
		for _, member := range []string{"bbox", "orientation", "covering"} {
			if !sameJSON(a[member], b[member]) {
				delete(a, member)
			}
		}
		if !sameJSON(a["geometry_types"], b["geometry_types"]) {
			a["geometry_types"] = json.RawMessage("[]") // which means any
		}
	}
	files[0]["columns"], _ = json.Marshal(columns[0]) // What was unmarshalled marshals.
	merged, err := json.Marshal(files[0])
	return string(merged), err
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any // JSON of any shape
	_, _ = json.Unmarshal(a, &x), json.Unmarshal(b, &y)
	return (a == nil) == (b == nil) && reflect.DeepEqual(x, y)
}
