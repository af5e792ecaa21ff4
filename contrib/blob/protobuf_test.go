package blobstore_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
)

// These tests are here because this module depends on protobuf, and the root module must not.

func messages[M proto.Message]() tungsort.Serializer[M] {
	return tungsort.Custom(
		func(dst []byte, m M) ([]byte, error) { return proto.MarshalOptions{}.MarshalAppend(dst, m) },
		func(src []byte) (m M, err error) {
			m = m.ProtoReflect().New().Interface().(M)
			return m, proto.Unmarshal(src, m)
		})
}

// anyMessages stores each message with the name of its type.
var anyMessages = tungsort.Custom(
	func(dst []byte, m proto.Message) ([]byte, error) {
		named, err := anypb.New(m)
		if err != nil {
			return dst, err
		}
		return proto.MarshalOptions{}.MarshalAppend(dst, named)
	},
	func(src []byte) (proto.Message, error) {
		var named anypb.Any
		if err := proto.Unmarshal(src, &named); err != nil {
			return nil, err
		}
		return named.UnmarshalNew()
	})

var protobufOverrides = []tungsort.Override{
	tungsort.Use(tungsort.Convert(tungsort.Time, (*timestamppb.Timestamp).AsTime, timestamppb.New)),
	tungsort.Use(messages[*structpb.Value]()),
	tungsort.Use(messages[*descriptorpb.FileDescriptorProto]()),
	tungsort.Use(anyMessages),
}

type envelope struct {
	ID      int32
	Sent    *timestamppb.Timestamp
	Fields  []*structpb.Value // each is a oneof
	Schemas map[string]*descriptorpb.FileDescriptorProto
	Body    proto.Message
}

type bySent struct {
	Sent *timestamppb.Timestamp `tungsort:"nilLast"`
	ID   int32
}

func (e envelope) key() bySent { return bySent{e.Sent, e.ID} }

// sameMessages relies on proto.Equal, which tells nil from an empty message.
func sameMessages(a, b []*structpb.Value) bool {
	return slices.EqualFunc(a, b, func(x, y *structpb.Value) bool { return proto.Equal(x, y) })
}

func (e envelope) equals(other envelope) bool {
	return e.ID == other.ID && proto.Equal(e.Sent, other.Sent) && sameMessages(e.Fields, other.Fields) && proto.Equal(e.Body, other.Body) &&
		len(e.Schemas) == len(other.Schemas) && proto.Equal(e.Schemas["struct"], other.Schemas["struct"])
}

// randomEnvelopes returns enough to spill, and the same in the order of their keys.
func randomEnvelopes(t *testing.T) (input, sorted []envelope) {
	r := testkit.Rand(1)
	schema := protodesc.ToFileDescriptorProto(structpb.File_google_protobuf_struct_proto)
	for i := range 3000 {
		nested, err := structpb.NewValue(map[string]any{"id": i, "tags": []any{"a", true, nil}, "text": strings.Repeat("x", r.IntN(600))})
		testkit.Must(t, err)
		e := envelope{ID: int32(i), Fields: []*structpb.Value{nil, {}, structpb.NewNullValue(), structpb.NewStringValue(fmt.Sprint(i)), nested}}
		if i%7 > 0 {
			e.Sent = timestamppb.New(time.Unix(r.Int64N(100)-50, r.Int64N(3)))
		}
		if i%3 == 0 {
			e.Schemas = map[string]*descriptorpb.FileDescriptorProto{"struct": schema, "none": nil}
		}
		e.Body = []proto.Message{nil, nested, new(timestamppb.Timestamp)}[r.IntN(3)]
		input = append(input, e)
	}
	sent := func(e envelope) time.Time {
		if e.Sent == nil {
			return time.Unix(1000, 0)
		}
		return e.Sent.AsTime()
	}
	return input, slices.SortedStableFunc(slices.Values(input), func(a, b envelope) int { return sent(a).Compare(sent(b)) })
}

func TestSortByTakesProtobufMessages(t *testing.T) {
	input, want := randomEnvelopes(t)
	envelopes := func(yield func(envelope, error) bool) {
		for _, e := range input {
			if !yield(e, nil) {
				return
			}
		}
	}
	var got []envelope
	for e, err := range tungsort.SortBy(t.Context(), envelopes, envelope.key, tungsort.Options{Memory: 1 << 20, TempDir: t.TempDir()}, protobufOverrides...) {
		testkit.Must(t, err)
		got = append(got, e)
	}
	if !slices.EqualFunc(got, want, envelope.equals) {
		t.Error("the envelopes differ, or are in another order")
	}
}

func TestAFileKeepsProtobufMessages(t *testing.T) {
	ctx, prefix := t.Context(), filepath.Join(t.TempDir(), "envelopes")
	input, want := randomEnvelopes(t)
	keys, values := tungsort.For[bySent](protobufOverrides...), tungsort.For[envelope](protobufOverrides...)
	s, err := tungsort.New(ctx, keys, values, tungsort.Options{Memory: 1 << 20, TempDir: t.TempDir()})
	testkit.Must(t, err)
	defer s.Close()
	for _, e := range input {
		testkit.Must(t, s.Add(e.key(), e))
	}
	testkit.Must(t, s.Commit(ctx, prefix, tungsort.CommitOptions{}))
	if s.Stats().Spills == 0 {
		t.Error("nothing was spilled")
	}

	f, err := tungsort.Open(ctx, prefix, keys, values, tungsort.OpenOptions{})
	testkit.Must(t, err)
	defer f.Close()
	var got []envelope
	for pair, err := range f.All(ctx) {
		testkit.Must(t, err)
		if !proto.Equal(pair.Key.Sent, pair.Value.Sent) {
			t.Fatalf("the key of %v has %v", pair.Value.Sent, pair.Key.Sent)
		}
		got = append(got, pair.Value)
	}
	if !slices.EqualFunc(got, want, envelope.equals) {
		t.Error("the envelopes differ, or are in another order")
	}

	// The fields that this one drops are skipped without their serializers.
	type summary struct {
		Fields []*structpb.Value
		ID     int64
	}
	summaries, err := tungsort.Open(ctx, prefix, keys, tungsort.For[summary](tungsort.Use(messages[*structpb.Value]())), tungsort.OpenOptions{})
	testkit.Must(t, err)
	defer summaries.Close()
	for _, e := range input[:10] {
		if got, found, err := summaries.Get(ctx, e.key()); err != nil || !found || got.ID != int64(e.ID) || !sameMessages(got.Fields, e.Fields) {
			t.Errorf("envelope %d gives %v, %t, %v", e.ID, got, found, err)
		}
	}

	_, err = tungsort.Open(ctx, prefix, keys, tungsort.For[summary](tungsort.Use(tungsort.JSON[*structpb.Value]())), tungsort.OpenOptions{})
	if !errors.Is(err, tungsort.ErrOtherEncoding) || !strings.Contains(err.Error(), "value.Fields[]") {
		t.Errorf("another serializer of the messages: %v", err)
	}
}
