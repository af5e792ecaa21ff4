package typed

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"crypto/x509"
	"database/sql"
	"encoding/json"
	"errors"
	"expvar"
	"hash/maphash"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
)

// wantOrder takes groups of equal keys, in ascending order.
func wantOrder[T any](t *testing.T, groups ...[]T) {
	t.Helper()
	wantOrderWith(t, For[T](), groups...)
}

func wantOrderWith[T any](t *testing.T, ascending Serializer[T], groups ...[]T) {
	t.Helper()
	for sign, s := range map[int]Serializer[T]{1: ascending, -1: Descending(ascending)} {
		_, err := s.Order()
		testkit.Must(t, err)
		var keys [][]byte
		var ranks []int
		for rank, group := range groups {
			for _, v := range group {
				key, err := s.Key().Append(nil, v)
				testkit.Must(t, err)
				decoded, err := s.Key().Decode(key)
				testkit.Must(t, err)
				again, err := s.Key().Append(nil, decoded)
				testkit.Must(t, err)
				keys = append(keys, key, again)
				ranks = append(ranks, rank, rank)
			}
		}
		for i := range keys {
			for j := range i {
				if got, want := bytes.Compare(keys[i], keys[j]), sign*cmp.Compare(ranks[i], ranks[j]); got != want {
					t.Errorf("%v against %v in direction %d: %d, want %d", groups[ranks[i]], groups[ranks[j]], sign, got, want)
				}
			}
		}
	}
}

func equal[T any](keys ...T) []T { return keys }

// wantNullsFirst takes two payloads in ascending order.
func wantNullsFirst[T, P any](t *testing.T, null func(payload P, valid bool) T, low, high P) {
	t.Helper()
	var zero T
	wantOrder(t, equal(zero, null(low, false), null(high, false)), equal(null(low, true)), equal(null(high, true)))
}

func nullOf[P any](v P, valid bool) sql.Null[P] { return sql.Null[P]{V: v, Valid: valid} }

type nullChain struct{ Next sql.Null[*nullChain] }

type deletedAt sql.NullTime

func (d *deletedAt) Scan(src any) error { return (*sql.NullTime)(d).Scan(src) }

func TestInvalidNullsAreFirstAndEqual(t *testing.T) {
	type embedding struct{ sql.NullInt32 }
	type newestFirst struct {
		Name string `tungsort:"desc"`
	}
	early, late := time.Unix(-1<<40, 0), time.Unix(5, 0)
	wantNullsFirst(t, func(v, ok bool) sql.NullBool { return sql.NullBool{Bool: v, Valid: ok} }, false, true)
	wantNullsFirst(t, func(v byte, ok bool) sql.NullByte { return sql.NullByte{Byte: v, Valid: ok} }, 0, 255)
	wantNullsFirst(t, func(v float64, ok bool) sql.NullFloat64 { return sql.NullFloat64{Float64: v, Valid: ok} }, math.NaN(), 1)
	wantNullsFirst(t, func(v int16, ok bool) sql.NullInt16 { return sql.NullInt16{Int16: v, Valid: ok} }, math.MinInt16, 1)
	wantNullsFirst(t, func(v int32, ok bool) embedding { return embedding{sql.NullInt32{Int32: v, Valid: ok}} }, math.MinInt32, 1)
	wantNullsFirst(t, func(v int64, ok bool) sql.NullInt64 { return sql.NullInt64{Int64: v, Valid: ok} }, math.MinInt64, 1)
	wantNullsFirst(t, func(v string, ok bool) sql.NullString { return sql.NullString{String: v, Valid: ok} }, "", "\x00")
	wantNullsFirst(t, func(v time.Time, ok bool) sql.NullTime { return sql.NullTime{Time: v, Valid: ok} }, early, late)
	wantNullsFirst(t, func(v time.Time, ok bool) deletedAt { return deletedAt{Time: v, Valid: ok} }, early, late)
	wantNullsFirst(t, nullOf, newestFirst{"\xff\xff\xff"}, newestFirst{})
	wantNullsFirst(t, nullOf, nullOf("a", false), nullOf("", true))
	wantNullsFirst(t, nullOf, nil, &nullChain{nullOf(new(nullChain), true)})
}

func TestAStructThatOnlyLooksLikeANullKeepsItsFields(t *testing.T) {
	type attempt struct {
		Time  time.Time
		Valid bool
	}
	type check struct {
		V     int
		Valid bool
	}
	wantOrder(t, equal(attempt{time.Unix(1, 0), true}), equal(attempt{time.Unix(2, 0), false}), equal(attempt{time.Unix(3, 0), false}))
	wantOrder(t, equal(check{1, true}), equal(check{2, false}), equal(check{3, false}))
}

