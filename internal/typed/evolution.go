package typed

import "cmp"

// A ValueReader decodes the values of one file.
type ValueReader[V any] struct {
	Decoder *Coder[V]
	// Changed is set if they were written otherwise than the reader's serializer writes them.
	Changed bool
	// Dropped has the paths of the stored fields that V lacks. A struct that several pointers, slices or maps
	// lead to is listed under the first of them.
	Dropped []string
}

// ReaderOf takes what [Describe] gave when a file was written, and the serializers that are to read it, which
// must be usable. If the keys differ, or the values differ otherwise than a struct under [For] may, the error
// matches [ErrOtherEncoding] and says how. If stored is damaged, it matches errs.ErrCorrupt.
func ReaderOf[K, V any](stored []byte, keys Serializer[K], values Serializer[V]) (ValueReader[V], error) {
	file, err := parseDescription(stored)
	if err != nil {
		return ValueReader[V]{}, err
	}
	now := describe(keys, values)
	e := newEvolution(file, now)
	e.push(nodePair{"key", file.Key, now.Key})
	root := nodePair{"value", file.Value, now.Value}
	decoder := values.evolved(e, root).ValueCoder()
	if err := cmp.Or(e.damage, e.result(ErrOtherEncoding)); err != nil {
		return ValueReader[V]{}, err
	}
	return ValueReader[V]{Decoder: decoder, Changed: !e.unchanged(root), Dropped: e.dropped}, nil
}

// An evolution is the state of making a decoder for values that another version of their type wrote. Where
// it cannot, it leaves the pair of nodes to its matching, which says how they differ. The decoder must not be
// called then, nor if there is damage.
type evolution struct {
	*matching
	shapes  shapes
	bytes   nodeID // the file's "bytes" as a slice of uint8, which is written alike
	dropped []string
	damage  error
}

func newEvolution(file, now description) *evolution {
	element := nodeID(len(file.Nodes))
	file.Nodes = append(file.Nodes, node{Kind: "uint8"}, node{Kind: "slice", Parts: []edge{{Node: element}}})
	return &evolution{matching: newMatching(file, now, fileAndNow), shapes: newShapes(file.Nodes), bytes: element + 1}
}

func (e *evolution) unchanged(p nodePair) bool {
	return match(ErrOtherEncoding, e.file, e.now, e.wording, p) == nil
}

// enter reports whether two nodes differ only in their parts. If not, that is a difference.
func (e *evolution) enter(p nodePair) bool {
	file, now := e.file.Nodes[p.file], e.now.Nodes[p.now]
	if file.isLike(now) && (now.hasFields() || len(file.Parts) == len(now.Parts)) {
		return true
	}
	e.push(p)
	return false
}

type decodeFunc[T any] = func(src []byte) (T, error)

// evolved returns a copy of s that decodes the stored values at p, whose other side is the description of s.
func (s Serializer[T]) evolved(e *evolution, p nodePair) Serializer[T] {
	copied := *s.forms
	switch {
	case e.unchanged(p):
	case copied.evolve == nil:
		e.push(p)
	case e.enter(p):
		copied.value.Decode = copied.evolve(e, e.part(p, 0))
	}
	return Serializer[T]{&copied}
}
