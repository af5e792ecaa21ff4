package partfile_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/tungsort/tungsort/partfile"
)

// An output needs no settings to be read. Spark wrote this one.
func ExampleOpen() {
	file, err := partfile.Open("testdata/spark/lz4")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Println(file.Index().Partitions(), "partitions in", file.Codec())

	for record, err := range file.Records(context.Background(), 3, 4) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%d: %s\n", record.Partition, record.Value)
	}
	// Output:
	// 37 partitions in lz4
	// 3: 25 Zürich
	// 3: 32 Zürich
	// 3: 25 Zürich
	// 3: 32 Zürich
}

// A server sends an index, and then stored bytes that it never decompresses. The client verifies them,
// and notices if the connection drops.
func ExampleDecode() {
	ctx := context.Background()
	file, err := partfile.Open("testdata/spark/zstd")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	var connection bytes.Buffer
	if _, err := file.CopyTo(ctx, &connection, 3, 5); err != nil {
		log.Panic(err)
	}

	connection.Truncate(connection.Len() - 1)
	for _, err := range partfile.Decode(ctx, &connection, file.Index(), 3, 5) {
		if err != nil {
			fmt.Println(err)
		}
	}
	// Output: stream: partition 4: corrupt data: cut short: unexpected EOF
}
