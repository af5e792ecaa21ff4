package tungsort

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/typed"
)

// MergeBy merges sequences that are each in the order that [SortBy] would give them, such as database cursors.
// Among equal keys, the values of an earlier input come first. The sequence stops after an error, which may be
// an input's, or [ErrOutOfOrder] for one that is not sorted. It takes no [Use], so key must return a type that needs none.
//
// Values are passed on as they are, and an input is asked for its next only after the loop is done with its last,
// so it may reuse their memory. Each input runs on a goroutine of its own, but never beside another or the loop.
// All have returned when the loop ends.
func MergeBy[T, K any](ctx context.Context, key func(T) K, inputs ...iter.Seq2[T, error]) iter.Seq2[T, error] {
	inputs = slices.Clone(inputs)
	return endingInError(func(emit func(T) bool) error {
		if key == nil || slices.ContainsFunc(inputs, func(input iter.Seq2[T, error]) bool { return input == nil }) {
			return errors.New("an input or the key function is nil")
		}
		keys := typed.For[K]()
		if _, err := comparerOf(keys, typed.Empty()); err != nil {
			return err
		}
		coder := keys.KeyCoder()
		pulled, pulls := make([]puller[T], len(inputs)), make([]merge.PullFunc, len(inputs))
		for i := range pulled {
			p := &pulled[i]
			p.values = inputs[i]
			defer p.stop()
			pulls[i] = func() (serialized, _ []byte, err error) {
				if err := p.next(); err != nil {
					return nil, nil, err
				}
				serialized, err = coder.Encode(key(p.value))
				return serialized, nil, err
			}
		}
		for i, err := range merge.InStep(ctx, pulls) {
			if err != nil || !emit(pulled[i].value) {
				return err
			}
		}
		return nil
	})
}

// A puller takes values from a sequence one at a time. iter.Pull would be faster, but it crashes the program if
// either side calls runtime.LockOSThread, as the cursors of some databases do.
type puller[T any] struct {
	values iter.Seq2[T, error]
	value  T

	asked   chan struct{} // closed to end the sequence
	answers chan error    // closed when it has ended
}

// next sets value, or returns io.EOF.
func (p *puller[T]) next() error {
	if p.answers == nil {
		p.asked, p.answers = make(chan struct{}), make(chan error)
		go p.run()
	} else {
		p.asked <- struct{}{}
	}
	return <-p.answers
}

func (p *puller[T]) run() {
	defer close(p.answers)
	end := errs.ErrGoexit
	defer func() { p.answers <- end }()
	defer errs.Recover(&end)
	last := io.EOF
	for value, err := range p.values {
		if err != nil {
			last = errs.Foreign(err)
			break
		}
		p.value = value
		p.answers <- nil
		if _, goOn := <-p.asked; !goOn {
			break
		}
	}
	end = last
}

// stop returns once the sequence has.
func (p *puller[T]) stop() {
	if p.answers == nil {
		return
	}
	close(p.asked)
	for range p.answers {
		continue
	}
}
