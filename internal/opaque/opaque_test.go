package opaque_test

import (
	"reflect"
	"testing"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type (
	stringHandle = opaque.Of[string]
	Public       struct{ stringHandle }
)

func TestAValueIsCarriedAndNotExported(t *testing.T) {
	public := opaque.Wrap[Public]("inside")
	if got := opaque.Get(public); got != "inside" {
		t.Errorf("got %q", got)
	}
	if typ := reflect.TypeFor[*Public](); typ.NumMethod() > 0 || typ.Elem().Field(0).IsExported() {
		t.Errorf("%v exports a method or a field", typ)
	}
}
