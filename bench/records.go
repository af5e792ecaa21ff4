package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A record is the values of one row, without quotes or escapes, so that every side's spelling of a row
// gives the same record. The checks parse rows here, and share no code with the command.
type record struct {
	text []byte // each value, and a zero byte after it
	ends []int  // of each value in text, after its zero byte
}

// records are each valid until the next.
type records = iter.Seq2[*record, error]

var errMalformed = errors.New("malformed")

func (r *record) reset() { r.text, r.ends = r.text[:0], r.ends[:0] }

// add ends a value with these bytes.
func (r *record) add(value []byte) {
	r.text = append(append(r.text, value...), 0)
	r.ends = append(r.ends, len(r.text))
}

// span returns the values from one index up to another. Spans compare as their values do, one by one.
func (r *record) span(from, to int) []byte {
	if from == 0 {
		return r.text[:r.ends[to-1]]
	}
	return r.text[r.ends[from-1]:r.ends[to-1]]
}

func (r *record) value(i int) []byte {
	value := r.span(i, i+1)
	return value[:len(value)-1]
}

// hundredths reads a value as a number with no sign and at most two decimal places. An empty one is 0.
func (r *record) hundredths(i int) (uint64, error) {
	var n uint64
	point, scale := false, uint64(100)
	for _, c := range r.value(i) {
		switch {
		case c == '.' && !point:
			point = true
		case c < '0' || c > '9' || scale == 1:
			return 0, fmt.Errorf("%w: the number %q", errMalformed, r.value(i))
		default:
			n = n*10 + uint64(c-'0')
			if point {
				scale /= 10
			}
		}
	}
	return n * scale, nil
}

// parseCSV takes a row that has no line end inside a field.
func (r *record) parseCSV(line []byte) error {
	line = bytes.TrimSuffix(line, []byte("\r"))
	text := slices.Grow(r.text[:0], len(line)+1)[:len(line)+1]
	r.ends = r.ends[:0]
	n := 0
	for i := 0; i <= len(line); i++ {
		if i < len(line) && line[i] == '"' {
			for i++; ; i, n = i+1, n+1 {
				if i == len(line) {
					return errMalformed
				}
				if line[i] == '"' {
					if i++; i == len(line) || line[i] != '"' {
						break
					}
				}
				text[n] = line[i]
			}
		} else {
			for ; i < len(line) && line[i] != ',' && line[i] != '"'; i, n = i+1, n+1 {
				text[n] = line[i]
			}
		}
		if i < len(line) && line[i] != ',' {
			return errMalformed
		}
		text[n] = 0
		n++
		r.ends = append(r.ends, n)
	}
	r.text = text[:n]
	return nil
}

// addMember adds the string or number that follows the first label, such as `"ms":`, in a line of JSON.
func (r *record) addMember(line, label []byte) error {
	_, rest, _ := bytes.Cut(line, label)
	if !bytes.HasPrefix(rest, []byte(`"`)) {
		end := bytes.IndexAny(rest, ",}")
		if end <= 0 {
			return fmt.Errorf("%w: no %s", errMalformed, label)
		}
		r.add(rest[:end])
		return nil
	}
	escaped := false
	for i := 1; i < len(rest); i++ {
		switch {
		case rest[i] == '\\':
			escaped = true
			i++
		case rest[i] == '"' && escaped:
			var value string
			err := json.Unmarshal(rest[:i+1], &value)
			r.add([]byte(value))
			return err
		case rest[i] == '"':
			r.add(rest[1:i])
			return nil
		}
	}
	return errMalformed
}

// readCSV yields the rows of a file, which must have these columns and a header that names them.
func readCSV(path string, names []string) records {
	return func(yield func(*record, error) bool) {
		var r record
		header := strings.Join(names, "\x00") + "\x00"
		for line, err := range readLines(path) {
			if err == nil {
				err = r.parseCSV(line)
			}
			if err == nil && (len(r.ends) != len(names) || header != "" && header != string(r.text)) {
				err = fmt.Errorf("%w: the columns should be %s", errMalformed, names)
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %q: %w", line, err))
				return
			}
			if header == "" && !yield(&r, nil) {
				return
			}
			header = ""
		}
	}
}

// readJSON yields the named members of each line, at whatever depth. Only with validate does it look at the
// rest of the line.
func readJSON(path string, names []string, validate bool) records {
	return func(yield func(*record, error) bool) {
		var r record
		var labels [][]byte
		for _, name := range names {
			labels = append(labels, []byte(`"`+name+`":`))
		}
		for line, err := range readLines(path) {
			if err == nil && validate && !json.Valid(line) {
				err = errMalformed
			}
			r.reset()
			for i := 0; i < len(labels) && err == nil; i++ {
				err = r.addMember(line, labels[i])
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %q: %w", line, err))
				return
			}
			if !yield(&r, nil) {
				return
			}
		}
	}
}

// eachRecord calls use until the first error.
func eachRecord(all records, use func(*record) error) error {
	for r, err := range all {
		if err != nil {
			return err
		}
		if err := use(r); err != nil {
			return fmt.Errorf("row %q: %w", bytes.ReplaceAll(r.text, []byte{0}, []byte("|")), err)
		}
	}
	return nil
}
