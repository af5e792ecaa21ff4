package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A job is one comparison, and one table of the report.
type job struct {
	name, title string
	inputs      []input
	generate    func(context.Context) error // makes those that have no shape, or returns a missingPeer; may be nil
	columns     []measure                   // the first is the one that ratios are taken of
	sides       []side
	cost        cost // zero for a job that has no such column
}

// A cost is a column that gives one measure of each side as a multiple of one side's. It is for
// limits such as "at most 1.2 times the user time", of which a speed is the inverse.
type cost struct {
	Measure measure
	Side    string
}

// A side is one contestant. It has one of command, tungsortArgs and prepare.
type side struct {
	name      string
	threads   int
	reference bool // the job's other sides get a ratio to this one
	sqlPeer   bool // of the references that have this, only the fastest counts

	twinned     bool    // -baseline adds a twin of this side, which runs the other checkout
	baseline    bool    // this is such a twin
	profiled    bool    // its run reports the serial share of its CPU time
	watchesDisk bool    // its run reports the peak of disk
	gigabytes   float64 // the input's size, where a job reports time per GB

	// command returns the arguments of another program, or a missingPeer.
	command func(context.Context) ([]string, error)
	// withMoreMemory, if it is set, replaces command once that has run out of memory.
	withMoreMemory func(context.Context) ([]string, error)
	// tungsortArgs are the arguments of the tungsort command.
	tungsortArgs []string
	// prepare is called in a child of this program, and is not timed.
	prepare func(context.Context) (run, error)
	// A resident side's process lives through the job. For each line that it reads it does one run
	// and prints a sample, and the first is a warm-up. Other sides are timed as whole processes.
	resident bool
	// check judges the output of a run. It is nil where the run checks itself.
	check func(context.Context) error
	// inspect, if it is set, returns further measures of the output.
	inspect func(context.Context) (sample, error)
}

// A run does a side's work once.
type run func() (sample, error)

func (s side) asReference() side {
	s.reference = true
	return s
}

func (s side) withTwin() side {
	s.twinned = true
	return s
}

// withoutTwin is for a side that the first release cannot run.
func (s side) withoutTwin() side {
	s.twinned = false
	return s
}

func (s side) named(name string) side {
	s.name = name
	return s
}

// catalog lists every job, in the report's order.
func (l lab) catalog() []job {
	return slices.Concat(
		l.shuffleJobs(), l.commandJobs(), l.tableJobs(), l.questionJobs(), l.parquetJobs(), l.shapeJobs(), l.orderJobs(), l.libraryJobs(),
		l.writerJobs(), []job{l.serviceJob(), l.fullPoolJob()},
		l.readJobs(), l.hardJobs(), l.tenfoldJobs(), l.workerJobs(), l.smallJobs(), l.compareJobs(),
		[]job{l.budgetJob(), l.diskJob(), l.radixJob()}, l.internalJobs(),
	)
}

// inGroup reports whether a job has this name, or has it before its slash.
func inGroup(job, group string) bool { return job == group || strings.HasPrefix(job, group+"/") }

func selectJobs(catalog []job, names []string) ([]job, error) {
	if len(names) == 0 {
		return catalog, nil
	}
	var jobs []job
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(catalog), func(j job) bool { return !inGroup(j.name, name) })
		if len(found) == 0 {
			return nil, fmt.Errorf("no job is named %q: flags go first, and -h lists the jobs", name)
		}
		jobs = append(jobs, found...)
	}
	return jobs, nil
}
