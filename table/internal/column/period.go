package column

import (
	"errors"
	"time"

	"github.com/tungsort/tungsort/table/internal/scalar"
)

// A Period is a stretch of the calendar in UTC. Each time of a column that has one stands for its period's start.
type Period uint8

// The periods. The zero value leaves times as they are.
const (
	Year Period = iota + 1
	Month
	Day
	Hour
)

var periodSuffixes = map[string]Period{":year": Year, ":month": Month, ":day": Day, ":hour": Hour}

var (
	errNoYear = errors.New("the time has no year: use :month, :day or :hour")
	errNoDate = errors.New("the time has no date: use :hour")
)

const hour, day = 3600, scalar.SecondsPerDay // in seconds

// truncate moves the first times of the i'th column to the start of their periods. It leaves the row of its error
// as the current one.
func (p *Parser) truncate(i, rows int) error {
	period := p.Columns[i].Period
	for row := range rows {
		switch v := &p.vectors[i][row]; {
		case v.kind != kindTime:
		case v.noYear && period == Year:
			p.Row = row
			return errNoYear
		case v.noDate && period != Hour:
			p.Row = row
			return errNoDate
		case v.noDate: // A zone may have moved it to another day.
			v.units, v.nanos = Hour.start(v.units)-Day.start(v.units), 0
		default:
			v.units, v.nanos = period.start(v.units), 0
		}
	}
	return nil
}

// start takes and returns seconds since 1970.
func (p Period) start(seconds int64) int64 {
	seconds -= (seconds%hour + hour) % hour
	if p == Hour {
		return seconds
	}
	seconds -= (seconds%day + day) % day
	switch t := time.Unix(seconds, 0).UTC(); p {
	case Year:
		return seconds - day*int64(t.YearDay()-1)
	case Month:
		return seconds - day*int64(t.Day()-1)
	}
	return seconds
}

// periodLayouts are as in ISO 8601.
var periodLayouts = [...]string{Year: "2006", Month: "2006-01", Day: "2006-01-02", Hour: "2006-01-02T15"}

// PeriodText returns the name of the period that the i'th column has in the current row, or nil if it is absent.
func (p *Parser) PeriodText(i int) []byte {
	v, layout := p.Value(i), periodLayouts[p.Columns[i].Period]
	if v.Absent() {
		return nil
	}
	if v.noYear {
		layout = layout[len("2006-"):]
	} else if v.noDate {
		layout = "15"
	}
	start := len(p.derived)
	p.derived = v.time().AppendFormat(p.derived, layout)
	return p.derived[start:]
}
