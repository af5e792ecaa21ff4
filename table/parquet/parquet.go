// Package parquet lets the jobs of package table read and write Apache Parquet. Pass [Format] in their options.
//
// From Parquet to Parquet, a row is carried as its physical values and their levels, so it keeps every value, null
// and nesting, whatever their logical types. The output has the input's schema and key-value metadata, statistics,
// a page index, and bloom filters where the input had them. Rows are also converted from and to CSV, TSV and
// JSON Lines. docs/parquet.md is the guide.
package parquet

import (
	"context"

	"github.com/tungsort/tungsort/table"
)

// Format is called "parquet", and has the extensions .parquet, .parq and .pq.
var Format table.Format = parquetFormat{}

type parquetFormat struct{}

func (parquetFormat) Name() string { return "parquet" }

func (parquetFormat) Extensions() []string { return []string{".parquet", ".parq", ".pq"} }

func (parquetFormat) Open(ctx context.Context, scan table.Scan) (table.Reader, error) {
	r, err := openReader(ctx, scan)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Recognizes implements table.Recognizer.
func (parquetFormat) Recognizes(file table.File) bool {
	head, tail, err := readEnds(file)
	return err == nil && (head == magic || head == encryptedMagic) && tail[len(tail)-len(magic):] == head
}

// WriterMemory implements table.BufferingFormat.
func (parquetFormat) WriterMemory(opts table.WriteOptions) (int64, error) {
	plan, err := planWriter(opts)
	return plan.memory(), err
}
