// Package unsafesort sorts records of plain bytes, by partition or by key, in pages outside the Go
// heap and within a memory budget. What does not fit is spilled to disk.
//
// A [Sorter] is Apache Spark's Tungsten shuffle writer: it groups records by partition, and commits
// them as Spark's files. A [KeySorter] also orders each partition by key, and can combine the values
// of equal keys. Both are stable: records that do not differ in what is sorted keep their order.
//
// The first read or Commit ends adding. Unless [Options].ReadOnce is set, they may be repeated until
// Close, so a Commit that fails on its output loses nothing. A record that Add refuses leaves the
// sorter usable. Any other error of Add, such as a failed spill, sticks, and the sorter gives up its
// memory and its spill file at once.
//
// A sorter's own Add belongs to one goroutine at a time. Calls that are seen to overlap fail, and so
// does every later call. To add from many goroutines, give each an [Adder] or a [KeyAdder]. Once adding
// has ended, any number of goroutines may read at once.
//
// [Join] pairs the records of two KeySorters, and [Merge] merges streams that are sorted already.
//
// The name is Spark's. Nothing that this package hands out points into a page, except for the
// arguments of callbacks.
package unsafesort
