package parquet

import (
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
