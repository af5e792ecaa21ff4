// Package report inspects outputs and sums up jobs, for people and for scripts.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docker/go-units"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table"
)

// Shuffle sums up a shuffle in a few lines.
func Shuffle(prefix string, s *table.Result, codec partfile.Codec, took time.Duration) string {
	sizes := Measure(s.Index)
	return fields(
		"output", Printable(prefix)+".data",
		"rows", fmt.Sprintf("%d, %s", s.Stats.Records, size(s.RowBytes)),
		"stored", fmt.Sprintf("%s, codec %s", size(sizes.Bytes), codec),
		"partitions", partitions(s.Index, sizes),
		"sizes", spread(sizes),
		"skew", fmt.Sprintf("%.2f", sizes.Skew),
		"memory", fmt.Sprintf("%s at peak", size(s.Stats.PeakMemory)),
		"spills", spills(s.Stats.Spills, s.Stats.SpilledBytes),
		"time", took.Round(time.Millisecond).String(),
	)
}

// Join says how many rows of each side have matched nothing.
func Join(s *table.Result) string {
	return fmt.Sprintf("%d of %d left rows and %d of %d right rows matched nothing", s.Left.Unmatched, s.Left.Rows, s.Right.Unmatched, s.Right.Rows)
}

// Describe lays the findings out, with a chart that fits in width columns.
func (found *Inspection) Describe(width int) string {
	checksum, keys := "none to verify", ""
	if algorithm, ok := found.Index.Checksum(); ok {
		checksum = algorithm.String() + ", verified"
	}
	if found.Index.Keyed() {
		keys = ", with keys"
	}
	return fields(
		"output", Printable(found.Prefix),
		"codec", found.Codec.String(),
		"checksum", checksum,
		"records", fmt.Sprintf("%d, %s%s", found.Records, size(found.RecordBytes), keys),
		"stored", size(found.Sizes.Bytes),
		"partitions", partitions(found.Index, found.Sizes),
		"sizes", spread(found.Sizes),
		"skew", fmt.Sprintf("%.2f", found.Sizes.Skew),
	) + "\n" + chart(found.Index.Partitions(), found.Index.Size, width)
}

// fields lays out pairs of a name and a value.
func fields(pairs ...string) string {
	var text strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&text, "%-10s  %s\n", pairs[i], pairs[i+1])
	}
	return text.String()
}

func partitions(index partfile.Index, sizes Sizes) string {
	text := strconv.Itoa(index.Partitions())
	if sizes.Empty > 0 {
		text += fmt.Sprintf(", %d empty", sizes.Empty)
	}
	return text
}

func spread(sizes Sizes) string { return size(sizes.Smallest) + " to " + size(sizes.Largest) }

func spills(count, bytes int64) string {
	if count == 0 {
		return "none"
	}
	return fmt.Sprintf("%d, %s", count, size(bytes))
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// Printable escapes whatever in text could steer a terminal or break a line.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, n := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || n > 1) {
			out.WriteString(text[:n])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:n]), `"`))
		}
		text = text[n:]
	}
	return out.String()
}
