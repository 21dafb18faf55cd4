package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/cmd/pulsarwire-pipe/internal/jobfile"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/check"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/message"
	"github.com/pulsarwire/pulsarwire/connector/stores/kafka"
)

// The driver's limits. Its own errors name no key.
const (
	maxClientIDBytes = 256
	minBatchBytes    = 512
	// maxExchangeBytes is the most that it reads or writes at once, which a fetch and a batch must fit.
	maxExchangeBytes = 100 << 20
)

func clusterKeys(c *kafka.Cluster) []jobfile.Key {
	return slices.Concat([]jobfile.Key{
		{Name: "brokers", Alias: "bootstrap.servers", Field: "Cluster.Brokers", Required: true, Set: func(v *jobfile.Value) error {
			err := jobfile.List(&c.Brokers)(v)
			c.Brokers = strings.Split(strings.Join(c.Brokers, ","), ",")
			return err
		}},
		{Name: "sasl.mechanism", Field: "Cluster.SASL.Mechanism", Set: jobfile.Named(&c.SASL.Mechanism, map[string]string{
			"plain": "PLAIN", "scram-sha-256": "SCRAM-SHA-256", "scram-sha-512": "SCRAM-SHA-512",
		})},
		{Name: "sasl.user", Alias: "sasl.username", Field: "Cluster.SASL.User", Set: jobfile.Text(&c.SASL.User)},
		{Name: "sasl.password", Field: "Cluster.SASL.Password", Set: jobfile.Secret(&c.SASL.Password)},
		{Name: "timeout", Field: "Cluster.Timeout", Set: jobfile.Duration(&c.Timeout)},
		{Name: "client_id", Set: driverOption(c, kafkaClientID, kgo.ClientID)},
	}, tlsKeys(&c.TLS))
}

func driverOption[T any, O kgo.Opt](c *kafka.Cluster, setter func(*T) jobfile.Setter, option func(T) O) jobfile.Setter {
	return func(v *jobfile.Value) error {
		var value T
		err := setter(&value)(v)
		c.ClientOptions = append(c.ClientOptions, option(value))
		return err
	}
}

func kafkaClientID(into *string) jobfile.Setter {
	return jobfile.Parsed(func(text string) error {
		*into = text
		if len(text) > maxClientIDBytes {
			return fmt.Errorf("it must be 1 to %d bytes long", maxClientIDBytes)
		}
		return nil
	})
}

func kafkaSizeFrom(least int32) func(*int32) jobfile.Setter {
	return func(into *int32) jobfile.Setter { return jobfile.SizeWithin(into, least, maxExchangeBytes) }
}

type kafkaSource struct{ config kafka.ReadConfig }

func (k *kafkaSource) keys() []jobfile.Key {
	c := &k.config
	return slices.Concat(clusterKeys(&c.Cluster), []jobfile.Key{
		{Name: "topics", Alias: "topic", Required: true, Set: jobfile.List(&c.Topics)},
		{Name: "value_format", Alias: "format", Field: "Format", Set: jobfile.Choice(&c.Format, connector.Raw, connector.JSON, connector.Avro)},
		{Name: "schema", Set: k.setSchema},
		{Name: "avro_schema_path", Field: "AvroSchema", Set: jobfile.Parsed(func(path string) error {
			text, err := jobfile.ReadText(path)
			return cmp.Or(err, k.setAvroSchema(string(text)))
		})},
		{Name: "schema_registry", Set: jobfile.Address(&c.SchemaRegistry)},
		{Name: "json_field_paths", Field: "FieldPaths", Set: jobfile.Pairs(&c.FieldPaths)},
		{Name: "with_metadata", Set: jobfile.Bool(&c.WithMetadata)},
		{Name: "with_headers", Set: jobfile.Bool(&c.WithHeaders)},
		{Name: "on_decode_error", Field: "OnBadRow", Set: jobfile.Choice(&c.OnBadRow, connector.Halt, connector.Skip)},
		{Name: "on_tombstone", Set: jobfile.Choice(&c.OnTombstone, kafka.TombstoneDelete, kafka.TombstoneBadRow, kafka.TombstoneIgnore, kafka.TombstoneNullRow)},
		{Name: "skip_trimmed", Set: jobfile.Bool(&c.SkipTrimmed)},
		{Name: "max_records", Alias: "batch_size", Field: "BatchRows", Set: jobfile.Count(&c.BatchRows)},
		{Name: "poll_interval", Set: jobfile.Duration(&c.PollInterval)},
		{Name: "fetch_max_bytes", Set: driverOption(&c.Cluster, kafkaSizeFrom(1), kgo.FetchMaxBytes)},
	}, startKeys(&c.StartFrom, &c.StartTime))
}