func TestAddressesOrderAsInNetip(t *testing.T) {
	ip := net.ParseIP
	wantOrder(t,
		equal(nil, net.IP{}), equal(net.IPv4zero, net.IP{0, 0, 0, 0}), equal(ip("9.0.0.1"), net.IP{9, 0, 0, 1}), equal(ip("10.0.0.1")),
		equal(ip("::")), equal(ip("::1")), equal(ip("ff02::1")), equal(net.IP{0}), equal(net.IP{0, 4}))
	wantOrder(t,
		equal(net.TCPAddr{IP: ip("9.0.0.1"), Port: 1}, net.TCPAddr{IP: net.IP{9, 0, 0, 1}, Port: 1}), equal(net.TCPAddr{IP: ip("9.0.0.1"), Port: 2}))

	cidr := func(text string) *net.IPNet {
		_, network, err := net.ParseCIDR(text)
		testkit.Must(t, err)
		return network
	}
	wantOrder(t,
		equal(cidr("10.0.0.0/8"), cidr("::ffff:10.0.0.0/104"), &net.IPNet{IP: ip("10.0.0.0"), Mask: net.IPMask(ip("255.0.0.0"))}),
		equal(cidr("10.0.0.0/9")), equal(cidr("::/0")), equal(cidr("::/1")))

	type route netip.Prefix
	parse := func(text string) route { return route(netip.MustParsePrefix(text)) }
	wantOrder(t,
		equal(route{}), equal(route(netip.PrefixFrom(netip.MustParseAddr("11.0.0.0"), -1))),
		equal(parse("10.0.0.0/8")), equal(parse("10.9.0.0/8")), equal(parse("10.0.0.0/16")), equal(parse("::/0")))
}

func TestTheStateOfALockIsNoPartOfAKey(t *testing.T) {
	type account struct {
		sync.Mutex
		readers sync.RWMutex
		ID      int
	}
	held := &account{ID: 1}
	held.Lock()
	defer held.Unlock()
	held.readers.RLock()
	defer held.readers.RUnlock()
	wantOrder(t, equal(held, &account{ID: 1}), equal(&account{ID: 2}))
}

func TestBigIntsOrderAsNumbers(t *testing.T) {
	type amount big.Int
	huge := new(big.Int).Lsh(big.NewInt(1), 5000)
	zero := new(big.Int).Sub(huge, huge)
	wantOrder(t, equal[*big.Int](nil), equal(new(big.Int).Neg(huge)), equal(big.NewInt(-256)), equal(big.NewInt(-1)),
		equal(new(big.Int), zero), equal(big.NewInt(255)), equal(big.NewInt(256)), equal(huge))
	wantOrder(t, equal(amount(*big.NewInt(-2))), equal(amount(*big.NewInt(-1))), equal(amount(*huge)))
	for _, src := range []string{"\x7f", "\x81\x00", "\x7e\xff", "\x82\x01", "\xfd\x00\x00\x00\x01\x01", "\xfd\xff\xff\xff\xff", "\xfd", "\xfe", "\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00"} {
		refusesCheaply(t, For[big.Int]().Key(), []byte(src))
	}
}

// limitsOf says whether T has an order, and whether it has equality.
func limitsOf[T any](t *testing.T) [2]bool {
	s := For[holder[T]]()
	testkit.Must(t, s.Err())
	_, err := s.Order()
	if err != nil && !errors.Is(err, ErrUnordered) {
		t.Errorf("%v is not ErrUnordered", err)
	}
	return [2]bool{err == nil, s.CheckEquality() == nil}
}

func TestTypesThatTheirFieldsDoNotCompareAreRefused(t *testing.T) {
	type amount big.Rat
	for want, got := range map[[2]bool][][2]bool{
		{true, true}: {
			limitsOf[url.URL](t), limitsOf[regexp.Regexp](t), limitsOf[atomic.Int64](t), limitsOf[x509.OID](t),
			limitsOf[net.IPMask](t), limitsOf[net.HardwareAddr](t), limitsOf[json.RawMessage](t), limitsOf[os.FileMode](t),
			limitsOf[big.Int](t), limitsOf[rsa.PublicKey](t),
		},
		{false, true}: {limitsOf[json.Number](t), limitsOf[sql.Null[json.Number]](t), limitsOf[expvar.Float](t)},
		{false, false}: {
			limitsOf[big.Rat](t), limitsOf[amount](t), limitsOf[big.Float](t), limitsOf[bytes.Buffer](t), limitsOf[bytes.Reader](t),
			limitsOf[strings.Builder](t), limitsOf[strings.Reader](t), limitsOf[rsa.PrivateKey](t), limitsOf[maphash.Hash](t), limitsOf[syntax.Regexp](t),
		},
	} {
		for i := range got {
			if got[i] != want {
				t.Errorf("case %d has order and equality %v, want %v", i, got[i], want)
			}
		}
	}
}

// standardKeys has each type whose key is not its fields in turn.
type standardKeys struct {
	Count   sql.NullInt16
	Name    sql.NullString `tungsort:"desc"`
	Peers   sql.Null[[]net.IP]
	Network net.IPNet
	Routes  []netip.Prefix `tungsort:"desc"`
	Lock    *sync.Mutex
	Amounts []big.Int
}

var someStandardKeys = standardKeys{
	Name:    sql.NullString{String: "a", Valid: true},
	Peers:   nullOf([]net.IP{net.ParseIP("10.0.0.1"), net.ParseIP("::1"), {1}}, true),
	Network: net.IPNet{IP: net.ParseIP("10.0.0.0"), Mask: net.CIDRMask(104, 128)},
	Routes:  []netip.Prefix{{}, netip.PrefixFrom(netip.IPv6Loopback(), -1), netip.MustParsePrefix("10.0.0.1/8")},
	Lock:    new(sync.Mutex),
	Amounts: []big.Int{{}, *big.NewInt(-256), *new(big.Int).Lsh(big.NewInt(1), 1000)},
}

// These keys have two spellings, so what decodes need only be stable from then on.
func FuzzStandardKeysDecode(f *testing.F) {
	current := For[standardKeys]().forms
	for _, e := range []Encoding[standardKeys]{current.key, current.legacy.key} {
		seed, err := e.Append(nil, someStandardKeys)
		testkit.Must(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if v, err := current.key.Decode(src); err == nil {
			wantOrder(t, equal(v))
		}
	})
}
