package hilbert

import (
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestTheCurveVisitsEveryPointOnceAndNeverJumps(t *testing.T) {
	for axes := 1; axes <= 6; axes++ {
		for bits := 1; axes*bits <= 12; bits++ {
			visited := make([][]uint32, 1<<(axes*bits))
			for number := range visited {
				var point []uint32
				for axis := range axes {
					point = append(point, uint32(number>>(axis*bits))%(1<<bits))
				}
				visited[Index(slices.Clone(point), bits)] = point
			}
			for i := 1; i < len(visited); i++ {
				var distance uint32
				for axis := 0; visited[i-1] != nil && axis < len(visited[i]); axis++ {
					distance += max(visited[i][axis], visited[i-1][axis]) - min(visited[i][axis], visited[i-1][axis])
				}
				if distance != 1 {
					t.Fatalf("%d axes of %d bits: step %d is from %v to %v", axes, bits, i, visited[i-1], visited[i])
				}
			}
		}
	}
}
