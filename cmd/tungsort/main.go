// Tungsort sorts, reduces, deduplicates, joins, splits, converts and partitions files of lines, CSV, TSV, JSON Lines
// and Parquet that are far larger than memory. Run "tungsort help" for its commands; docs/command.md is the manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/report"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

const (
	exitOK = iota
	exitFailure
	exitUsage
)

// heapLimit is most of what the command may use beyond its budget. At its usual pace, the collector
// would let the buffers of long rows take twice their size.
const heapLimit = 24 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heapLimit)
	}
	ctx := watchSignals()
	status := (&app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}).run(ctx, os.Args[1:])
	if stop, ok := errors.AsType[interrupt](errs.Cause(ctx)); ok && status != exitOK {
		stop.raise()
	}
	os.Exit(status)
}

// An app is one run of the command.
type app struct {
	stdin, stdout, stderr *os.File
	quiet                 bool
	started               bool // the arguments were accepted, so an error is no longer one of usage
}

func (a *app) run(ctx context.Context, args []string) (status int) {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // With nil, cobra would read os.Args.
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil || isClosedPipe(err):
		return exitOK
	case ctx.Err() != nil:
		return exitFailure
	}
	// Cobra lays out its suggestions in lines.
	message := err.Error()
	if !a.started {
		message = strings.Join(strings.Fields(strings.ReplaceAll(message, "\n\n", ". ")), " ")
	}
	a.say(message + flagHint(err))
	if !a.started || errors.Is(err, table.ErrJob) || errors.Is(err, unsafesort.ErrBudget) {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// flagHint names the flag behind a limit of the library's.
func flagHint(err error) string {
	switch {
	case errors.Is(err, unsafesort.ErrBudget):
		return " (--memory)"
	case errors.Is(err, unsafesort.ErrMaxDisk):
		return " (--max-disk)"
	}
	return ""
}

func (a *app) say(message string) {
	fmt.Fprintln(a.stderr, "tungsort:", report.Printable(message))
}

// start is for when the arguments have been accepted. The bar draws nothing unless it has a terminal.
func (a *app) start() *progress {
	a.started = true
	return newProgress(a.stderr, a.quiet)
}
