package table

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/table/internal/decimal"
)

// Percentile returns the function that picks by nearest rank: of n values in order, number percent/100 × n, rounded
// up, and at least the first. Its name is such as "p99" or "p99.9".
func Percentile(percent float64) Function {
	text := strconv.FormatFloat(percent+0, 'f', -1, 64) // Adding turns -0 into 0.
	if _, fraction, _ := strings.Cut(text, "."); len(fraction) > mostPlaces {
		text = strconv.FormatFloat(percent, 'f', mostPlaces, 64)
	}
	return Function("p" + text)
}

// mostPlaces lets 100 with as many fit a machine integer.
const mostPlaces = 16

// anyPercentile stands for them all in a list of functions.
const anyPercentile Function = "p0 to p100"

// percent returns that of a percentile.
func (f Function) percent() (_ decimal.Fixed, ok bool) {
	text, hasPrefix := strings.CutPrefix(string(f), "p")
	percent, ok := decimal.ParseFixed([]byte(text), '.')
	return percent, hasPrefix && ok && percent.Scale <= mostPlaces && percent.Units >= 0 && percent.Compare(decimal.Fixed{Units: 100}) <= 0
}

// nearestRank counts from 1.
func nearestRank(percent decimal.Fixed, count uint64) uint64 {
	whole := uint64(100)
	for range percent.Scale {
		whole *= 10
	}
	high, low := bits.Mul64(uint64(percent.Units), count)
	rank, rest := bits.Div64(high, low, whole)
	return max(rank+min(rest, 1), 1)
}
