package table

// A Job is a verb, its columns and its options. It holds no file and no function, so it can be sent as JSON.
// A field of another verb must be left zero.
type Job struct {
	Verb Verb `json:"verb"`
	// Keys are the columns that rows are compared by. None means the row's bytes.
	Keys []Column `json:"keys,omitempty"`
	// Lenient makes an ambiguous input a warning, and goes on with its likeliest reading. It is --strict=false.
	Lenient bool `json:"lenient,omitempty"`

	// Format is "lines", "csv", "tsv", "jsonl", or the name of one in [Options].Formats. By default the inputs'
	// names tell it. If they do not, it is lines or, where a column is named, JSON Lines or a table with a header.
	Format string `json:"format,omitempty"`
	// Encoding is a name such as "windows-1252". By default bytes are taken as they are.
	Encoding string `json:"encoding,omitempty"`
	// KeepBOM starts the output with a byte order mark if the first input has one.
	KeepBOM bool `json:"keep_bom,omitempty"`
	// Delimiter is the one byte between fields. By default a CSV's first rows show it.
	Delimiter string `json:"delimiter,omitempty"`
	// Blanks separates fields at runs of spaces and tabs, as awk does.
	Blanks bool `json:"blanks,omitempty"`
	// Trim makes the spaces around a field no part of it.
	Trim bool `json:"trim,omitempty"`
	// Header says that the first row has names, and NoHeader that it is data.
	Header   bool `json:"header,omitempty"`
	NoHeader bool `json:"no_header,omitempty"`
	// Ragged accepts rows with more or fewer fields than the header. Those that a row lacks are absent.
	Ragged bool `json:"ragged,omitempty"`
	// RowNames says that each row starts with a field that the header has no name for, as R writes.
	RowNames bool `json:"row_names,omitempty"`
	// Comment starts the lines that are not rows.
	Comment string `json:"comment,omitempty"`
	// SkipLast is how many rows to leave out at the end of each input. new(0) says that a last row which looks
	// like a total is data.
	SkipLast *int `json:"skip_last,omitempty"`
	// DecimalComma says that numbers are written as 1,5.
	DecimalComma bool `json:"decimal_comma,omitempty"`
	// Thousands says that 12,500, or with DecimalComma 12.500, is a whole number.
	Thousands bool `json:"thousands,omitempty"`
	// TimeFormats are strftime formats, such as "%d/%m/%Y", for times that have no built-in form.
	TimeFormats []string `json:"time_formats,omitempty"`
	// Missing are the cells that stand for an absent value.
	Missing []string `json:"missing,omitempty"`

	// To is the output's format. By default its name tells it and, if that does not, it is the input's.
	To string `json:"to,omitempty"`
	// Types are columns of the output, each with :num, :float, :time or :text, which get that type where rows are converted.
	// So do keys with :num or :time. All other cells of text stay strings.
	Types []Column `json:"types,omitempty"`
	// Compression and RowGroupSize are for an output in Parquet. They default to the input's codec, and to a
	// sixteenth of the budget.
	Compression  string `json:"compression,omitempty"`
	RowGroupSize int64  `json:"row_group_size,omitempty"`

	// Curve makes a Sort order rows along a curve through the ranks of its keys, so that rows which are near each
	// other are alike in all of them.
	Curve Curve `json:"curve,omitempty"`
	// Reverse flips the direction of every key of a Sort.
	Reverse bool `json:"reverse,omitempty"`
	// Unique makes a Sort keep one row of each key. Keep says which: [First], which is the default, [Last],
	// or the one with the [Min] or [Max] of a column.
	Unique bool      `json:"unique,omitempty"`
	Keep   Aggregate `json:"keep,omitzero"`
	// Limit is how many rows a Sort writes. Nil means all.
	Limit *int `json:"limit,omitempty"`
	// Per names the first of a Sort's keys, and makes Limit count the rows of each of their values.
	Per []Column `json:"per,omitempty"`
	// Merge says that each input of a Sort is sorted already. A row that is out of order is an error.
	Merge bool `json:"merge,omitempty"`
	// Check makes a Sort write nothing, and fail at the first row that is out of order.
	Check bool `json:"check,omitempty"`

	// Repeated makes a Uniq write all rows of the keys that come more than once, and no others.
	Repeated bool `json:"repeated,omitempty"`

	// Aggregates are the columns that a Reduce writes after the key's.
	Aggregates []Aggregate `json:"aggregates,omitempty"`
	// Total makes a Reduce, which then has no Keys, write one row for the whole input.
	Total bool `json:"total,omitempty"`

	// Kind says which rows a Join writes.
	Kind JoinKind `json:"kind,omitempty"`
	// RightKeys, RightFormat and RightEncoding are for a Join whose right input differs from the left one.
	// Each right key is compared as the left key of the same index is.
	RightKeys     []Column `json:"right_keys,omitempty"`
	RightFormat   string   `json:"right_format,omitempty"`
	RightEncoding string   `json:"right_encoding,omitempty"`

	// Partitions is how many a Shuffle makes. With it, a Split writes a file for each partition and not each key.
	Partitions int `json:"partitions,omitempty"`
	// FileRows and FileSize cut the output into files of at most that many rows and stored bytes, each with the
	// header. The output's name is their pattern, with {} for a number from 00000. 0 means no limit.
	FileRows int64 `json:"file_rows,omitempty"`
	FileSize int64 `json:"file_size,omitempty"`
	// Force lets a Split, a Shuffle or numbered files replace files.
	Force bool `json:"force,omitempty"`
	// Beside lets a Split or numbered files go on where other files fit their pattern.
	Beside bool `json:"beside,omitempty"`
}

