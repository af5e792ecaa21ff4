package main

import "testing"

// The output in testdata/v1 was written by the first release, and is never written again.
func TestOutputOfTheFirstReleaseOpens(t *testing.T) {
	if got, want := succeed(t, "", "cat", "testdata/v1/table"), "k;v\r\nhello;2\r\na;\"1\n1\"\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
