"""Checks the command's Parquet against pyarrow and DuckDB: readers.py COMMAND CHECK SEED."""
import decimal, math, random, subprocess, sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

command, check, seed = sys.argv[1:]
random.seed(seed)
decimal.getcontext().prec = 80
duckdb.sql("SET threads = 1")


def tungsort(args):
    subprocess.run([command, *args.split()], check=True)


def rows(sql):
    return duckdb.sql(sql).fetchall()


def between(low, high):
    return lambda: random.choice([low, high, 0, random.randint(low, high), random.randint(max(low, -99), 99)])


def decimals(digits, scale):
    units = between(1 - 10**digits, 10**digits - 1)
    return lambda: decimal.Decimal(units()).scaleb(-scale)


def floats(*special):
    return lambda: random.choice([0.0, -0.0, math.inf, -math.inf, random.gauss(0, 1), random.gauss(0, 1e30), random.gauss(0, 1e-30), *special])


def text():
    return random.choice(["", "é" * 40, "\U0010ffff" * 20]) + "".join(random.choices("aZ0\0é", k=random.randint(0, 3)))


KEYS = {
    "bool": (pa.bool_(), lambda: random.random() < 0.5),
    **{f"int{n}": (getattr(pa, f"int{n}")(), between(-(2 ** (n - 1)), 2 ** (n - 1) - 1)) for n in (8, 32, 64)},
    **{f"uint{n}": (getattr(pa, f"uint{n}")(), between(0, 2**n - 1)) for n in (8, 32, 64)},
    **{f"decimal{n}": (pa.decimal128(n, 3), decimals(n, 3)) for n in (9, 18, 22, 38)},
    "float": (pa.float32(), floats()),
    "double": (pa.float64(), floats()),
    "nan": (pa.float64(), floats(math.nan)),
    "date": (pa.date32(), between(-700_000, 2_000_000)),
    **{f"at_{unit}": (pa.timestamp(unit), between(-(2**44), 2**44)) for unit in ("ms", "us", "ns")},
    "time": (pa.time64("us"), between(0, 86_399_999_999)),
    "text": (pa.string(), text),
    "bytes": (pa.binary(), lambda: random.choice([b"", b"\xff" * 70]) + random.randbytes(random.randint(0, 2))),
    "uuid": (pa.uuid(), lambda: random.randbytes(16)),
}


def table_of_keys(count):
    columns = {"id": pa.array(range(count))}
    for name, (kind, value) in KEYS.items():
        columns[name] = pa.array([None if random.random() < 0.1 else value() for _ in range(count)], kind)
    return pa.table(columns)


def keys():
    """Every type of key is in DuckDB's order, both ways."""
    table = table_of_keys(1500)
    for layout in ({}, {"store_decimal_as_integer": True, "use_deprecated_int96_timestamps": True}):
        pq.write_table(table, "in.parquet", **layout)
        for name in KEYS if not layout else ("decimal9", "decimal18", "at_us"):
            for ours, theirs in (("", "ASC"), (":desc", "DESC")):
                tungsort(f"sort -k {name}{ours} in.parquet -o out.parquet")
                want = rows(f"SELECT id FROM 'in.parquet' ORDER BY \"{name}\" {theirs} NULLS LAST, id")
                assert rows("SELECT id FROM 'out.parquet'") == want, (name, theirs, layout)


def filters():
    """A filter finds the same rows through our statistics and bloom filters as in a table that has none."""
    table = table_of_keys(1500)
    pq.write_table(table, "in.parquet", bloom_filter_options={name: {"ndv": 1500} for name in KEYS if name != "bool"})
    pq.write_table(table, "bare.parquet", write_statistics=False)
    for name in KEYS:
        tungsort(f"sort -k {name} in.parquet -o out.parquet --row-group-size 40K")
        metadata = pq.read_metadata("out.parquet")
        assert metadata.num_row_groups > 4 and metadata.row_group(0).column(0).has_column_index, metadata
        for (value,) in rows(f"SELECT \"{name}\"::VARCHAR FROM 'bare.parquet' WHERE \"{name}\" NOT NULL LIMIT 4"):
            literal = "'" + value.replace("'", "''") + "'"
            for test in ("IS NULL", f"= {literal}", f"< {literal}", f">= {literal}") if "\0" not in value else ():
                got, want = (rows(f"SELECT id FROM '{f}.parquet' WHERE \"{name}\" {test} ORDER BY id") for f in ("out", "bare"))
                assert got == want, (name, test)
        for value in table[name].drop_null()[:2] if name != "uuid" else ():
            for test in ("=", "<", ">="):
                got, want = (pq.read_table(f"{f}.parquet", columns=["id"], filters=[(name, test, value)]) for f in ("out", "bare"))
                assert got.sort_by("id") == want, (name, test, value)
    excluded = rows("SELECT avg(bloom_filter_excludes::INT) FROM parquet_bloom_probe('out.parquet', 'int32', 123456)")
    assert excluded[0][0] > 0.5, excluded


