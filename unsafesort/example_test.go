package unsafesort_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func ExampleSorter() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	s, err := unsafesort.New(ctx, unsafesort.Options{Partitions: 2, Memory: 64 << 20, Codec: partfile.None})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	for _, word := range []string{"red", "blue", "green", "grey"} {
		if err := s.Add(len(word)%2, []byte(word)); err != nil {
			log.Panic(err)
		}
	}
	index, err := s.Commit(ctx, filepath.Join(dir, "colours"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(index.Partitions(), "partitions of", index.Size(0), "and", index.Size(1), "bytes")
	// Output: 2 partitions of 16 and 16 bytes
}

func ExampleKeySorter() {
	ctx := context.Background()
	s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Combine: unsafesort.SumInt64})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	one := binary.BigEndian.AppendUint64(nil, 1)
	for word := range strings.FieldsSeq("to be or not to be") {
		if err := s.Add(0, []byte(word), one); err != nil {
			log.Panic(err)
		}
	}
	for record, err := range s.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s %d\n", record.Key, binary.BigEndian.Uint64(record.Value))
	}
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}

func ExampleKeySorter_NewAdder() {
	ctx := context.Background()
	s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Combine: unsafesort.SumInt64})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	one := binary.BigEndian.AppendUint64(nil, 1)
	var group errgroup.Group
	for _, line := range []string{"to be", "or not", "to be"} {
		group.Go(func() error {
			adder, err := s.NewAdder()
			if err != nil {
				return err
			}
			defer adder.Close()
			for word := range strings.FieldsSeq(line) {
				if err := adder.Add(0, []byte(word), one); err != nil {
					return err
				}
			}
			return adder.Close() // it hands the last records over, so its error matters
		})
	}
	if err := group.Wait(); err != nil {
		log.Panic(err)
	}
	for record, err := range s.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s %d\n", record.Key, binary.BigEndian.Uint64(record.Value))
	}
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}

// Split cuts the records into ranges, and each is read on a goroutine of its own.
func ExampleKeySorter_Range() {
	ctx := context.Background()
	s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	for word := range strings.FieldsSeq("owl cat yak elk ant hen") {
		if err := s.Add(0, []byte(word), nil); err != nil {
			log.Panic(err)
		}
	}
	bounds, err := s.Split(ctx, 0, 3)
	if err != nil {
		log.Panic(err)
	}
	edges := slices.Concat([][]byte{nil}, bounds, [][]byte{nil}) // nil leaves an end open
	words := make([][]string, len(bounds)+1)
	var group errgroup.Group
	for i := range words {
		group.Go(func() error {
			for record, err := range s.Range(ctx, 0, edges[i], edges[i+1]) {
				if err != nil {
					return err
				}
				words[i] = append(words[i], string(record.Key))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		log.Panic(err)
	}
	fmt.Println(words)
	// Output: [[ant cat] [elk hen] [owl yak]]
}

// A key is a city, a colon and a score, and the two least scores of each city are kept.
func ExampleKeyOptions_limitPrefix() {
	ctx := context.Background()
	city := func(key []byte) int { return bytes.IndexByte(key, ':') + 1 }
	s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Limit: 2, LimitPrefix: city})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	for _, key := range []string{"Oslo:7", "Lima:4", "Oslo:2", "Oslo:5"} {
		if err := s.Add(0, []byte(key), nil); err != nil {
			log.Panic(err)
		}
	}
	for record, err := range s.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(string(record.Key))
	}
	// Output:
	// Lima:4
	// Oslo:2
	// Oslo:5
}

// The three least of many keys are found in the smallest budget, without a spill.
func ExampleKeyOptions_limit() {
	ctx := context.Background()
	s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Options: unsafesort.Options{Memory: 1 << 20}, Limit: 3})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	for n := uint64(200_000); n > 0; n-- {
		if err := s.Add(0, binary.BigEndian.AppendUint64(nil, n), nil); err != nil {
			log.Panic(err)
		}
	}
	for record, err := range s.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(binary.BigEndian.Uint64(record.Key))
	}
	fmt.Println(s.Stats().Spills, "spills")
	// Output:
	// 1
	// 2
	// 3
	// 0 spills
}
