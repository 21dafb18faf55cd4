package wire

import (
	"encoding/base64"
	"slices"
	"time"
)

// Message is a small value that views one message of an [Entry]. Keeping it keeps
// the whole entry in memory; Clone detaches it. The slices that it returns must
// not be written to, and appending to them copies. The zero value is an empty message at -1:-1.
type Message struct {
	record *Record
	span
	index int32
}

// span holds offsets into an entry's plain body: of an item's metadata, its payload
// and its end. It is a struct of its own because the compiler keeps only structs
// of up to four fields in registers.
type span struct{ start, payload, end uint32 }

// Entry returns the entry that holds the message. Its first call for an entry may decode all the metadata.
func (m Message) Entry() *Entry { return m.Record().Entry() }

// Record returns the same entry without decoding anything.
func (m Message) Record() *Record {
	if m.record == nil {
		return new(Record)
	}
	return m.record
}

// Position returns the place of the message in its partition.
func (m Message) Position() Position {
	if m.record == nil {
		return Position{Ledger: -1, Entry: -1, BatchIndex: -1}
	}
	return Position{Ledger: m.record.Position.Ledger, Entry: m.record.Position.Entry, BatchIndex: m.index}
}

// Payload returns the message's value. It is empty for a null, which IsNull tells apart.
func (m Message) Payload() []byte { return m.live().messages[m.payload:m.end:m.end] }

// Attributes decodes all of the message's own fields at once.
func (m Message) Attributes() (a Attributes) {
	r := m.live()
	if m.index >= 0 {
		if !a.decodeItem(m.itemMetadata()) {
			a.SequenceID = r.metadata(new(Metadata)).SequenceID
		}
		return a
	}
	metadata := r.metadata(new(Metadata))
	a = metadata.Attributes
	if metadata.HasPartitionOrderingKey() { // a batch that is handed over whole, still encrypted
		a.OrderingKey = nil
	}
	return a
}

// IsNull reports whether the value is null rather than empty.
func (m Message) IsNull() bool { return len(m.Payload()) == 0 && m.Attributes().NullValue }

// Key returns the partition key, or nil if there is none. A binary key travels
// as base64, and is decoded into new memory.
func (m Message) Key() []byte {
	r := m.live()
	switch {
	case m.index < 0 && r.decoded() == nil:
		return decodeKey(r.field(r.key), r.keyIsBase64)
	case m.index < 0 || r.irregular:
		return m.decodedKey()
	}
	at := skipTo(byte(keyTag), r.messages, int(m.start))
	if uint64(r.messages[at]) != keyTag {
		return nil
	}
	size, at := varint(r.messages, at+1)
	return slices.Clip(r.messages[at : at+int(size)])
}

func (m Message) decodedKey() []byte {
	a := m.Attributes()
	return decodeKey(a.Key, a.KeyIsBase64)
}

func decodeKey(key []byte, isBase64 bool) []byte {
	if isBase64 && len(key) > 0 {
		if decoded, err := base64.StdEncoding.AppendDecode([]byte{}, key); err == nil {
			return decoded
		}
	}
	return key
}

// HasBinaryKey reports whether the key was sent as bytes rather than as text.
func (m Message) HasBinaryKey() bool {
	switch r := m.live(); {
	case m.index < 0 && r.decoded() == nil:
		return r.keyIsBase64
	case m.index < 0 || r.irregular:
		return m.Attributes().KeyIsBase64
	default:
		return false // it would make the item irregular
	}
}

// HasNullKey reports whether the key is null rather than absent.
func (m Message) HasNullKey() bool { return m.Attributes().NullKey }

// OrderingKey returns what Key_Shared subscriptions use in place of the key, or nil.
func (m Message) OrderingKey() []byte { return m.Attributes().OrderingKey }

