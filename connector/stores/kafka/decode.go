package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/check"
	"github.com/pulsarwire/pulsarwire/registry/column"
	"github.com/pulsarwire/pulsarwire/wire"
)

func metadataFields() []column.Field {
	return []column.Field{
		{Name: "_topic", Type: column.Type{Kind: column.String}},
		{Name: "_partition", Type: column.Type{Kind: column.Int32}},
		{Name: "_offset", Type: column.Type{Kind: column.Int64}},
		{Name: "_timestamp", Type: column.Type{Kind: column.Timestamp, Unit: column.Millisecond, Zone: "UTC"}},
		{Name: "_key", Type: column.Type{Kind: column.Binary}, Nullable: true},
	}
}

func headersField() column.Field {
	header := column.Type{Kind: column.Struct, Fields: []column.Field{
		{Name: "key", Type: column.Type{Kind: column.String}},
		{Name: "value", Type: column.Type{Kind: column.Binary}, Nullable: true},
	}}
	return column.Field{Name: "_headers", Type: column.Type{Kind: column.List, Fields: []column.Field{{Name: "item", Type: header}}}}
}

var errTombstone = errors.New("it is a tombstone, with a null value; with a primary key in the Schema it is a delete, or OnTombstone can ignore those or make rows of them")

// rowReader turns records into rows.
type rowReader struct {
	schema connector.Schema
	// values counts the columns that come from a record's value. Any others are metadata.
	values                  int
	hasMetadata, hasHeaders bool
	nullRows                bool
	format                  connector.Format
	// decoder is nil for Raw, and where registry has one for each schema id.
	decoder  *connector.Decoder
	registry *schemaRegistry
	// primary is set where tombstones are deletes.
	primary *connector.KeyCodec
}

// newRowReader takes how to get columns from the AvroSchema.
func newRowReader(c *ReadConfig, deduce deducer) (_ *rowReader, err error) {
	r := &rowReader{nullRows: c.OnTombstone == TombstoneNullRow, format: c.Format, hasMetadata: c.Format != connector.Raw || c.WithMetadata, hasHeaders: c.WithHeaders}
	r.schema, err = valueSchema(c, deduce)
	if err != nil {
		return nil, err
	}
	r.values = len(r.schema.Fields)
	if c.OnTombstone == TombstoneDelete && len(r.schema.PrimaryKey) > 0 {
		r.primary, err = connector.NewKeyCodec(r.schema, r.schema.PrimaryKey...)
		if err != nil {
			return nil, err
		}
	}
	config := connector.DecoderConfig{Format: c.Format, Schema: r.schema, FieldPaths: c.FieldPaths, Deduced: c.isDeduced()}
	if c.Format == connector.Avro && c.AvroSchema != "" {
		config.AvroSchema = []byte(c.AvroSchema)
	}
	if r.nullRows {
		if config, err = withOptionalColumns(config); err != nil {
			return nil, err
		}
		r.schema = config.Schema
	}
	var added []column.Field
	if r.hasMetadata {
		added = metadataFields()
	}
	if r.hasHeaders {
		added = append(added, headersField())
	}
	for _, field := range added {
		if column.Index(r.schema.Fields, field.Name) >= 0 {
			return nil, check.Errorf("Schema", "the schema's column %s clashes with the one that is added to each row", field.Name)
		}
	}
	r.schema.Fields = slices.Concat(r.schema.Fields, added)
	// With the very fields that the batches have, the decoder need not compare them for each row.
	config.Schema.Fields = r.schema.Fields[:r.values:r.values]
	switch {
	case c.SchemaRegistry != "":
		r.registry, err = newSchemaRegistry(c.SchemaRegistry, config, c.Cluster)
	case c.Format != connector.Raw:
		r.decoder, err = connector.NewDecoder(config)
	}
	return r, err
}

type deducer func(wire.SchemaInfo) (connector.Schema, error)

func valueSchema(c *ReadConfig, deduce deducer) (connector.Schema, error) {
	if c.Format == connector.Raw {
		return connector.Schema{Fields: []column.Field{{Name: "value", Type: column.Type{Kind: column.Binary}}}}, nil
	}
	if !c.isDeduced() {
		return c.Schema, nil
	}
	info := wire.SchemaInfo{Type: wire.SchemaAvro, Definition: []byte(c.AvroSchema)}
	if c.Format == connector.JSON {
		info.Type = wire.SchemaJSON
	}
	schema, err := deduce(info)
	return schema, check.Field("AvroSchema", err)
}

