package table

import (
	"encoding/json"
	"slices"

	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

// tableMeta is what Cat needs, besides the records, to give back the bytes that went into a Shuffle.
// A record is a row without the last byte of its line end.
type tableMeta struct {
	Top       []byte       `json:"top,omitempty"` // the byte order mark, title rows and header
	Columns   rows.Columns `json:"columns,omitempty"`
	Delimiter byte         `json:"delimiter,omitempty"` // of the header
	CR        bool         `json:"cr,omitempty"`        // the byte that records lack is CR, not LF
}

// metaEnvelope tells our bytes from those that a user of the library may keep in an output.
type metaEnvelope struct {
	Table tableMeta `json:"tungsort_rows"`
}

// maxMeta is the limit of partfile.CommitOptions.Meta.
const maxMeta = 1 << 20

// errLongMeta says at once what a commit would say only after all rows are read.
var errLongMeta = diag.Inputf("the header, as an output stores it, is over the limit of %d MiB; --no-header shuffles it as a row", maxMeta>>20)

// encodeMeta returns nil for plain lines, so that their output is exactly what Spark would write.
func encodeMeta(mark []byte, t *textReader) ([]byte, error) {
	meta := tableMeta{Top: slices.Concat(mark, t.preamble), CR: t.LineEnd == rows.CR}
	if t.Header != nil {
		meta.Columns, meta.Delimiter = t.Header.Columns, t.Delimiter
	} else if !meta.CR && len(meta.Top) == 0 {
		return nil, nil
	}
	if len(meta.Top) > maxMeta {
		return nil, errLongMeta
	}
	encoded, err := json.Marshal(metaEnvelope{meta})
	if len(encoded) > maxMeta {
		return nil, errLongMeta
	}
	return encoded, err
}

func decodeMeta(data []byte) tableMeta {
	var envelope metaEnvelope
	if json.Unmarshal(data, &envelope) != nil {
		return tableMeta{}
	}
	return envelope.Table
}

func (m tableMeta) lineBreak() byte {
	if m.CR {
		return '\r'
	}
	return '\n'
}
