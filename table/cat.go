package table

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/stream"
)

// Cat verifies the outputs of shuffles and writes their rows to w, under the header: the partitions from one to
// before another, each of all outputs before the next. If to is 0, that means all the rest.
//
// It also takes the outputs of Spark and of the sorters. A record is a line, and one with a key is the key, a tab
// and the value.
func Cat(ctx context.Context, w io.Writer, prefixes []string, from, to int) error {
	if len(prefixes) == 0 || w == nil {
		return diag.Jobf("cat needs an output to read, and a writer")
	}
	files := make([]*partfile.File, len(prefixes))
	for i, prefix := range prefixes {
		file, err := partfile.Open(prefix)
		if err != nil {
			return err
		}
		defer file.Close()
		files[i] = file
	}
	meta, err := commonMeta(prefixes, files)
	if err != nil {
		return err
	}
	index := files[0].Index()
	if to == 0 {
		to = index.Partitions()
	} else if to > index.Partitions() {
		return diag.Inputf("%s has no partition %d: it has 0 to %d", prefixes[0], to-1, index.Partitions()-1)
	}

	out, err := stream.Create(ctx, "", w, stream.OutputOptions{Overlap: true})
	if err != nil {
		return err
	}
	defer out.Close()
	if err := out.Start(nil, nil); err != nil {
		return err
	}
	out.Put(meta.Top)
	keyed, lineBreak := index.Keyed(), meta.lineBreak()
	for record, err := range mergespill.Records(ctx, files, from, to, mergespill.Options{}) {
		if err != nil {
			_ = out.Commit() // ends the last row, whose start may have been written and would pass for one
			return err
		}
		if keyed {
			out.Put(record.Key)
			out.PutByte('\t')
		}
		out.Put(record.Value)
		if out.PutByte(lineBreak); out.Err() != nil {
			break
		}
	}
	return out.Commit()
}

// commonMeta checks that the outputs are parts of one table. One with no header and no row fits any.
func commonMeta(prefixes []string, files []*partfile.File) (common tableMeta, err error) {
	first := ""
	for i, file := range files {
		name, meta := prefixes[i], decodeMeta(file.Meta())
		if want, got := files[0].Index().Partitions(), file.Index().Partitions(); got != want {
			return common, diag.Inputf("outputs differ: %s has %d partitions, and %s has %d", prefixes[0], want, name, got)
		}
		switch {
		case meta.Top == nil && isEmpty(file.Index()):
		case first == "":
			common, first = meta, name
		case !meta.Columns.Same(common.Columns):
			return common, diag.Inputf("outputs differ: %s has the columns %s, and %s has %s", first, diag.List(common.Columns), name, diag.List(meta.Columns))
		case meta.Delimiter != common.Delimiter:
			return common, diag.Inputf("outputs differ: %s separates fields with %q, and %s with %q", first, common.Delimiter, name, meta.Delimiter)
		case meta.CR != common.CR:
			return common, diag.Inputf("outputs differ: only one of %s and %s ends lines with CR", first, name)
		}
	}
	return common, nil
}

func isEmpty(index partfile.Index) bool {
	last := index.Partitions() - 1
	return index.Offset(last)+index.Size(last) == 0
}
