package main

import "strings"

// words splits arguments at spaces, but keeps the one of "-d= ".
func words(args string) []string {
	return strings.Split(strings.NewReplacer("= ", "= ", " ", "\n").Replace(args), "\n")
}
