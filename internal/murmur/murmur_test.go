package murmur

import "testing"

func TestAgreesWithSparkSQL(t *testing.T) {
	for _, c := range []struct {
		key       string
		hash      int32
		partition int
	}{
		{"", 142593372, 172},
		{"a", 1485273170, 170},
		{"abc", 1322437556, 156},
		{"abcd", -396302900, 100},
		{"hello", -1008564952, 48},
		{"Zürich", -761243618, 182},
	} {
		hash := Hash([]byte(c.key), Seed)
		if partition := Partition(hash, 200); hash != c.hash || partition != c.partition {
			t.Errorf("%q: hash %d in partition %d, want %d in %d", c.key, hash, partition, c.hash, c.partition)
		}
	}
}
