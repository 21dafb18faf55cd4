package mqtt

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/check"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/message"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

// brokerWindow is how many unfinished messages Mosquitto allows each way, by default.
const brokerWindow = 20

// ReadConfig sets up a [Source]. URI and Topic are required.
type ReadConfig struct {
	// URI is mqtt://[user:password@]host[:1883]/?client_id=name, or mqtts:// for TLS. The client
	// id names the session, and no other client may use it. The query can also have
	// keep_alive_secs (60), max_incoming_packet_size_bytes and max_outgoing_packet_size_bytes.
	// Percent-encode the login. The port for TLS is 8883.
	URI string
	// TLS goes with mqtts. By default the system's roots are trusted.
	TLS *tls.Config
	// Topic may have the wildcards + and #.
	Topic string
	// QoS is 0, 1 or 2, as in new(1). The default is 2. The lower of the writer's and the reader's applies.
	QoS *int
	// Name labels the source in logs. It is also put in its checkpoints, so that a job of another name refuses them.
	Name string
	// CleanSession keeps no session on the broker, and acknowledges at once. What is
	// sent while the source is away, or uncommitted at a crash, is then lost.
	CleanSession bool
	// SkipLostSession goes on, with a warning, when the broker has lost the session and
	// the messages that it held. By default that fails with [ErrSessionLost].
	SkipLostSession bool
	// SkipDropped goes on, with a warning, when the broker has dropped messages from a full
	// queue that may have been the source's. By default that fails with [ErrDropped].
	SkipDropped bool

	// Format is Raw by default, or Plaintext, which both give the one column data, or JSON.
	Format connector.Format
	// Schema is required for JSON.
	Schema connector.Schema
	// FieldPaths has, by column, an RFC 6901 pointer to where in the JSON its value is.
	FieldPaths map[string]string
	// TopicColumn adds a column of this name, which has each message's topic.
	TopicColumn string
	// OnBadRow is connector.Halt by default, or connector.Skip, which counts in Batch.Skipped.
	// It also applies to a row that the sink refuses.
	OnBadRow connector.BadRowPolicy

	// MaxInFlight is how many unacknowledged messages the broker sends before it waits. The
	// source asks for a commit when it holds that many, or 64 MiB. The default is 20, as in Mosquitto.
	MaxInFlight int
	// MaxBacklog pauses reading while this many messages are uncommitted. By default there is no such bound.
	MaxBacklog int
	// BatchRows is the most messages in a batch. The default is 4,096. A batch also closes at 8 MiB.
	BatchRows int
	// Logger is told of outages and skipped messages. The default is silence.
	Logger *slog.Logger
}

// String hides the secrets from fmt. The field Format rules out a method of that name.
func (c ReadConfig) String() string {
	return fmt.Sprintf("mqtt.ReadConfig{Topic: %q}", c.Topic)
}

// GoString hides the secrets from %#v.
func (c ReadConfig) GoString() string { return c.String() }

// MarshalText hides the secrets from log/slog and encoding/json.
func (c ReadConfig) MarshalText() ([]byte, error) { return fmt.Append(nil, c), nil }

func (c *ReadConfig) prepare() error {
	c.Format, c.MaxInFlight, c.BatchRows = cmp.Or(c.Format, connector.Raw), cmp.Or(c.MaxInFlight, brokerWindow), cmp.Or(c.BatchRows, 4096)
	c.Logger = withName(c.Logger, c.Name)
	return cmp.Or(
		check.OneOf("Format", c.Format, connector.Raw, connector.Plaintext, connector.JSON),
		check.That(column.Index(c.Schema.Fields, "_metadata") < 0, "Schema", "the Schema has the column _metadata, which is a reserved name"),
		check.NotNegative("MaxInFlight", c.MaxInFlight), check.NotNegative("MaxBacklog", c.MaxBacklog), check.NotNegative("BatchRows", c.BatchRows),
		check.About("Topic", checkFilter("Topic", c.Topic)), message.CheckPolicy(c.OnBadRow),
	)
}

// WriteConfig sets up a [Sink]. URI is required, and one of Topic and TopicColumn.
type WriteConfig struct {
	// URI and TLS are as in [ReadConfig]. The client id must differ from any source's, and may be empty.
	URI string
	TLS *tls.Config
	// Topic takes every row.
	Topic string
	// TopicColumn is a column of strings that has each row's topic. It stays in JSON
	// and DSV payloads, where it comes first unless Plain is set.
	TopicColumn string
	// QoS is 0, 1 or 2, as in new(1). The default is 2. At 0 the broker confirms nothing, so rows can be lost.
	QoS *int
	// Retain has the broker keep each topic's last message for later subscribers.
	Retain bool
	// Name labels the sink in logs.
	Name string

	// Format is JSON by default, or DSV, Plaintext or Raw. It, Plain, Delimiter,
	// Value and SortBy are as in connector.WriteConfig.
	Format    connector.Format
	Plain     bool
	Delimiter string
	Value     string
	SortBy    []string

	// MaxInFlight bounds the unconfirmed messages. The default is 1,024, but 20 at
	// QoS 2, where it must not exceed what the broker allows.
	MaxInFlight int
	// Logger is told of reconnections. The default is silence.
	Logger *slog.Logger
}

// String hides the secrets from fmt. The field Format rules out a method of that name.
func (c WriteConfig) String() string {
	return fmt.Sprintf("mqtt.WriteConfig{Topic: %q, TopicColumn: %q}", c.Topic, c.TopicColumn)
}

// GoString hides the secrets from %#v.
func (c WriteConfig) GoString() string { return c.String() }

// MarshalText hides the secrets from log/slog and encoding/json.
func (c WriteConfig) MarshalText() ([]byte, error) { return fmt.Append(nil, c), nil }

func (c *WriteConfig) prepare(qos byte) error {
	if c.MaxInFlight == 0 && qos == 2 {
		c.MaxInFlight = brokerWindow
	}
	c.Format, c.MaxInFlight, c.Logger = cmp.Or(c.Format, connector.JSON), cmp.Or(c.MaxInFlight, 1024), withName(c.Logger, c.Name)
	topicErr := check.That(c.Topic == "", "Topic", "the Topic and TopicColumn cannot both be set")
	if c.TopicColumn == "" {
		topicErr = check.About("Topic", checkTopic("Topic", c.Topic))
	}
	return cmp.Or(
		check.OneOf("Format", c.Format, connector.JSON, connector.DSV, connector.Plaintext, connector.Raw),
		check.That(c.MaxInFlight > 0 && c.MaxInFlight <= 65535, "MaxInFlight", "MaxInFlight must be from 1 to 65,535"),
		topicErr, message.CheckEncoding(c.encoding()),
	)
}

func (c *WriteConfig) encoding() connector.EncoderConfig {
	config := connector.EncoderConfig{Format: c.Format, Plain: c.Plain, Delimiter: c.Delimiter, Value: c.Value, SortBy: c.SortBy}
	if c.TopicColumn != "" {
		config.ServiceColumns = []string{c.TopicColumn}
	}
	return config
}

func checkQoS(qos *int) (byte, error) {
	if qos == nil {
		return 2, nil
	}
	if *qos < 0 || *qos > 2 {
		return 0, check.Errorf("QoS", "QoS is %d, and must be 0, 1 or 2", *qos)
	}
	return byte(*qos), nil
}

func withName(logger *slog.Logger, name string) *slog.Logger {
	if logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	if name == "" {
		return logger
	}
	return logger.With("name", name)
}
