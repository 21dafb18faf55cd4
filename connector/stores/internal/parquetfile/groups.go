package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"golang.org/x/sync/errgroup"

	"github.com/pulsarwire/pulsarwire/connector/stores"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

const magic = "PAR1"

// GroupWriter writes a file from whole row groups, on all cores. The library encodes a file's columns one
// after another, so each column is encoded as a file of its own, whose pages are then moved into this one.
// After an error it is of no use.
type GroupWriter struct {
	to     io.Writer
	size   int64
	schema *arrow.Schema
	codec  compress.Compression
	footer *metadata.FileMetaData
}

// NewGroupWriter is like [NewWriter].
func NewGroupWriter(to io.Writer, schema *arrow.Schema, codec compress.Compression) (*GroupWriter, error) {
	if codec == compress.Codecs.Snappy {
		codec = quickSnappy
	}
	w := &GroupWriter{to: to, schema: schema, codec: codec}
	empty, err := w.encode(schema, nil, 0)
	if err != nil {
		return nil, err
	}
	w.footer = empty.footer
	return w, w.write([]byte(magic))
}

// Size counts the bytes written so far.
func (w *GroupWriter) Size() int64 { return w.size }

func (w *GroupWriter) write(data []byte) error {
	n, err := w.to.Write(data)
	w.size += int64(n)
	return err
}

// part is a file in memory.
type part struct {
	data   []byte
	footer *metadata.FileMetaData
}

func (w *GroupWriter) encode(schema *arrow.Schema, columns []arrow.Array, room uint64) (part, error) {
	data := bytes.NewBuffer(make([]byte, 0, room))
	one, err := NewWriter(data, schema, Options{Codec: w.codec, noDictionary: columns != nil && looksUnique(columns[0])})
	if err == nil && columns != nil {
		err = one.file.Write(Record(schema, columns))
	}
	if err != nil {
		return part{}, err
	}
	if err := one.Close(); err != nil {
		return part{}, err
	}
	footer, err := one.file.FileMetadata()
	return part{data.Bytes(), footer}, err
}

// looksUnique spares a long column a dictionary that it would outgrow. A sample of
// a column with as many values as a dictionary holds has about 60 repeats.
func looksUnique(values arrow.Array) bool {
	const sampleSize, mostRepeats = 2048, 20
	if _, isNested := values.DataType().(arrow.NestedType); isNested || values.Len() < 32*sampleSize {
		return false
	}
	seen, repeats := make(map[string]bool, sampleSize), 0
	for i := 0; i < values.Len() && len(seen) < sampleSize && repeats <= mostRepeats; i++ {
		if values.IsValid(i) {
			text := values.ValueStr(i)
			if seen[text] {
				repeats++
			}
			seen[text] = true
		}
	}
	return len(seen) == sampleSize
}

// Write takes at least one row that has passed [CheckRows], and keeps nothing of them.
func (w *GroupWriter) Write(rows *column.Batch) error {
	columns := stores.ToArrow(rows).Columns()
	sizeOf := func(i int) uint64 { return columns[i].Data().SizeInBytes() }
	parts, order := make([]part, len(columns)), make([]int, len(columns))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(sizeOf(b), sizeOf(a)) }) // so the cores end together
	var encoders errgroup.Group
	encoders.SetLimit(runtime.GOMAXPROCS(0))
	for _, i := range order {
		encoders.Go(func() (err error) {
			parts[i], err = w.encode(arrow.NewSchema([]arrow.Field{w.schema.Field(i)}, nil), columns[i:i+1], sizeOf(i)/2)
			return err
		})
	}
	if err := encoders.Wait(); err != nil {
		return err
	}
	return w.join(parts)
}

// join writes the parts' pages, and adds their one row group each to the footer as one.
func (w *GroupWriter) join(parts []part) error {
	group := *parts[0].footer.RowGroups[0]
	group.Columns, group.TotalByteSize, group.FileOffset, group.Ordinal = nil, 0, new(w.size), nil
	for _, p := range parts {
		own, shift, end := p.footer.RowGroups[0], w.size-int64(len(magic)), int64(len(magic))
		for _, chunk := range own.Columns {
			pages := chunk.MetaData
			end += pages.TotalCompressedSize
			pages.DataPageOffset += shift
			if pages.DictionaryPageOffset != nil {
				pages.DictionaryPageOffset = new(*pages.DictionaryPageOffset + shift)
			}
			if w.codec == quickSnappy {
				pages.Codec = formatSnappy
			}
			chunk.FileOffset = 0 // as the format now asks
		}
		group.Columns, group.TotalByteSize = append(group.Columns, own.Columns...), group.TotalByteSize+own.TotalByteSize
		if err := w.write(p.data[len(magic):end]); err != nil {
			return err
		}
	}
	group.TotalCompressedSize = new(w.size - *group.FileOffset)
	w.footer.RowGroups, w.footer.NumRows = append(w.footer.RowGroups, &group), w.footer.NumRows+group.NumRows
	return nil
}

// Close ends the file, and describes it.
func (w *GroupWriter) Close() (*metadata.FileMetaData, error) {
	var footer bytes.Buffer
	if _, err := w.footer.WriteTo(&footer, nil); err != nil {
		return nil, err
	}
	return w.footer, w.write(append(binary.LittleEndian.AppendUint32(footer.Bytes(), uint32(footer.Len())), magic...))
}
