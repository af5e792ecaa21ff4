package sortkey_test

import (
	"bytes"
	"fmt"
	"log"
	"slices"

	"github.com/tungsort/tungsort/sortkey"
)

// A composite key: by city, then from the warmest reading down.
func Example() {
	key := func(city string, degrees float64) []byte {
		return sortkey.AppendFloat64(sortkey.AppendString(nil, city, sortkey.Ascending), degrees, sortkey.Descending)
	}
	keys := [][]byte{key("Oslo", -4), key("Lima", 19.5), key("Oslo", 11)}
	slices.SortFunc(keys, bytes.Compare)

	for _, key := range keys {
		city, rest, err := sortkey.String(key, sortkey.Ascending)
		if err != nil {
			log.Fatal(err)
		}
		degrees, _, err := sortkey.Float64(rest, sortkey.Descending)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(city, degrees)
	}
	// Output:
	// Lima 19.5
	// Oslo 11
	// Oslo -4
}

func ExampleAppendAbsent() {
	absent := sortkey.AppendAbsent(nil, sortkey.AbsentLast)
	seven := sortkey.AppendInt32(sortkey.AppendPresent(nil), 7, sortkey.Ascending)
	fmt.Printf("% x sorts before % x\n", seven, absent)
	// Output: 01 80 00 00 07 sorts before 02
}

func ExampleAppendDecimal() {
	key, err := sortkey.AppendDecimal(nil, "123.450", sortkey.Ascending)
	if err != nil {
		log.Fatal(err)
	}
	text, _, err := sortkey.Decimal(key, sortkey.Ascending)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("% x is %s\n", key, text)
	// Output: c3 19 45 64 is 123.45
}
