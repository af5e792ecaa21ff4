// Wordcount prints each word of a file, a tab and its count, in byte order.
//
//	go run ./examples/wordcount -writer tungsten|bypass|base|hash -memory BYTES FILE
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
)

const partitions = 4

func main() {
	var opts shuffle.Options
	flag.TextVar(&opts.Writer, "writer", shuffle.Auto, "tungsten, bypass, base or hash")
	flag.Int64Var(&opts.Memory, "memory", 256<<20, "the budget in `bytes`")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: wordcount [-writer NAME] [-memory BYTES] FILE")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Arg(0), opts, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "wordcount:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, path string, opts shuffle.Options, stdout io.Writer) (err error) {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	dir, err := os.MkdirTemp("", "wordcount")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	storage, err := shuffle.NewStorage("sort", dir)
	if err != nil {
		return err
	}
	m, err := shuffle.NewManager(storage, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

	add := func(a, b int64) int64 { return a + b }
	handle, err := shuffle.Register(ctx, m, 0, 1, shuffle.Dependency[string, int64, int64]{
		Partitioner: shuffle.NewHashPartitioner(tungsort.String, partitions),
		Keys:        tungsort.String,
		Values:      tungsort.Int64,
		Ordered:     true,
		Aggregator: &shuffle.Aggregator[int64, int64]{
			CreateCombiner: func(n int64) int64 { return n }, MergeValue: add, MergeCombiners: add, Combiners: tungsort.Int64,
		},
		MapSideCombine: opts.Writer != shuffle.Bypass, // which cannot
	})
	if err != nil {
		return err
	}
	if err := mapWords(ctx, handle, file); err != nil {
		return err
	}
	return printCounts(ctx, handle, stdout)
}

// mapWords is the map task. It splits where strings.Fields does.
func mapWords(ctx context.Context, handle *shuffle.Handle[string, int64, int64], text io.Reader) error {
	w, err := handle.Writer(ctx, 0)
	if err != nil {
		return err
	}
	defer w.Abort()
	words := bufio.NewScanner(text)
	words.Buffer(nil, partfile.MaxRecord)
	words.Split(bufio.ScanWords)
	for words.Scan() {
		if err := w.Write(words.Text(), 1); err != nil {
			return err
		}
	}
	if err := words.Err(); err != nil {
		return err
	}
	_, err = w.Commit(ctx)
	return err
}

// printCounts is one reduce task for all partitions, so that their words are sorted together.
func printCounts(ctx context.Context, handle *shuffle.Handle[string, int64, int64], stdout io.Writer) error {
	r, err := handle.Reader(0, partitions)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(stdout)
	for pair, err := range r.All(ctx) {
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\t%d\n", pair.Key, pair.Value)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