// setSchema takes columns, or the text of an Avro schema.
func (k *kafkaSource) setSchema(v *jobfile.Value) error {
	if text, err := v.Text(); err == nil && strings.HasPrefix(strings.TrimSpace(text), "{") {
		return k.setAvroSchema(text)
	}
	if slices.ContainsFunc(v.Children(), func(member *jobfile.Value) bool { return member.Key() == "fields" && member.IsList() }) {
		return v.Mistake("an Avro schema must be text: put it in single quotes, or after schema: |")
	}
	return columns(&k.config.Schema)(v)
}

func (k *kafkaSource) setAvroSchema(text string) error {
	if k.config.AvroSchema != "" {
		return errors.New("schema and avro_schema_path both give an Avro schema")
	}
	k.config.AvroSchema = text
	return nil
}

func (k *kafkaSource) prepare(j *Job, _ *jobfile.Section) error {
	k.config.Static, k.config.Logger = j.Batch, j.logger
	return nil
}

func (k *kafkaSource) build() (connector.Source, error) { return kafka.NewSource(k.config) }

type kafkaSink struct{ config kafka.WriteConfig }

func kafkaCodec(into *kgo.CompressionCodec) jobfile.Setter {
	return jobfile.Named(into, map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	})
}

func (k *kafkaSink) keys() []jobfile.Key {
	c := &k.config
	compress := func(codec kgo.CompressionCodec) kgo.ProducerOpt { return kgo.ProducerBatchCompression(codec) }
	return slices.Concat(clusterKeys(&c.Cluster), []jobfile.Key{
		{Name: "topic", Required: true, Set: jobfile.Text(&c.Topic)},
		{Name: "transactional_id", Field: "TransactionalID", Set: jobfile.Text(&c.TransactionalID)},
		{Name: "checkpoint_topic", Set: jobfile.Text(&c.CheckpointTopic)},
		{Name: "transaction_timeout", Set: jobfile.Duration(&c.TransactionTimeout)},
		{Name: "format", Alias: "value_format", Set: jobfile.Choice(&c.Format, connector.JSON, connector.DSV, connector.Raw, connector.Plaintext, connector.Avro)},
		{Name: "key", Set: jobfile.Text(&c.Key)},
		{Name: "headers", Set: jobfile.List(&c.Headers)},
		{Name: "compression", Set: driverOption(&c.Cluster, kafkaCodec, compress)},
		{Name: "max_batch_bytes", Field: "kgo.ProducerBatchMaxBytes", Set: driverOption(&c.Cluster, kafkaSizeFrom(minBatchBytes), kgo.ProducerBatchMaxBytes)},
	}, encodingKeys(&c.Plain, &c.Delimiter, &c.Value, &c.SortBy))
}

func (k *kafkaSink) prepare(j *Job, s *jobfile.Section) error {
	c := &k.config
	c.TransactionalID, c.Logger = cmp.Or(c.TransactionalID, j.Name), j.logger
	return j.outlastsInterval(s, c.TransactionTimeout)
}

func (k *kafkaSink) build() (connector.Sink, error) { return kafka.NewSink(k.config) }

// check finds the topic as a reader does, since a producer with the job's transactional id would fence it.
func (k *kafkaSink) check(ctx context.Context, schema connector.Schema, _ func(string)) error {
	c := &k.config
	reader := &kafkaSource{config: kafka.ReadConfig{Cluster: c.Cluster, Topics: []string{c.Topic}, StartFrom: connector.End}}
	if _, err := readSchema(ctx, reader, connector.Checkpoint{}); err != nil || len(schema.Fields) == 0 {
		return err
	}
	_, err := connector.NewEncoder(schema, connector.EncoderConfig{Format: c.Format, Plain: c.Plain, Delimiter: c.Delimiter, Value: c.Value, SortBy: c.SortBy})
	if err == nil && c.Key != "" {
		_, _, err = message.FindColumn(schema, "Key", c.Key)
	}
	for i := 0; i < len(c.Headers) && err == nil; i++ {
		_, _, err = message.FindColumn(schema, "Headers", c.Headers[i])
	}
	return check.In("kafka.WriteConfig", err)
}
