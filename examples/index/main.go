// Index builds an inverted index of text files on every core, keeps it on disk, and searches it.
//
//	go run ./examples/index build PREFIX FILE...
//	go run ./examples/index search PREFIX WORD   # prints FILE:LINE for each time that the word occurs
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"runtime"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort"
)

// A posting is a key with no value, so one word's postings are in the order of their files and lines.
type posting struct {
	Word, File string
	Line       int
}

func main() {
	ctx, args := context.Background(), os.Args[1:]
	err := errors.New("usage: index build PREFIX FILE... | index search PREFIX WORD")
	switch {
	case len(args) >= 3 && args[0] == "build":
		err = build(ctx, args[1], args[2:], 64<<20)
	case len(args) == 3 && args[0] == "search":
		err = search(ctx, args[1], args[2], os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func build(ctx context.Context, prefix string, paths []string, memory int64) error {
	s, err := tungsort.New(ctx, tungsort.For[posting](), tungsort.Empty, tungsort.Options{Memory: memory, ReadOnce: true})
	if err != nil {
		return err
	}
	defer s.Close()
	var files errgroup.Group
	files.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	for _, path := range paths {
		files.Go(func() error {
			adder, err := s.NewAdder()
			if err != nil {
				return err
			}
			return errors.Join(addFile(adder, path), adder.Close())
		})
	}
	if err := files.Wait(); err != nil {
		return err
	}
	return s.Commit(ctx, prefix, tungsort.CommitOptions{Replace: true})
}

func addFile(adder *tungsort.Adder[posting, struct{}], path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, math.MaxInt) // the default refuses a line of 64 KiB
	for line := 1; lines.Scan(); line++ {
		for word := range strings.FieldsFuncSeq(strings.ToLower(lines.Text()), func(r rune) bool { return !unicode.IsLetter(r) }) {
			if err := adder.Add(posting{word, path, line}, struct{}{}); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

func search(ctx context.Context, prefix, word string, out io.Writer) error {
	index, err := tungsort.Open(ctx, prefix, tungsort.For[posting](), tungsort.Empty, tungsort.OpenOptions{})
	if err != nil {
		return err
	}
	defer index.Close()
	word = strings.ToLower(word)
	for pair, err := range index.Prefix(ctx, posting{Word: word}, 1) {
		if err == nil {
			_, err = fmt.Fprintf(out, "%s:%d\n", pair.Key.File, pair.Key.Line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
