package kafka

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/check"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/message"
)

// ReadConfig sets up a [Source]. Cluster.Brokers and Topics are required.
type ReadConfig struct {
	Cluster Cluster
	// Topics are read in all their partitions, also those that are added later.
	Topics []string

	// Format is Raw by default, which gives the one column value. JSON and Avro give
	// a column for each field, and then _topic, _partition, _offset, _timestamp and _key.
	Format connector.Format
	// Schema has the columns for JSON and Avro, as from connector.SchemaOf or
	// connector.ParseSchema. By default they are deduced from AvroSchema, and
	// a value that has a further field stops the source with connector.ErrNewColumn.
	Schema connector.Schema
	// AvroSchema is the text of an Avro record schema. Avro values are taken to be
	// written with it, or without it as a connector.Encoder writes Schema.
	AvroSchema string
	// SchemaRegistry is the URL of a Confluent schema registry, with any login as user:password@.
	// Avro values must then have Confluent's framing, and each is read with the schema of its id.
	// The registry is reached with Cluster.TLS, if that is set.
	SchemaRegistry string
	// FieldPaths has, by column, an RFC 6901 pointer to where in the JSON its value is.
	FieldPaths map[string]string
	// WithMetadata gives Raw the five columns that JSON and Avro always have.
	WithMetadata bool
	// WithHeaders adds the last column _headers, a list of structs of key and value, in the record's order.
	WithHeaders bool

	// OnBadRow is connector.Halt by default, or connector.Skip, which counts in Batch.Skipped.
	// It also applies to a row that the sink refuses.
	OnBadRow connector.BadRowPolicy
	// OnTombstone is [TombstoneDelete] by default.
	OnTombstone TombstonePolicy
	// SkipTrimmed goes on from a partition's oldest record, with a warning, when
	// unread ones have been deleted. By default that fails with [ErrOutOfRange].
	SkipTrimmed bool

	// Static reads what is committed at opening, up to the oldest open transaction, and then ends.
	Static bool
	// StartFrom is connector.Beginning by default. A checkpoint wins over it.
	StartFrom connector.StartFrom
	// StartTime goes with the StartFrom connector.Timestamp. Each partition starts at its first record of that time or later.
	StartTime time.Time

	// BatchRows is the most records in a batch. The default is 10,000. A batch also closes at 8 MiB.
	BatchRows int
	// PollInterval is how often the source looks for new partitions, and checks that
	// the brokers answer. Records do not wait for it. The default is 5 seconds.
	PollInterval time.Duration
	// Logger is told of outages, skipped records and new partitions. The default is silence.
	Logger *slog.Logger
}

// String hides the secrets from fmt. The field Format rules out a method of that name.
func (c ReadConfig) String() string {
	return fmt.Sprintf("kafka.ReadConfig{Cluster: %v, Topics: %q}", c.Cluster, c.Topics)
}

// GoString hides the secrets from %#v.
func (c ReadConfig) GoString() string { return c.String() }

// MarshalText hides the secrets from log/slog and encoding/json.
func (c ReadConfig) MarshalText() ([]byte, error) { return fmt.Append(nil, c), nil }

// TombstonePolicy says what becomes of a record whose value is null.
type TombstonePolicy string

// The policies.
const (
	TombstoneDelete  TombstonePolicy = "delete"   // a delete of the row whose primary key is the record's key; without one, a bad row
	TombstoneBadRow  TombstonePolicy = "bad_row"  // OnBadRow decides
	TombstoneIgnore  TombstonePolicy = "ignore"   // it gives no row, and is not counted
	TombstoneNullRow TombstonePolicy = "null_row" // a row of nulls and metadata; all the value's columns become optional
)

// prepare fills in the defaults, and checks what no other constructor does.
func (c *ReadConfig) prepare() error {
	c.Format, c.OnTombstone = cmp.Or(c.Format, connector.Raw), cmp.Or(c.OnTombstone, TombstoneDelete)
	c.StartFrom, c.BatchRows = cmp.Or(c.StartFrom, connector.Beginning), cmp.Or(c.BatchRows, 10_000)
	c.PollInterval = cmp.Or(c.PollInterval, 5*time.Second)
	c.Topics = slices.Compact(slices.Sorted(slices.Values(c.Topics)))
	hasSchema := len(c.Schema.Fields) > 0 || c.AvroSchema != ""
	return cmp.Or(
		checkTopics("Topics", c.Topics...),
		check.That(len(c.Topics) > 0, "Topics", "the list of Topics is empty"),
		check.OneOf("OnTombstone", c.OnTombstone, TombstoneDelete, TombstoneBadRow, TombstoneIgnore, TombstoneNullRow),
		check.OneOf("StartFrom", c.StartFrom, connector.Beginning, connector.End, connector.Timestamp),
		check.That(c.StartFrom == connector.Timestamp || c.StartTime.IsZero(), "StartTime", "StartTime and the StartFrom timestamp need each other"),
		check.That(c.StartFrom != connector.Timestamp || !c.StartTime.IsZero(), "StartFrom", "the StartFrom timestamp needs a StartTime"),
		check.That(c.StartTime.IsZero() || c.StartTime.UnixMilli() >= 0, "StartTime", "StartTime is before 1970"),
		check.NotNegative("BatchRows", c.BatchRows), check.NotNegative("PollInterval", c.PollInterval),
		check.OneOf("Format", c.Format, connector.Raw, connector.Avro, connector.JSON),
		check.That(c.Format != connector.Raw || !hasSchema, "Schema", "the Format raw takes no Schema or AvroSchema"),
		check.That(c.Format == connector.Raw || hasSchema, "Format", "the Format "+string(c.Format)+" needs a Schema or an AvroSchema"),
		check.That(c.Format != connector.JSON || len(c.Schema.Fields) == 0 || c.AvroSchema == "", "Schema", "the Format json takes a Schema or an AvroSchema, not both"),
		check.That(len(c.FieldPaths) == 0 || c.Format == connector.JSON, "FieldPaths", "FieldPaths need the Format json, not "+string(c.Format)),
		check.That(c.SchemaRegistry == "" || c.Format == connector.Avro, "SchemaRegistry", "SchemaRegistry needs the Format avro, not "+string(c.Format)),
		message.CheckPolicy(c.OnBadRow),
	)
}

// isDeduced tells whether the columns come from the AvroSchema.
func (c *ReadConfig) isDeduced() bool { return c.AvroSchema != "" && len(c.Schema.Fields) == 0 }
