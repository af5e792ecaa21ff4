package shuffle

import (
	"database/sql"
	"errors"
	"math/big"
	"net"
	"strings"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
)

func planError[K, V any](d Dependency[K, V, V]) error {
	_, err := newPlan(d)
	return err
}

func TestConstructorsNameTheFieldThatForRefuses(t *testing.T) {
	type job struct{ Done chan int }
	jobs, ints := tungsort.For[job](), tungsort.Int
	byInt, byJob := NewHashPartitioner(ints, 2), NewHashPartitioner(jobs, 2)
	first := func(a, _ job) job { return a }
	_, errRanges := NewRangePartitioner(jobs, 2, nil)
	for i, err := range []error{
		errRanges,
		planError(Dependency[job, int, int]{Partitioner: byJob, Keys: jobs, Values: ints}),
		planError(Dependency[job, int, int]{Partitioner: byJob, Keys: tungsort.JSON[job](), Values: ints}),
		planError(Dependency[int, job, job]{Partitioner: byInt, Keys: ints, Values: jobs}),
		planError(Dependency[int, job, job]{
			Partitioner: byInt, Keys: ints, Values: tungsort.JSON[job](), Aggregator: &Aggregator[job, job]{identity[job], first, first, jobs},
		}),
	} {
		if err == nil || !strings.Contains(err.Error(), "job.Done") {
			t.Errorf("case %d: %v", i, err)
		}
	}
	if partition := byJob.Partition(job{}); partition != -1 {
		t.Errorf("a key that does not serialize goes to partition %d", partition)
	}
}

func TestAMapInAKeyIsRefusedOnlyWhereKeysAreSorted(t *testing.T) {
	type post struct{ Tags map[string]bool }
	d := Dependency[post, int, int]{Partitioner: NewHashPartitioner(tungsort.For[post](), 2), Keys: tungsort.For[post](), Values: tungsort.Int}
	testkit.Must(t, planError(d))
	if !d.Partitioner.Equal(NewHashPartitioner(tungsort.For[post](), 2)) {
		t.Error("two calls of For give unequal partitioners")
	}
	d.Ordered = true
	if err := planError(d); !errors.Is(err, tungsort.ErrUnordered) || !strings.Contains(err.Error(), "post.Tags") {
		t.Errorf("sorting by a map: %v", err)
	}
}

func TestKeysWithNoEqualityAreNeitherHashedNorGrouped(t *testing.T) {
	type price struct{ Amount *big.Rat }
	prices := tungsort.OrderedBy(tungsort.For[price](), func(a, b price) int { return a.Amount.Cmp(b.Amount) })
	ranges, err := NewRangePartitioner(prices, 2, nil)
	must(t, err)
	sorting := Dependency[price, int, int]{Partitioner: ranges, Keys: prices, Values: tungsort.Int, Ordered: true}
	must(t, planError(sorting))

	hashing, grouping := sorting, sorting
	hashing.Partitioner = NewHashPartitioner(tungsort.Descending(tungsort.For[price]()), 2)
	sum := func(a, b int) int { return a + b }
	grouping.Aggregator = &Aggregator[int, int]{identity[int], sum, sum, tungsort.Int}
	for i, err := range []error{planError(hashing), planError(grouping)} {
		if err == nil || !strings.Contains(err.Error(), "price.Amount has the type big.Rat") {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestEqualKeysOfTheStandardLibraryAreGrouped(t *testing.T) {
	type visit struct {
		From  net.IP
		User  sql.NullString
		Bytes *big.Int
	}
	in := &Dataset[visit, int]{Keys: tungsort.For[visit](), Values: tungsort.Int}
	in.Partitions = append(in.Partitions, partitionOf([]tungsort.Pair[visit, int]{
		{Key: visit{net.IP{10, 0, 0, 1}, sql.NullString{}, new(big.Int)}, Value: 1},
		{Key: visit{net.ParseIP("10.0.0.1"), sql.NullString{String: "stale"}, new(big.Int).Sub(big.NewInt(7), big.NewInt(7))}, Value: 2},
	}))
	m, _ := newManager(t, Options{})
	out, err := ReduceByKey(t.Context(), m, in, NewHashPartitioner(in.Keys, 8), func(a, b int) int { return a + b })
	must(t, err)
	if got, err := collect(out.All(t.Context())); err != nil || len(got) != 1 || got[0].Value != 3 {
		t.Errorf("got %v, %v", got, err)
	}
}
