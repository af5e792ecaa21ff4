// Package prefetch hints at memory that is about to be read. A hint changes no result and never
// faults, so where there is no assembly it is simply dropped.
package prefetch
