// Package shuffle is Apache Spark's shuffle for typed pairs: map tasks write pairs to partitions,
// and reduce tasks read a partition's pairs from every map task, combined and sorted if they wish.
// It has no scheduler and no network.
//
//   - A [Manager] has one pool of memory for all its tasks, and a [Storage] for their outputs.
//   - [Register] gives a [Handle] for a [Dependency]: a [Partitioner], serializers and, optionally,
//     an ordering and an [Aggregator].
//   - A [Writer] takes one map task's pairs, and commits or aborts. Of two attempts at a task, the
//     first commit wins. There are four kinds, and the handle says which one it picked and why.
//   - The [Tracker] has the [MapStatus] of each committed output.
//   - A [Reader] yields a range of partitions. A lost or damaged output is a [*FetchError]:
//     invalidate the output and run its map task again.
//
// [Repartition], [CombineByKey], [ReduceByKey], [GroupByKey] and [SortByKey] do all of that for a
// [Dataset], with the tasks in parallel.
//
// Keys are equal when their serialized bytes are. Serializers, partitioners and aggregators may run
// on several goroutines at once, and a panic in one is a [tungsort.PanicError]. Errors about limits
// match those of package tungsort.
package shuffle
