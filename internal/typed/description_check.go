package typed

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
)

// ErrOtherEncoding says that a file was opened with serializers other than those that wrote it.
var ErrOtherEncoding = errors.New("the file was written with other serializers")

// AsStored returns the serializer that reads the keys of a file with the given description: the legacy
// form of s if they were sorted in that, and otherwise s.
func (s Serializer[K]) AsStored(stored []byte) Serializer[K] {
	file, err := parseDescription(stored)
	if err != nil || s.forms.legacy == nil {
		return s
	}
	wrote := func(keys Serializer[K]) bool {
		_, unordered := keys.Order()
		return unordered == nil && matchKeys(file, describe(keys, Empty()), fileAndNow) == nil
	}
	if legacy := (Serializer[K]{s.forms.legacy}); !wrote(s) && wrote(legacy) {
		return legacy
	}
	return s
}

// MatchDescriptions says whether the records of two files can be merged as they are. The error matches
// [ErrOtherOrder] if their keys differ, and otherwise [ErrOtherEncoding] if their values do.
func MatchDescriptions(first, second []byte) error {
	a, errFirst := parseDescription(first)
	b, errSecond := parseDescription(second)
	if err := cmp.Or(errFirst, errSecond); err != nil {
		return err
	}
	words := wordingOf("in the first file", "in the second")
	return cmp.Or(matchKeys(a, b, words), match(ErrOtherEncoding, a, b, words, nodePair{"value", a.Value, b.Value}))
}

// IsDescription tells what [Describe] gave, in this release or any other, from another program's meta.
func IsDescription(meta []byte) bool {
	var head struct {
		Version int
		Nodes   json.RawMessage
	}
	if json.Unmarshal(meta, &head) != nil || head.Nodes == nil {
		return false
	}
	_, err := parseDescription(meta)
	return err == nil || head.Version > descriptionVersion
}

// HasCustomOrder reports whether a file's keys are in an order from [OrderedBy], and not in that of their bytes.
func HasCustomOrder(stored []byte) (bool, error) {
	d, err := parseDescription(stored)
	if err != nil {
		return false, err
	}
	n := d.Nodes[d.Key]
	for range d.Nodes { // bounds the walk, since a damaged description may have a cycle
		if n.Kind != "Descending" && n.Kind != "Convert" || len(n.Parts) != 1 {
			break
		}
		n = d.Nodes[n.Parts[0].Node]
	}
	return n.Kind == "OrderedBy", nil
}

func parseDescription(stored []byte) (description, error) {
	var d description
	var head struct{ Version int } // read first, since another version may give the other names other types
	if json.Unmarshal(stored, &head) == nil && head.Version > descriptionVersion {
		return d, fmt.Errorf("the file describes its serializers in version %d, and this release reads only up to %d", head.Version, descriptionVersion)
	}
	if err := json.Unmarshal(stored, &d); err != nil {
		return d, errs.Corruptf("the description of the serializers: %w", err)
	}
	missing := func(id nodeID) bool { return id < 0 || int(id) >= len(d.Nodes) }
	dangles := func(n node) bool { return slices.ContainsFunc(n.Parts, func(p edge) bool { return missing(p.Node) }) }
	if d.Version < 1 || missing(d.Key) || missing(d.Value) || slices.ContainsFunc(d.Nodes, dangles) {
		return d, errs.Corruptf("the description of the serializers lacks its version or a node")
	}
	return d, nil
}
