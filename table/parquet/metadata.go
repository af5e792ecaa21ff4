package parquet

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These are the structs of parquet.thrift for which those of package format would lose something: a field id of 0,
// an unknown logical type, a key with no value, a checksum of 0, or that a page has no statistics.

type schemaElement struct {
	Type       thrift.Null[format.Type]                `thrift:"1,optional"`
	TypeLength thrift.Null[int32]                      `thrift:"2,optional"`
	Repetition thrift.Null[format.FieldRepetitionType] `thrift:"3,optional"`
	Name       string                                  `thrift:"4,required"`
	Children   thrift.Null[int32]                      `thrift:"5,optional"`
	Converted  thrift.Null[deprecated.ConvertedType]   `thrift:"6,optional"`
	Scale      thrift.Null[int32]                      `thrift:"7,optional"`
	Precision  thrift.Null[int32]                      `thrift:"8,optional"`
	FieldID    thrift.Null[int32]                      `thrift:"9,optional"`
	Logical    rawStruct                               `thrift:"10,optional"`
}

type keyValue struct {
	Key   string              `thrift:"1,required"`
	Value thrift.Null[string] `thrift:"2,optional"`
}

type rowGroup struct {
	Columns        []columnChunk          `thrift:"1,required"`
	Size           int64                  `thrift:"2,required"`
	Rows           int64                  `thrift:"3,required"`
	SortingColumns []format.SortingColumn `thrift:"4,optional"`
	Offset         int64                  `thrift:"5,optional"`
	StoredSize     int64                  `thrift:"6,optional"`
}

type columnChunk struct {
	FilePath          string             `thrift:"1,optional"`
	FileOffset        int64              `thrift:"2,writezero"`
	Meta              columnMeta         `thrift:"3,required"`
	OffsetIndexOffset thrift.Null[int64] `thrift:"4,optional"`
	OffsetIndexLength int32              `thrift:"5,optional"`
	ColumnIndexOffset thrift.Null[int64] `thrift:"6,optional"`
	ColumnIndexLength int32              `thrift:"7,optional"`
}

type columnMeta struct {
	Type             format.Type                `thrift:"1,required"`
	Encodings        []format.Encoding          `thrift:"2,writezero"`
	Path             []string                   `thrift:"3,writezero"`
	Codec            format.CompressionCodec    `thrift:"4,required"`
	Values           int64                      `thrift:"5,required"`
	Size             int64                      `thrift:"6,required"`
	StoredSize       int64                      `thrift:"7,required"`
	KeyValues        []keyValue                 `thrift:"8,optional"`
	DataOffset       int64                      `thrift:"9,required"`
	DictionaryOffset int64                      `thrift:"11,optional"`
	Statistics       rawStruct                  `thrift:"12,optional"`
	EncodingStats    []format.PageEncodingStats `thrift:"13,optional"`
	BloomOffset      int64                      `thrift:"14,optional"`
	BloomLength      int32                      `thrift:"15,optional"`
}

type pageHeader struct {
	Type       format.PageType                          `thrift:"1,required"`
	Size       int32                                    `thrift:"2,required"`
	StoredSize int32                                    `thrift:"3,required"`
	CRC        thrift.Null[int32]                       `thrift:"4,optional"`
	Data       thrift.Null[dataPageHeader]              `thrift:"5,optional"`
	Dictionary thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
	DataV2     thrift.Null[format.DataPageHeaderV2]     `thrift:"8,optional"`
}

type dataPageHeader struct {
	Values      int32           `thrift:"1,required"`
	Encoding    format.Encoding `thrift:"2,required"`
	DefEncoding format.Encoding `thrift:"3,required"`
	RepEncoding format.Encoding `thrift:"4,required"`
}

// The fields of FileMetaData, which is read and written a piece at a time.
const (
	fieldVersion = 1 + iota
	fieldSchema
	fieldRows
	fieldRowGroups
	fieldKeyValues
	fieldCreatedBy
	fieldColumnOrders
	fieldEncryption
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
)
