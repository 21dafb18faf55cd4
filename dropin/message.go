package dropin

import (
	"errors"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarwire/pulsarwire/reader"
)

// message views its entry, and decodes what is asked for.
type message struct {
	core   reader.Message
	source *source

	// The map is made once, since programs write to it.
	decodeOnce sync.Once
	properties map[string]string
}

func (m *message) Topic() string           { return m.source.name }
func (m *message) ProducerName() string    { return string(m.core.ProducerName()) }
func (m *message) IsNullValue() bool       { return m.core.IsNull() }
func (m *message) RedeliveryCount() uint32 { return uint32(m.core.RedeliveryCount()) }
func (m *message) OrderingKey() string     { return string(m.core.OrderingKey()) }
func (m *message) SchemaVersion() []byte   { return m.core.SchemaVersion() }
func (m *message) IsReplicated() bool      { return m.GetReplicatedFrom() != "" }

// Key leaves a binary key in base64, as it travels.
func (m *message) Key() string {
	if m.core.HasBinaryKey() {
		return string(m.core.Attributes().Key)
	}
	return string(m.core.Key())
}

// A time that is not set is the start of 1970, and not the zero time.

func (m *message) PublishTime() time.Time {
	return time.UnixMilli(int64(m.core.Record().PublishTime()))
}
func (m *message) EventTime() time.Time { return time.UnixMilli(int64(m.core.Attributes().EventTime)) }

func (m *message) GetReplicatedFrom() string { return string(m.core.Entry().Metadata.ReplicatedFrom) }

func (m *message) ID() pulsar.MessageID {
	id := m.core.ID()
	return newID(&id, m.source.index, m.source)
}

func (m *message) Payload() []byte {
	if payload := m.core.Payload(); len(payload) > 0 {
		return payload
	}
	if m.core.IsNull() {
		return nil
	}
	return []byte{}
}

func (m *message) Properties() map[string]string {
	m.decodeOnce.Do(func() {
		m.properties = m.core.Properties().Map()
		if m.properties == nil {
			m.properties = map[string]string{}
		}
	})
	return m.properties
}

// GetSchemaValue decodes with the schema that the message was written with, if it names one.
func (m *message) GetSchemaValue(v any) (err error) {
	in := m.source.inbox
	schema := in.schema
	if version := m.core.SchemaVersion(); version != nil {
		if schema, err = m.source.writers.of(in.client, m.source.name, version); err != nil {
			return err
		}
	}
	if schema == nil {
		return errors.Join(pulsar.ErrSchema, errors.New("neither the message nor the options have a Schema"))
	}
	return schema.Decode(m.Payload(), v)
}

func (m *message) GetEncryptionContext() *pulsar.EncryptionContext {
	if !m.core.Encrypted() {
		return nil
	}
	metadata := &m.core.Entry().Metadata
	keys := map[string]pulsar.EncryptionKey{}
	for _, key := range metadata.EncryptionKeys {
		keys[key.Name] = pulsar.EncryptionKey{KeyValue: key.Wrapped, Metadata: key.Metadata}
	}
	return &pulsar.EncryptionContext{
		Keys: keys, Param: metadata.EncryptionNonce, CompressionType: pulsar.CompressionType(metadata.Compression),
		UncompressedSize: int(metadata.UncompressedSize), BatchSize: max(int(metadata.BatchSize), 1),
	}
}

func (m *message) Index() *uint64 {
	signed, ok := m.core.Index()
	if !ok {
		return nil
	}
	index := uint64(signed)
	return &index
}

func (m *message) BrokerPublishTime() *time.Time {
	millis := m.core.Record().Broker().Timestamp
	if millis == 0 {
		return nil
	}
	at := time.UnixMilli(int64(millis))
	return &at
}
