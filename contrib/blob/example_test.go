package blobstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"gocloud.dev/blob"

	"github.com/tungsort/tungsort"
	blobstore "github.com/tungsort/tungsort/contrib/blob"
	"github.com/tungsort/tungsort/shuffle"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Two managers share nothing but a bucket, as they would on two machines.
func Example() {
	ctx, url := context.Background(), "mem://"

	bucket, err := blob.OpenBucket(ctx, url)
	check(err)
	defer bucket.Close()
	storage, err := blobstore.New(bucket, "jobs/17/", blobstore.Options{})
	check(err)
	m, err := shuffle.NewManager(storage, shuffle.Options{Memory: 64 << 20})
	check(err)
	defer m.Close()

	dependency := shuffle.Dependency[string, int, int]{
		Partitioner: shuffle.NewHashPartitioner(tungsort.String, 1), Keys: tungsort.String, Values: tungsort.Int, Ordered: true,
	}
	here, err := shuffle.Register(ctx, m, 0, 1, dependency)
	check(err)
	w, err := here.Writer(ctx, 0)
	check(err)
	defer w.Abort()
	check(w.Write("pear", 2))
	check(w.Write("apple", 3))
	_, err = w.Commit(ctx)
	check(err)

	other, err := shuffle.NewManager(storage, shuffle.Options{Memory: 64 << 20})
	check(err)
	defer other.Close()
	there, err := shuffle.Register(ctx, other, 0, 1, dependency)
	check(err)
	r, err := there.Reader(0, 1)
	check(err)
	for pair, err := range r.All(ctx) {
		check(err)
		fmt.Println(pair.Key, pair.Value)
	}
	check(other.Unregister(ctx, 0))
	// Output:
	// apple 3
	// pear 2
}

func ExampleCommit() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	prefix := filepath.Join(dir, "ages")
	s, err := tungsort.New(ctx, tungsort.String, tungsort.Int, tungsort.Options{})
	check(err)
	defer s.Close()
	check(s.Add("ada", 36))
	check(s.Commit(ctx, prefix, tungsort.CommitOptions{}))
	bucket, err := blob.OpenBucket(ctx, "mem://")
	check(err)
	defer bucket.Close()

	check(blobstore.Commit(ctx, bucket, "people/ages", prefix, blobstore.CommitOptions{}))
	file, err := blobstore.Open(ctx, bucket, "people/ages", tungsort.String, tungsort.Int, tungsort.OpenOptions{})
	check(err)
	defer file.Close()
	age, found, err := file.Get(ctx, "ada")
	check(err)
	fmt.Println(age, found)
	// Output: 36 true
}
