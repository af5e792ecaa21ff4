package fileset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A numbering keeps apart the stems that a file system may take for the same: the later ones get ~2, ~3 and so on.
// It holds runs of equal stems, since any number of long keys may be cut to one.
type numbering []stemRun

type stemRun struct {
	stem string
	last int // the number of its last file, from 1
}

// add returns the stem with its number.
func (n *numbering) add(stem string) string {
	var run stemRun
	if len(*n) > 0 {
		run = (*n)[len(*n)-1]
	}
	if run.stem == stem && run.last > 0 {
		*n = (*n)[:len(*n)-1]
	}
	*n = append(*n, stemRun{stem, run.last + 1})
	return withNumber(stem, run.last+1)
}

// stem returns what add has returned for a number.
func (n numbering) stem(number int) (_ string, found bool) {
	i, _ := slices.BinarySearchFunc(n, number, func(run stemRun, number int) int { return cmp.Compare(run.last, number) })
	if i == len(n) {
		return "", false
	}
	return withNumber(n[i].stem, number), true
}

func withNumber(stem string, number int) string {
	if number == 1 {
		return stem
	}
	return stem + "~" + strconv.Itoa(number)
}

// cutNumber undoes withNumber. A key's own ~ is escaped, but the pattern may have some between its holes.
func (p Pattern) cutNumber(stem string) (base string, number int) {
	if strings.Count(stem, "~") > strings.Count(strings.Join(p[1:len(p)-1], ""), "~") {
		end := strings.LastIndexByte(stem, '~')
		if number, err := strconv.Atoi(stem[end+1:]); err == nil && number > 1 {
			return stem[:end], number
		}
	}
	return stem, 1
}
