package parquetfile

import (
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/pulsarwire/pulsarwire/connector/stores"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

// GroupBytes ends a row group, which is held in memory until then. It counts the rows before compression.
const GroupBytes = 32 << 20

// dictionaryBytes is where a column gives its dictionary up. With the library's 1 MiB, hashing unique values takes 40% of a write.
const dictionaryBytes = 256 << 10

// Options are a file's settings. The zero value compresses nothing.
type Options struct {
	Codec compress.Compression
	// KeepArrowSchema stores what Parquet's own types cannot say, such as a time zone.
	KeepArrowSchema bool

	noDictionary bool
}

// Writer writes one file. After an error it is of no use.
type Writer struct {
	schema  *arrow.Schema
	file    *pqarrow.FileWriter
	inGroup uint64
}

// NewWriter takes a schema from [Schema]. It never closes what it writes to.
func NewWriter(to io.Writer, schema *arrow.Schema, options Options) (*Writer, error) {
	var forArrow []pqarrow.WriterOption
	if options.KeepArrowSchema {
		forArrow = append(forArrow, pqarrow.WithStoreSchema())
	}
	properties := parquet.NewWriterProperties(parquet.WithCompression(options.Codec), parquet.WithDictionaryPageSizeLimit(dictionaryBytes),
		parquet.WithDictionaryDefault(!options.noDictionary), parquet.WithMaxRowGroupLength(math.MaxInt64)) // groups end by their bytes
	file, err := pqarrow.NewFileWriter(schema, struct{ io.Writer }{to}, properties, pqarrow.NewArrowWriterProperties(forArrow...))
	return &Writer{schema: schema, file: file}, err
}

// Write takes rows that have passed [CheckRows], and keeps no reference to them. Their columns go with the schema's by position.
func (w *Writer) Write(rows *column.Batch) error {
	return w.WriteRecord(Record(w.schema, stores.ToArrow(rows).Columns()))
}

// WriteRecord takes what [Record] gives.
func (w *Writer) WriteRecord(record arrow.RecordBatch) error {
	if w.inGroup >= GroupBytes {
		if err := w.file.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
		w.inGroup = 0
	}
	for _, values := range record.Columns() {
		w.inGroup += values.Data().SizeInBytes()
	}
	return w.file.WriteBuffered(record)
}

// Close ends the file.
func (w *Writer) Close() error { return w.file.Close() }