// Properties returns the message's properties, still encoded.
func (m Message) Properties() Properties {
	r := m.live()
	switch {
	case m.index >= 0 && r.irregular:
		return Properties{encoded: m.itemMetadata(), tag: propertyTag}
	case m.index >= 0:
		end := skipTo(byte(keyTag), r.messages, int(m.start))
		return Properties{encoded: r.messages[m.start:end:end], tag: propertyTag, built: true}
	case r.decoded() != nil:
		return r.decoded().Metadata.Properties
	default:
		return Properties{encoded: r.field(r.properties), tag: 4<<3 | bytesField}
	}
}

// SequenceID returns the number that the producer gave the message.
func (m Message) SequenceID() int64 { return int64(m.Attributes().SequenceID) }

// EventTime returns the time that the application set, or the zero time.
func (m Message) EventTime() time.Time { return fromMillis(int64(m.Attributes().EventTime)) }

// PublishTime returns when the entry was sent, by the producer's clock.
func (m Message) PublishTime() time.Time { return fromMillis(int64(m.live().PublishTime())) }

// DeliverAt returns the time that delivery was delayed to, or the zero time.
func (m Message) DeliverAt() time.Time { return fromMillis(m.live().DeliverAt()) }

// ProducerName returns the name of the producer.
func (m Message) ProducerName() []byte {
	r := m.live()
	if e := r.decoded(); e != nil {
		return e.Metadata.ProducerName
	}
	return r.field(r.producerName)
}

// SchemaVersion returns the version of the schema that the payload was written
// with, or nil.
func (m Message) SchemaVersion() []byte { return m.live().SchemaVersion() }

// SchemaVersion views [Metadata.SchemaVersion], or is nil.
func (r *Record) SchemaVersion() []byte {
	version := r.field(r.schemaVersion)
	if e := r.decoded(); e != nil {
		version = e.Metadata.SchemaVersion
	}
	if len(version) == 0 {
		return nil
	}
	return version
}

// Index returns the message's number among all that the partition ever stored,
// if the broker is set to keep count.
func (m Message) Index() (index int64, ok bool) {
	broker := m.live().Broker()
	if !broker.HasIndex {
		return 0, false
	}
	index = int64(broker.Index)
	if m.index >= 0 {
		index -= int64(m.record.BatchSize() - 1 - m.index)
	}
	return index, true
}

// Clone copies the message into an entry that holds nothing else.
func (m Message) Clone() Message {
	if m.record == nil {
		return m
	}
	from := m.live()
	skip := m.start
	if m.index >= 0 {
		skip -= 4
	}
	split := len(from.rawMetadata())
	data := slices.Concat(from.rawMetadata(), from.messages[skip:m.end])
	e := &Entry{Position: from.Position, Broker: from.Broker()}
	e.own = Record{Position: from.Position, data: data[:split], bodyAt: uint32(split), detached: true, messages: data[split:], count: 1}
	_ = e.Metadata.Decode(e.own.rawMetadata()) // these bytes have been validated
	if corrected := from.decoded(); corrected != nil {
		// Whoever joins chunks corrects these, which the bytes of one chunk do not tell.
		e.Metadata.SequenceID, e.Metadata.HighestSequenceID = corrected.Metadata.SequenceID, corrected.Metadata.HighestSequenceID
		if corrected.Metadata.OrderingKey == nil {
			e.Metadata.OrderingKey = nil
		}
	}
	e.Metadata.Batched = m.index >= 0
	if e.Metadata.Batched {
		e.Metadata.BatchSize, e.survivors, e.own.irregular = from.BatchSize(), []int32{m.index}, true
	}
	e.own.copyNotes(&e.Metadata)
	return Message{record: e.record(), span: span{m.start - skip, m.payload - skip, m.end - skip}, index: m.index}
}

// noRecord is what the zero Message views. Nothing changes it.
var noRecord = Record{irregular: true}

// live returns the message's record, which must not have been released.
func (m Message) live() *Record {
	if m.record == nil {
		return &noRecord
	}
	m.record.mustBeLive()
	return m.record
}

func (m Message) itemMetadata() []byte { return m.live().messages[m.start:m.payload:m.payload] }

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
