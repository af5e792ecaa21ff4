// Package tungsort sorts and combines far more records than fit in memory, inside a byte budget
// that holds, and without giving the garbage collector anything to do.
//
//	byTime := func(e Event) time.Time { return e.At }
//	for event, err := range tungsort.SortBy(ctx, events, byTime, tungsort.Options{Memory: 64 << 20}) { ... }
//
// [SortBy] sorts a sequence in one call. A [Sorter], from [New], takes pairs of a key and a value from any
// number of goroutines, and can be read whole, by range or by key. [Sorter.Commit] keeps them in a [File]
// for [Open], and so does [Write] with pairs that are in order already. [Merge], [Compact], [GroupBy] and [Join]
// read sorters and files alike. A file outlives the struct that wrote it.
//
// # How it works
//
// A [Serializer] turns each key and value into bytes, and [For] derives one from almost any type.
// [Sorter.Add] copies the bytes into a page: memory that is mapped outside the Go heap and taken from
// a pool. Each page is radix-sorted as it fills,
// through pointers that carry the first bytes of their keys. When the budget is used up, the pages are
// merged into one run of a spill file, and then reused. [Sorter.All] merges the runs with what is
// still in memory. A small input touches no disk. A sorter from [NewCombining] combines the values of
// equal keys before they take page space, and again across runs.
//
// # What to know
//
//   - Order is stable: pairs with equal keys come out as they went in.
//   - The budget covers every phase, but not the Go values that are yielded, which are the caller's
//     to keep. GOMEMLIMIT and heap profiles do not see pages.
//   - Sorters that share a [pagealloc.Pool] share one budget, and spill to make room for each other.
//   - A full disk, a damaged run and a panic in a callback are errors. Check the error of every
//     step of an iteration: the sequence ends after one.
//   - Callbacks may run on other goroutines, several at once, and must not call the sorter.
//   - A temporary directory on tmpfs is memory too, so spilling there saves nothing.
//
// # The other packages
//
//   - [github.com/tungsort/tungsort/shuffle]: Apache Spark's shuffle, from map tasks to reduce
//     partitions, for typed pairs.
//   - [unsafesort]: the sorters of plain bytes, by partition or by key.
//   - [partfile]: reads a committed output, whose files are Spark's.
//   - [github.com/tungsort/tungsort/mergespill]: merges committed outputs.
//   - [pagealloc]: the pool.
//   - [sortkey]: encodings whose byte order is the value's order.
//   - [github.com/tungsort/tungsort/radix]: radix sorts of plain slices.
package tungsort
