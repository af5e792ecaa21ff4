package report

import (
	"encoding/json"
	"io"

	"github.com/tungsort/tungsort/table"
)

// Scripts read these objects, so their members are spelled out here and never follow a library's types.

// StatsJSON writes a job's statistics as one line of JSON.
func StatsJSON(w io.Writer, verb table.Verb, result *table.Result) error {
	s := &result.Stats
	var leftUnmatched, rightUnmatched *int64
	if verb == table.Join {
		leftUnmatched, rightUnmatched = &result.Left.Unmatched, &result.Right.Unmatched
	}
	return json.NewEncoder(w).Encode(struct {
		Records      int64   `json:"records"`
		BytesIn      int64   `json:"bytes_in"`
		BytesOut     int64   `json:"bytes_out"`
		Spills       int64   `json:"spills"`
		SpilledBytes int64   `json:"spilled_bytes"`
		MergePasses  int64   `json:"merge_passes"`
		PeakMemory   int64   `json:"peak_memory"`
		SortSeconds  float64 `json:"sort_seconds"`
		SpillSeconds float64 `json:"spill_seconds"`
		MergeSeconds float64 `json:"merge_seconds"`
		WaitSeconds  float64 `json:"wait_seconds"`

		LeftUnmatched  *int64 `json:"left_unmatched,omitempty"`
		RightUnmatched *int64 `json:"right_unmatched,omitempty"`
	}{
		s.Records, s.BytesIn, s.BytesOut, s.Spills, s.SpilledBytes, s.MergePasses, s.PeakMemory,
		s.SortTime.Seconds(), s.SpillTime.Seconds(), s.MergeTime.Seconds(), s.WaitTime.Seconds(), leftUnmatched, rightUnmatched,
	})
}

// WriteJSON writes the findings as one line of JSON.
func (found *Inspection) WriteJSON(w io.Writer) error {
	var checksum *string
	if algorithm, ok := found.Index.Checksum(); ok {
		checksum = new(algorithm.String())
	}
	sizes := make([]int64, found.Index.Partitions())
	for p := range sizes {
		sizes[p] = found.Index.Size(p)
	}
	return json.NewEncoder(w).Encode(struct {
		Codec          string  `json:"codec"`
		Checksum       *string `json:"checksum"`
		Keyed          bool    `json:"keyed"`
		Records        int64   `json:"records"`
		RecordBytes    int64   `json:"record_bytes"`
		Bytes          int64   `json:"bytes"`
		Partitions     int     `json:"partitions"`
		Skew           float64 `json:"skew"`
		PartitionBytes []int64 `json:"partition_bytes"`
	}{
		found.Codec.String(), checksum, found.Index.Keyed(), found.Records, found.RecordBytes,
		found.Sizes.Bytes, len(sizes), found.Sizes.Skew, sizes,
	})
}
