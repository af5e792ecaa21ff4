package job

import (
	"context"
	"fmt"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/stream"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
)

// Cat prints the rows of outputs, partition by partition. A record with a key is printed as the key,
// a tab and the value.
type Cat struct {
	Prefixes []string
	From, To int // partitions From to To-1; all if To is 0
}

// Run does the job.
func (j *Cat) Run(ctx context.Context, env Env) error {
	prefixes := prefixesOf(j.Prefixes)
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
	index, to := files[0].Index(), j.To
	if to == 0 {
		to = index.Partitions()
	} else if to > index.Partitions() {
		return fmt.Errorf("%s has no partition %d: it has 0 to %d", prefixes[0], to-1, index.Partitions()-1)
	}

	out, err := stream.Create(ctx, stream.Standard, env.Stdout, stream.OutputOptions{Overlap: true})
	if err != nil {
		return err
	}
	defer out.Close()
	env.beginWriting(out, 0)
	out.Put(meta.Top)
	keyed, lineBreak := index.Keyed(), meta.lineBreak()
	for record, err := range mergespill.Records(ctx, files, j.From, to, mergespill.Options{}) {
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

// prefixesOf counts an output once where a pattern such as parts.* has named several of its files.
func prefixesOf(names []string) (prefixes []string) {
	firstName := map[string]string{}
	for _, name := range names {
		prefix := partfile.PrefixOf(name)
		if first, seen := firstName[prefix]; !seen || first == name {
			firstName[prefix], prefixes = name, append(prefixes, prefix)
		}
	}
	return prefixes
}

// commonMeta checks that the outputs are parts of one table. One with no header and no row fits any.
func commonMeta(prefixes []string, files []*partfile.File) (common tableMeta, err error) {
	first := ""
	for i, file := range files {
		name, meta := prefixes[i], decodeMeta(file.Meta())
		if want, got := files[0].Index().Partitions(), file.Index().Partitions(); got != want {
			return common, fmt.Errorf("outputs differ: %s has %d partitions, and %s has %d", prefixes[0], want, name, got)
		}
		switch {
		case meta.Top == nil && Measure(file.Index()).Bytes == 0:
		case first == "":
			common, first = meta, name
		case !meta.Columns.Same(common.Columns):
			return common, fmt.Errorf("outputs differ: %s has the columns [%s], and %s has [%s]", first, common.Columns, name, meta.Columns)
		case meta.Delimiter != common.Delimiter:
			return common, fmt.Errorf("outputs differ: %s separates fields with %q, and %s with %q", first, common.Delimiter, name, meta.Delimiter)
		case meta.CR != common.CR:
			return common, fmt.Errorf("outputs differ: only one of %s and %s ends lines with CR", first, name)
		}
	}
	return common, nil
}
