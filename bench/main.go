// Command bench measures tungsort beside its peers, on Linux, and writes a report with charts.
//
//	go run -C bench . [flags] [JOB...]
//
// A result is a ratio of medians. The sides of a job run in turn, each in a process of its own and in
// an order that rotates, and every output is checked before its time counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// A request is what the user asked for.
type request struct {
	lab
	jobs   []string
	sides  *regexp.Regexp
	runs   int
	report string // the report's directory
}

func main() {
	log.SetFlags(0)
	serveIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := parseFlags().do(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func parseFlags() request {
	r := request{sides: regexp.MustCompile("")}
	flag.IntVar(&r.runs, "runs", 3, "timed runs of each side")
	flag.Float64Var(&r.Scale, "scale", 1, "share of each job's full record count")
	flag.DurationVar(&r.Pause, "pause", 4*time.Second, "how long to wait before each timed run")
	flag.StringVar(&r.Baseline, "baseline", "", "`directory` of another checkout of tungsort, to run beside this one")
	flag.StringVar(&r.Rows, "rows", "", "`file` that the job \"rows\" sorts in place of generated rows; its lines must not be empty, and must end in LF alone")
	flag.TextVar(r.sides, "sides", r.sides, "run only the sides whose name matches this `regexp`")
	flag.StringVar(&r.Dir, "dir", filepath.Join(cacheDir(), "tungsort-bench"), "`directory` for inputs, which are kept, and for outputs and spills")
	flag.StringVar(&r.report, "out", "report", "`directory` of the report; jobs that are not run keep their results there")
	flag.StringVar(&r.Profiles, "profiles", "", "write CPU profiles of the sides that run in this program into this `directory`")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run -C bench . [flags] [JOB...]\n\nJobs (all by default; the part before a slash names a group):")
		for _, j := range r.catalog() {
			fmt.Fprintf(os.Stderr, "  %-20s%s\n", j.name, j.title)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	r.jobs = flag.Args()
	return r
}

// cacheDir falls back on the temporary directory for a user without a home.
func cacheDir() string {
	if dir, err := os.UserCacheDir(); err == nil {
		return dir
	}
	return os.TempDir()
}

// do runs the jobs, and rewrites the report after each. One that fails does not stop the others.
func (r request) do(ctx context.Context) error {
	if r.runs < 1 || !(r.Scale > 0) {
		return errors.New("-runs and -scale must be above 0")
	}
	if err := r.open(); err != nil {
		return err
	}
	defer r.close()
	catalog := r.catalog()
	jobs, err := selectJobs(catalog, r.jobs)
	if err != nil {
		return err
	}
	var failures []error
	for _, j := range jobs {
		j.sides = slices.DeleteFunc(r.sidesOf(j), func(s side) bool { return !r.sides.MatchString(s.name) })
		if len(j.sides) == 0 {
			continue
		}
		res, err := r.measure(ctx, j, r.runs)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			log.Printf("%s failed: %v", j.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", j.name, err))
			continue
		}
		fmt.Println(res.markdown())
		if err := updateReport(r.report, res, catalog); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}
