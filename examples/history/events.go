package main

import (
	"fmt"
	"iter"
	"time"

	"github.com/tungsort/tungsort"
)

// eventsOf stands for a query that gives a day's events in the order of their keys. Each of user000 to user099
// makes one visit.
func eventsOf[V any](day time.Time, value V) iter.Seq2[tungsort.Pair[key, V], error] {
	return func(yield func(tungsort.Pair[key, V], error) bool) {
		for user := range 100 {
			at := day.Add(time.Duration(user) * time.Minute)
			if !yield(tungsort.Pair[key, V]{Key: key{fmt.Sprintf("user%03d", user), at}, Value: value}, nil) {
				return
			}
		}
	}
}
