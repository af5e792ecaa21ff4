//go:build !unix

package stream

import (
	"context"
	"errors"
	"os"
)

// Only Unix gives descriptors names.
type descriptor struct{}

func descriptorAt(string) (d descriptor, ok bool) { return d, false }

func (descriptor) open(context.Context, string) (*os.File, error) { return nil, errors.ErrUnsupported }
