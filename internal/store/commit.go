package store

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/tungsort/tungsort/internal/sys"
)

// Target is where, and on which terms, an output is committed.
type Target struct {
	Prefix        string
	Meta          []byte
	Replace, Sync bool
	Seekable      bool // its fences are written too
}

// Check returns the error that a commit would, such as for a name in use, before any data is written.
func (t Target) Check(ctx context.Context) error {
	if len(t.Meta) > MaxMeta {
		return fmt.Errorf("%d bytes of meta are past the limit of 1 MiB", len(t.Meta))
	}
	if err := (&Publication{Prefix: t.Prefix, Replace: t.Replace}).Check(ctx); err != nil {
		return err
	}
	_, err := sys.Stat(ctx, dirOf(t.Prefix))
	return err
}

// Describe adds the files that say what an output's data holds: checksums, meta and index. It follows all
// other files. The checksums get their name first, since they show whose the others are after a crash.
func (p *Publication) Describe(ctx context.Context, index *Index, user []byte) error {
	if _, err := writeNumbers(ctx, p, ChecksumSuffix(index.checksum), index.sums); err != nil {
		return err
	}
	last := len(p.Files) - 1
	p.Files[0], p.Files[last] = p.Files[last], p.Files[0]
	m := newMeta(index.keyed, user)
	if index.keyed || len(user) > 0 {
		file, err := p.Create(ctx, MetaSuffix)
		if err != nil {
			return err
		}
		if err := m.writeTo(file); err != nil {
			return err
		}
	}
	file, err := writeNumbers(ctx, p, IndexSuffix, index.offsets)
	if err == nil && index.keyed {
		_, err = file.Write(binary.BigEndian.AppendUint64(nil, uint64(m.mark())))
	}
	return err
}

// numbersAtOnce bounds the buffer of an index or checksum file.
const numbersAtOnce = 4096

func writeNumbers[N int64 | uint32](ctx context.Context, p *Publication, suffix string, numbers []N) (*sys.File, error) {
	file, err := p.Create(ctx, suffix)
	buffer := make([]byte, 0, 8*min(len(numbers), numbersAtOnce))
	for len(numbers) > 0 && err == nil {
		buffer = buffer[:0]
		for _, n := range numbers[:min(len(numbers), numbersAtOnce)] {
			buffer = binary.BigEndian.AppendUint64(buffer, uint64(n))
		}
		numbers = numbers[len(buffer)/8:]
		_, err = file.Write(buffer)
	}
	return file, err
}
