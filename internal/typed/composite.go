package typed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tungsort/tungsort/sortkey"
)

// A Field is one part of a composite T.
type Field[T any] struct {
	asKey, asValue fieldCodec[T]
	drops          func(v *T) bool                // as fieldDrops in forms, but never nil
	copy           func(dst, src *T) (loss error) // copies the field, and names a part that its serializer would lose
	describe       func(d *describer) edge

	// These are as in forms.
	keyLimits
	legacy   *Field[T]
	unusable error
}

// A fieldCodec is a field that is bound to its place in a T.
type fieldCodec[T any] struct {
	append func(dst []byte, v *T, dir sortkey.Direction) ([]byte, error)
	decode func(v *T, src []byte, dir sortkey.Direction) (rest []byte, err error)
}

func bind[T, F any](f field[F], at func(*T) *F) fieldCodec[T] {
	return fieldCodec[T]{
		append: func(dst []byte, v *T, dir sortkey.Direction) ([]byte, error) { return f.append(dst, *at(v), dir) },
		decode: func(v *T, src []byte, dir sortkey.Direction) (rest []byte, err error) {
			*at(v), rest, err = f.decode(src, dir)
			return rest, err
		},
	}
}

// FieldOf spells the part of a T that at points to.
func FieldOf[T, F any](s Serializer[F], at func(*T) *F) Field[T] {
	if at == nil {
		return Field[T]{unusable: errNilFunction("FieldOf")}
	}
	if err := s.Err(); err != nil {
		return Field[T]{unusable: err}
	}
	inner := s.forms
	f := Field[T]{
		asKey:   bind(inner.field, at),
		asValue: bind(unordered(inner.value).forms.field, at),
		drops:   func(v *T) bool { return inner.fieldDrops != nil && inner.fieldDrops(*at(v)) },
		copy: func(dst, src *T) error {
			*at(dst) = *at(src)
			if inner.value.Loss == nil {
				return nil
			}
			return inner.value.Loss(*at(src))
		},
		describe:  func(d *describer) edge { return edge{Name: fieldName(at), Node: inner.describe(d, true)} },
		keyLimits: inner.keyLimits,
	}
	if inner.legacy != nil {
		f.legacy = new(FieldOf(Serializer[F]{inner.legacy}, at))
	}
	return f
}

// Composite spells fields one after another, and keeps the slice.
//
// A value is the legacy key, and then the index and the value of each field that lost a part in it. So
// a stored value that has no such additions reads as it always has, with or without a description.
func Composite[T any](fields []Field[T]) Serializer[T] {
	legacyFields, hasLegacy := slices.Clone(fields), false
	for i, f := range fields {
		if f.describe == nil {
			return unusable[T](cmp.Or(f.unusable, ErrZero))
		}
		if f.legacy != nil {
			legacyFields[i] = *f.legacy
			hasLegacy = true
		}
	}
	legacy := (&composite[T]{fields: legacyFields}).forms()
	if !hasLegacy {
		return Serializer[T]{legacy}
	}
	current := (&composite[T]{fields: fields}).forms()
	current.legacy = legacy
	current.value = legacy.value
	describeKey := current.describe
	current.describe = func(d *describer, asKey bool) nodeID {
		if asKey {
			return describeKey(d, true)
		}
		return legacy.describe(d, false)
	}
	return Serializer[T]{current}
}

type composite[T any] struct {
	fields []Field[T]
	boxes  boxes[T]
}

func (c *composite[T]) forms() *forms[T] {
	var limits keyLimits
	for _, f := range c.fields {
		limits.noByteOrder = cmp.Or(limits.noByteOrder, f.noByteOrder)
		limits.noEquality = cmp.Or(limits.noEquality, f.noEquality)
	}
	made := field[T]{c.appendKey, c.decodeKey, c.appendPrefix}.serializer(limits).forms
	made.value = Encoding[T]{Append: c.appendValue, Decode: c.decodeValue, Loss: compositeLoss(c.fields, &c.boxes)}
	made.fieldDrops = c.drops
	made.describe = c.describe
	return made
}

func (c *composite[T]) describe(d *describer, _ bool) nodeID {
	n := node{Kind: "Composite"}
	for _, f := range c.fields {
		n.Parts = append(n.Parts, f.describe(d))
	}
	return d.add(n)
}

func (c *composite[T]) drops(v T) bool {
	box := c.boxes.put(v)
	defer c.boxes.release(box)
	for i := range c.fields {
		if c.fields[i].drops(box) {
			return true
		}
	}
	return false
}

func (c *composite[T]) appendKey(dst []byte, v T, dir sortkey.Direction) ([]byte, error) {
	return c.appendPrefix(dst, v, len(c.fields), dir)
}

func (c *composite[T]) appendPrefix(dst []byte, v T, n int, dir sortkey.Direction) ([]byte, error) {
	if n > len(c.fields) {
		return dst, checkPrefix(n, len(c.fields), "field")
	}
	box := c.boxes.put(v)
	defer c.boxes.release(box)
	return c.appendFields(dst, box, n, dir)
}

func (c *composite[T]) appendFields(dst []byte, v *T, n int, dir sortkey.Direction) (_ []byte, err error) {
	for i := 0; i < n && err == nil; i++ {
		dst, err = c.fields[i].asKey.append(dst, v, dir)
	}
	return dst, err
}

func (c *composite[T]) appendValue(dst []byte, v T) ([]byte, error) {
	box := c.boxes.put(v)
	defer c.boxes.release(box)
	dst, err := c.appendFields(dst, box, len(c.fields), sortkey.Ascending)
	for i := 0; i < len(c.fields) && err == nil; i++ {
		if f := &c.fields[i]; f.drops(box) {
			dst, err = f.asValue.append(binary.AppendUvarint(dst, uint64(i)), box, sortkey.Ascending)
		}
	}
	return dst, err
}

func (c *composite[T]) decodeKey(src []byte, dir sortkey.Direction) (v T, _ []byte, err error) {
	box := c.boxes.put(v)
	defer c.boxes.release(box)
	for i := 0; i < len(c.fields) && err == nil; i++ {
		src, err = c.fields[i].asKey.decode(box, src, dir)
	}
	return *box, src, err
}

// decodeValue reads the key a second time if there are additions, and applies each right after its field.
// Fields may overlap, and then the last one must win.
func (c *composite[T]) decodeValue(src []byte) (T, error) {
	v, additions, err := c.decodeKey(src, sortkey.Ascending)
	if err != nil || len(additions) == 0 {
		return v, err
	}
	box := c.boxes.put(v)
	defer c.boxes.release(box)
	var index [binary.MaxVarintLen64]byte
	for i := 0; i < len(c.fields) && err == nil; i++ {
		src, err = c.fields[i].asKey.decode(box, src, sortkey.Ascending)
		if addition, found := bytes.CutPrefix(additions, binary.AppendUvarint(index[:0], uint64(i))); found && err == nil {
			additions, err = c.fields[i].asValue.decode(box, addition, sortkey.Ascending)
		}
	}
	if err == nil && len(additions) > 0 {
		err = malformed("%d bytes follow its last field", len(additions))
	}
	return *box, err
}
