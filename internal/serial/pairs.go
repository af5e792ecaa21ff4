package serial

import (
	"fmt"

	"github.com/tungsort/tungsort/internal/errs"
)

// A buffer larger than this is not kept for the next pair, since no budget counts it.
const maxKeptBuffer = 1 << 20

// Pairs serializes keys with their values, and turns a serializer's panic into an error. Encoding
// belongs to one goroutine at a time.
type Pairs[K, V any] struct {
	Keys   Encoding[K]
	Values Encoding[V]
	buffer []byte
}

// NewPairs takes serializers that are not zero.
func NewPairs[K, V any](keys Serializer[K], values Serializer[V]) *Pairs[K, V] {
	return &Pairs[K, V]{Keys: keys.Key(), Values: values.Value()}
}

// Encode returns slices that are valid until the next encoding.
func (p *Pairs[K, V]) Encode(key K, value V) (k, v []byte, err error) {
	defer errs.Recover(&err)
	buffer, err := p.Keys.Append(p.buffer[:0], key)
	if err != nil {
		return nil, nil, fmt.Errorf("serialize a key: %w", err)
	}
	keySize := len(buffer)
	if buffer, err = p.Values.Append(buffer, value); err != nil {
		return nil, nil, fmt.Errorf("serialize a value: %w", err)
	}
	p.keep(buffer)
	return buffer[:keySize], buffer[keySize:], nil
}

// EncodeKey returns a slice that is valid until the next encoding.
func (p *Pairs[K, V]) EncodeKey(key K) (k []byte, err error) {
	defer errs.Recover(&err)
	if k, err = p.Keys.Append(p.buffer[:0], key); err != nil {
		return nil, fmt.Errorf("serialize a key: %w", err)
	}
	p.keep(k)
	return k, nil
}

func (p *Pairs[K, V]) keep(buffer []byte) {
	if cap(buffer) > cap(p.buffer) && cap(buffer) <= maxKeptBuffer {
		p.buffer = buffer
	}
}

// Decode keeps no reference to k or v.
func (p *Pairs[K, V]) Decode(k, v []byte) (key K, value V, err error) {
	if key, err = p.DecodeKey(k); err == nil {
		value, err = p.DecodeValue(v)
	}
	return key, value, err
}

// DecodeKey keeps no reference to src.
func (p *Pairs[K, V]) DecodeKey(src []byte) (K, error) { return decode(p.Keys, src, "key") }

// DecodeValue keeps no reference to src.
func (p *Pairs[K, V]) DecodeValue(src []byte) (V, error) { return decode(p.Values, src, "value") }

func decode[T any](e Encoding[T], src []byte, role string) (v T, err error) {
	defer errs.Recover(&err)
	if v, err = e.Decode(src); err != nil {
		err = fmt.Errorf("decode a %s: %w", role, err)
	}
	return v, err
}
