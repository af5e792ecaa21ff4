package parquet

import (
	"encoding/base64"
	"encoding/binary"
)

// Arrow's writers, and so pandas and Polars, keep their own schema in a file's metadata. It says what some values
// mean, and so cannot simply be copied. This file reads the little of it that matters, as Arrow's Schema.fbs has it.

const arrowKey = "ARROW:schema"

// An arrowSchema is a FlatBuffer. The zero value has no columns.
type arrowSchema struct {
	message []byte
	columns []arrowColumn // of each leaf
	visits  int
}

type arrowColumn struct {
	durationUnit string // "" for any other type
	// These are offsets in the message, or 0. A column is a category if it has the first.
	dictionary, indexWidth, isOrdered int
}

// parseArrowSchema returns the zero value for what does not fit a schema of that many leaves, which Arrow ignores too.
func parseArrowSchema(text string, leaves int) arrowSchema {
	const messageHeader, schemaFields = 2, 1
	message, _ := base64.StdEncoding.DecodeString(text) // What is not one has no columns.
	s, start := arrowSchema{message: message}, 4
	if s.number(0, 4) == -1 { // Since 2019, a marker precedes the length.
		start = 8
	}
	s.addFields(s.follow(s.field(s.follow(s.field(s.follow(start), messageHeader)), schemaFields)), 0)
	if len(s.columns) != leaves {
		return arrowSchema{}
	}
	return s
}

// number returns a signed one of 1, 2 or 4 bytes, or 0 if it lies outside the message.
func (s *arrowSchema) number(at, size int) int {
	if at < 0 || at > len(s.message)-size {
		return 0
	}
	var bytes [4]byte
	copy(bytes[4-size:], s.message[at:][:size])
	return int(int32(binary.LittleEndian.Uint32(bytes[:])) >> (32 - 8*size))
}

// follow returns what an offset points to. Both it and field take and return 0 for nothing.
func (s *arrowSchema) follow(at int) int {
	if at == 0 || s.number(at, 4) <= 0 {
		return 0
	}
	return at + s.number(at, 4)
}

func (s *arrowSchema) field(table, index int) int {
	offsets := table - s.number(table, 4)
	offset := s.number(offsets+4+2*index, 2)
	if table == 0 || 4+2*index >= s.number(offsets, 2) || offset <= 0 || table+offset > len(s.message)-4 {
		return 0
	}
	return table + offset
}

func (s *arrowSchema) addFields(vector, depth int) {
	const typeTag, fieldType, dictionary, children = 2, 3, 4, 5 // of a Field
	const duration, indexType, isOrdered = 18, 1, 2
	for i := 0; vector != 0 && i < s.number(vector, 4) && s.visits < maxElements && depth < maxDepth; i++ {
		s.visits++
		field := s.follow(vector + 4 + 4*i)
		if inner := s.follow(s.field(field, children)); inner != 0 && s.number(inner, 4) > 0 {
			s.addFields(inner, depth+1)
			continue
		}
		c := arrowColumn{dictionary: s.follow(s.field(field, dictionary))}
		c.indexWidth, c.isOrdered = s.field(s.follow(s.field(c.dictionary, indexType)), 0), s.field(c.dictionary, isOrdered)
		if tag := s.field(field, typeTag); tag != 0 && s.number(tag, 1) == duration {
			c.durationUnit = "milliseconds"
			if unit := s.field(s.follow(s.field(field, fieldType)), 0); unit != 0 {
				c.durationUnit = [...]string{"seconds", "milliseconds", "microseconds", "nanoseconds"}[s.number(unit, 2)&3]
			}
		}
		s.columns = append(s.columns, c)
	}
}

func (s *arrowSchema) column(leaf int) arrowColumn {
	if s.columns == nil {
		return arrowColumn{}
	}
	return s.columns[leaf]
}

// fit makes the schema of a category hold for some count of values, which may be in no known order. It reports
// whether it has changed the schema.
func (s *arrowSchema) fit(leaf int, count int64, hasOrder bool) (changed bool) {
	c := s.columns[leaf]
	if width := s.number(c.indexWidth, 4); c.indexWidth != 0 && width > 0 && width < 32 && count > 1<<(width-1) {
		binary.LittleEndian.PutUint32(s.message[c.indexWidth:], 32)
		changed = true
	}
	if c.isOrdered != 0 && !hasOrder && s.message[c.isOrdered] != 0 {
		s.message[c.isOrdered] = 0
		changed = true
	}
	return changed
}

func (s *arrowSchema) text() string { return base64.StdEncoding.EncodeToString(s.message) }
