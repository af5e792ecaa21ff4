package unsafesort

import (
	"github.com/tungsort/tungsort/internal/builder"
	"github.com/tungsort/tungsort/partfile"
)

// An Adder adds records to a [Sorter] from one goroutine at a time, while other adders do so from
// theirs. Its records keep their order, and come before any that are added after its Close returns.
// Between open adders, the order is not defined, unless they have ranks. The sorter's own Add counts as an adder that the first
// read closes.
type Adder struct {
	adder  *builder.Adder
	sorter *Sorter // so that it is not collected meanwhile
}

// NewAdder opens an adder, which must be closed before the sorter is read or committed. It is safe from
// any goroutine, never waits, and is cheap enough to call for each request. An adder takes 20 KiB of the
// budget, and the error is [ErrBudget] if that does not fit. It takes them at its first Add, which can
// therefore fail in the same way if others have filled the pool meanwhile.
func (s *Sorter) NewAdder() (*Adder, error) {
	adder, err := s.engine.NewAdder()
	if err != nil {
		return nil, err
	}
	return &Adder{adder, s}, nil
}

// NewRankedAdder is like NewAdder, for input that is read in parallel and must keep its order. Records that
// tie come out by rank and then in the order of their arrival, whenever their adders were open. Those of adders
// with no rank come first.
//
// Number the ranks from 0 with no gaps, as the pieces of an input, and use each once. Each open ranked adder
// fills a page of its own, so keep about as many open as there are workers, and give each a few MiB or more.
func (s *Sorter) NewRankedAdder(rank int) (*Adder, error) {
	adder, err := s.engine.NewRankedAdder(rank)
	if err != nil {
		return nil, err
	}
	return &Adder{adder, s}, nil
}

// Add copies a record into a partition, counted from 0.
func (a *Adder) Add(partition int, record []byte) error { return a.adder.Add(partition, record) }

// Close hands the adder's last records to the sorter, so its error matters as much as Add's. It may be
// called twice.
func (a *Adder) Close() error { return a.adder.Close() }

// A KeyAdder is an [Adder] for a [KeySorter].
type KeyAdder struct {
	adder  *builder.Adder
	sorter *KeySorter // so that it is not collected meanwhile
}

// NewAdder opens an adder, which must be closed before the sorter is read or committed. It is safe from
// any goroutine, never waits, and is cheap enough to call for each request. An adder takes 20 KiB of the
// budget, and the error is [ErrBudget] if that does not fit. It takes them at its first Add, which can
// therefore fail in the same way if others have filled the pool meanwhile.
func (s *KeySorter) NewAdder() (*KeyAdder, error) {
	adder, err := s.engine.NewAdder()
	if err != nil {
		return nil, err
	}
	return &KeyAdder{adder, s}, nil
}

// NewRankedAdder is like [Sorter.NewRankedAdder]. Combine sees values in the same order, but only when they are
// merged: where that order does not matter, adders with no rank combine sooner and so spill less.
func (s *KeySorter) NewRankedAdder(rank int) (*KeyAdder, error) {
	adder, err := s.engine.NewRankedAdder(rank)
	if err != nil {
		return nil, err
	}
	return &KeyAdder{adder, s}, nil
}

// Add copies a key and a value into a partition, counted from 0.
func (a *KeyAdder) Add(partition int, key, value []byte) error {
	return a.adder.AddKeyed(partition, key, value)
}

// AddBatch is like Add for each record in turn, and faster. It returns how many it has added before an error.
func (a *KeyAdder) AddBatch(records []partfile.Record) (int, error) { return a.adder.AddBatch(records) }

// Close hands the adder's last records to the sorter, so its error matters as much as Add's. It may be
// called twice.
func (a *KeyAdder) Close() error { return a.adder.Close() }
