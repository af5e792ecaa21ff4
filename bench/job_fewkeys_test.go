//go:build !baseline

package main

import (
	"context"
	"testing"
)

func TestFewKeysRefusesWrongSums(t *testing.T) {
	const count = 20 * fewKeys
	for _, missing := range []int{0, 1} {
		_, err := summingRun(t.Context(), count, func(ctx context.Context, count int) ([]keyedSum, error) {
			sums, err := sumInMap(ctx, count-missing)
			if len(sums) != fewKeys {
				t.Errorf("there are %d keys", len(sums))
			}
			return sums, err
		})()
		if (err == nil) != (missing == 0) {
			t.Errorf("with %d records missing, the error is %v", missing, err)
		}
	}
}
