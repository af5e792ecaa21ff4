//go:build unix && (!linux || portable) && !race && !invariants

package sys

func adviseHuge([]byte, bool) {}
