package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
)

const childVariable = "TUNGSORT_BENCH_CHILD"

// A child is this program, started again to be one side of one job. So no side inherits another's
// heap, and each has a peak RSS of its own.
type child struct {
	Lab       lab
	Job, Side string
	Load      string // in place of a side: the address of the service job's server, to send requests to
}

func (c child) program() (program, error) {
	self, err := os.Executable()
	if err != nil {
		return program{}, err
	}
	return c.programAt(self)
}

// programAt is like program, for another build of this program.
func (c child) programAt(path string) (program, error) {
	text, err := json.Marshal(c)
	return program{args: []string{path}, env: []string{childVariable + "=" + string(text)}}, err
}

// serveIfChild returns only in the parent.
func serveIfChild() {
	text := os.Getenv(childVariable)
	if text == "" {
		return
	}
	var c child
	err := json.Unmarshal([]byte(text), &c)
	if err == nil {
		err = c.serve(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (c child) serve(ctx context.Context) error {
	if c.Load != "" {
		return c.Lab.sendRequests(ctx, c.Load)
	}
	jobs := c.Lab.catalog()
	sides := c.Lab.sidesOf(jobs[slices.IndexFunc(jobs, func(j job) bool { return j.name == c.Job })])
	s := sides[slices.IndexFunc(sides, func(s side) bool { return s.name == c.Side })]
	once, err := s.prepare(ctx)
	if err != nil {
		return err
	}
	if s.profiled {
		once = c.withSerialShare(once)
	} else if err := c.startProfile(); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	if !s.resident {
		_, err := once()
		return err
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		got, err := once()
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(got); err != nil {
			return err
		}
	}
	return nil
}

func (c child) startProfile() error {
	if c.Lab.Profiles == "" {
		return nil
	}
	f, err := c.createProfile() // closed by exiting
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(f)
}

// createProfile makes the side's profile among those that the user keeps, or else as a scratch file.
func (c child) createProfile() (*os.File, error) {
	dir := cmp.Or(c.Lab.Profiles, c.Lab.Scratch)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return os.Create(filepath.Join(dir, fileName(c.Job+" "+c.Side)+".prof"))
}

func fileName(title string) string { return regexp.MustCompile(`\W+`).ReplaceAllString(title, "-") }
