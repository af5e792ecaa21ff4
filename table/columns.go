package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
)

// parse takes the type of a column that has none.
func (c Column) parse(untyped column.Type) (column.Column, error) {
	parsed, err := column.Parse(string(c), untyped)
	if err != nil {
		return parsed, diag.Jobf("column %q: %w", c, err)
	}
	return parsed, nil
}

func parseKeys(keys []Column) (parsed []column.Column, err error) {
	parsed = make([]column.Column, len(keys))
	for i, key := range keys {
		if parsed[i], err = key.parse(column.Text); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func parseTypes(types []Column) (parsed []column.Column, _ error) {
	for _, given := range types {
		name, rounds := strings.CutSuffix(string(given), ":float")
		if rounds {
			name += ":num"
		}
		c, err := column.Parse(name, column.Text)
		if err != nil || !c.Typed || c.Fold || c.Natural || c.Period != 0 || bool(c.Direction) {
			return nil, diag.Jobf("--type %s: want COL:num, COL:float, COL:time or COL:text", given)
		}
		c.Rounds = rounds
		parsed = append(parsed, c)
	}
	return parsed, nil
}

// parse returns the aggregate's column, or nil if its function has none.
func (a Aggregate) parse(untyped column.Type, allowed ...Function) (*column.Column, error) {
	_, isPercentile := a.Function.percent()
	switch hasNone := a.Function == Count || a.Function == First || a.Function == Last; {
	case isPercentile && slices.Contains(allowed, anyPercentile):
	case a.Function == anyPercentile || !slices.Contains(allowed, a.Function):
		return nil, diag.Jobf("the function %q is not one of %q", a.Function, allowed)
	case hasNone && a.Column != "":
		return nil, diag.Jobf("%s takes no column", a.Function)
	case hasNone:
		return nil, nil
	}
	c, err := a.Column.parse(untyped)
	return &c, cmp.Or(err, firstBroken(
		rule{bool(c.Direction), string(a.Function) + " has no use for a direction, so leave out :desc"},
		rule{(a.Function == Sum || a.Function == Mean) && c.Type != column.Number, "only numbers have a " + string(a.Function)},
		rule{a.Function == Median && c.Type != column.Number, "only numbers have a median; --percentile 50:COL takes any type"},
	))
}

func hasName(columns []column.Column) bool {
	return slices.ContainsFunc(columns, func(c column.Column) bool { return c.Position == 0 })
}
