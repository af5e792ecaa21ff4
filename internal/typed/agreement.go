package typed

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
)

// ErrOtherOrder says that inputs which are to be read side by side have different serializers of keys.
var ErrOtherOrder = errors.New("the inputs do not serialize and order their keys alike")

// An Agreement compares the serialized keys of several inputs, each with a serializer of its own. It
// belongs to one goroutine.
//
// Descriptions cannot tell two functions of the caller's apart. So where two serializers that were made
// separately call such functions, each comparison asks both, and fails if they disagree.
type Agreement[K any] struct {
	keys     []Serializer[K]
	unproven bool // some serializers are not known to agree
	byBytes  bool
	buffers  [2][]byte
}

// Agree refuses serializers whose descriptions differ. All must be usable, and have an order.
func Agree[K any](keys ...Serializer[K]) (*Agreement[K], error) {
	a := &Agreement[K]{keys: keys}
	for i, other := range keys {
		a.byBytes = other.forms.compare == nil
		if other == keys[0] {
			continue
		}
		described := describe(other, Empty())
		err := matchKeys(describe(keys[0], Empty()), described, wordingOf("in input 1", fmt.Sprint("in input ", i+1)))
		if err != nil && (keys[0].forms.legacy == other.forms || other.forms.legacy == keys[0].forms) {
			return nil, fmt.Errorf("%w: one is a file in the order of an earlier release, so add its pairs to a new sorter", err)
		}
		if err != nil {
			return nil, err
		}
		a.unproven = a.unproven || slices.ContainsFunc(described.Nodes, node.hidesCode)
	}
	return a, nil
}

// hidesCode reports whether a node stands for a function of the caller's that it does not describe.
func (n node) hidesCode() bool {
	unnamed := func(field edge) bool { return field.Name == "" }
	return n.Type != "" || n.Kind == "OrderedBy" || n.Kind == "Composite" && slices.ContainsFunc(n.Parts, unnamed)
}

// Comparer returns a function that orders the key x of input i and the key y of input j, or nil if their
// bytes do.
func (a *Agreement[K]) Comparer() func(i int, x []byte, j int, y []byte) (int, error) {
	if a.byBytes && !a.unproven {
		return nil
	}
	return a.compare
}

// Proven reports whether the serializers are known to agree, so that Check has nothing to find.
func (a *Agreement[K]) Proven() bool { return !a.unproven }

// Check takes two keys that follow each other in a merge in the first input's order: x of input i, and y of input
// j. It fails unless their own serializers read and order them as the first does.
func (a *Agreement[K]) Check(i int, x []byte, j int, y []byte) error {
	order, err := a.compare(0, y, j, y)
	if err == nil && order != 0 {
		err = fmt.Errorf("%w: the functions given to Custom, Convert or FieldOf disagree on a key", ErrOtherOrder)
	}
	if err != nil || a.byBytes {
		return err
	}
	if _, err := a.compare(0, x, j, y); err != nil {
		return err
	}
	_, err = a.compare(i, x, 0, y)
	return err
}

// SameValues reports whether two usable serializers are known to write values alike.
func SameValues[V any](a, b Serializer[V]) bool {
	if a == b {
		return true
	}
	described := describe(Empty(), a)
	return !slices.ContainsFunc(described.Nodes, node.hidesCode) && reflect.DeepEqual(described, describe(Empty(), b))
}

func (a *Agreement[K]) compare(i int, x []byte, j int, y []byte) (int, error) {
	if a.byBytes && a.keys[i] == a.keys[j] {
		return bytes.Compare(x, y), nil
	}
	return a.compareDecoded(a.keys[i].forms, x, a.keys[j].forms, y)
}

func (a *Agreement[K]) compareDecoded(left *forms[K], x []byte, right *forms[K], y []byte) (order int, err error) {
	if left == right && bytes.Equal(x, y) {
		return 0, nil
	}
	defer errs.Recover(&err)
	p, errLeft := left.key.Decode(x)
	q, errRight := right.key.Decode(y)
	if err := cmp.Or(errLeft, errRight); err != nil {
		return 0, fmt.Errorf("decode a key to compare it: %w", errs.Foreign(err))
	}
	if a.byBytes {
		return bytes.Compare(x, y), cmp.Or(a.checkSpelling(left, right, p), a.checkSpelling(left, right, q))
	}
	order = cmp.Compare(left.compare(p, q), 0)
	if left != right && order != cmp.Compare(right.compare(p, q), 0) {
		return 0, fmt.Errorf("%w: the functions given to OrderedBy disagree on two keys", ErrOtherOrder)
	}
	return order, nil
}

// checkSpelling fails unless two serializers write a key in the same bytes.
func (a *Agreement[K]) checkSpelling(left, right *forms[K], key K) (err error) {
	for i, f := range [2]*forms[K]{left, right} {
		a.buffers[i], err = f.key.Append(a.buffers[i][:0], key)
		if err != nil {
			return fmt.Errorf("serialize a key to compare it: %w", errs.Foreign(err))
		}
	}
	if !bytes.Equal(a.buffers[0], a.buffers[1]) {
		return fmt.Errorf("%w: the functions given to Convert or FieldOf disagree on a key", ErrOtherOrder)
	}
	return nil
}