// withOptionalColumns makes room for rows of nulls. Avro is still read as the columns were given.
func withOptionalColumns(config connector.DecoderConfig) (connector.DecoderConfig, error) {
	if config.Format == connector.Avro && config.AvroSchema == nil {
		writer, err := connector.NewEncoder(config.Schema, connector.EncoderConfig{Format: connector.Avro})
		if err != nil {
			return config, check.Errorf("Schema", "the Schema: %w", err)
		}
		config.AvroSchema = writer.SchemaInfo().Definition
	}
	config.Schema.Fields = slices.Clone(config.Schema.Fields)
	for i := range config.Schema.Fields {
		config.Schema.Fields[i].Nullable = true
	}
	return config, nil
}

// prepare gets the schema that a record needs. Its error is not the record's: the registry cannot be asked.
func (r *rowReader) prepare(ctx context.Context, record *kgo.Record) error {
	if r.registry == nil {
		return nil
	}
	return r.registry.prepare(ctx, record.Value)
}

// fill appends a value to each column, and leaves it to the caller to end or drop the row.
func (r *rowReader) fill(b *column.Batch, record *kgo.Record) error {
	err := r.fillValue(b, record)
	if err == nil && r.hasMetadata {
		err = r.fillMetadata(b, record)
	}
	if err == nil && r.hasHeaders {
		err = fillHeaders(b.Column(len(r.schema.Fields)-1), record.Headers)
	}
	return err
}

func (r *rowReader) fillMetadata(b *column.Batch, record *kgo.Record) error {
	// These three cannot fail: each column holds all that its field of a record can.
	_ = b.Column(r.values + 1).AppendInt(int64(record.Partition))
	_ = b.Column(r.values + 2).AppendInt(record.Offset)
	_ = b.Column(r.values + 3).AppendInt(record.Timestamp.UnixMilli())
	if err := b.Column(r.values).AppendString(record.Topic); err != nil {
		return err
	}
	return appendOptional(b.Column(r.values+4), record.Key)
}

func fillHeaders(list *column.Column, headers []kgo.RecordHeader) error {
	item := list.Child(0)
	for _, h := range headers {
		if err := cmp.Or(item.Child(0).AppendString(h.Key), appendOptional(item.Child(1), h.Value)); err != nil {
			return fmt.Errorf("the header %.80q: %w", h.Key, err)
		}
		if err := item.EndStruct(); err != nil {
			return err
		}
	}
	return list.EndList()
}

func appendOptional(c *column.Column, value []byte) error {
	if value == nil {
		return c.AppendNull()
	}
	return c.AppendBytes(value)
}

// size counts the bytes that a record's row holds.
func (r *rowReader) size(record *kgo.Record) int {
	size := len(record.Key) + len(record.Value)
	if r.hasHeaders {
		for _, h := range record.Headers {
			size += len(h.Key) + len(h.Value)
		}
	}
	return size
}

// changeOf tells whether a record that has given a row is a delete, and whether by its key alone.
func (r *rowReader) changeOf(record *kgo.Record) (isDelete, keyOnly bool) {
	keyOnly = record.Value == nil && r.primary != nil
	return keyOnly || string(headerOf(record, connector.DiffProperty)) == "-1", keyOnly
}

func headerOf(record *kgo.Record, name string) []byte {
	for _, h := range record.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

func (r *rowReader) fillDelete(b *column.Batch, record *kgo.Record) error {
	if key := headerOf(record, connector.KeyProperty); key != nil {
		return r.primary.FillDelete(b, key)
	}
	if record.Key == nil {
		return errors.New("it is a tombstone without a key")
	}
	if _, _, framed := unframe(record.Key); framed && r.registry != nil { // as text it would delete another row, or none
		return errors.New("it is a tombstone whose key has Confluent's framing, and only a key of text or JSON is read")
	}
	return r.primary.FillDelete(b, record.Key)
}

func (r *rowReader) fillValue(b *column.Batch, record *kgo.Record) error {
	value := record.Value
	switch {
	case value == nil && r.primary != nil:
		return r.fillDelete(b, record)
	case value == nil && !r.nullRows:
		return errTombstone
	case value == nil:
		for i := range r.values {
			if err := b.Column(i).AppendNull(); err != nil {
				return err
			}
		}
		return nil
	case r.registry != nil:
		return r.registry.fill(b, value)
	case r.decoder == nil:
		return b.Column(0).AppendBytes(value)
	}
	err := r.decoder.Fill(b, value)
	if err == nil {
		return nil
	}
	id, _, framed := unframe(value)
	switch {
	case framed && r.format == connector.Avro:
		return fmt.Errorf("%w; it looks like Confluent's framing, with the schema id %d, which needs SchemaRegistry", err, id)
	case framed:
		return fmt.Errorf("%w; it looks like Confluent's framing, with the schema id %d, which is read only for the Format avro", err, id)
	}
	return err
}
