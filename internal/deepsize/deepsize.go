// Package deepsize estimates how much of the Go heap a value keeps alive.
package deepsize

import (
	"math/bits"
	"reflect"
	"time"
	"unsafe"
)

const (
	// A longer slice, array or map is judged by this many of its elements.
	sampleSize = 128
	// Deeper than this, as in a long linked list, the walk goes on from a queue and not the stack.
	maxDepth = 64
)

// Of estimates the bytes that *v refers to, without *v itself. What several pointers share counts
// once. Nothing may change the value meanwhile.
func Of[T any](v *T) int64 {
	w := walker{seen: make(map[unsafe.Pointer]struct{})}
	return w.all(reflect.ValueOf(v).Elem())
}

// OfSampled estimates the bytes that n values refer to, from a sample of them.
func OfSampled[T any](sample []T, n int) int64 {
	w := walker{seen: make(map[unsafe.Pointer]struct{})}
	return extrapolate(n, len(sample), func(i int) int64 { return w.all(reflect.ValueOf(&sample[i]).Elem()) })
}

type walker struct {
	seen    map[unsafe.Pointer]struct{}
	depth   int
	pending []reflect.Value
}

// all measures what v refers to, with whatever was put off for its depth.
func (w *walker) all(v reflect.Value) int64 {
	before := len(w.pending)
	size := w.referents(v)
	for len(w.pending) > before {
		last := len(w.pending) - 1
		v, w.pending = w.pending[last], w.pending[:last]
		depth := w.depth
		w.depth = 0
		size += w.referents(v)
		w.depth = depth
	}
	return size
}

func (w *walker) referents(v reflect.Value) int64 {
	if w.depth == maxDepth {
		w.pending = append(w.pending, v)
		return 0
	}
	w.depth++
	defer func() { w.depth-- }()

	t := v.Type()
	switch v.Kind() {
	case reflect.String:
		if v.Len() > 0 && w.firstSight(unsafe.Pointer(unsafe.StringData(v.String()))) {
			return Allocation(int64(v.Len()))
		}
	case reflect.Pointer:
		// A location is shared by the whole process, and loads itself on first use.
		if t != reflect.TypeFor[*time.Location]() && w.firstSight(v.UnsafePointer()) {
			return Allocation(int64(t.Elem().Size())) + w.referents(v.Elem())
		}
	case reflect.Interface:
		if !v.IsNil() {
			return boxSize(v.Elem().Type()) + w.referents(v.Elem())
		}
	case reflect.Slice:
		if v.Cap() > 0 && w.firstSight(v.UnsafePointer()) {
			return Allocation(int64(v.Cap())*int64(t.Elem().Size())) + w.elements(v)
		}
	case reflect.Array:
		return w.elements(v)
	case reflect.Map:
		if w.firstSight(v.UnsafePointer()) {
			return Table(v.Len(), t.Key().Size()+t.Elem().Size()) + w.entries(v)
		}
	case reflect.Struct:
		var size int64
		for _, field := range v.Fields() {
			size += w.referents(field)
		}
		return size
	}
	return 0
}

func (w *walker) firstSight(p unsafe.Pointer) bool {
	if _, seen := w.seen[p]; seen || p == nil {
		return false
	}
	w.seen[p] = struct{}{}
	return true
}

func (w *walker) elements(v reflect.Value) int64 {
	n := v.Len()
	if isScalar(v.Type().Elem().Kind()) {
		return 0
	}
	// One element from each of sampleSize equal stretches, at a place that no period can follow.
	return extrapolate(n, min(n, sampleSize), func(i int) int64 {
		if n > sampleSize {
			start, end := int64(i)*int64(n)/sampleSize, int64(i+1)*int64(n)/sampleSize
			i = int(start + int64(uint64(i+n)*0x9e3779b97f4a7c15>>33)%(end-start))
		}
		return w.all(v.Index(i))
	})
}

func (w *walker) entries(v reflect.Value) int64 {
	if isScalar(v.Type().Key().Kind()) && isScalar(v.Type().Elem().Kind()) {
		return 0
	}
	entry := v.MapRange()
	return extrapolate(v.Len(), min(v.Len(), sampleSize), func(int) int64 {
		entry.Next()
		return w.all(entry.Key()) + w.all(entry.Value())
	})
}

// extrapolate sums n elements from a sample. The largest counts only once: it may have been the
// first to meet something that they all share.
func extrapolate(n, samples int, sample func(i int) int64) int64 {
	var sum, largest int64
	for i := range samples {
		size := sample(i)
		sum, largest = sum+size, max(largest, size)
	}
	if samples == n || samples < 2 {
		return sum
	}
	return largest + (sum-largest)*int64(n-1)/int64(samples-1)
}

func isScalar(k reflect.Kind) bool { return k <= reflect.Complex128 }

// boxSize is what an interface allocates to hold a t.
func boxSize(t reflect.Type) int64 {
	switch t.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Chan, reflect.Func:
		return 0
	}
	return Allocation(int64(t.Size()))
}

// Allocation is about what the runtime takes for an object of size bytes: its classes are 8 bytes
// apart at first, and later an eighth.
func Allocation(size int64) int64 {
	step := max(8, int64(1)<<bits.Len64(uint64(size))>>4)
	return (size + step - 1) &^ (step - 1)
}

// Table is about what a map of n entries takes: a power of two of slots, at most 7/8 full, each
// with a control byte.
func Table(n int, slotSize uintptr) int64 {
	const header, group = 48, 8
	if n == 0 {
		return header
	}
	slots := int64(group)
	if n > group {
		slots = 1 << bits.Len64(uint64(n)*8/7)
	}
	return header + Allocation(slots*int64(slotSize+1))
}
