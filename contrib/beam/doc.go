// Package beamsort sorts each key's values in an Apache Beam pipeline, when they may not fit in
// memory. It is the Go SDK's counterpart of the Java SDK's SortValues.
//
// Declare an [Order] as a package variable, so that every worker has it. [Order.SortValues] is then
// a transform that emits numbered chunks, and [Order.Stream] sorts inside a DoFn of your own.
//
// All the sorts of a worker process share one pool, which [Configure] sizes. A sort keeps nothing
// beyond its call, and its result does not depend on the order in which the runner delivers values,
// so a retried bundle emits what the first attempt would have.
package beamsort
