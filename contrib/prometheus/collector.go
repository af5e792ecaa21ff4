// Package promsort exports a tungsort pool, its sorters and their disk to Prometheus.
package promsort

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/unsafesort"
)

// A Sorter is any of tungsort's sorters.
type Sorter interface{ Stats() unsafesort.Stats }

// A Collector reads a pool and the sorters that it tracks when it is scraped, and costs them nothing
// in between. To register several, give each a label with [prometheus.WrapRegistererWith].
type Collector struct {
	pool *pagealloc.Pool

	mu      sync.Mutex
	open    map[*Sorter]struct{}
	retired totals
}

// NewCollector returns a collector of pool.
func NewCollector(pool *pagealloc.Pool) *Collector {
	return &Collector{pool: pool, open: map[*Sorter]struct{}{}}
}

// Track counts a sorter's work in the collector's totals. Call done once the sorter is closed: its
// work stays counted, and the collector lets go of it. done may be called twice.
func (c *Collector) Track(s Sorter) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[&s] = struct{}{}
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, &s)
		c.retired.add(s.Stats())
	})
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, descs) }

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	pool, sorters := c.pool.Stats(), c.totals()
	metrics <- metric(gauge, "pool_limit_bytes", float64(pool.Limit), "The pool's limit.")
	metrics <- metric(gauge, "pool_used_bytes", float64(pool.Used), "Memory that sorters hold.")
	metrics <- metric(gauge, "pool_peak_bytes", float64(pool.Peak), "The most memory that sorters have held.")
	metrics <- metric(gauge, "pool_idle_bytes", float64(pool.Idle), "Free pages that are kept resident for reuse, and cached fences.")
	metrics <- metric(gauge, "pool_accounts", float64(pool.Accounts), "Sorters, writers and readers that are open.")
	metrics <- metric(counter, "pool_wait_seconds_total", pool.WaitTime.Seconds(), "Time spent in getting memory from other sorters.")
	metrics <- metric(counter, "sorter_records_total", float64(sorters.Records), "Records added.")
	metrics <- metric(counter, "sorter_spills_total", float64(sorters.Spills), "Runs written to spill files.")
	metrics <- metric(counter, "sorter_spilled_bytes_total", float64(sorters.SpilledBytes), "Bytes written to spill files.")
	metrics <- metric(counter, "sorter_wait_seconds_total", sorters.WaitTime.Seconds(), "Time that sorters have spent waiting.")
}

const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

func metric(kind prometheus.ValueType, name string, value float64, help string) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc("tungsort_"+name, help, nil, nil), kind, value)
}

type totals unsafesort.Stats

func (t *totals) add(s unsafesort.Stats) {
	t.Records += s.Records
	t.Spills += s.Spills
	t.SpilledBytes += s.SpilledBytes
	t.WaitTime += s.WaitTime
}

func (c *Collector) totals() totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := c.retired
	for s := range c.open {
		sum.add((*s).Stats())
	}
	return sum
}
