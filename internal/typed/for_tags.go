package typed

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A taggedField is a field of a struct, with what its tag says.
type taggedField struct {
	reflect.StructField
	omit       bool
	descending bool
	nilLast    bool
	isNew      bool
	was        []string // its earlier names
	badTag     error
}

// movesNil reports whether the field's key needs a mark of its own for nil. Descending, nil is last already.
func (f taggedField) movesNil() bool { return f.nilLast && !f.descending }

// isPlain reports whether the field is written as it would be with no tag.
func (f taggedField) isPlain() bool { return !f.omit && !f.descending && !f.nilLast }

// fieldsOf lists a struct's fields, but for the blank ones, which no program can read.
func fieldsOf(t reflect.Type) []taggedField {
	var fields []taggedField
	for f := range t.Fields() {
		if f.Name != "_" {
			fields = append(fields, tagged(f))
		}
	}
	return fields
}

// writtenFields lists the fields that are not left out.
func writtenFields(t reflect.Type) []taggedField {
	return slices.DeleteFunc(fieldsOf(t), func(f taggedField) bool { return f.omit })
}

func tagged(field reflect.StructField) taggedField {
	f := taggedField{StructField: field}
	switch tag := field.Tag.Get("tungsort"); tag {
	case "":
	case "-":
		f.omit = true
	default:
		f.badTag = f.setOptions(strings.Split(tag, ","))
	}
	return f
}

func (f *taggedField) setOptions(options []string) error {
	for i, option := range options {
		oldName, isRename := strings.CutPrefix(option, "was=")
		switch {
		case slices.Contains(options[:i], option):
			return fmt.Errorf("%q is there twice", option)
		case option == "desc":
			f.descending = true
		case option == "nilLast":
			f.nilLast = true
		case option == "new":
			f.isNew = true
		case isRename && isFieldName(oldName):
			f.was = append(f.was, oldName)
		case isRename:
			return fmt.Errorf("%q is not the name of a field", oldName)
		default:
			return errors.New(`a tag is "-" alone, or any of "desc", "nilLast", "new" and "was=Name" with commas between`)
		}
	}
	return nil
}

func isFieldName(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != "" && name != "_"
}

// heirOf returns the index of the first field that once had a name, or -1.
func heirOf(fields []taggedField, name string) int {
	return slices.IndexFunc(fields, func(f taggedField) bool { return slices.Contains(f.was, name) })
}

// checkRenames refuses the renames that the names in a file could not settle.
func checkRenames(fields []taggedField) error {
	for i, f := range fields {
		for _, name := range f.was {
			if heir := heirOf(fields, name); heir != i {
				return fmt.Errorf("%s and %s are both tagged was=%s", fields[heir].Name, f.Name, name)
			}
		}
		heir := heirOf(fields, f.Name)
		for range fields {
			if heir == i {
				return fmt.Errorf("the was= tags of %s lead back to its own name, so an old file could not be told from a new one: "+
					"give it a name that no field has had", f.Name)
			}
			if heir >= 0 {
				heir = heirOf(fields, fields[heir].Name)
			}
		}
	}
	return nil
}
