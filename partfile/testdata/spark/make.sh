#!/usr/bin/env bash
# Made the files in this directory with Apache Spark 4.1.2. The argument is the benchmark's Spark driver,
# which writes each line as a record in the partition that Spark SQL gives that string.
set -euo pipefail
spark=$(realpath "${1:?usage: make.sh SPARK_DRIVER}")
cd "$(dirname "$0")"

# Short, empty and non-ASCII lines, and one that is longer than a compression block.
LC_ALL=C awk 'BEGIN {
  for (i = 0; i < 200; i++) {
    if (i == 120) for (j = 0; j < 34000; j++) printf "%c", 97 + int(j / 400) % 26
    print (i % 50 == 7 ? "" : i * 7919 % 61 (i % 3 ? " Zürich" : ""))
  }
}' >input.txt

# write PREFIX WRITER CODEC CHECKSUM INPUT [RECORDS_PER_SPILL]
write() {
  JAVA_TOOL_OPTIONS=${6:+-Dspark.shuffle.spill.numElementsForceSpillThreshold=$6} CHECKSUM=$4 \
    "$spark" write "$2" "$5" 37 16 "$3" 1 "$PWD/$1" >/dev/null
}
write none unsafe none CRC32C input.txt
write lz4 unsafe lz4 ADLER32 input.txt
write zstd unsafe zstd CRC32 input.txt
write snappy unsafe snappy CRC32C input.txt
write none-spilled unsafe none ADLER32 input.txt 70
write lz4-spilled unsafe lz4 CRC32 input.txt 70
write zstd-spilled unsafe zstd CRC32C input.txt 70
write snappy-spilled unsafe snappy ADLER32 input.txt 70
write lz4-bypass bypass lz4 ADLER32 input.txt
write empty unsafe lz4 ADLER32 /dev/null
write empty-bypass bypass lz4 ADLER32 /dev/null

# Of an output that outgrows a small budget, only the data file's digest is kept.
for _ in {1..100}; do cat input.txt; done >repeated.txt
write repeated unsafe none CRC32 repeated.txt 7000
sha256sum repeated.data >repeated.sha256
rm repeated.txt repeated.data
