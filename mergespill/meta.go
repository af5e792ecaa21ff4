package mergespill

import (
	"bytes"
	"fmt"

	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/partfile"
)

// mergedMeta returns the meta of a merge of files. That of a typed file says how its records are encoded
// and ordered, so all must then agree with each other and with the merge's order. Any other is its
// writer's own business, and is kept if all files have the same.
func mergedMeta(files []*partfile.File, opts Options) (meta []byte, isTyped bool, err error) {
	first := files[0].Meta()
	isTyped = typed.IsDescription(first)
	meta = first
	for i, f := range files[1:] {
		other := f.Meta()
		switch {
		case bytes.Equal(first, other):
		case typed.IsDescription(other) != isTyped:
			return nil, false, fmt.Errorf("%w: of output %d and the first, only one is a typed file", ErrMismatch, i+2)
		case !isTyped:
			meta = nil
		default:
			if err := typed.MatchDescriptions(first, other); err != nil {
				return nil, false, fmt.Errorf("%w: the first and output %d: %w", ErrMismatch, i+2, err)
			}
		}
	}
	if isTyped && opts.byKey() && opts.Compare == nil {
		err = checkByteOrder(meta)
	}
	return meta, isTyped, err
}

func checkByteOrder(description []byte) error {
	custom, err := typed.HasCustomOrder(description)
	if custom {
		return fmt.Errorf("%w: %w: they are sorted through OrderedBy, so the option Compare must give that order", ErrMismatch, typed.ErrOtherOrder)
	}
	return err
}
