package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestPrintsAYearOfOldAndNewEvents(t *testing.T) {
	var want, got strings.Builder
	for day := range 365 {
		at, value := time.Date(2025, 1, 1+day, 0, 42, 0, 0, time.UTC), "{/ 9 FI}"
		if at.Before(time.Date(2025, 7, 15, 0, 0, 0, 0, time.UTC)) {
			value = "{/ 12 }"
		}
		fmt.Fprintln(&want, at.Format(time.DateTime), value)
	}
	dir := t.TempDir()
	testkit.Must(t, run(t.Context(), dir, "user042", &got))
	if got.String() != want.String() {
		t.Errorf("printed %.200q", got.String())
	}
	if names := testkit.Names(t, dir); len(names) != 12*5 {
		t.Errorf("the directory has %q", names)
	}
}