def encodings():
    """Nested rows keep their values, schema and metadata, however they were stored."""
    def maybe(value):
        return None if random.random() < 0.2 else value

    def some(value):
        return maybe([maybe(value()) for _ in range(random.choice([0, 1, 4]))])

    point = pa.struct([pa.field("x", pa.float32(), metadata={"PARQUET:field_id": "0"}), ("tags", pa.list_(pa.string()))])
    schema = pa.schema([("id", pa.int64()), ("s", pa.string()), ("d", pa.float64()), ("points", pa.list_(point)),
                        ("map", pa.map_(pa.string(), pa.list_(pa.bool_())))], metadata={"made": "here"})
    table = pa.Table.from_pylist([{
        "id": i, "s": maybe(text()), "d": maybe(random.random()), "points": some(lambda: {"x": maybe(1.5), "tags": some(text)}),
        "map": maybe({text(): some(lambda: random.random() < 0.5)}),
    } for i in random.sample(range(12_000), 12_000)], schema)
    deltas = [{"id": "DELTA_BINARY_PACKED", "s": strings, "d": "BYTE_STREAM_SPLIT"} for strings in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")]
    for i, codec in enumerate(("none", "snappy", "gzip", "brotli", "zstd", "lz4")):
        encoding = [None, *deltas][i % 3]
        pq.write_table(table, "in.parquet", compression=codec, data_page_version=("1.0", "2.0")[i % 2], data_page_size=5000,
                       use_dictionary=not encoding, column_encoding=encoding, row_group_size=5000)
        tungsort("sort -k id -m 1M in.parquet -o out.parquet")
        before, after = (pq.ParquetFile(f"{f}.parquet", page_checksum_verification=True) for f in ("in", "out"))
        assert after.read().equals(before.read().sort_by("id"), check_metadata=True) and after.schema.equals(before.schema), codec
        assert after.metadata.row_group(0).column(1).compression == before.metadata.row_group(0).column(1).compression, codec
        assert after.metadata.row_group(0).sorting_columns == (pq.SortingColumn(0),)
        assert not rows("FROM 'in.parquet' EXCEPT ALL FROM 'out.parquet'"), codec


def categories():
    """What only Arrow's own schema says of a column still holds."""
    def category(indexes, values, ordered=False):
        return pa.DictionaryArray.from_arrays(pa.array(indexes, pa.int8()), values, ordered=ordered)

    table = pa.table({"id": [3, 1, 2], "size": category([2, 0, 3], ["low", "unused", "middle, and longer", "high"], True)})
    pq.write_table(table, "in.parquet")
    tungsort("sort -k id in.parquet -o out.parquet")
    assert pq.read_table("out.parquet").equals(pq.read_table("in.parquet").sort_by("id"), check_metadata=True)

    for name in "ab":
        pq.write_table(pa.table({"id": range(100), "c": category(range(100), [f"{name}{i}" for i in range(100)])}), f"{name}.parquet")
    tungsort("sort -k id a.parquet b.parquet -o out.parquet")
    assert pq.read_table("out.parquet")["c"].to_pylist() == [f"{name}{i}" for i in range(100) for name in "ab"]

    for unit in ("s", "ms"):
        pq.write_table(pa.table({"took": pa.array([5], pa.duration(unit))}), f"{unit}.parquet")
    mixed = subprocess.run([command, "sort", "s.parquet", "ms.parquet"], capture_output=True)
    assert b'"took" counts seconds in the first, and milliseconds in the second' in mixed.stderr, mixed


def verbs():
    """A reduce, a join and a conversion give DuckDB's rows."""
    duckdb.sql("""COPY (SELECT i AS id, nullif(i % 37, 5)::INT AS k, ((i * 7919) % 1000 / 8 - 50)::DECIMAL(12, 3) AS price,
                  DATE '1969-01-01' + (i % 999)::INT AS day, TIMESTAMPTZ '2024-03-15 10:00:00.5+02' + to_seconds(i) AS moment,
                  {'name': 'n,"' || i % 11} AS who FROM range(20000) t(i)) TO 'left.parquet' (PARQUET_VERSION v2, ROW_GROUP_SIZE 4096)""")
    duckdb.sql("COPY (SELECT (i + 30)::INT AS k, [i, NULL] AS list FROM range(12) t(i)) TO 'right.parquet'")
    for ours, theirs in (
        ("reduce -k who.name -k k --count --sum price --sum id --min day --max price left.parquet",
         "SELECT who.name, k, count(*), sum(price), sum(id), min(day), max(price) FROM 'left.parquet' GROUP BY ALL"),
        ("join -k k left.parquet right.parquet", "FROM 'left.parquet' JOIN 'right.parquet' USING (k)"),
        ("join -k k --full left.parquet right.parquet", "FROM 'left.parquet' FULL JOIN 'right.parquet' USING (k)"),
    ):
        tungsort(ours + " -m 1M -o out.parquet")
        differing = f"(({theirs}) EXCEPT ALL FROM 'out.parquet') UNION ALL (FROM 'out.parquet' EXCEPT ALL ({theirs}))"
        assert rows(f"SELECT count(*) FROM ({differing})") == [(0,)], ours
    tungsort("convert left.parquet -o text.csv")
    tungsort("reduce -k k --mean price text.csv -o out.parquet")
    assert pq.read_schema("out.parquet").field("mean_price").type == pa.float64()
    for middle in ("csv", "tsv", "jsonl"):
        tungsort(f"convert left.parquet -o text.{middle}")
        tungsort(f"convert text.{middle} --type id:num --type k:num --type price:num --type day:time --type moment:time -o out.parquet")
        got, want = (pq.read_table(f"{f}.parquet").flatten().to_pylist() for f in ("out", "left"))
        assert got == want, (middle, got[0], want[0])


globals()[check]()
