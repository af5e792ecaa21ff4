package mergespill

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/partfile"
)

// A header is the part of the command's meta that says how a table's rows are read. Unknown members are ignored.
type header struct {
	Columns   []string `json:"columns"`
	Delimiter byte     `json:"delimiter"`
	CR        bool     `json:"cr"`
}

// headerOf returns nil for any other meta.
func headerOf(meta []byte) *header {
	var envelope struct {
		Header *header `json:"tungsort_rows"`
	}
	if json.Unmarshal(meta, &envelope) != nil {
		return nil
	}
	return envelope.Header
}

// mergedHeader returns the meta of the first table among files whose metas differ, and refuses tables whose
// rows do not fit together. It returns nil if some file has records and is no table.
func mergedHeader(files []*partfile.File) (meta []byte, _ error) {
	var first *header
	firstAt, allTables := 0, true
	for i, f := range files {
		switch other := headerOf(f.Meta()); {
		case other == nil:
			allTables = allTables && isEmpty(f.Index())
		case first == nil:
			first, firstAt = other, i
		case !slices.EqualFunc(first.Columns, other.Columns, sameColumn):
			return nil, fmt.Errorf("%w: outputs %d and %d are tables with different columns", ErrMismatch, firstAt+1, i+1)
		case first.Delimiter != other.Delimiter || first.CR != other.CR:
			return nil, fmt.Errorf("%w: outputs %d and %d are tables with different delimiters or line breaks", ErrMismatch, firstAt+1, i+1)
		}
	}
	if first == nil || !allTables {
		return nil, nil
	}
	return files[firstAt].Meta(), nil
}

func sameColumn(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}

func isEmpty(index partfile.Index) bool {
	last := index.Partitions() - 1
	return last < 0 || index.Offset(last)+index.Size(last) == 0
}
