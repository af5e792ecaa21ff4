package typed

import "github.com/tungsort/tungsort/internal/errs"

// A shape is what it takes to find the end of a stored value whose Go type is gone.
type shape struct {
	kind   shapeKind
	least  int      // as in a program, but at most tooLarge
	length int      // how many times an array or a struct repeats its parts
	parts  []*shape // those of an array or a struct all have bytes, so that skipping one makes progress
	height int      // of the arrays and structs that lie within each other here, counted from 1; 0 until it is measured
}

type shapeKind uint8

const (
	shapeFixed shapeKind = iota // always of least bytes
	shapeParts                  // any other array or struct
	shapeSized                  // a string, or the value of a used serializer
	shapeBytes
	shapeAddr
	shapePointer
	shapeSlice
	shapeMap
)

const (
	tooLarge = maxRecord + 1
	// maxHeight bounds the stack that a damaged description can take, and finds a struct that contains itself.
	maxHeight = 100
)

// shapes has the shape of each node of a stored description that has been measured.
type shapes struct {
	nodes   []node
	all     []shape
	pending []nodeID // behind pointers, slices and maps
}

func newShapes(nodes []node) shapes { return shapes{nodes: nodes, all: make([]shape, len(nodes))} }

// measureFrom measures all that roots lead to, which must be types as [For] describes them in a value.
func (s *shapes) measureFrom(roots ...nodeID) error {
	s.pending = roots
	for len(s.pending) > 0 {
		next := s.pending[0]
		s.pending = s.pending[1:]
		if err := s.measure(next, 0); err != nil {
			return err
		}
	}
	return nil
}

var errTooHigh = errs.Corruptf("the description of the serializers nests arrays and structs more than %d deep", maxHeight)

func (s *shapes) measure(id nodeID, depth int) error {
	if s.all[id].height > 0 {
		return nil
	}
	n, measured := s.nodes[id], shape{least: 1, height: 1}
	switch number, parts := numbers[n.Kind], len(n.Parts); {
	case n.Kind == "struct":
		return s.measureParts(id, 1, depth)
	case n.Kind == "array" && parts == 1 && n.Length >= 0:
		return s.measureParts(id, n.Length, depth)
	case n.Kind == "pointer" && parts == 1:
		measured.kind = shapePointer
		measured.parts = s.postpone(n.Parts)
	case n.Kind == "slice" && parts == 1:
		measured.kind = shapeSlice
		measured.parts = s.postpone(n.Parts)
	case n.Kind == "map" && parts == 2:
		measured.kind = shapeMap
		measured.parts = s.postpone(n.Parts)
	case n.Kind == "Use" && parts == 1, n.Kind == "string" && parts == 0:
		measured.kind = shapeSized
	case n.Kind == "bytes" && parts == 0:
		measured.kind = shapeBytes
	case n.Kind == "addr" && parts == 0:
		measured.kind = shapeAddr
	case n.Kind == "bool" && parts == 0:
	case n.Kind == "time" && parts == 0:
		measured.least = cellSizes[cellTime]
	case number.parts > 0 && parts == 0:
		measured.least = int(number.width * number.parts)
	default:
		return errs.Corruptf("the description of the serializers has a node of the kind %.40q that no value has", n.Kind)
	}
	s.all[id] = measured
	return nil
}

func (s *shapes) postpone(edges []edge) (parts []*shape) {
	for _, e := range edges {
		s.pending = append(s.pending, e.Node)
		parts = append(parts, &s.all[e.Node])
	}
	return parts
}

func (s *shapes) measureParts(id nodeID, length, depth int) error {
	if depth == maxHeight {
		return errTooHigh
	}
	measured := shape{length: length, height: 1}
	for _, e := range s.nodes[id].Parts {
		if err := s.measure(e.Node, depth+1); err != nil {
			return err
		}
		part := &s.all[e.Node]
		measured.height = max(measured.height, part.height+1)
		if part.least == 0 || length == 0 {
			continue
		}
		measured.parts = append(measured.parts, part)
		measured.least = int(min(int64(measured.least)+int64(part.least)*int64(min(length, tooLarge)), tooLarge))
		if part.kind != shapeFixed {
			measured.kind = shapeParts
		}
	}
	if measured.height > maxHeight {
		return errTooHigh
	}
	s.all[id] = measured
	return nil
}

// addSkipped extends p by a stored field that it does not keep. One of a fixed size is only a gap in a block.
func (p *program) addSkipped(s *shape, name string) {
	if b := p.lastBlock(); s.kind == shapeFixed && b.size+s.least <= maxRecord {
		b.size += s.least
		return
	}
	p.steps = append(p.steps, &step{op: opSkip, name: name, skipped: s})
}

// skip returns what follows the value at the front of src. It checks only what it needs to find the end.
func (s *shape) skip(src []byte, r *reading) (rest []byte, err error) {
	switch s.kind {
	case shapeFixed:
		return skipBytes(src, uint64(s.least))
	case shapeParts:
		return s.skipParts(src, s.length, r)
	case shapeSized:
		_, rest, err = cutSized(src)
		return rest, err
	case shapeAddr:
		_, rest, err = new(step).decodeAddr(src)
		return rest, err
	case shapePointer:
		follows, rest, err := cutMark(src, markNone, 0)
		if !follows {
			return rest, err
		}
		return s.skipElements(rest, 1, r)
	}
	count, src, err := decodeUvarint(src)
	if err != nil || count <= 1 {
		return src, err
	}
	switch n := count - 1; {
	case s.kind == shapeBytes, s.kind == shapeSlice && s.parts[0].least == 0:
		return skipBytes(src, n)
	case n > 1 && s.parts[0].least == 0:
		return nil, malformed("the keys of a map are repeated")
	case n-1 > uint64(len(src)):
		return nil, errCut
	default:
		return s.skipElements(src, int(n), r)
	}
}

func skipBytes(src []byte, n uint64) (rest []byte, err error) {
	if n > uint64(len(src)) {
		return nil, errCut
	}
	return src[n:], nil
}

func (s *shape) skipElements(src []byte, n int, r *reading) (rest []byte, err error) {
	if err := r.enter(); err != nil {
		return nil, err
	}
	rest, err = s.skipParts(src, n, r)
	r.depth--
	return rest, err
}

func (s *shape) skipParts(src []byte, times int, r *reading) (_ []byte, err error) {
	for range times {
		for _, part := range s.parts {
			if src, err = part.skip(src, r); err != nil {
				return nil, err
			}
		}
	}
	return src, nil
}
