package store

import (
	"errors"
	"fmt"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
)

// diagnose tells damage from a format that is not supported, when the current range could not be
// decoded. It reads the rest of the range to learn whether the checksum holds, so the scanner cannot
// go on afterwards. Any other error is returned as it is.
func (s *Scanner) diagnose(err error) error {
	_, located := errors.AsType[*errs.CorruptError](err)
	keyed := errors.Is(err, serde.ErrKeyLength) // only this library writes keys
	if located || keyed || !errors.Is(err, errs.ErrCorrupt) || !s.summed || s.next == nil || s.done == 0 {
		return err
	}
	if failure := s.CheckRest(); failure != nil {
		return failure
	}
	if s.sum != s.current.Sum {
		return err
	}
	return fmt.Errorf("%s: partition %d: %w", s.name, s.current.Partition, serde.Unsupported(err))
}
