// Package compose makes new rows of text: the groups of a reduce, and the pairs of a join.
package compose

// Pairs makes the rows of a join. Package table documents it.
type Pairs interface {
	AppendLeft(dst, row []byte) ([]byte, error)
	AppendRight(dst, row []byte) ([]byte, error)
	AppendRow(dst, left, right []byte) []byte
	Top() []byte
}
