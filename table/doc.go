// Package table sorts, reduces, deduplicates, joins, splits, converts and partitions tables that are larger than
// memory: CSV, TSV, JSON Lines, plain lines, and any [Format] that is passed in, such as that of package table/parquet.
// The command tungsort is flags around it.
//
// A [Job] is a plain value that says what to do, and [Job.Run] does it, from files or readers to a file or a
// writer. Unless converted, rows come out as they went in. Inputs are cut into splits, which workers read side by
// side. The rows, and the line that an error names, never depend on the splits, the workers or the budget.
//
// A job is right, or it is refused. Where an input has several readings that give different results, the error
// matches [ErrInput], and names the place, the cause and the command's flag that settles it. Such a flag is the
// field of Job with the same name, so --no-header is Job.NoHeader. Only --strict=false is Job.Lenient.
//
// docs/table.md is the guide, and docs/input.md says how rows, keys, numbers and times are read.
package table
