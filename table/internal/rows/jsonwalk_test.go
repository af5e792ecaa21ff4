package rows

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/bytemask"
)

// Runs of backslashes cross the ends of masks and of stretches, in a row that follows another with escapes.
func TestEscapesAtEveryOffset(t *testing.T) {
	random := testkit.Rand(1)
	for range 3000 {
		lead := oneOf(random, 0, bytemask.Size, stretchWords*bytemask.Size-bytemask.Size) + random.IntN(bytemask.Size)
		parts := []string{`"`, strings.Repeat("x", lead)}
		for range random.IntN(4) {
			parts = append(parts, strings.Repeat(`\`, random.IntN(70>>random.IntN(6))), oneOf(random, `"`, "n", "u00e9", "u00g9", "u1", "é", "\t", ""))
		}
		value := strings.Join(parts, "")
		row := `{"b":` + value + `","\u0061":1}`
		got := read(jsonlBy("a", "b"), `{"a":"\\\"`+strings.Repeat(`\\`, random.IntN(40))+"\"}\n"+row)
		if valid := json.Valid([]byte(row)); valid != (got.err == nil) || valid && (got.rows[1].Cells[0] != "1" || got.rows[1].Cells[1] != value+`"`) {
			t.Fatalf("%s reads as %v", row[5+lead:], got.err)
		}
	}
}
