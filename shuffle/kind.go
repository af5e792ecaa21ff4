package shuffle

import (
	"errors"
	"fmt"
	"slices"
)

// WriterKind is one of the four writers.
type WriterKind int

const (
	// Auto leaves the choice to the manager, which makes it as Spark does.
	Auto WriterKind = iota
	// Tungsten sorts serialized pairs in pages off the heap. Forced, it combines there too.
	Tungsten
	// Bypass appends to a temporary file for each partition, and concatenates them. It cannot combine.
	Bypass
	// Base keeps Go values on the heap, and serializes them only to spill and to commit.
	Base
	// Hash commits a file for each partition that has records. It needs a built-in storage.
	Hash
)

var writerNames = []string{"auto", "tungsten", "bypass", "base", "hash"}

// String returns "auto", "tungsten", "bypass", "base" or "hash".
func (k WriterKind) String() string {
	if k.check() != nil {
		return fmt.Sprintf("writer(%d)", int(k))
	}
	return writerNames[k]
}

// MarshalText returns what String does.
func (k WriterKind) MarshalText() ([]byte, error) { return []byte(k.String()), k.check() }

// UnmarshalText reads what String returns.
func (k *WriterKind) UnmarshalText(text []byte) error {
	i := slices.Index(writerNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown writer %q: want auto, tungsten, bypass, base or hash", text)
	}
	*k = WriterKind(i)
	return nil
}

func (k WriterKind) check() error {
	if k < Auto || k > Hash {
		return fmt.Errorf("unknown writer %d", int(k))
	}
	return nil
}

// Choice is the writer that a shuffle uses, and why.
type Choice struct {
	Writer WriterKind
	Reason string // for people to read
}

// fits says why a writer cannot serve, if it cannot.
func (m *Manager) fits(kind WriterKind, mapSideCombine bool) error {
	switch {
	case kind == Bypass && mapSideCombine:
		return errors.New("the bypass writer cannot combine on the map side")
	case kind == Hash && m.directory == nil:
		return errors.New("the hash writer needs a built-in storage")
	}
	return kind.check()
}

func (m *Manager) choose(forced WriterKind, mapSideCombine bool, partitions int) (Choice, error) {
	switch threshold := m.opts.BypassThreshold; {
	case forced != Auto:
		return Choice{forced, "the dependency forces it"}, m.fits(forced, mapSideCombine)
	case m.opts.Writer != Auto && m.fits(m.opts.Writer, mapSideCombine) == nil:
		return Choice{m.opts.Writer, "the manager's options ask for it"}, nil
	case m.directory != nil && m.directory.hash:
		return Choice{Hash, `the storage is "hash"`}, nil
	case mapSideCombine:
		return Choice{Base, "map-side combining"}, nil
	case partitions <= threshold:
		return Choice{Bypass, fmt.Sprintf("no map-side combining, and at most %d partitions", threshold)}, nil
	default:
		return Choice{Tungsten, fmt.Sprintf("no map-side combining, and more than %d partitions", max(0, threshold))}, nil
	}
}