// A Verb is what a job does.
type Verb string

// The verbs.
const (
	// Sort writes the rows in the order of their keys. Rows with equal keys keep their order.
	Sort Verb = "sort"
	// Reduce writes one row for each key, in the order of the keys.
	Reduce Verb = "reduce"
	// Uniq writes the first row of each key, in the input's order.
	Uniq Verb = "uniq"
	// Join writes a row for each pair of rows with equal keys, from a left and a right input.
	Join Verb = "join"
	// Split writes a file for each key. The output's name is their pattern, with {} for the key.
	// With no key and no partitions, it cuts its input into numbered files.
	Split Verb = "split"
	// Shuffle partitions rows of text by the hash of their key, into one output in Spark's format. The output's
	// name is the prefix of its files. [Cat] reads it back.
	Shuffle Verb = "shuffle"
	// Convert writes the rows in their order, in the output's format.
	Convert Verb = "convert"
)

// A Curve is a path that visits every point of a space.
type Curve string

// Hilbert is the curve that never jumps.
const Hilbert Curve = "hilbert"

// A Column is a name, a position from 1 or a JSON path. A type may follow, and then a direction:
//
//	price:num:desc    3:time    at:month    user.id    name:fold    chromosome:natural    zip:text
//
// Use [Named] for a name that comes from elsewhere.
type Column string

// Named returns the column of that name, even if it is a number or holds a colon or a dot. A suffix may be
// added, as in Named(name) + ":num".
func Named(name string) Column { return Column(`"` + name + `"`) }

// An Aggregate is a function of the rows of one key. Count, First and Last have no Column.
type Aggregate struct {
	Function Function `json:"function"`
	Column   Column   `json:"column,omitempty"`
}

// A Function makes one value of many. All but Count pass over absent values.
type Function string

// The functions, besides those of [Percentile]. All are exact. In a Reduce, Min, Max and percentiles compare numbers
// unless their column has another type, and Distinct compares as a key does.
const (
	Count    Function = "count"
	Sum      Function = "sum"
	Mean     Function = "mean"
	Min      Function = "min"
	Max      Function = "max"
	Distinct Function = "distinct" // the count of different values
	Median   Function = "median"   // the middle number, or the mean of the middle two
	First    Function = "first"    // only for Job.Keep
	Last     Function = "last"     // only for Job.Keep
)

// A JoinKind says which rows a Join writes.
type JoinKind string

// The kinds of join.
const (
	InnerJoin JoinKind = ""     // a row for each left and right row with equal keys
	LeftJoin  JoinKind = "left" // those, and the left rows that match nothing
	FullJoin  JoinKind = "full" // those, and the right rows that match nothing
	AntiJoin  JoinKind = "anti" // only the left rows that match nothing
	SemiJoin  JoinKind = "semi" // only the left rows that match, once each
)
