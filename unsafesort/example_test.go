package unsafesort_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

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
