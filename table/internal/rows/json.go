package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
)

const jsonBlanks = " \t\r\n"

// A step is where some of the columns' paths have come to. The first stands for the row.
type step struct {
	id      int
	member  string
	isNamed bool // and not a position, which no object has
	index   int  // in an array, or -1
	columns []int
	next    []*step

	mayStartName [256]bool // of one of those, as it may be written
	hasIndexes   bool      // of the root: some step under it has an index
}

// newSteps joins the columns' paths into a tree, so that a row is walked once for all of them.
func newSteps(columns []Field) (root *step, count int) {
	root, count = new(step), 1
	for i, c := range columns {
		path, at := c.Path, root
		if c.Position > 0 {
			path = []string{strconv.Itoa(c.Position - 1)}
		}
		for _, member := range path {
			want := step{id: count, member: member, isNamed: c.Position == 0, index: -1}
			if index, err := strconv.ParseUint(member, 10, 31); err == nil {
				want.index = int(index)
				root.hasIndexes = true
			}
			known := slices.IndexFunc(at.next, func(s *step) bool { return s.member == member && s.isNamed == want.isNamed })
			if known < 0 {
				known = len(at.next)
				at.next = append(at.next, &want)
				at.mayStartName[(member + `"`)[0]], at.mayStartName['\\'] = true, true
				count++
			}
			at = at.next[known]
		}
		at.columns = append(at.columns, i)
	}
	return root, count
}

// cutJSON takes a row that starts at an offset in the batch's text, and its body.
func (c *cutter) cutJSON(start int, row, body []byte) error {
	clear(c.cells)
	switch valid, twice := c.json.walk(start, start+len(body), c.steps, c.stepCount, c.cells); {
	case !valid:
		return c.here().Refuse(errInvalidJSON(body))
	case twice != nil:
		return c.here().Refuse(fmt.Errorf("an object has the member %s twice, and programs differ on which one counts", diag.Excerpt(twice.member)))
	case len(c.json.pattern.pieces) == 0 && len(row) <= maxPatternRow && !c.decoded:
		c.json.learn(start, start+len(body), start+len(row), c.steps.hasIndexes)
	}
	return nil
}

func errInvalidJSON(body []byte) error {
	err := json.Unmarshal(body, new(json.RawMessage))
	// Package json has the same limit, and no error value for it.
	if err != nil && strings.Contains(err.Error(), "exceeded max depth") {
		return fmt.Errorf("the JSON's depth is over the limit of %d levels", maxDepth)
	}
	return fmt.Errorf("not one whole JSON value, as every line must be: %w", err)
}

// Members walks an object or an array of valid JSON.
type Members struct {
	Quoted []byte // the member's name as it is written; nil in an array
	Name   []byte
	Value  []byte

	rest     []byte // from the bracket or comma before the next member
	isObject bool
}

// MembersOf starts before the first member of a value that starts with its bracket.
func MembersOf(value []byte) Members { return Members{rest: value, isObject: value[0] == '{'} }

// Next moves to the next member, if there is one.
func (m *Members) Next() bool {
	if m.rest[0] == '}' || m.rest[0] == ']' {
		return false
	}
	rest := skipBlanks(m.rest[1:])
	if rest[0] == '}' || rest[0] == ']' {
		return false
	}
	if m.isObject {
		end := StringEnd(rest)
		m.Quoted = rest[:end]
		m.Name = column.UnquoteJSON(m.Quoted, new([]byte))
		rest = skipBlanks(skipBlanks(rest[end:])[len(":"):])
	}
	end := valueEnd(rest)
	m.Value, m.rest = rest[:end], skipBlanks(rest[end:])
	return true
}

func skipBlanks(text []byte) []byte {
	for text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// StringEnd returns the length of the string that text starts with.
func StringEnd(text []byte) int {
	for i := 1; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
}

// valueEnd returns the length of the member's value that text starts with.
func valueEnd(text []byte) int {
	for i, depth := 0, 0; ; i++ {
		switch c := text[i]; {
		case c == '"':
			i += StringEnd(text[i:]) - 1
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i
		case c == '}' || c == ']':
			depth--
		}
	}
}

// isJSONDocument reports whether an input starts with an object or array that has several lines.
func isJSONDocument(start []byte, atEOF bool) bool {
	start = bytes.TrimLeft(start, jsonBlanks)
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return false
	}
	var value json.RawMessage
	err := json.NewDecoder(bytes.NewReader(start)).Decode(&value)
	if err == io.ErrUnexpectedEOF && !atEOF {
		value = start
	}
	return bytes.Contains(value, []byte(LF))
}
