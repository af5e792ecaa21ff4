package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A schema lists a table's columns as SQL declares them, in types that both SQL peers know.
type schema string

const (
	salesSchema schema = "sale bigint, part int, customer text, quantity int, price decimal(12,2), discount decimal(12,2), " +
		"flag text, status text, shipped date, received date, mode text, note text"
	partsSchema  schema = "part int, name text, brand text, weight int"
	quotedSchema schema = "id bigint, product text, price decimal(12,2), note text"
	sparseSchema schema = "id bigint, store text, coupon text, returned date, units int, refund decimal(12,2), " +
		"reason text, clerk text, aisle int, note text"
)

const wideColumns = 100

// wideSchema has the columns c0 to c99, which are text, whole numbers and decimals in turn.
var wideSchema = func() schema {
	columns := make([]string, wideColumns)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d %s", i, [...]string{"text", "int", "decimal(12,2)"}[i%3])
	}
	return schema(strings.Join(columns, ", "))
}()

func (s schema) columns() (names, types []string) {
	for column := range strings.SplitSeq(string(s), ", ") {
		name, sqlType, _ := strings.Cut(column, " ")
		names, types = append(names, name), append(types, sqlType)
	}
	return names, types
}

func (s schema) names() []string {
	names, _ := s.columns()
	return names
}

func (s schema) header() string { return strings.Join(s.names(), ",") }

// headers has the first line of each shape that starts with a header. An input's count leaves it out.
var headers = map[string]string{
	"sales":  salesSchema.header(),
	"parts":  partsSchema.header(),
	"quoted": `"` + strings.Join(quotedSchema.names(), `","`) + `"`,
	"sparse": sparseSchema.header() + "\r",
	"wide":   wideSchema.header(),
}

// partCount is the size of the parts table at every scale, so that each sale has a part.
const partCount = 200_000

var (
	vocabulary = [16]string{
		"late", "early", "boxed", "loose", "fragile", "returned", "spare", "urgent",
		"held", "partial", "final", "express", "regular", "sealed", "damp", "heavy",
	}
	shipModes = [...]string{"AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "COURIER", "PICKUP"}
	firstDay  = time.Date(2018, 1, 1, 0, 0, 0, 0, time.UTC)
)

// saleRow is about 100 bytes. One note in eight is quoted, and holds a comma.
func saleRow(b []byte, row int, r *splitMix) []byte {
	price, shipped := 100+r.below(9_999_900), r.below(2500)
	b = fmt.Appendf(b, "%d,%d,C%09d,%d,", row+1, 1+r.below(partCount), r.below(3e6), 1+r.below(50))
	b = append(appendCents(b, price), ',')
	b = append(appendCents(b, r.below(11)), ',', "ANR"[r.below(3)], ',', "FO"[r.below(2)], ',')
	b = append(appendDay(b, shipped), ',')
	b = append(appendDay(b, shipped+1+r.below(30)), ',')
	b = append(append(b, shipModes[r.below(7)]...), ',')
	if r.below(8) == 0 {
		return append(remark(append(b, `"see slip, `...), r.next()), '"')
	}
	return remark(b, r.next())
}

// partRow yields each part once in partCount rows, in no order.
func partRow(b []byte, row int, r *splitMix) []byte {
	const stride = 7919 // a prime
	b = remark(fmt.Appendf(b, "%d,", 1+row*stride%partCount), r.next())
	return fmt.Appendf(b, ",B%02d,%d", r.below(25), 1+r.below(5000))
}

// eventRow is a JSON object of about 165 bytes.
func eventRow(b []byte, row int, r *splitMix) []byte {
	at := firstDay.Add(time.Duration(r.below(365*24*3600)) * time.Second)
	b = at.AppendFormat(fmt.Appendf(b, `{"id":%d,"at":"`, row+1), time.RFC3339)
	b = fmt.Appendf(b, `","kind":"%s","page":"/%s/%d",`, r.word(16), r.word(16), r.skewed(1e5))
	b = remark(append(b, `"text":"`...), r.next())
	return fmt.Appendf(b, `","user":{"name":"u%07d","plan":"%s"},"ms":%d}`, r.below(1e6), r.word(4), r.skewed(1e4))
}

// quotedRow quotes every field. Its 500,000 products have names of about 60 bytes, with long shared
// prefixes and a comma, and one in eight has a doubled quote.
func quotedRow(b []byte, row int, r *splitMix) []byte {
	product, unit := r.below(500_000), " cm"
	if product%8 == 0 {
		unit = `""`
	}
	b = fmt.Appendf(b, `"%d","Northern Hardware Supply, %s shelf of %d%s, no. %06d","`, row+1, vocabulary[product%16], 10+product%89, unit, product)
	b = appendCents(b, r.below(1e6))
	return append(remark(append(b, `","`...), r.next()), '"')
}

// sparseRow ends in CR. After its id and one of 50,000 stores, each cell is empty two times in three.
func sparseRow(b []byte, row int, r *splitMix) []byte {
	b = fmt.Appendf(b, "%d,S%05d", row+1, r.below(50_000))
	for column := 2; column < 10; column++ {
		if b = append(b, ','); r.below(3) > 0 {
			continue
		}
		switch column {
		case 3:
			b = appendDay(b, r.below(2500))
		case 4, 8:
			b = strconv.AppendUint(b, 1+r.below(200), 10)
		case 5:
			b = appendCents(b, r.below(1e5))
		case 9:
			b = remark(b, r.next())
		default:
			b = append(b, r.word(16)...)
		}
	}
	return append(b, '\r')
}

// wideRow is about 500 bytes. Each text column has 4,096 values.
func wideRow(b []byte, _ int, r *splitMix) []byte {
	for column := range wideColumns {
		switch column % 3 {
		case 0:
			b = letters(append(b, 'k'), r.next(), 2)
		case 1:
			b = strconv.AppendUint(b, r.below(1e4), 10)
		default:
			b = appendCents(b, r.below(1e4))
		}
		b = append(b, ',')
	}
	return b[:len(b)-1]
}

// escapedRow is an event with escapes in all its string values. Each of the 200,000 names has two spellings.
func escapedRow(b []byte, row int, r *splitMix) []byte {
	b = fmt.Appendf(b, `{"id":%d,"page":"\/%s\/%d","text":"\"`, row+1, r.word(16), r.skewed(1e5))
	b = append(remark(b, r.next()), `\"\n\tC:\\logs \u2014 \ud83d\ude00",`...)
	name := [...]string{`Ren\u00e9e`, "Renée"}[r.below(2)]
	return fmt.Appendf(b, `"user":{"name":"%s \"%06d\" a\\b","plan":"%s\u00ae"},"ms":%d}`, name, r.below(200_000), r.word(4), r.skewed(1e4))
}

// remark appends two to six words, which bits picks.
func remark(b []byte, bits uint64) []byte {
	for i := range 2 + bits%5 {
		bits >>= 8
		if i > 0 {
			b = append(b, ' ')
		}
		b = append(b, vocabulary[bits%16]...)
	}
	return b
}

func appendCents(b []byte, cents uint64) []byte {
	return append(strconv.AppendUint(b, cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
}

func appendDay(b []byte, day uint64) []byte {
	return firstDay.Add(time.Duration(day)*24*time.Hour).AppendFormat(b, time.DateOnly)
}

// word draws from the first n words of the vocabulary.
func (r *splitMix) word(n uint64) string { return vocabulary[r.below(n)] }
